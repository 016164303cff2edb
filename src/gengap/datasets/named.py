"""The datasets that have a name. Each is read once in a process."""

from dataclasses import replace
from functools import cache
from importlib.resources import as_file, files

from gengap.archives import read_npz
from gengap.datasets.catalogue import EMBEDDED
from gengap.datasets.dataset import Dataset, make_dataset
from gengap.datasets.download import data_folder, fetch
from gengap.datasets.limits import MAX_NPZ_BYTES
from gengap.datasets.readers.arrays import read_sequence


@cache
def named_dataset(name: str) -> Dataset:
    """The dataset called `name`, one of `NAMES`. Whatever is on disk, a name gives the same data or an error."""
    if name == EMBEDDED:
        with as_file(files("gengap.datasets") / "data" / "mnist-small.npz") as path:
            archive = read_npz(path, MAX_NPZ_BYTES)
        arrays = [archive[key] for key in ("x_train", "y_train", "x_test", "y_test")]
        origin = "Embedded in gengap: MNIST's first 500 training images of each digit, and its whole test set."
    else:
        arrays = [file.array for file in fetch(name)]
        origin = f"IDX files in {data_folder(name)}, each checked by its SHA-256."
    return make_dataset(replace(read_sequence(arrays), notes=[origin], known_as=name), name=name)
