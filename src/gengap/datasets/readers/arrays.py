"""Arrays in memory and in .npz files. Nothing is ever unpickled."""

import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from gengap.archives import read_npz
from gengap.datasets.limits import MAX_NPZ_BYTES
from gengap.datasets.readers.contents import PART_NAMES, Contents
from gengap.errors import InputError

ROLE_NAMES = {
    **dict.fromkeys(("x", "images", "imgs", "data", "features", "embeddings"), "images"),
    **dict.fromkeys(("y", "labels", "label", "targets", "target"), "labels"),
}
HOW_TO_SAVE = "numpy.savez(path, x_train=..., y_train=..., x_test=..., y_test=...)"
_KEY = re.compile(
    rf"(?P<before>{'|'.join(PART_NAMES)})?(?P<role>{'|'.join(ROLE_NAMES)})(?P<after>{'|'.join(PART_NAMES)})?"
)


def read_sequence(arrays: Sequence[Any]) -> Contents:
    """(x, y), (x_train, y_train, x_test, y_test), or ((x_train, y_train), (x_test, y_test)) as Keras returns them."""
    if len(arrays) == 2 and all(isinstance(pair, tuple) and len(pair) == 2 for pair in arrays):
        arrays = [*arrays[0], *arrays[1]]
    if len(arrays) not in (2, 4):
        raise InputError(
            f"The dataset is a sequence of {len(arrays):,} items. Give (images, labels), or "
            "(train_images, train_labels, test_images, test_labels)."
        )
    shapes = []
    with suppress(ValueError, TypeError, RuntimeError):  # What forms no array gets its message later.
        shapes = [np.shape(array) for array in arrays]
    if len(shapes) == 4 and () != shapes[0][1:] == shapes[1][1:] != shapes[2][1:] and shapes[0][:1] == shapes[2][:1]:
        raise InputError(
            f"The arrays have the shapes {', '.join(map(str, shapes))}, as in train_test_split's order: x_train, "
            "x_test, y_train, y_test. Give them in the order (x_train, y_train, x_test, y_test)."
        )
    return Contents(dict(zip(("train", "test"), zip(arrays[::2], arrays[1::2], strict=True), strict=False)))


def array_role(key: str) -> tuple[str, str] | None:
    """The part and the role that a name such as "x_train", "TrainImages" or "labels" gives an array."""
    match = _KEY.fullmatch(re.sub(r"[-_. ]", "", key.lower()))
    return (PART_NAMES[match["before"] or match["after"] or "train"], ROLE_NAMES[match["role"]]) if match else None


def read_keyed(keys: Iterable[str], get: Callable[[str], Any], what: str) -> Contents:
    """Pick images and labels from named arrays. `get` is called only for those that are used."""
    names = list(keys)
    key_of: dict[tuple[str, str], str] = {}
    for key in names:
        if (role := array_role(key)) and key_of.setdefault(role, key) != key:
            raise InputError(f"In {what}, both {key_of[role]!r} and {key!r} could be the {' '.join(role)}. Keep one.")
    parts = [part for part in ("train", "validation", "test") if part == "train" or part in dict(key_of.keys())]
    for needed in ((part, role) for part in parts for role in ("images", "labels")):
        if needed not in key_of:
            raise InputError(
                f"No array in {what} is named as the {' '.join(needed)}; it has {names[:12]}. Name them x_train, "
                "y_train, x_test and y_test, or just x and y."
            )
    notes = [f"Arrays: {', '.join(f'{key} as the {part} {role}' for (part, role), key in key_of.items())}."]
    if unused := [key for key in names if key not in key_of.values()]:
        notes.append(f"Arrays not used: {', '.join(unused[:12])}.")
    return Contents({part: (get(key_of[part, "images"]), get(key_of[part, "labels"])) for part in parts}, notes)


def read_archive(path: Path) -> Contents:
    """The images and labels of a zip archive, which must be an .npz file. Other arrays are not unpacked."""
    names: list[str] = []

    def wanted(name: str) -> bool:
        names.append(name)
        return array_role(name) is not None

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns of headers that Python 2 wrote, as in Keras's mnist.npz.
        arrays = read_npz(path, MAX_NPZ_BYTES, wanted)
    if not arrays and any(name.endswith(".pkl") for name in names):
        raise pickle_refusal(path)
    if not arrays and any("." in name for name in names):  # The names of arrays come without their ".npy".
        way_out = "Save the sheet as CSV" if "[Content_Types].xml" in names else "Unpack it first"
        raise InputError(f"{path} is a zip archive of other files than NumPy arrays. {way_out}.")
    return read_keyed(names, arrays.__getitem__, str(path))


def pickle_refusal(path: Path) -> InputError:
    return InputError(
        f"{path} is a pickle, which gengap never loads because it can run code. If you trust it, load it yourself "
        f"and save its arrays with {HOW_TO_SAVE}."
    )
