"""How the images of a state are laid out as the observation that an agent gets."""

import math
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_choice
from gengap.mdps.arrays import frozen
from gengap.observations.arrays import as_float
from gengap.observations.model import ObservationModel

FORMATS = ("flat", "image")
DTYPES = ("float32", "uint8")
_MOST_KEPT_VALUES = 2**26

# So that many environments on one split share its pixels, for as long as one of them lives.
_FRAMES: "WeakValueDictionary[tuple[ObservationFormat, str], NDArray[Any]]" = WeakValueDictionary()


class ObservationFormat:
    """Flat, with the images joined in order, or [channels, height, width], with the images stacked as channels."""

    def __init__(self, model: ObservationModel, name: str, dtype: str) -> None:
        self.name = check_choice("observation_format", name, FORMATS)
        self.dtype = np.dtype(check_choice("observation_dtype", dtype, DTYPES))
        self._model = model
        shape = model.shape[1:]
        if dtype == "uint8" and not model.is_pixels:
            raise InputError(
                f'observation_dtype is "uint8", but {model.name} does not hold 8-bit pixels. Use "float32".'
            )
        if name == "image" and len(shape) not in (2, 3):
            raise InputError(
                f'observation_format is "image", but the items of {model.name} have shape {shape}, with no height '
                'and width. Use "flat".'
            )
        as_it_is = model.keeps_shape and len(shape) == 3
        self._channels_last = name == "image" and model.channels_last and not as_it_is
        self.size = math.prod(model.shape)
        self.shape: tuple[int, ...] = (self.size,)
        if name == "image":
            height, width = shape[:2] if self._channels_last else shape[-2:]
            self.shape = shape if as_it_is else (self.size // (height * width), height, width)

    def arrange(self, images: Any, xp: Any = np) -> Any:
        """Rendered images, [n, images, *image_shape], as observations [n, *shape]. Under jit, `xp` is `jax.numpy`."""
        return self._converted(images, xp).reshape(len(images), *self.shape)

    def _converted(self, images: Any, xp: Any = np) -> Any:
        if self.dtype == np.uint8:
            images = xp.rint(images * np.float32(255))
        return xp.asarray(xp.moveaxis(images, -1, 2) if self._channels_last else images, self.dtype)

    def frames(self, split: str) -> NDArray[Any] | None:
        """[N, P] such that the frames of a row, joined, are its observation's values.

        None if the model does more than join frames, or if they would take too much memory.
        """
        model = self._model
        if not model.joins_frames or model.n_frames(split) * self.size // model.row_size > _MOST_KEPT_VALUES:
            return None
        frames = _FRAMES.get((self, split))
        if frames is None:
            source = model.tables(split)["frames"]
            frames = self._converted(as_float(source)[:, None]).reshape(len(source), -1)
            _FRAMES[self, split] = frozen(frames)
        return frames

    def flatten(self, observations: ArrayLike) -> NDArray[np.float32]:
        """Observations in this format as flat float32 ones, [n, D]."""
        batch = np.asarray(observations)
        if batch.shape[1:] != self.shape:
            wanted = ", ".join(map(str, self.shape))
            raise InputError(f"The observations have shape {batch.shape}, but this task's are [n, {wanted}].")
        self._check_scale(batch)
        if self._channels_last:
            images, height, width, channels = self._model.shape
            batch = np.moveaxis(batch.reshape(len(batch), images, channels, height, width), 2, -1)
        flat = batch.reshape(-1, self.size).astype(np.float32, copy=False)
        return flat / np.float32(255) if self.dtype == np.uint8 else flat

    def _check_scale(self, batch: NDArray[Any]) -> None:
        """Refuse pixels of the other dtype, which would be read 255 times too bright or too dark."""
        if self.dtype != np.uint8 and batch.dtype == np.uint8 and self._model.is_pixels:
            raise InputError("The observations are uint8, but this task's pixels run from 0 to 1. Divide them by 255.")
        if self.dtype == np.uint8 and batch.dtype.kind == "f" and batch.size and 0 < batch.max() <= 1:
            raise InputError("The observations run from 0 to 1, but this task's pixels run to 255. Give them as uint8.")

    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of any observation, the blank one of a terminal state included."""
        if self.dtype == np.uint8:
            return 0, 255
        least, greatest = self._model.bounds()
        return min(0.0, least), max(0.0, greatest)
