"""Frozen lakes: cross the ice to the goal, which pays 1. A hole ends the episode with nothing."""

from functools import partial

import numpy as np

from gengap.errors import check_count
from gengap.levels.drawing import FLOOR, GOAL, HAZARD, WALL
from gengap.levels.families.grids import MAX_SIDE, Camera, Physics, add_walls, cell_count, drawing_of, places_of
from gengap.levels.level import Family, Level
from gengap.mdps.sources.gridworld import moves
from gengap.streams import permutation, stream

_RULES = "You are on a frozen lake. Reach the goal in as few moves as you can. If you step into a hole, you lose."


def frozen_lake(
    size: int = 4,
    holes: float = 0.2,
    slip: float = 0.0,
    discount: float = 0.99,
    view: str = "map",
    window: int | None = None,
) -> Family:
    """A square lake in which a share `holes` of the cells are holes, and the ice is connected.

    One cell of ice is the start and another the goal. Gymnasium's slippery lake has a `slip` of 2/3.
    """
    shape = (check_count("size", size, 2, MAX_SIDE),) * 2
    n_holes = cell_count("holes", holes, size * size, spared=2)
    physics, camera = Physics.checked(slip, discount), Camera.checked(view, window, shape)
    legend = camera.legend(f"{_RULES} {physics.rules}", {FLOOR: ("ice", "_"), HAZARD: ("hole", "H")})
    return Family("frozen-lake", partial(_lake, shape, n_holes, physics, camera), tile_kinds=HAZARD + 1, legend=legend)


def _lake(shape: tuple[int, int], n_holes: int, physics: Physics, view: Camera, seed: int) -> Level:
    rng = stream(seed, "frozen-lake")
    cells = np.full(shape, FLOOR, np.uint8)
    add_walls(cells, n_holes, permutation(rng, cells.size).tolist())
    cells[cells == WALL] = HAZARD
    ice = np.flatnonzero(cells == FLOOR)
    start, goal = ice[permutation(rng, len(ice))[:2]]
    cells.flat[goal] = GOAL

    states = np.arange(cells.size)
    at_goal, places = states == goal, places_of(states, cells[None])
    mdp = physics.mdp(moves(cells == WALL), states == start, cells.ravel() != FLOOR, rewards=1.0 * at_goal)
    return Level(mdp, tiles=view.tiles(cells[None], places), goal=at_goal, drawing=drawing_of(cells[None], places))
