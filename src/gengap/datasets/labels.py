"""From labels as people write them to class indices."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.datasets.limits import MAX_CLASSES
from gengap.errors import InputError
from gengap.text import decode

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]{1,30})(?:[.,]0*)?")
_SCIENTIFIC = re.compile(r"[+-]?[0-9][.,][0-9]{1,30}[eE][+-][0-9]{2}")  # As numpy.savetxt writes labels.
# What programs write for a missing value. The second set could name a class, but not among numbers.
_MISSING = {"", "nan", "n/a", "#n/a", "<na>"}
_MISSING_NUMBER = {"na", "null", "none", "?", "-"}


def encode_labels(
    parts: Sequence[ArrayLike], classes: Sequence[object] | None, order: Sequence[str], name: str, notes: list[str]
) -> tuple[tuple[str, ...], list[NDArray[np.int64]]]:
    """The class names in order, and each part's labels as indices into them; -1 for a class that `classes` omits.

    `classes` is the user's choice, and `order` the source's own list, which may have names that no image bears.
    """
    distinct = [_distinct_labels(labels, name) for labels in parts]
    found = {label for names, _ in distinct for label in names}
    present = [label for label in dict.fromkeys([*order, *sorted(found, key=_natural_order)]) if label in found]
    if classes is None:
        chosen = present
    else:
        chosen = _chosen_classes(classes, present, name)
        if omitted := len(present) - len(chosen):
            notes.append(f"Classes left out by the classes option: {omitted:,}.")
    if len(chosen) < 2:
        raise InputError(f"{name} has too few classes ({listed(chosen)}). It takes at least 2 to tell states apart.")
    if len(chosen) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(chosen):,} classes, past the limit of {MAX_CLASSES:,}. Check that the labels are the "
            "right column or array, or keep some with classes=[...]."
        )
    if len({label.casefold() for label in chosen}) < len(chosen):
        notes.append("Some labels differ only in their case. They are taken for different classes.")
    index = {label: position for position, label in enumerate(chosen)}
    encoded = [np.array([index.get(label, -1) for label in names], dtype=np.int64)[rows] for names, rows in distinct]
    return tuple(chosen), encoded


def label_name(label: object) -> str:
    """One spelling for each label: 7, 7.0, "07" and " 7" are all "7"."""
    text = decode(label, f"The label {label!r}") if isinstance(label, bytes) else str(label)
    text = unicodedata.normalize("NFC", text.strip())  # macOS decomposes the accents in folder names.
    number = whole_number(text)
    return text if number is None else str(number)


def whole_number(text: str) -> int | None:
    """The whole number that `text` spells, if it spells one."""
    text = text.strip().replace("−", "-")
    if match := _WHOLE_NUMBER.fullmatch(text):
        return int(match[1])
    if _SCIENTIFIC.fullmatch(text) and (value := float(text.replace(",", "."))).is_integer():
        return int(value)
    return None


def _distinct_labels(labels: ArrayLike, name: str) -> tuple[list[str], np.ndarray]:
    """The names of the distinct labels, and [N] indices into them."""
    try:
        array = np.asarray(labels)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The labels of {name} do not form one array ({error}). Give one for each image.") from None
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    elif array.ndim == 2 and array.size and array.dtype.kind in "biuf" and _is_one_hot(array):
        array = array.argmax(axis=1)
    if array.ndim != 1 or array.dtype.kind not in "biufUSOT":
        raise InputError(
            f"The labels of {name} have the shape {array.shape} and the type {array.dtype}. Give one whole number or "
            "name for each image, or one-hot rows."
        )
    if array.dtype.kind == "O":  # As pandas gives text. None, NaN and pandas.NA stand for a missing label.
        present = (str, bytes, int, np.integer, np.bool_)
        array = np.array(
            [
                label_name(label) if isinstance(label, present) or (isinstance(label, float) and label == label) else ""
                for label in array
            ],
            dtype=str,
        )
    values, rows = np.unique(array, return_inverse=True)
    names = [label_name(value) for value in values.tolist()]
    numbered = all(_WHOLE_NUMBER.fullmatch(label) or label.lower() in _MISSING | _MISSING_NUMBER for label in names)
    missing = _MISSING | _MISSING_NUMBER if numbered else _MISSING
    for position, label in enumerate(names):
        if label.lower() in missing or (array.dtype.kind == "f" and not _WHOLE_NUMBER.fullmatch(label)):
            raise InputError(
                f"Image {int(np.argmax(rows == position))} of {name} (counting from 0) has the label {label!r}, but a "
                "label is a whole number or a name. Remove the image, or check that these are the labels."
            )
    return names, rows


def _is_one_hot(array: np.ndarray) -> bool:
    return bool(np.all((array == 0) | (array == 1)) and np.all(array.sum(axis=1) == 1))


def _natural_order(label: str) -> tuple[int, int, list[str | int], str]:
    """Numbers by value, then names alphabetically whatever their case, with "class2" ahead of "class10"."""
    if _WHOLE_NUMBER.fullmatch(label):
        return 0, int(label), [], label
    pieces = re.split(r"([0-9]{1,30})", label.casefold())
    return 1, 0, [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)], label


def _chosen_classes(classes: Sequence[object], present: list[str], name: str) -> list[str]:
    if not isinstance(classes, list | tuple | range | np.ndarray):
        raise InputError(f"classes is {classes!r}, but it must be a list of labels. {name} has {listed(present)}.")
    chosen = [label_name(label) for label in classes]
    if unknown := sorted(set(chosen) - set(present)):
        raise InputError(f"classes names {listed(unknown)}, which {name} lacks. Choose from {listed(present)}.")
    if len(set(chosen)) < len(chosen):
        raise InputError(f"classes is {listed(chosen)}, which names a class twice. Name each once.")
    return chosen


def listed(labels: Sequence[str], most: int = 12) -> str:
    return ", ".join(map(repr, labels[:most])) + (", ..." if len(labels) > most else "") or "none"
