"""The train, validation and test images of a task.

A dataset holds no image twice, so splits with different indices share no content. Every draw starts from its
`class_rows`, whose order is the same in each form of the same data.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.datasets import Dataset
from gengap.errors import InputError
from gengap.mdps.arrays import frozen
from gengap.streams import permutation, stream


@dataclass(frozen=True, eq=False)
class Split:
    """Images sorted by the class that they stand for: class c is rows `offsets[c]:offsets[c + 1]`."""

    name: str
    dataset: Dataset = field(repr=False)
    indices: NDArray[np.int64] = field(repr=False)  # [N], into the dataset's training or test part.
    offsets: NDArray[np.int64]  # [C + 1]

    def __len__(self) -> int:
        return len(self.indices)

    @cached_property
    def images(self) -> NDArray[np.float32]:
        """Every image, flat: [N, P]."""
        return frozen(self.dataset.features(self.raw_images(np.arange(len(self)))))

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The number of images in each class: [C]."""
        return frozen(np.diff(self.offsets))

    @property
    def true_labels(self) -> NDArray[np.int64]:
        """The dataset's own label of each row, which under corruption is not the class that it stands for: [N]."""
        return (self.dataset.test_labels if self.name == "test" else self.dataset.train_labels)[self.indices]

    def raw_images(self, rows: NDArray[np.integer]) -> NDArray[Any]:
        """The images at `rows` as the dataset stores them: [*rows.shape, *image_shape]."""
        return (self.dataset.test_images if self.name == "test" else self.dataset.train_images)[self.indices[rows]]


def check_enough_images(dataset: Dataset, classes: NDArray[np.integer], images_per_class: int) -> None:
    """Refuse a task unless each class in `classes` has its training images, and one more for validation."""
    counts = np.array([len(rows) for rows in dataset.class_rows("train")])
    scarcest = classes[np.argmin(counts[classes])]
    count = int(counts[scarcest])
    if count <= images_per_class:
        larger = 'dataset="mnist"' if dataset.name == "mnist-small" else "a dataset with more distinct images"
        way_out = f"Use at most {count - 1}, or {larger}" if count > 1 else f"Use {larger}"
        raise InputError(
            f"images_per_class is {images_per_class}, but {dataset.name} has only {count:,} training "
            f"image{'s' * (count > 1)} of {dataset.class_noun} {dataset.classes[scarcest]}, and validation needs one. "
            f"{way_out}."
        )


def _sorted_split(name: str, dataset: Dataset, indices: NDArray[np.int64], labels: NDArray[np.int64]) -> Split:
    offsets = np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=dataset.n_classes))])
    return Split(name, dataset, frozen(indices[np.argsort(labels, kind="stable")]), frozen(offsets))


@lru_cache(maxsize=4)
def _clean_test_split(dataset: Dataset) -> Split:
    """The same for every seed, so that all tasks of a dataset share one copy of its pixels."""
    indices = np.concatenate(dataset.class_rows("test"))
    return _sorted_split("test", dataset, indices, dataset.test_labels[indices])


def _clean_split(name: str, dataset: Dataset, images_per_class: int, seed: int) -> Split:
    if name == "test":
        return _clean_test_split(dataset)
    pool = np.concatenate(dataset.class_rows("train"))
    labels = dataset.train_labels[pool]
    # Each class in a random order; train takes the front of it, so a larger train split contains a smaller one.
    order = permutation(stream(seed, "train-images"), len(pool))
    order = order[np.argsort(labels[order], kind="stable")]
    in_train = np.arange(len(pool)) - np.searchsorted(labels, labels) < images_per_class
    chosen = order[in_train if name == "train" else ~in_train]
    return _sorted_split(name, dataset, pool[chosen], labels[chosen])


def make_split(name: str, dataset: Dataset, images_per_class: int, corruption: float, seed: int) -> Split:
    """The split called `name`, with the labels shuffled among a share `corruption` of its images.

    A shuffle keeps the size of every class, and may hand an image its own label back.
    """
    split = _clean_split(name, dataset, images_per_class, seed)
    if corruption == 0:
        return split
    rng = stream(seed, f"corruption/{name}")
    labels = split.true_labels
    chosen = permutation(rng, len(split))[: round(corruption * len(split))]
    labels[chosen] = labels[chosen[permutation(rng, len(chosen))]]
    return _sorted_split(name, dataset, split.indices, labels)
