"""`load_dataset`: from a name, a path or arrays to a Dataset."""

import os
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from gengap.datasets.catalogue import NAMES
from gengap.datasets.dataset import Dataset, make_dataset
from gengap.datasets.named import named_dataset
from gengap.datasets.readers.arrays import array_role, read_keyed, read_sequence
from gengap.datasets.readers.contents import Contents
from gengap.errors import InputError, check_choice, unknown_name

GENERAL_OPTIONS = ("name", "classes", "pixels", "image_shape", "stored_channels", "test_share", "split_seed")
TABLE_OPTIONS = ("label_column", "ignore_columns", "header", "delimiter", "decimal")
PATH_OPTIONS = ("test_path", *TABLE_OPTIONS)

MAX_REMEMBERED = 4
MAX_WATCHED_FILES = 250_000  # A folder with more is read anew each time.
# A file this young could change again within its clock's resolution and keep its time stamp.
SETTLED_SECONDS = 2.0
_remembered: dict[str, Dataset] = {}


def load_dataset(source: Any = "mnist-small", **options: Any) -> Dataset:
    """Load labelled images. The same data give the same fingerprint, and so the same tasks, in every form.

    `source` is one of:

    - a name: "mnist-small" (embedded), or "mnist", "fashion-mnist" or "kmnist" (downloaded on first use);
    - the path of a folder of IDX files, a folder of images for each class, an .npz or CSV file, or Parquet files;
    - arrays: `(images, labels)`, `(train_images, train_labels, test_images, test_labels)`, or a dict with the keys
      x_train, y_train, x_test and y_test;
    - a dict of a `path` or a `name` and options, as a study file gives it.

    Labels are whole numbers, names or one-hot rows. 7, 7.0 and "07" are one label, while "a" and "A" are two.
    An option that is left out is inferred where that is safe, and listed in the dataset's `notes`.

    Keyword Args:
        name (str): What reports call the dataset. By default, the file's name.
        classes (list): The labels to keep, in order. By default numbers by value, and then names alphabetically.
        pixels (bool): Whether the values are pixels. By default they are if they are uint8, whole numbers up to 255
            that reach 128, or values from 0 to 1 in steps of 1/255. True rounds other values to 256 levels.
        image_shape (list): Such as [32, 32, 3]. Images of [3, 32, 32] then have their channels moved. By default,
            flat pixels become a square if they fit one.
        stored_channels (str): Needed for flat rows of colour images: "first" if all reds come before all greens, as
            in CIFAR, and "last" if each pixel's colours lie together.
        test_share (float): If there is no test part, the share of each class to set aside. By default 0.2.
        split_seed (int): The seed of that split. By default 0.
        test_path (str): A second path, which holds the test part.
        label_column (str | int): In a CSV or Parquet file: "first", "last", a name, or a position from 0.
        ignore_columns (list): Names or positions of CSV columns to leave out. By default an index, an ID, a file name
            or remarks; [] keeps them.
        header (bool): Whether a CSV file has a header.
        delimiter (str): The character between a CSV file's cells. By default, the one that yields the most numbers.
        decimal (str): A CSV file's decimal mark, "." or ",".
    """
    if isinstance(source, Mapping):
        source, options = _unpack(source, options)
    options = {key: value for key, value in options.items() if value is not None}
    for key in options:
        check_choice("dataset option", key, (*GENERAL_OPTIONS, *PATH_OPTIONS))
    if not isinstance(options.get("name", ""), str):
        raise InputError(f"The dataset's name is {options['name']!r}, but it must be text.")

    if isinstance(source, str) and source in NAMES:
        source = named_dataset(source)
    if isinstance(source, str | os.PathLike):
        return _load_path(source, options)
    if misplaced := [key for key in options if key in PATH_OPTIONS]:
        raise InputError(f"{misplaced[0]} is an option for a dataset that is given by its path. Leave it out.")
    if isinstance(source, Dataset):
        return _with_options(source, options) if options else source
    if isinstance(source, tuple | list):
        source = read_sequence(source)
    if not isinstance(source, Contents):
        raise InputError(
            f"The dataset has the type {type(source).__name__}. Give a name ({', '.join(NAMES)}), a path, or arrays "
            "as (images, labels)."
        )
    return make_dataset(source, name=options.pop("name", "arrays"), **options)


