"""Finite MDPs, their exact solutions, and what it means to hold part of one out."""

from gengap.mdps.grid import Grid
from gengap.mdps.holdouts.holdout import HoldOut, hold_out
from gengap.mdps.holdouts.shares import draw_hold_out
from gengap.mdps.solver import Truth, solve
from gengap.mdps.sources.builtin import BUILTIN_PROBLEMS, builtin_problem
from gengap.mdps.sources.labels import state_labels
from gengap.mdps.sources.loading import load_problem
from gengap.mdps.sources.problem import Problem
from gengap.mdps.tabular import TabularMDP

__all__ = [
    "BUILTIN_PROBLEMS",
    "Grid",
    "HoldOut",
    "Problem",
    "TabularMDP",
    "Truth",
    "builtin_problem",
    "draw_hold_out",
    "hold_out",
    "load_problem",
    "solve",
    "state_labels",
]
