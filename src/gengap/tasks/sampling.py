"""Drawing from an MDP one step at a time, with Python lists: at that size NumPy's overhead is most of the cost."""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gengap.streams import uniform


def uniforms(rng: np.random.Generator) -> Iterator[float]:
    """Endless floats in [0, 1), drawn in growing blocks. The size of the blocks has no effect on the values."""
    block = 16
    while True:
        yield from uniform(rng, block).tolist()
        block = min(4 * block, 4096)


class Categorical:
    """Outcomes in proportion to their weights. One of weight zero never comes up, whatever the rounding."""

    __slots__ = ("edges", "outcomes")

    def __init__(self, weights: NDArray[np.floating], outcomes: NDArray[np.integer] | None = None) -> None:
        possible = np.flatnonzero(weights)
        totals = np.cumsum(weights[possible], dtype=np.float64)
        self.edges: list[float] = (totals[:-1] / totals[-1]).tolist()
        self.outcomes: list[int] = (possible if outcomes is None else outcomes[possible]).tolist()

    def pick(self, draw: float) -> int:
        """The outcome that a uniform `draw` selects."""
        return self.outcomes[bisect_right(self.edges, draw)]