def _unpack(table: Mapping[Any, Any], options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A dict's source and options. Options given as keywords win."""
    entries = {str(key): value for key, value in table.items()}
    if "path" in entries:
        return _as_path("path", entries.pop("path")), entries | options
    if any(array_role(key) for key in entries):
        inner = {key: entries.pop(key) for key in GENERAL_OPTIONS if key in entries}
        return read_keyed(entries, entries.__getitem__, "the dataset's dict"), inner | options
    if "name" in entries:
        return check_choice("dataset", entries.pop("name"), NAMES), entries | options
    raise InputError(
        f"The dataset is a table with the keys {list(entries)}. It needs a path, a name ({', '.join(NAMES)}), or the "
        "arrays x_train and y_train."
    )


def _as_path(what: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise InputError(f"The dataset's {what} is {value!r}, but it must be the path of a file or a folder.")
    return Path(os.path.expanduser(value))


def _load_path(source: str | os.PathLike[str], options: dict[str, Any]) -> Dataset:
    """A study makes hundreds of tasks from one path, so a dataset is remembered for as long as its files stay."""
    from gengap.datasets.readers.paths import read_path, stamps_of  # These load Pillow and Arrow.

    path = _as_path("path", source)
    if isinstance(source, str) and not os.path.exists(path):
        if "://" in source:
            raise InputError(f"The dataset {source!r} is an address. Download it, and give the path of the file.")
        if path.name == source and not path.suffix:
            raise InputError(f"{unknown_name('dataset', source, NAMES)} Or give the path of a file or a folder.")
    test_path = _as_path("test_path", options["test_path"]) if "test_path" in options else None
    try:
        stamps = list(
            islice((stamp for each in (path, test_path) if each for stamp in stamps_of(each)), MAX_WATCHED_FILES)
        )
        key = repr((os.path.abspath(path), sorted(options.items()), hash(tuple(stamps))))
        if key in _remembered:
            return _remembered[key]
        newest = max((changed for *_, changed in stamps), default=0) / 1e9
        settled = len(stamps) < MAX_WATCHED_FILES and time.time() - newest > SETTLED_SECONDS
        table_options = {option: options[option] for option in TABLE_OPTIONS if option in options}
        contents = read_path(path, test_path, table_options, options.get("classes"))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror or error}). Check the path and its rights.") from None

    name = os.path.basename(os.path.abspath(path))
    # Only files with the right hashes may carry a published dataset's name.
    name = contents.known_as or (f"./{name}" if name.lower() in NAMES else name)
    general = {option: options[option] for option in GENERAL_OPTIONS if option in options}
    dataset = make_dataset(contents, name=general.pop("name", name), **general)
    if settled:
        _remembered[key] = dataset
        if len(_remembered) > MAX_REMEMBERED:
            del _remembered[next(iter(_remembered))]
    return dataset


def _with_options(dataset: Dataset, options: dict[str, Any]) -> Dataset:
    names = np.array(dataset.classes)
    parts = {
        "train": (dataset.train_images, names[dataset.train_labels]),
        "test": (dataset.test_images, names[dataset.test_labels]),
    }
    as_it_is: dict[str, Any] = {
        "name": dataset.name,
        "classes": dataset.classes,
        "pixels": dataset.is_pixels,
        "image_shape": dataset.image_shape,
    }
    changed = make_dataset(Contents(parts, list(dataset.notes)), **as_it_is | options)
    return replace(changed, class_noun=dataset.class_noun, has_own_test_part=dataset.has_own_test_part)
