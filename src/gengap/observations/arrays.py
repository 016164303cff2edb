"""Images as arrays: their axes, their scale, and their look on a page."""

import hashlib
import math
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


def as_rgb(images: NDArray[Any], channels_last: bool) -> NDArray[Any]:
    """[n, *image_shape] as [n, height, width, 3]. What has no height and width is folded into a square."""
    shape = images.shape[1:]
    if len(shape) not in (2, 3):
        size = math.prod(shape)
        width = math.ceil(math.sqrt(size))
        padded = np.pad(images.reshape(len(images), size), ((0, 0), (0, -size % width)))
        images = padded.reshape(len(images), math.ceil(size / width), width)
    if images.ndim == 3:
        images = images[..., None]
    elif not channels_last:
        images = np.moveaxis(images, 1, -1)
    return images[..., :3] if images.shape[3] in (3, 4) else images.mean(axis=3, keepdims=True).repeat(3, axis=3)
