"""`load_dataset`: from a name or arrays to a Dataset."""

from typing import Any

from gengap.datasets.dataset import Dataset, make_dataset
from gengap.datasets.named import mnist_small
from gengap.errors import unknown_name


def load_dataset(source: Any = "mnist-small", **options: Any) -> Dataset:
    """The dataset with this name, or in the arrays (images, labels) or (images, labels, test images, test labels)."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, tuple):
        return make_dataset(options.pop("name", "arrays"), source[:2], source[2:] or None, **options)
    if source != "mnist-small":
        raise unknown_name("dataset", source, ["mnist-small"])
    return mnist_small()
