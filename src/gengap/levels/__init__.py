"""Families of levels, and the one MDP that holds a task's training, validation and test levels side by side."""

from gengap.levels.drawing import TILES, Drawing
from gengap.levels.enumeration.simulator import Simulator
from gengap.levels.level import Family, Level, live_observations
from gengap.levels.loading import is_family, load_family, load_levels
from gengap.levels.union import Levels

__all__ = [
    "TILES",
    "Drawing",
    "Family",
    "Level",
    "Levels",
    "Simulator",
    "is_family",
    "live_observations",
    "load_family",
    "load_levels",
]
