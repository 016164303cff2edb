"""The tasks of "Disentangling Generalization in Reinforcement Learning", and one that joins their three axes."""

from dataclasses import replace
from functools import cache

import numpy as np

from gengap.errors import check_choice
from gengap.mdps.arrays import frozen
from gengap.mdps.sources.generators import corridor
from gengap.mdps.sources.gridworld import gridworld
from gengap.mdps.sources.problem import Problem
from gengap.mdps.tabular import TabularMDP

BUILTIN_PROBLEMS = ("corridor", "corridor-actions", "four-rooms", "four-rooms-all")

# `#` is a wall, `%` a held-out wall, S the start and G the goal. An arrow is the action that four-rooms-all holds out
# in its cell; in the start it holds out left. None is optimal, the four directions are held out about equally often,
# and every open cell can still be reached.
_FOUR_ROOMS = (
    "#########",
    "#S<>%^>>#",
    "#<^v.v<<#",
    "#^<v%v>^#",
    "#%.%#%.%#",
    "#v<>%^v^#",
    "#vv<.v>^#",
    "#>^>%<^G#",
    "#########",
)
_LEFT_IN_THE_START = (10, 2)


def builtin_problem(name: str) -> Problem:
    """One of `BUILTIN_PROBLEMS`."""
    return _problems()[check_choice("task", name, BUILTIN_PROBLEMS)]


@cache
def _problems() -> dict[str, Problem]:
    hall = Problem("corridor", corridor(), labels=frozen(np.arange(11)[:, None] % 10))
    rooms = _four_rooms_all()
    problems = [
        hall,
        replace(
            hall,
            name="corridor-actions",
            held_out_actions=tuple((state, state - 1) for state in range(1, 10)),
            gradient_steps=20_000,
        ),
        replace(rooms, name="four-rooms", held_out_actions=()),
        rooms,
    ]
    return {problem.name: problem for problem in problems}


def _four_rooms_all() -> Problem:
    drawn = gridworld("four-rooms-all", _FOUR_ROOMS)
    plain = drawn.mdp
    # The paper draws random rewards to make each best action unique, and gives no seed. This one separates the best
    # action from the next by at least 0.27 in every graded state. NumPy never changes RandomState's streams.
    rewards = -1 - 2 * np.random.RandomState(239).random_sample((81, 4))
    return replace(
        drawn,
        mdp=TabularMDP(
            plain.transitions, rewards, plain.start, plain.terminal, action_names=plain.action_names, grid=plain.grid
        ),
        labels=frozen(np.stack(np.divmod(np.arange(81), 9), axis=1)),
        held_out_actions=(_LEFT_IN_THE_START, *drawn.held_out_actions),
    )
