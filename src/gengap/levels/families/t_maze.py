"""T-mazes, a test of memory: only the first observation tells which way to turn at the end of a corridor."""

from functools import partial

import numpy as np

from gengap.errors import check_choice, check_count, check_number
from gengap.levels.drawing import AGENT, FLOOR, GOAL, HAZARD, WALL, Drawing
from gengap.levels.families.grids import TILE_WORDS
from gengap.levels.legend import Legend
from gengap.levels.level import Family, Level
from gengap.mdps import TabularMDP
from gengap.streams import stream, uniform

_RULES = (
    "You walk along a corridor, and see the cells above and below you. Any action moves you on. At its end there is "
    "floor on both sides, and you win by going to the side on which you saw the goal at the start."
)
_MAX_LENGTH = 1_000
_MARKED_WALL = AGENT + 1
_UP, _DOWN, _RIGHT = 0, 1, 3  # Directions, as a `Drawing` numbers them.


def t_maze(length: int = 10, discount: float = 0.99, view: str = "centred") -> Family:
    """The junction comes `length` steps after the start. The actions are up and down, and the right turn pays 1.

    The agent sees its own cell and those above and below it. At the start, one of these shows the goal's tile, each
    with equal chance. Before the junction either action moves on, so the agent cannot keep the cue in its position.
    Levels differ only in marks on the corridor's walls, which say nothing about the cue.
    """
    make = partial(_t_maze, check_count("length", length, 1, _MAX_LENGTH), check_number("discount", discount, 0.0, 1.0))
    is_text = check_choice("view", view, ("centred", "text")) == "text"
    legend = Legend(_RULES, TILE_WORDS | {_MARKED_WALL: ("marked wall", "%")}) if is_text else None
    return Family("t-maze", make, tile_kinds=_MARKED_WALL + 1, legend=legend)


def _t_maze(length: int, discount: float, seed: int) -> Level:
    # State 2 * column + cue has the goal above if its cue is 0, and below if it is 1. Two endings follow.
    states = np.arange(2 * length + 4)
    junction, won, lost = states[-4:-2], states[-2], states[-1]
    following = np.repeat(np.minimum(states + 2, lost)[:, None], 2, axis=1)
    following[junction] = [[won, lost], [lost, won]]
    mdp = TabularMDP(
        following, following == won, 0.5 * (states < 2), [won, lost], discount, action_names=("up", "down")
    )

    is_marked = uniform(stream(seed, "t-maze"), (length + 2, 3)) < 0.5
    tiles = np.where(is_marked, _MARKED_WALL, WALL).repeat(2, axis=0)
    tiles[:2] = [[GOAL, FLOOR, WALL], [WALL, FLOOR, GOAL]]
    tiles[junction] = FLOOR
    tiles[:, 1] = AGENT
    return Level(mdp, tiles=tiles[:, :, None], goal=[won], drawing=_drawing(length))


def _drawing(length: int) -> Drawing:
    """One stage for each cue."""
    stages = np.full((2, 3, length + 1), WALL, np.uint8)
    stages[:, :, -1] = [[GOAL, FLOOR, HAZARD], [HAZARD, FLOOR, GOAL]]
    stages[:, 1] = FLOOR
    column, cue = np.divmod(np.arange(2 * length + 4), 2)
    places = np.stack([cue, np.ones_like(cue), np.minimum(column, length)], axis=1).astype(np.int32)
    arrows = np.where(column[:, None] < length, _RIGHT, [_UP, _DOWN]).astype(np.int8)
    return Drawing(stages, places, arrows)
