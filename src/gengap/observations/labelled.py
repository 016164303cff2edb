"""The paper's observations: a state shows one image of each of its classes."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gengap.datasets import Dataset, load_dataset
from gengap.datasets.catalogue import EMBEDDED
from gengap.mdps import TabularMDP
from gengap.observations.arrays import as_float
from gengap.observations.model import ObservationModel, Rows
from gengap.observations.splits import Split, check_enough_images, make_split
from gengap.streams import permutation
from gengap.text import counted

_DATA = ("train_images", "train_labels", "test_images", "test_labels")


@dataclass(eq=False)
class LabelledImages(ObservationModel):
    """State s shows one image of each class in `labels[s]`. A row holds their places in the split."""

    dataset: Dataset
    labels: NDArray[np.int64]  # [S, K]. The rows of terminal states mean nothing.
    images_per_class: int
    corruption: float = 0.0

    def for_task(self, mdp: TabularMDP, graded: NDArray[np.bool_], seed: int) -> Self:
        check_enough_images(self.dataset, np.unique(self.labels[~mdp.terminal]), self.images_per_class)
        return super().for_task(mdp, graded, seed)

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

    def images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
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
    def is_pixels(self) -> bool:
        return self.dataset.is_pixels

    def _additions(self, arrays: bool = False) -> dict[str, Any]:
        """The keyword-only fields, which subclasses add: those that are arrays, or else the others."""
        added = {each.name: getattr(self, each.name) for each in fields(self) if each.kw_only}
        return {name: value for name, value in added.items() if isinstance(value, np.ndarray) == arrays}

    def identity(self) -> dict[str, Any]:
        return {
            "labels": self.labels[~self._mdp.terminal].tolist(),
            "dataset": self.dataset.fingerprint,
            "images_per_class": self.images_per_class,
            "corruption": self.corruption,
            **self._additions(),
        }

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        data = self.dataset
        # The embedded dataset ships with every release, so its name is enough.
        embedded = data.name == EMBEDDED and data.fingerprint == load_dataset(EMBEDDED).fingerprint
        about: dict[str, Any] = {
            "dataset": {"name": data.name, "classes": data.classes, "class_noun": data.class_noun},
            "arguments": {"images_per_class": self.images_per_class, "corruption": self.corruption},
        }
        about |= {"model": type(self).__name__, "settings": self._additions()}
        images = {} if embedded else {name: getattr(data, name) for name in _DATA}
        return about, {"labels": self.labels, **images, **self._additions(arrays=True)}

    @classmethod
    def unpack(cls, about: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        if "train_images" in arrays:
            images, names = arrays["train_images"], about["dataset"]
            parts = tuple(arrays[name] for name in _DATA)
            data = load_dataset(parts, pixels=images.dtype == np.uint8, image_shape=images.shape[1:])
            data = replace(data, name=names["name"], classes=tuple(names["classes"]), class_noun=names["class_noun"])
        else:
            data = load_dataset(EMBEDDED)
        given = about["arguments"] | about.get("settings", {}) | arrays
        return cls(data, **{each.name: given[each.name] for each in fields(cls)[1:]})

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def notes(self) -> tuple[str, ...]:
        return self.dataset.doubts

    def summary(self) -> dict[str, Any]:
        own = {"class_noun": self.dataset.class_noun, "images_per_class": self.images_per_class}
        return super().summary() | own | self._additions()

    def arguments(self) -> str:
        added = "".join(f", {name}={value}" for name, value in self._additions().items())
        return f"images_per_class={self.images_per_class}, corruption={self.corruption:g}{added}"

    def caption(self, state: int) -> str:
        return " ".join(self.dataset.classes[label] for label in self.labels[state])


def describe(summary: dict[str, Any]) -> str:
    """What a state shows, in a sentence or two, from a task's summary. The dataset's name is the user's text."""

    text = f"A state shows {counted(summary['images_per_observation'], 'image')} from {summary['dataset']}"
    if summary.get("fixed"):
        shape = " × ".join(map(str, summary["image_shape"]))
        return f"A state always shows the same {shape} values ({summary['dataset']})."
    if "images_per_class" not in summary:
        return f"{text}."
    if "tile_kinds" in summary:
        text = f"Each of {summary['tile_kinds']} kinds of tile is painted with an image from {summary['dataset']}"
    text += f", and training sees {counted(summary['images_per_class'], 'image')} of each {summary['class_noun']}."
    if summary["corruption"]:
        text += f" Labels are shuffled among {100 * summary['corruption']:g}% of each split's images."
    if summary.get("distractors"):
        text += f" Distractors, which mean nothing, take up the last {counted(summary['distractors'], 'image')}."
    if summary.get("cue") is not None:
        text += f" The colour names an optimal action {100 * summary['cue']:g}% of the time."
    return text
