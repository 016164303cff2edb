"""The datasets that have a name. Each is read once in a process."""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np

from gengap.datasets.catalogue import EMBEDDED
from gengap.datasets.dataset import Dataset, make_dataset
from gengap.datasets.download import data_folder, fetch

DIGIT_DATASETS = (EMBEDDED, "mnist")


@cache
def named_dataset(name: str) -> Dataset:
    """The dataset called `name`, one of `NAMES`. Whatever is on disk, a name gives the same data or an error."""
    if name == EMBEDDED:
        with (files("gengap.datasets") / "data" / "mnist-small.npz").open("rb") as file, np.load(file) as archive:
            arrays = [archive[key] for key in ("x_train", "y_train", "x_test", "y_test")]
        origin = "Embedded in gengap: MNIST's first 500 training images of each digit, and its whole test set."
    else:
        arrays = [file.array for file in fetch(name)]
        origin = f"IDX files in {data_folder(name)}, each checked by its SHA-256."
    dataset = make_dataset(name, {"train": (arrays[0], arrays[1]), "test": (arrays[2], arrays[3])}, notes=[origin])
    return replace(dataset, class_noun="digit") if name in DIGIT_DATASETS else dataset
