"""The datasets that have a name. Each is read once in a process."""

from dataclasses import replace
from functools import cache
from importlib.resources import as_file, files

import numpy as np

from gengap.archives import read_npz
from gengap.datasets.catalogue import EMBEDDED
from gengap.datasets.dataset import Dataset, make_dataset
from gengap.datasets.download import data_folder, fetch
from gengap.datasets.limits import MAX_NPZ_BYTES

DIGIT_DATASETS = (EMBEDDED, "mnist")


def named_dataset(name: str) -> Dataset:
    """The dataset called `name`, one of `NAMES`. Whatever is on disk, a name gives the same data or an error."""
    return embedded_dataset() if name == EMBEDDED else downloaded_dataset(name)


@cache
def embedded_dataset() -> Dataset:
    with as_file(files("gengap.datasets") / "data" / "mnist-small.npz") as path:
        archive = read_npz(path, MAX_NPZ_BYTES)
    arrays = [archive[key] for key in ("x_train", "y_train", "x_test", "y_test")]
    origin = "Embedded in gengap: MNIST's first 500 training images of each digit, and its whole test set."
    return _from_arrays(EMBEDDED, arrays, origin)


@cache
def downloaded_dataset(name: str) -> Dataset:
    arrays = [file.array for file in fetch(name)]
    return _from_arrays(name, arrays, f"IDX files in {data_folder(name)}, each checked by its SHA-256.")


def _from_arrays(name: str, arrays: list[np.ndarray], origin: str) -> Dataset:
    dataset = make_dataset(name, {"train": (arrays[0], arrays[1]), "test": (arrays[2], arrays[3])}, notes=[origin])
    return replace(dataset, class_noun="digit") if name in DIGIT_DATASETS else dataset
