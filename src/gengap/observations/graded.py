"""Which observations of each state are graded."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gengap.mdps.arrays import frozen
from gengap.streams import stream

_TOTAL_BUDGET = 10_000  # As many observations as MNIST has test images.

Ints = NDArray[np.integer]
Sampler = Callable[[Ints, int, str, np.random.Generator], NDArray[np.int32]]


class GradedRows:
    """The rows of one split that grade each state.

    Where all rows of a state are equally likely they are listed: always for one index a row, and for several if they
    fit the budget. Otherwise they are a sample, which does not depend on the order of asking.
    """

    def __init__(
        self,
        first: Ints,
        sizes: Ints,
        graded: NDArray[np.bool_],
        split: str,
        seed: int,
        even: bool,
        sample: Sampler,
        least: int,
    ) -> None:
        self._first, self._sizes, self._graded = first, sizes, graded
        self._split, self._seed, self._sample = split, seed, sample
        self._budget = max(_TOTAL_BUDGET // max(int(graded.sum()), 1), least)
        combinations = sizes.prod(axis=1, dtype=np.float64)
        self._listed = even & ((sizes.shape[1] == 1) | (combinations <= self._budget))
        self._counts = np.where(self._listed, combinations, self._budget).astype(np.intp)
        self._places = np.cumsum(graded) - 1
        self._graded_sample: NDArray[np.int32] | None = None

    def of(self, states: Ints) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
        """The rows of `states`, state after state, and how many each has."""
        counts, listed = self._counts[states], self._listed[states]
        rows = np.empty((counts.sum(), self._sizes.shape[1]), dtype=np.int32)
        is_listed = np.repeat(listed, counts)
        rows[is_listed] = self._combinations(states[listed])
        rows[~is_listed] = self._samples(states[~listed]).reshape(-1, rows.shape[1])
        return frozen(rows), counts

    def _combinations(self, states: Ints) -> Ints:
        """Each state's rows are numbered, and a number's digits, in the bases of the state's sizes, are its picks."""
        counts = self._counts[states]
        numbers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        rows = np.repeat(self._first[states], counts, axis=0)
        for place in reversed(range(rows.shape[1])):
            numbers, picks = np.divmod(numbers, np.repeat(self._sizes[states, place], counts))
            rows[:, place] += picks
        return rows

    def _samples(self, states: Ints) -> Ints:
        """Graded states are sampled together, so that a model can spread its images over them. Others stand alone."""
        name, graded = f"grading/{self._split}", self._graded[states]
        samples = np.empty((len(states), self._budget, self._sizes.shape[1]), dtype=np.int32)
        if graded.any():
            if self._graded_sample is None:
                self._graded_sample = self._draw(np.flatnonzero(self._graded), name)
            samples[graded] = self._graded_sample[self._places[states[graded]]]
        for index in np.flatnonzero(~graded):
            samples[index] = self._draw(states[[index]], f"{name}/{states[index]}")[0]
        return samples

    def _draw(self, states: Ints, name: str) -> NDArray[np.int32]:
        return self._sample(states, self._budget, self._split, stream(self._seed, name))
