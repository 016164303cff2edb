"""Which observations of each state are graded."""

import math

import numpy as np
from numpy.typing import NDArray

from gengap.tasks.splits import Split, read_only
from gengap.tasks.streams import permutation, stream

_TOTAL_BUDGET = 10_000  # As many observations as MNIST has test images.
_LEAST_BUDGET = {"train": 100, "validation": 32, "test": 32}


class GradingRows:
    """The rows of one split that grade each state, worked out on first use.

    With one image per observation they are the state's whole class. With several they are every combination, if
    those fit the budget, and otherwise a sample.
    """

    def __init__(self, split: Split, labels: NDArray[np.integer], graded: NDArray[np.bool_], seed: int) -> None:
        self._split = split
        self._labels = labels
        self._graded = graded
        self._seed = seed
        self._budget = max(_TOTAL_BUDGET // max(int(graded.sum()), 1), _LEAST_BUDGET[split.name])
        self._sample: dict[int, NDArray[np.int32]] = {}
        self._known: dict[int, NDArray[np.int32]] = {}

    def __getitem__(self, state: int) -> NDArray[np.int32]:
        if state not in self._known:
            self._known[state] = read_only(self._rows(state))
        return self._known[state]

    def _rows(self, state: int) -> NDArray[np.int32]:
        classes = self._labels[state]
        sizes = self._split.sizes[classes].tolist()
        if len(sizes) == 1 or math.prod(sizes) <= self._budget:
            combinations = np.indices(sizes).reshape(len(sizes), -1).T
            return np.ascontiguousarray(self._split.offsets[classes] + combinations, dtype=np.int32)
        name = f"grading/{self._split.name}"
        if not self._graded[state]:
            return deal(self._split, classes[None], self._budget, stream(self._seed, f"{name}/{state}"))[0]
        if not self._sample:
            states = np.flatnonzero(self._graded)
            dealt = deal(self._split, self._labels[states], self._budget, stream(self._seed, name))
            self._sample = dict(zip(states.tolist(), dealt, strict=True))
        return self._sample[state]


def deal(split: Split, labels: NDArray[np.integer], count: int, rng: np.random.Generator) -> NDArray[np.int32]:
    """`count` observations for each row of `labels` [G, K], as rows of `split`: [G, count, K].

    Each class is a shuffled deck, dealt round and round to the places that show it. Two images of a class are thus
    used equally often, give or take one, both in each place and over all states.
    """
    hands = np.empty((*labels.shape, count), dtype=np.int32)
    for label in np.unique(labels):
        places = labels == label
        deck = split.offsets[label] + permutation(rng, int(split.sizes[label]))
        hands[places] = np.resize(deck, (int(places.sum()), count))
    # Without this, decks of one length would pair the same images in every round.
    hands = np.take_along_axis(hands, permutation(rng, hands.shape), axis=-1)
    return np.ascontiguousarray(hands.transpose(0, 2, 1))
