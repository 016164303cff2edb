"""The layout of a gridworld."""

from dataclasses import dataclass

import numpy as np

from gengap.mdps.arrays import Mask, frozen


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the states of a gridworld lie: the cell (row, column) is state row * columns + column."""

    walls: Mask  # [rows, columns]

    def __post_init__(self) -> None:
        object.__setattr__(self, "walls", frozen(np.array(self.walls, dtype=bool)))

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.walls.shape
        return rows, columns
