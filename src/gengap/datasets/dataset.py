"""A labelled dataset, known by its content and not by the form it came in."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from gengap.datasets.labels import encode_labels, listed
from gengap.datasets.readers.contents import Contents, Doubt
from gengap.datasets.shapes import shape_images
from gengap.datasets.values import as_images, standardize
from gengap.errors import InputError, check_choice, check_count, check_number
from gengap.mdps.arrays import Ints, frozen

DEFAULT_TEST_SHARE = 0.2


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled images in a training part and a test part. `load_dataset` makes one.

    Images are [N, *image_shape]: uint8 for pixels, float32 for any other features. Labels are [N] indices into
    `classes`. The arrays are read-only and keep the order of their source. No image occurs twice, within a part or
    across the two, and every class is in both parts.

    `fingerprint` covers which values belong to which class and part. It ignores the order of the images, their shape,
    and the names of the dataset and its classes, because a CSV file or an image folder cannot keep those.
    """

    name: str
    train_images: np.ndarray
    train_labels: NDArray[np.int64]
    test_images: np.ndarray
    test_labels: NDArray[np.int64]
    classes: tuple[str, ...]
    fingerprint: str
    _class_rows: dict[str, tuple[Ints, ...]] = field(kw_only=True)
    class_noun: str = "class"
    notes: tuple[str, ...] = ()  # What was inferred or left out on reading.
    has_own_test_part: bool = True  # False if the test part was set aside on reading.

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.train_images.shape[1:]

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def is_pixels(self) -> bool:
        return self.train_images.dtype == np.uint8

    @property
    def doubts(self) -> tuple[str, ...]:
        """Those of the notes that bear on whether a gap is real."""
        return tuple(str(note) for note in self.notes if isinstance(note, Doubt))

    def class_rows(self, part: str) -> tuple[Ints, ...]:
        """For each class, its rows in the "train" or "test" arrays, ordered by the SHA-256 of each image.

        This order is the same in every form of the same data, so tasks draw their images from it.
        """
        return self._class_rows[check_choice("part", part, self._class_rows)]

    def features(self, images: np.ndarray) -> NDArray[np.float32]:
        """[n, *image_shape] images of this dataset as [n, P] float32, with pixels scaled to [0, 1]."""
        flat = np.asarray(images).reshape(len(images), math.prod(self.image_shape)).astype(np.float32)
        if self.is_pixels:
            flat /= np.float32(255)
        return flat

    def tested_on(self, second: "Dataset") -> "Dataset":
        """This dataset with the test part of `second`, or with all of `second` if that came in one part."""
        if set(second.classes) != set(self.classes):
            ours, theirs = (listed(dataset.classes) for dataset in (self, second))
            raise InputError(
                f"The second dataset, {second.name}, has the classes {theirs}, but the task's are {ours}. "
                "Give it the same labels, or keep some of its own with classes=[...]."
            )
        if (second.image_shape, second.is_pixels) != (self.image_shape, self.is_pixels):
            ours, theirs = (
                f"{'pixels' if d.is_pixels else 'features'} of shape {d.image_shape}" for d in (self, second)
            )
            raise InputError(
                f"The second dataset, {second.name}, holds {theirs}, but the task's holds {ours}. Resize its images; "
                "or, if they are the same in another form, load it with image_shape= or pixels=."
            )
        images, labels = second.test_images, second.test_labels
        if not second.has_own_test_part:
            images, labels = np.r_[second.train_images, images], np.r_[second.train_labels, labels]
        labels, digests = np.array([self.classes.index(name) for name in second.classes])[labels], _digests(images)
        if shared := len(set(digests).intersection(_digests(self.train_images))):
            raise InputError(
                f"The second dataset, {second.name}, has {shared:,} of the training images of {self.name} in it, "
                "which would flatter the agent. Remove them."
            )
        rows = _distinct_rows_by_class(digests, labels, np.ones(len(labels), bool), self.n_classes, [])
        class_rows = self._class_rows | {"test": tuple(rows)}
        return replace(self, test_images=frozen(images), test_labels=frozen(labels), _class_rows=class_rows)

    def __repr__(self) -> str:
        return (
            f"Dataset({self.name!r}: {len(self.train_labels):,} training and {len(self.test_labels):,} test images "
            f"of shape {self.image_shape}, {self.n_classes} classes)"
        )


