"""Gridworlds: how an agent moves in a grid, and what the symbols of a drawn one mean."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gengap.errors import InputError, check_number
from gengap.mdps.arrays import MAX_REWARD, Ints, Mask, check_size, frozen
from gengap.mdps.grid import Grid
from gengap.mdps.sources.problem import Problem
from gengap.mdps.tabular import TabularMDP

ACTION_NAMES = ("up", "down", "left", "right")
_STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])
_SIDEWAYS = np.array([(2, 3), (2, 3), (0, 1), (0, 1)])

WALL, OPEN, START, GOAL, HAZARD, HELD_OUT, HELD_OUT_WALL = "#.SGH?%"
ARROWS = "^v<>"  # An open cell in which that action is held out.
SYMBOLS = WALL + OPEN + START + GOAL + HAZARD + HELD_OUT + HELD_OUT_WALL + ARROWS
SETTINGS = ("slip", "discount", "step_reward", "goal_reward", "hazard_reward")


def moves(walls: Mask) -> Ints:
    """[S, 4]: where each action leads. A move into a wall or off the grid stays put.

    The rule holds in wall cells too, so a wall can be left but never entered.
    """
    states = np.arange(walls.size)[:, None]
    row, column = np.divmod(states, walls.shape[1])
    row, column = row + _STEPS[:, 0], column + _STEPS[:, 1]
    stopped = np.pad(walls, 1, constant_values=True)[row + 1, column + 1]
    return np.where(stopped, states, row * walls.shape[1] + column)


def slippery(intended: Ints, slip: float) -> sparse.csr_array:
    """[S * 4, S]: the chance of each next state, if a share `slip` of the `intended` [S, 4] moves go sideways."""
    outcomes = np.concatenate([intended[:, :, None], intended[:, _SIDEWAYS]], axis=2)  # [S, 4, 3]
    chances = np.tile([1 - slip, slip / 2, slip / 2], intended.size)
    pairs = np.repeat(np.arange(intended.size), 3)
    return sparse.csr_array((chances, (pairs, outcomes.ravel())), shape=(intended.size, len(intended)))


def gridworld(
    name: str,
    rows: Sequence[str],
    slip: float = 0.0,
    discount: float = 0.99,
    step_reward: float = -1.0,
    goal_reward: float = 0.0,
    hazard_reward: float = -100.0,
) -> Problem:
    """The problem drawn by `rows`, strings of `SYMBOLS` of one length.

    An episode begins in any start with equal chance, and ends in a goal or a hazard. Every step pays `step_reward`,
    and one that ends the episode pays `goal_reward` or `hazard_reward` as well. With probability `slip` a move goes
    at a right angle to the one chosen, to either side with equal chance.
    """
    check_size(len(rows) * len(rows[0]), len(ACTION_NAMES))
    slip = check_number("slip", slip, 0.0, 1.0)
    for setting, reward in zip(SETTINGS[2:], (step_reward, goal_reward, hazard_reward), strict=True):
        check_number(setting, reward, -MAX_REWARD, MAX_REWARD)
    cells = np.array(list("".join(rows)))
    for symbol, noun in [(START, "start"), (GOAL, "goal")]:
        if symbol not in cells:
            raise InputError(f"The map has no {noun}. Mark at least one cell with {symbol}.")
    walls = np.isin(cells, [WALL, HELD_OUT_WALL]).reshape(len(rows), -1)
    intended = moves(walls)
    transitions = slippery(intended, slip)
    bonus = goal_reward * (cells == GOAL) + hazard_reward * (cells == HAZARD)

    terminal = np.isin(cells, [GOAL, HAZARD])
    if discount == 1:
        # Every state must be able to end, and a wall with no open neighbour cannot. No agent is ever there.
        terminal |= (cells == WALL) & (intended == np.arange(len(cells))[:, None]).all(axis=1)
    mdp = TabularMDP(
        transitions,
        step_reward + (transitions @ bonus).reshape(intended.shape),
        start=(cells == START) / np.sum(cells == START),
        terminal=terminal,
        discount=discount,
        action_names=ACTION_NAMES,
        grid=Grid(walls),
        infer_terminal=False,
    )
    return Problem(
        name,
        mdp,
        goal=frozen(cells == GOAL),
        held_out_states=tuple(np.flatnonzero(np.isin(cells, [HELD_OUT, HELD_OUT_WALL])).tolist()),
        held_out_actions=tuple((state, ARROWS.index(cell)) for state, cell in enumerate(cells) if cell in ARROWS),
    )
