"""Arrays in memory and in .npz files. Nothing is ever unpickled."""

import lzma
import math
import re
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from gengap.datasets.contents import PART_NAMES, Contents
from gengap.datasets.limits import check_size
from gengap.datasets.streams import read_up_to
from gengap.errors import InputError

ROLE_NAMES = {
    **dict.fromkeys(("x", "images", "imgs", "data", "features", "embeddings"), "images"),
    **dict.fromkeys(("y", "labels", "label", "targets", "target"), "labels"),
}
HOW_TO_SAVE = "numpy.savez(path, x_train=..., y_train=..., x_test=..., y_test=...)"
_KEY = re.compile(
    rf"(?P<before>{'|'.join(PART_NAMES)})?(?P<role>{'|'.join(ROLE_NAMES)})(?P<after>{'|'.join(PART_NAMES)})?"
)
# What zipfile, its decompressors and NumPy's header parser raise on damaged bytes.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, tokenize.TokenError),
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


def read_npz(path: Path) -> Contents:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
            keys = [member.removesuffix(".npy") for member in members if member.endswith(".npy")]
            if not keys and any(member.endswith(".pkl") for member in members):
                raise pickle_refusal(path)
            if not keys:
                way_out = "Save the sheet as CSV" if "[Content_Types].xml" in members else "Unpack it first"
                raise InputError(f"{path} is a zip archive with no NumPy arrays in it. {way_out}.")
            return read_keyed(keys, lambda key: _read_member(archive, key, path), str(path))
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Download, copy or save it again.") from None


def pickle_refusal(path: Path) -> InputError:
    return InputError(
        f"{path} is a pickle, which gengap never loads because it can run code. If you trust it, load it yourself "
        f"and save its arrays with {HOW_TO_SAVE}."
    )


def _read_member(archive: zipfile.ZipFile, key: str, path: Path) -> np.ndarray:
    """One array. `numpy.load` would allocate whatever the header claims before it reads a byte."""
    what = f"The array {key!r} in {path}"
    with archive.open(f"{key}.npy") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns of headers that Python 2 wrote, as in Keras's mnist.npz.
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{what} holds pickled Python objects, which gengap never loads because they can run code. Save "
                "labels as labels.astype(str), and images as one array of numbers, all of one size."
            )
        check_size(what, shape, dtype.itemsize)
        size = math.prod(shape) * dtype.itemsize
        content = read_up_to(file, size + 1)  # Reading to the end makes zipfile verify the checksum.
    if len(content) != size:
        raise InputError(
            f"{what} claims the shape {shape}, or {size:,} bytes, but holds another amount. Save it again."
        )
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran_order else "C")
