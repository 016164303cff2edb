"""The IDX format of MNIST and its relatives.

A file starts with two zero bytes, a type code and the number of axes. Then come each axis's length and the values,
all big-endian.
"""

import math
import struct
from pathlib import Path

import numpy as np

from gengap.datasets.limits import check_size
from gengap.datasets.readers.streams import open_data, read_up_to
from gengap.errors import InputError

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
MAX_AXES = 8

# Training images and labels, then test images and labels.
IDX_NAMES = ("train-images-idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")


def is_idx(start: bytes) -> bool:
    """Whether a file's first four bytes are those of an IDX file."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in IDX_TYPES and 1 <= start[3] <= MAX_AXES


def read_idx(path: Path) -> np.ndarray:
    """The array in an IDX file, gzipped or not."""
    with open_data(path) as file:
        start = file.read(4)
        if not is_idx(start):
            raise InputError(
                f"{path} is not an IDX file: it starts with the bytes {start.hex(' ')}. Download it again."
            )
        dtype, n_axes = np.dtype(IDX_TYPES[start[2]]), start[3]
        lengths = file.read(4 * n_axes)
        if len(lengths) < 4 * n_axes:
            raise InputError(f"{path} is cut off inside its header. Download or copy it again.")
        shape = struct.unpack(f">{n_axes}I", lengths)
        if 0 in shape:
            raise InputError(f"{path} holds no values: its header gives the shape {shape}. Download or copy it again.")
        check_size(f"The header of {path}", shape, dtype.itemsize)
        size = math.prod(shape) * dtype.itemsize
        content = read_up_to(file, size + 1)
    if len(content) != size:
        problem = f"is cut off: it holds only {len(content):,}" if len(content) < size else "holds more"
        raise InputError(
            f"The header of {path} claims the shape {shape}, or {size:,} bytes, but the file {problem}. "
            "Download or copy it again."
        )
    return np.frombuffer(content, dtype).reshape(shape)
