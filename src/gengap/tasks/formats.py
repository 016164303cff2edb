"""How the images of a state are laid out as one observation."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.datasets import Dataset
from gengap.errors import InputError, check_choice
from gengap.tasks.splits import Split, read_only

FORMATS = ("flat", "image")
DTYPES = ("float32", "uint8")
_MOST_CHANNELS = 4


def channels_first(image_shape: Sequence[int]) -> bool:
    """Whether images of this shape are [channels, height, width]. Other images of three axes have channels last."""
    return len(image_shape) == 3 and image_shape[2] > _MOST_CHANNELS and image_shape[0] <= image_shape[2]


class Layout:
    """Flat, with the images joined in order, or [channels, height, width], with the images stacked as channels."""

    def __init__(self, dataset: Dataset, images: int, format: str, dtype: str) -> None:
        self.format = check_choice("observation_format", format, FORMATS)
        self.dtype = np.dtype(check_choice("observation_dtype", dtype, DTYPES))
        self._dataset = dataset
        self._images = images
        shape = tuple(dataset.image_shape)
        if dtype == "uint8" and not dataset.is_pixels:
            raise InputError(
                f'observation_dtype is "uint8", but {dataset.name} does not hold 8-bit pixels. Use "float32".'
            )
        if format == "image" and len(shape) not in (2, 3):
            raise InputError(
                f'observation_format is "image", but the items of {dataset.name} have shape {shape}, with no height '
                'and width. Use "flat".'
            )
        self._channels_last = format == "image" and len(shape) == 3 and not channels_first(shape)
        self.size = images * math.prod(shape)
        self.shape: tuple[int, ...] = (self.size,)
        if format == "image":
            height, width = shape[:2] if self._channels_last else shape[-2:]
            self.shape = (self.size // (height * width), height, width)

    def arrange(self, images: NDArray[Any]) -> NDArray[Any]:
        """Images as the dataset stores them, [n, K, *image_shape], as observations [n, *shape]."""
        count = len(images)
        if count == 0:
            return np.zeros((0, *self.shape), self.dtype)
        if self.dtype != np.uint8:
            images = self._dataset.features(images.reshape(-1, *images.shape[2:])).reshape(images.shape)
        if self._channels_last:
            images = np.moveaxis(images, -1, 2)
        return np.ascontiguousarray(images).reshape(count, *self.shape)

    def frames(self, split: Split) -> NDArray[Any]:
        """Every image of `split`, [N, P], such that joining the rows of an observation gives its values in order."""
        if self.dtype != np.uint8 and not self._channels_last:
            return split.images
        return _frames(split, self.format, self.dtype.name)

    def flatten(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Observations in this layout as flat float32 ones, [n, D]."""
        batch = np.asarray(observations)
        if batch.shape[1:] != self.shape:
            wanted = ", ".join(map(str, self.shape))
            raise InputError(f"The observations have shape {batch.shape}, but this task's are [n, {wanted}].")
        self._check_scale(batch)
        if self._channels_last:
            channels = self._dataset.image_shape[2]
            batch = np.moveaxis(batch.reshape(len(batch), self._images, channels, *self.shape[1:]), 2, -1)
        if self.dtype == np.uint8 and len(batch):
            batch = self._dataset.features(batch.reshape(-1, *self._dataset.image_shape))
        return batch.reshape(-1, self.size).astype(np.float32, copy=False)

    def _check_scale(self, batch: NDArray[Any]) -> None:
        """Refuse pixels of the other dtype, which would be read 255 times too bright or too dark."""
        if self.dtype != np.uint8 and batch.dtype == np.uint8 and self._dataset.is_pixels:
            raise InputError("The observations are uint8, but this task's pixels run from 0 to 1. Divide them by 255.")
        if self.dtype == np.uint8 and batch.dtype.kind == "f" and batch.size and 0 < batch.max() <= 1:
            raise InputError("The observations run from 0 to 1, but this task's pixels run to 255. Give them as uint8.")

    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of any observation, the blank one of a terminal state included."""
        if self.dtype == np.uint8:
            return 0, 255
        if self._dataset.is_pixels:
            return 0.0, 1.0
        parts = (self._dataset.train_images, self._dataset.test_images)
        return min(0.0, *(float(part.min()) for part in parts)), max(0.0, *(float(part.max()) for part in parts))


@lru_cache(maxsize=4)
def _frames(split: Split, format: str, dtype: str) -> NDArray[Any]:
    """Cached, so that many environments on one split share its pixels."""
    images = split.raw_images(np.arange(len(split))[:, None])
    return read_only(Layout(split.dataset, 1, format, dtype).arrange(images).reshape(len(split), -1))
