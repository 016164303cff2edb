"""Small datasets, and writers for each form that do not use the code under test."""

import gzip
import struct
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

from gengap.datasets import catalogue, load_dataset, named


@dataclass(frozen=True)
class Sample:
    """Three classes of 5×5 images. The corners are blank, as in MNIST."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @property
    def arrays(self):
        return self.x, self.y, self.x_test, self.y_test

    @property
    def fingerprint(self):
        return load_dataset(self.arrays).fingerprint


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    images = rng.integers(0, 256, (33, 5, 5), dtype=np.uint8)
    images[:, 0, 0] = images[:, -1, -1] = 0
    labels = rng.permutation(np.arange(24, dtype=np.uint8) % 3)
    return Sample(images[:24], labels, images[24:], np.arange(9, dtype=np.uint8) % 3)


@pytest.fixture(autouse=True)
def _no_real_mirrors(monkeypatch, tmp_path):
    """No test can reach a mirror, or the user's own data folder."""
    monkeypatch.setenv("GENGAP_DATA", str(tmp_path / "data-folder"))
    for name, published in catalogue.CATALOGUE.items():
        monkeypatch.setitem(catalogue.CATALOGUE, name, replace(published, mirrors=()))
    yield
    if (tmp_path / "data-folder").exists():
        named.named_dataset.cache_clear()


class Write:
    IDX_NAMES = (
        "train-images-idx3-ubyte",
        "train-labels-idx1-ubyte",
        "t10k-images-idx3-ubyte",
        "t10k-labels-idx1-ubyte",
    )

    @staticmethod
    def idx_bytes(array):
        return b"\0\0\x08" + struct.pack(f">B{array.ndim}I", array.ndim, *array.shape) + array.astype("u1").tobytes()

    def idx(self, folder, arrays, rename=lambda name: f"{name}.gz", compress=True):
        folder.mkdir(parents=True, exist_ok=True)
        for name, array in zip(self.IDX_NAMES, arrays, strict=False):
            content = self.idx_bytes(array)
            (folder / rename(name)).write_bytes(gzip.compress(content, mtime=0) if compress else content)
        return folder

    @staticmethod
    def images(folder, images, labels, suffix=".png", change=lambda image: image):
        for index, (image, label) in enumerate(zip(images, labels, strict=True)):
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            change(Image.fromarray(image)).save(folder / str(label) / f"{index}{suffix}")
        return folder


@pytest.fixture
def write():
    return Write()
