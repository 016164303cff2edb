"""The form in which agents, environments and logs get a task's observations."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gengap.errors import InputError, check_choice
from gengap.mdps.arrays import frozen
from gengap.nested import Batch
from gengap.observations.arrays import as_float
from gengap.observations.model import ObservationModel, Tables

FORMATS = ("flat", "image")
DTYPES = ("float32", "uint8")
_MOST_KEPT_VALUES = 2**26
_CHUNK_VALUES = 2**17  # Rendering this many values at a time keeps its temporary arrays in the CPU's cache.

# So that many environments on one split share its pixels, for as long as one of them lives.
_FRAMES: "WeakValueDictionary[tuple[ObservationFormat, str], NDArray[Any]]" = WeakValueDictionary()


class ObservationFormat(ABC):
    """Turns the rows of an observation model into the observations that an agent gets."""

    is_raw: bool  # Whether they are an environment's own observations, which may be nested. Otherwise they are arrays.
    is_text = False  # Whether each is one string.
    name: str
    dtype: np.dtype[Any]
    shape: Any  # Of one observation.
    size: int  # The number of values in one observation.

    @property
    @abstractmethod
    def space(self) -> spaces.Space[Any]:
        """A Gymnasium space that holds every observation, that of a terminal state included."""

    @abstractmethod
    def observe(self, rows: NDArray[np.integer], split: str) -> Batch:
        """The observations that `rows` [n, K] stand for. A terminal state's row is -1."""

    @abstractmethod
    def tables(self, split: str) -> Tables:
        """The arrays that the model's `draw` and this format's `render` read."""

    @abstractmethod
    def render(self, tables: Tables, rows: Any, xp: Any = np, *, all_live: bool = False) -> Batch:
        """`observe` as a function of the tables alone, with no shift. Under jit, `xp` is `jax.numpy`.

        `all_live` promises that no row is a terminal state's, which saves a pass over the observations.
        """

    @abstractmethod
    def frames(self, split: str) -> NDArray[Any] | None:
        """[N, P] such that the frames of a row, joined, are its observation's values. None if there are none."""

    @abstractmethod
    def encode(self, observations: Batch) -> NDArray[np.float32]:
        """A batch in this format as built-in agents see it: the images of the model's `numeric_view`."""

    @abstractmethod
    def of(self, model: ObservationModel) -> "ObservationFormat":
        """The same format for a shifted copy of the model."""


class ArrayFormat(ObservationFormat):
    """Flat, with the images joined in order, or [channels, height, width], with the images stacked as channels."""

    is_raw = False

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
        # Models render bytes as values from 0 to 1. The agent gets the bytes back if it asks, or if it supplied them.
        self.gives_bytes = model.is_pixels and (dtype == "uint8" or model.is_users_array)
        as_it_is = model.is_users_array and len(shape) == 3
        self._moves_channels = name == "image" and not as_it_is and model.channels_last
        self.size = math.prod(model.shape)
        self.shape = (self.size,)
        if name == "image":
            height, width = shape[:2] if self._moves_channels else shape[-2:]
            self.shape = shape if as_it_is else (self.size // (height * width), height, width)

    def of(self, model: ObservationModel) -> "ArrayFormat":
        return ArrayFormat(model, self.name, self.dtype.name)

    @cached_property
    def space(self) -> spaces.Box:
        return spaces.Box(*self.bounds(), self.shape, self.dtype.type)

    def bounds(self) -> tuple[float, float]:
        """The least and greatest value of any observation, the blank one of a terminal state included."""
        if self.gives_bytes:
            return 0, 255
        least, greatest = self._model.bounds()
        return min(0.0, least), max(0.0, greatest)

    def observe(self, rows: NDArray[np.integer], split: str) -> NDArray[Any]:
        observations = np.zeros((len(rows), *self.shape), self.dtype)
        live, step = np.flatnonzero((rows >= 0).all(axis=1)), max(1, _CHUNK_VALUES // self.size)
        for start in range(0, len(live), step):
            chunk = live[start : start + step]
            observations[chunk] = self.arrange(self._model.images(rows[chunk], split))
        return observations

    def tables(self, split: str) -> Tables:
        tables, frames = self._model.tables(split), self.frames(split)
        if frames is None:
            return tables
        return {name: table for name, table in tables.items() if name != "frames"} | {"formatted": frames}

    def render(self, tables: Tables, rows: Any, xp: Any = np, *, all_live: bool = False) -> Any:
        if "formatted" in tables:
            observations = tables["formatted"][rows].reshape(len(rows), *self.shape)
        else:
            observations = self.arrange(self._model.render(tables, rows, xp), xp)
        if all_live:
            return observations
        return xp.where((rows[:, 0] < 0).reshape(-1, *[1] * len(self.shape)), 0, observations)

    def arrange(self, images: Any, xp: Any = np) -> Any:
        """Rendered images, [n, images, *image_shape], as observations [n, *shape]."""
        return self._converted(images, xp).reshape(len(images), *self.shape)

    def _converted(self, images: Any, xp: Any = np) -> Any:
        if self.gives_bytes:
            images = xp.rint(images * np.float32(255))
        return xp.asarray(xp.moveaxis(images, -1, 2) if self._moves_channels else images, self.dtype)

    def frames(self, split: str) -> NDArray[Any] | None:
        model = self._model
        if not model.joins_frames or model.n_frames(split) * self.size // model.row_size > _MOST_KEPT_VALUES:
            return None
        frames = _FRAMES.get((self, split))
        if frames is None:
            source = model.tables(split)["frames"]
            frames = self._converted(as_float(source)[:, None]).reshape(len(source), -1)
            _FRAMES[self, split] = frozen(frames)
        return frames

    def encode(self, observations: Batch) -> NDArray[np.float32]:
        return self._model.to_numeric(self.flatten(observations).reshape(-1, *self._model.shape))

    def flatten(self, observations: Batch) -> NDArray[np.float32]:
        """Observations in this format as the model renders them, but flat: [n, D]."""
        batch = np.asarray(observations)
        if batch.shape[1:] != self.shape:
            wanted = ", ".join(map(str, self.shape))
            raise InputError(f"The observations have shape {batch.shape}, but this task's are [n, {wanted}].")
        self._check_scale(batch)
        if self._moves_channels:
            images, height, width, channels = self._model.shape
            batch = np.moveaxis(batch.reshape(len(batch), images, channels, height, width), 2, -1)
        flat = batch.reshape(-1, self.size).astype(np.float32, copy=False)
        return flat / np.float32(255) if self.gives_bytes else flat

    def _check_scale(self, batch: NDArray[Any]) -> None:
        """Refuse pixels on the other scale, which would be read 255 times too bright or too dark."""
        if not self.gives_bytes and batch.dtype == np.uint8 and self._model.is_pixels:
            raise InputError("The observations are uint8, but this task's pixels run from 0 to 1. Divide them by 255.")
        # A user's own array may really hold just zeros and ones.
        is_scaled = batch.dtype.kind == "f" and 0 < batch.max(initial=0) <= 1
        if self.gives_bytes and is_scaled and (not self._model.is_users_array or (batch % 1).any()):
            raise InputError("The observations run from 0 to 1, but this task's pixels run to 255. Give them as uint8.")
