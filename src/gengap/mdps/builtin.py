"""The tasks of "Disentangling Generalization in Reinforcement Learning", and one that joins their three axes."""

from dataclasses import replace
from functools import cache

import numpy as np

from gengap.errors import check_choice, check_count
from gengap.mdps.arrays import check_size, frozen
from gengap.mdps.gridworld import ACTION_NAMES, ARROWS, moves
from gengap.mdps.problem import Problem
from gengap.mdps.tabular import Grid, TabularMDP

BUILTIN_PROBLEMS = ("corridor", "corridor-actions", "four-rooms", "four-rooms-all")

# `#` is a wall, `?` a held-out wall and G the goal; the start is the top left open cell. An arrow is the action that
# four-rooms-all holds out in its cell. None is optimal, the four directions are held out about equally often, and
# every open cell can still be reached.
_FOUR_ROOMS = (
    "#########",
    "#<<>?^>>#",
    "#<^v.v<<#",
    "#^<v?v>^#",
    "#?.?#?.?#",
    "#v<>?^v^#",
    "#vv<.v>^#",
    "#>^>?<^G#",
    "#########",
)


def builtin_problem(name: str) -> Problem:
    """One of `BUILTIN_PROBLEMS`."""
    return _problems()[check_choice("task", name, BUILTIN_PROBLEMS)]


@cache
def _problems() -> dict[str, Problem]:
    hall = Problem("corridor", corridor(), labels=frozen(np.arange(11)[:, None] % 10))
    cells = "".join(_FOUR_ROOMS)
    rooms = Problem(
        "four-rooms",
        four_rooms(),
        labels=frozen(np.stack(np.divmod(np.arange(81), 9), axis=1)),
        held_out_states=tuple(state for state, cell in enumerate(cells) if cell == "?"),
    )
    arrows = tuple((state, ARROWS.index(cell)) for state, cell in enumerate(cells) if cell in ARROWS)
    problems = [
        hall,
        replace(hall, name="corridor-actions", held_out_actions=tuple((state, state - 1) for state in range(1, 10))),
        rooms,
        replace(rooms, name="four-rooms-all", held_out_actions=arrows),
    ]
    return {problem.name: problem for problem in problems}


def corridor(length: int = 10, actions: int = 10, discount: float = 0.99) -> TabularMDP:
    """States 0 to length - 1 in a row, then a terminal one. The start is 0 and every step pays -1.

    In state s, action s moves on, action 9 - s moves back (but not from state 0), and the others stay. In general,
    with A actions, the way on is s mod A and the way back is A - 1 - (s mod A); where they coincide, it is the way on.
    """
    check_size(check_count("length", length) + 1, check_count("actions", actions, minimum=2))
    following = np.repeat(np.arange(length + 1)[:, None], actions, axis=1)
    states = np.arange(length)
    following[states, actions - 1 - states % actions] = np.maximum(states - 1, 0)
    following[states, states % actions] = states + 1
    return TabularMDP(following, np.full(following.shape, -1.0), start=0, terminal=[length], discount=discount)


def four_rooms() -> TabularMDP:
    """Four 3x3 rooms in a 9x9 grid, from the cell (1, 1) to the cell (7, 7). Each pair costs between 1 and 3."""
    walls = np.array([[cell in "#?" for cell in row] for row in _FOUR_ROOMS])
    # The paper draws random rewards to make each best action unique, and gives no seed. This one separates the best
    # action from the next by at least 0.27 in every graded state. NumPy never changes RandomState's streams.
    rewards = -1 - 2 * np.random.RandomState(239).random_sample((81, 4))
    return TabularMDP(moves(walls), rewards, start=10, terminal=[70], action_names=ACTION_NAMES, grid=Grid(walls))
