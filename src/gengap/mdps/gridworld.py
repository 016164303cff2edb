"""How an agent moves in a grid."""

import numpy as np

from gengap.mdps.arrays import Ints, Mask

ACTION_NAMES = ("up", "down", "left", "right")
ARROWS = "^v<>"
_STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])


def moves(walls: Mask) -> Ints:
    """[S, 4]: where each action leads. A move into a wall or off the grid stays put.

    The rule holds in wall cells too, so a wall can be left but never entered.
    """
    states = np.arange(walls.size)[:, None]
    row, column = np.divmod(states, walls.shape[1])
    row, column = row + _STEPS[:, 0], column + _STEPS[:, 1]
    stopped = np.pad(walls, 1, constant_values=True)[row + 1, column + 1]
    return np.where(stopped, states, row * walls.shape[1] + column)
