"""The built-in families. Actions are up, down, left and right, a move into a wall stays put, and a step pays -1."""

from functools import partial

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import sparse

from gengap.errors import InputError, check_choice, check_count, check_number
from gengap.levels.drawing import AGENT, DOOR, FLOOR, GOAL, KEY, OPEN_DOOR, WALL, Drawing
from gengap.levels.level import Family, Level
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import Ints, Mask
from gengap.mdps.graphs import steps_from
from gengap.mdps.sources.gridworld import ACTION_NAMES, moves
from gengap.streams import permutation, stream, uniform

MAX_SIDE = 50
_Cells = NDArray[np.uint8]


def mazes(
    rows: int = 7,
    columns: int = 7,
    walls: float = 0.25,
    discount: float = 0.99,
    view: str = "centred",
    starts: int = MAX_SIDE**2,
) -> Family:
    """A share `walls` of the cells are walls and the rest are connected. One is the goal, and up to `starts` starts."""
    shape = _shape(rows, columns, least=2)
    count = _wall_count(walls, rows * columns, spared=2)
    make = partial(_maze, shape, count, check_count("starts", starts), discount, _view(view))
    return Family("mazes", make, tile_kinds=AGENT + 1)


def key_door(
    rows: int = 7, columns: int = 7, walls: float = 0.1, discount: float = 0.99, view: str = "centred"
) -> Family:
    """A wall with a door parts the goal from the starts. Stepping on the key takes it, and opens the door.

    A share `walls` of the cells are walls besides, or as many as leave the rest connected.
    """
    shape = _shape(rows, columns, least=3)
    count = _wall_count(walls, rows * columns, spared=max(shape) + 5)
    return Family("key-door", partial(_key_door, shape, count, discount, _view(view)), tile_kinds=DOOR + 1)


def _shape(rows: int, columns: int, least: int) -> tuple[int, int]:
    return check_count("rows", rows, least, MAX_SIDE), check_count("columns", columns, least, MAX_SIDE)


def _wall_count(share: float, cells: int, spared: int) -> int:
    count = int(check_number("walls", share, 0.0, 1.0) * cells + 0.5)
    if count > cells - spared:
        raise InputError(
            f"walls is {share:g}, or {count} of {cells} cells, but {cells - spared} at most fit. Use fewer."
        )
    return count


def _view(view: str) -> str:
    return check_choice("view", str(view).lower().replace("centered", "centred"), ("centred", "map"))


def _maze(shape: tuple[int, int], walls: int, starts: int, discount: float, view: str, seed: int) -> Level:
    rng = stream(seed, "mazes")
    cells = np.full(shape, FLOOR, np.uint8)
    _add_walls(cells, walls, permutation(rng, cells.size).tolist())
    free = np.flatnonzero(cells == FLOOR)
    cells.flat[_pick(rng, free)] = GOAL
    begins = (cells == FLOOR).ravel()
    if starts < len(free) - 1:
        begins[np.flatnonzero(begins)[permutation(rng, len(free) - 1)[starts:]]] = False
    return _level(cells[None], moves(cells == WALL), free, begins, discount, view)


def _key_door(shape: tuple[int, int], walls: int, discount: float, view: str, seed: int) -> Level:
    rng = stream(seed, "key-door")
    cells = np.full(shape, FLOOR, np.uint8)
    # Cell numbers, turned so that the starts lie to the left of the wall whichever way it runs.
    turned = np.rot90(np.arange(cells.size).reshape(shape), _pick(rng, np.arange(4)))
    row, column = _pick(rng, np.arange(len(turned))), _pick(rng, np.arange(1, turned.shape[1] - 1))
    near = turned[:, :column].ravel()
    key, start = near[permutation(rng, len(near))[:2]]
    cells.flat[turned[:, column]] = WALL
    cells.flat[[turned[row, column], key, _pick(rng, turned[:, column + 1 :].ravel())]] = DOOR, KEY, GOAL
    spared = {start, *turned[row, column - 1 : column + 2]}
    _add_walls(cells, walls, [cell for cell in permutation(rng, cells.size).tolist() if cell not in spared])

    stages = np.stack([cells, np.where(cells == KEY, FLOOR, cells)])
    without, carrying = moves((cells == WALL) | (cells == DOOR)), moves(cells == WALL) + cells.size
    following = np.concatenate([np.where(without == key, key + cells.size, without), carrying])
    starts = np.isin(np.arange(stages.size), near) & (stages == FLOOR).ravel()
    running = np.flatnonzero(stages != GOAL)
    steps = (np.repeat(running, 4).astype(np.int32), following[running].ravel().astype(np.int32))
    graph = sparse.csr_array((np.ones(4 * len(running)), steps), shape=(stages.size, stages.size))
    return _level(stages, following, np.flatnonzero(np.isfinite(steps_from(graph, starts))), starts, discount, view)


def _pick(rng: np.random.Generator, choices: Ints) -> int:
    return int(choices[int(uniform(rng, 1)[0] * len(choices))])


def _add_walls(cells: _Cells, count: int, order: list[int]) -> None:
    """Turn `count` floor cells into walls, in `order`, but never one that would cut the rest in two."""
    free = cells != WALL
    added = True
    while count and added:  # A cell that had to be passed over may be free to go later.
        added = False
        for cell in order:
            if count and cells.flat[cell] == FLOOR:
                free.flat[cell] = False
                if scipy.ndimage.label(free)[1] == 1:  # Cells that share a side are joined.
                    cells.flat[cell], count, added = WALL, count - 1, True
                else:
                    free.flat[cell] = True


def _level(stages: _Cells, following: Ints, kept: Ints, starts: Mask, discount: float, view: str) -> Level:
    """The level whose states are the cells `kept` of `stages`, numbered flat as in `following` [cells, 4]."""
    stage, row, column = np.unravel_index(kept, stages.shape)
    mdp = TabularMDP(
        np.searchsorted(kept, following[kept]),
        np.full((len(kept), 4), -1.0),
        start=starts[kept] / starts.sum(),
        terminal=stages.flat[kept] == GOAL,
        discount=discount,
        action_names=ACTION_NAMES,
        infer_terminal=False,
    )
    if view == "map":
        tiles = stages[stage]
        tiles[np.arange(len(kept)), row, column] = AGENT
    else:
        above, beside = stages.shape[1] - 1, stages.shape[2] - 1
        padded = np.pad(stages, ((0, 0), (above, above), (beside, beside)), constant_values=WALL)
        tiles = sliding_window_view(padded, (1, 2 * above + 1, 2 * beside + 1))[stage, row, column, 0]
        tiles[:, above, beside] = AGENT
    places = np.stack([stage, row, column], axis=1).astype(np.int32)
    arrows = np.broadcast_to(np.arange(4, dtype=np.int8), mdp.rewards.shape)
    drawn = stages.copy()
    drawn[1:][stages[1:] == DOOR] = OPEN_DOOR
    return Level(mdp, tiles=tiles, goal=mdp.terminal, drawing=Drawing(drawn, places, arrows))
