"""Images as arrays: their axes, their scale, and their hashes."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.datasets.shapes import MOST_CHANNELS


def digests(arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """JSON data that stands for `arrays` in a fingerprint."""
    return {name: [a.dtype.name, a.shape, hashlib.sha256(a.tobytes()).hexdigest()] for name, a in arrays.items()}


def channels_first(image_shape: Sequence[int]) -> bool:
    """Whether images of this shape are [channels, height, width]. Other images of three axes have channels last."""
    return len(image_shape) == 3 and image_shape[2] > MOST_CHANNELS and image_shape[0] <= image_shape[2]


def as_float(images: Any) -> Any:
    """NumPy or JAX images as float32, with 8-bit pixels scaled to [0, 1]."""
    if images.dtype == np.uint8:
        return images.astype(np.float32) / np.float32(255)
    return images.astype(np.float32, copy=False)