def make_dataset(
    contents: Contents,
    *,
    name: str,
    classes: Sequence[object] | None = None,
    pixels: bool | None = None,
    image_shape: Sequence[int] | None = None,
    stored_channels: str | None = None,
    test_share: float | None = None,
    split_seed: int | None = None,
) -> Dataset:
    """Check raw arrays and bring them to the one form that every reader ends in.

    Tasks draw their own validation images from the training part, so a validation part joins that, or serves as the
    test part where there is no other.
    """
    order: list[str] = ["train", "validation", "test"]
    parts = {part: contents.parts[part] for part in order if part in contents.parts}
    has_test = len(parts) > 1
    if has_test and (test_share is not None or split_seed is not None):
        raise InputError(f"{name} has a test part of its own, so test_share and split_seed do not apply. Remove them.")
    found = list(contents.notes)
    if "validation" in parts:
        found.append(f"The validation part {'joins the training' if 'test' in parts else 'serves as the test'} part.")
    raw = {part: as_images(images, f"The {part} images of {name}") for part, (images, _) in parts.items()}
    arrays = shape_images(standardize(raw, pixels, name, found), image_shape, stored_channels, name, found)
    class_names, encoded = encode_labels(
        [labels for _, labels in parts.values()], classes, contents.classes, name, found
    )
    for part, part_images, part_labels in zip(parts, arrays, encoded, strict=True):
        if len(part_images) != len(part_labels):
            raise InputError(
                f"The {part} part of {name} has {len(part_images):,} images but {len(part_labels):,} labels. "
                "Give one label for each image, with images along the first axis."
            )

    images, labels = np.concatenate(arrays), np.concatenate(encoded)
    in_test = np.arange(len(labels)) >= len(labels) - (len(arrays[-1]) if has_test else 0)
    digests = _digests(images)
    by_class = _distinct_rows_by_class(digests, labels, in_test, len(class_names), found)
    if not has_test:
        share = check_number("test_share", DEFAULT_TEST_SHARE if test_share is None else test_share, 0, 1)
        if share in (0, 1):
            raise InputError(f"test_share is {test_share!r}, but both parts need images. Use a share such as 0.2.")
        seed = check_count("split_seed", 0 if split_seed is None else split_seed, minimum=0)
        in_test = _stratified_test_part(digests, by_class, share, seed)
        found.append(f"There is no test part, so {share:.0%} of each class is set aside as one (split_seed={seed}).")

    content = hashlib.sha256(f"gengap dataset 1 {images.dtype.name} {images[0].size}".encode())
    kept, class_rows = {}, {}
    for part, in_part in (("train", ~in_test), ("test", in_test)):
        groups = [rows[in_part[rows]] for rows in by_class]
        for class_name, rows in zip(class_names, groups, strict=True):
            if not len(rows):
                raise _empty_class(name, class_name, part)
            content.update(f" {part} {len(rows)} ".encode() + b"".join(digests[row] for row in rows.tolist()))
        kept[part] = np.sort(np.concatenate(groups))
        class_rows[part] = tuple(frozen(np.searchsorted(kept[part], rows).astype(np.int64)) for rows in groups)
    return Dataset(
        name,
        frozen(images[kept["train"]]),
        frozen(labels[kept["train"]]),
        frozen(images[kept["test"]]),
        frozen(labels[kept["test"]]),
        class_names,
        content.hexdigest()[:32],
        _class_rows=class_rows,
        class_noun="digit" if contents.known_as in ("mnist", "mnist-small") else "class",
        notes=tuple(found),
        has_own_test_part=has_test,
    )


def _digests(images: np.ndarray) -> list[bytes]:
    """The SHA-256 of each image's little-endian bytes."""
    flat = np.ascontiguousarray(images.reshape(len(images), -1), dtype=images.dtype.newbyteorder("<"))
    return [hashlib.sha256(image).digest() for image in flat]


def _distinct_rows_by_class(
    digests: list[bytes], labels: NDArray[np.int64], in_test: NDArray[np.bool_], n_classes: int, notes: list[str]
) -> list[Ints]:
    """Each class's rows in digest order, with one row for each distinct image. A label of -1 leaves a row out.

    Of an image in both parts the test copy stays, so that a published test set keeps its size. An image with two
    different labels goes altogether: it would not tell which state it shows.
    """
    label_of, is_test = labels.tolist(), in_test.tolist()
    row_of: dict[bytes, int] = {}
    conflicting = set()
    for row in np.flatnonzero(labels >= 0).tolist():
        earlier = row_of.setdefault(digests[row], row)
        if label_of[earlier] != label_of[row]:
            conflicting.add(digests[row])
        elif is_test[row] and not is_test[earlier]:
            row_of[digests[row]] = row
    if repeats := int(np.sum(labels >= 0)) - len(row_of):
        notes.append(f"Left out as copies of another image: {repeats:,}.")
    if conflicting:
        notes.append(f"Left out because their copies have different labels: {len(conflicting):,}.")
    groups: list[list[int]] = [[] for _ in range(n_classes)]
    for digest in sorted(row_of.keys() - conflicting):
        groups[label_of[row_of[digest]]].append(row_of[digest])
    return [np.array(group, dtype=np.int64) for group in groups]


def _stratified_test_part(digests: list[bytes], by_class: list[Ints], share: float, seed: int) -> NDArray[np.bool_]:
    """[N] bool: `share` of each class, rounded, leaving at least one image on either side.

    Images are ranked by a hash of the seed and their content, so neither their order nor NumPy's version has a say.
    """
    in_test = np.zeros(len(digests), dtype=bool)
    salt = f"test part {seed} ".encode()
    for rows in by_class:
        ranked = sorted(rows.tolist(), key=lambda row: hashlib.sha256(salt + digests[row]).digest())
        count = min(max(math.floor(share * len(ranked) + 0.5), 1), len(ranked) - 1)
        in_test[ranked[:count]] = True
    return in_test


def _empty_class(name: str, class_name: str, part: str) -> InputError:
    return InputError(
        f"{name} has too few distinct images of class {class_name!r}: none in its {part} part. Every class needs at "
        "least one training image and a different test image (copies count once). Mend the label if it is mistyped; "
        "else add images, or name the classes to keep with classes=[...]."
    )
