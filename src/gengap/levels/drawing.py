"""A level from above, as a page draws it. Agents never see this."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Mask
from gengap.mdps.sources.gridworld import ACTION_NAMES

TILES = ("floor", "wall", "goal", "agent", "key", "door", "open door", "hazard", "object")
FLOOR, WALL, GOAL, AGENT, KEY, DOOR, OPEN_DOOR, HAZARD, OBJECT = range(len(TILES))


@dataclass(frozen=True, eq=False)
class Drawing:
    """Where each state of a level lies. A stage is one arrangement of its keys and doors; episodes start in stage 0.

    Directions are 0 to 3 for up, down, left and right.
    """

    stages: NDArray[np.uint8]  # [stages, rows, columns] of `TILES`, without the agent.
    places: NDArray[np.int32]  # [S, 3]: stage, row and column. Those of terminal states mean nothing.
    arrows: NDArray[np.int8]  # [S, A]: the direction in which an action moves or turns the agent; -1 if neither.
    facing: NDArray[np.int8] | None = None  # [S], where the states of one cell differ in the way that they face.


def grid_drawing(mdp: TabularMDP, goal: Mask | None) -> Drawing | None:
    """The drawing of an MDP that has a state for each cell of a grid. With no `goal`, every ending is drawn as one."""
    if mdp.grid is None:
        return None
    goal = mdp.terminal if goal is None else goal
    kinds = np.select([mdp.grid.walls.ravel(), goal, mdp.terminal], [WALL, GOAL, HAZARD], FLOOR)
    stages = kinds.astype(np.uint8).reshape(1, *mdp.grid.shape)
    arrows = np.array([ACTION_NAMES.index(name) if name in ACTION_NAMES else -1 for name in mdp.action_names], np.int8)
    places = np.indices(stages.shape, np.int32).reshape(3, -1).T
    return Drawing(stages, places, np.broadcast_to(arrows, mdp.rewards.shape))
