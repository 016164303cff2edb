"""Images as arrays: their axes, their scale, and their hashes."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.datasets.shapes import MOST_CHANNELS
from gengap.errors import InputError


def digests(arrays: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """JSON data that stands for `arrays` in a fingerprint."""
    return {name: [a.dtype.name, a.shape, hashlib.sha256(a.tobytes()).hexdigest()] for name, a in arrays.items()}


def colour_channels(image_shape: Sequence[int]) -> str | None:
    """Where a picture of this shape has its colours: "first", "last", or None if the shape leaves that open.

    The colours lie along the one end that is at most 4 long. If both ends are, they lie along the one of length 3.
    """
    if len(image_shape) != 3:
        return "last"
    ends = {"first": image_shape[0], "last": image_shape[2]}
    short = [end for end in ends if ends[end] <= MOST_CHANNELS]
    found = short if len(short) < 2 else [end for end in short if ends[end] == 3]
    return found[0] if len(found) == 1 else None


def are_channels_last(image_shape: Sequence[int], channels: str | None) -> bool:
    """Whether images are [height, width, channels]. For three axes, `channels` must be "first" or "last"."""
    if len(image_shape) == 3 and channels is None:
        raise InputError(
            f"This needs the height and width of the images, but their shape {tuple(image_shape)} does not tell which "
            'axis holds the channels. Give make_task channels="last" for [height, width, channels], or else "first".'
        )
    return len(image_shape) == 3 and channels == "last"


def as_float(images: Any) -> Any:
    """NumPy or JAX images as float32, with 8-bit pixels scaled to [0, 1]."""
    if images.dtype == np.uint8:
        return images.astype(np.float32) / np.float32(255)
    return images.astype(np.float32, copy=False)
