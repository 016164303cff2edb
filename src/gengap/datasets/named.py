"""The datasets that have a name."""

from dataclasses import replace
from functools import cache
from importlib.resources import files

import numpy as np

from gengap.datasets.dataset import Dataset, make_dataset


@cache
def mnist_small() -> Dataset:
    """The embedded dataset: MNIST's first 500 training images of each digit, and its whole test set."""
    with (files("gengap.datasets") / "data" / "mnist-small.npz").open("rb") as file, np.load(file) as arrays:
        train, test = (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])
    return replace(make_dataset("mnist-small", train, test), class_noun="digit")
