"""The paper's observations: a state shows one image of each of its classes."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gengap.datasets import Dataset
from gengap.mdps import TabularMDP
from gengap.observations.arrays import as_float, colour_channels
from gengap.observations.model import ObservationModel, Rows
from gengap.observations.splits import Split, check_enough_images, make_split
from gengap.streams import permutation


@dataclass(eq=False)
class LabelledImages(ObservationModel):
    """State s shows one image of each class in `labels[s]`. A row holds their places in the split."""

    dataset: Dataset
    labels: NDArray[np.int64]  # [S, K]. The rows of terminal states mean nothing.
    images_per_class: int
    corruption: float = 0.0

    def for_task(self, mdp: TabularMDP, graded: NDArray[np.bool_], seed: int, channels: str | None = None) -> Self:
        check_enough_images(self.dataset, np.unique(self.labels[~mdp.terminal]), self.images_per_class)
        return super().for_task(mdp, graded, seed, channels)

    def split(self, name: str) -> Split:
        """The images of "train", "validation" or "test"."""
        return self._once(
            "split",
            name,
            lambda name: make_split(name, self.dataset, self.images_per_class, self.corruption, self.seed),
        )

    def frames(self, split: str) -> NDArray[np.float32]:
        return self.split(split).images.reshape(-1, *self.dataset.image_shape)

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        return self.split(split).offsets[self.labels], self.split(split).sizes[self.labels]

    def _unshifted_images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
        # Straight from the dataset, so that grading never holds a whole split as floats.
        return as_float(self.split(split).raw_images(rows))

    def sample(self, states: NDArray[np.integer], count: int, split: str, rng: np.random.Generator) -> Rows:
        """Each class is a shuffled deck, dealt round and round to the places that show it.

        Two images of a class are thus used equally often, give or take one, both in each place and over all states.
        """
        labels, source = self.labels[states], self.split(split)
        hands = np.empty((*labels.shape, count), dtype=np.int32)
        for label in np.unique(labels):
            places = labels == label
            deck = source.offsets[label] + permutation(rng, int(source.sizes[label]))
            hands[places] = np.resize(deck, (int(places.sum()), count))
        # Without this, decks of one length would pair the same images in every round.
        return np.take_along_axis(hands, permutation(rng, hands.shape), axis=-1).transpose(0, 2, 1)

    @property
    def row_size(self) -> int:
        return self.labels.shape[1]

    def n_frames(self, split: str) -> int:
        return len(self.split(split))

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.row_size, *self.dataset.image_shape)

    @property
    def channel_order(self) -> str | None:
        return self.stated_channels or colour_channels(self.dataset.image_shape)

    @property
    def is_pixels(self) -> bool:
        return self.dataset.is_pixels

    def added_fields(self) -> dict[str, Any]:
        """The fields that a subclass adds, which are the keyword-only ones."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.kw_only}

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def notes(self) -> tuple[str, ...]:
        return self.dataset.doubts
