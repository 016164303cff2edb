"""An environment's own observations, which agents get exactly as it gives them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError
from gengap.observations.arrays import as_float
from gengap.observations.fixed import FixedObservations
from gengap.observations.formats import ObservationFormat
from gengap.observations.model import ObservationModel, Tables


@dataclass(eq=False)
class RawObservations(FixedObservations):
    """`distinct` is a batch of any structure (see `gengap.nested`).

    Only where it is a single array does the model have images, which a shift can change.
    """

    joins_frames = False

    @property
    def is_one_array(self) -> bool:
        return isinstance(self.distinct, np.ndarray) and self.distinct.ndim > 1

    def frames(self, split: str) -> NDArray[Any]:
        if not self.is_one_array:
            raise InputError(
                f"This needs each observation to be one array, but the task's are {nested.layout(self.distinct)}. "
                "Leave it out, or wrap the environment so that it gives one array."
            )
        return self.distinct  # type: ignore[no-any-return]

    def _make_tables(self, split: str) -> Tables:
        return dict(zip(("first", "sizes"), self._ranges(split), strict=True))

    def _unshifted_images(self, rows: NDArray[np.integer], split: str) -> NDArray[np.float32]:
        return as_float(self.frames(split)[rows])  # type: ignore[no-any-return]

    @property
    def is_pixels(self) -> bool:
        return self.is_one_array and self.distinct.dtype == np.uint8

    def _value_range(self) -> tuple[float, float]:
        return float(self.frames("train").min()), float(self.frames("train").max())


class RawFormat(ObservationFormat):
    """The observations as they are. `space` is the family's own, if it has one.

    `dtype` and `shape` are those of the array if an observation is one. Otherwise `dtype` is `object`, and `shape` has
    each leaf's shape in the observation's own structure.
    """

    is_raw = True
    name = "raw"

    def __init__(self, model: RawObservations, space: spaces.Space[Any] | None) -> None:
        self._model, self._own_space, self._distinct = model, space, model.distinct
        self.is_text = isinstance(self._distinct, list)
        self.dtype = self._distinct.dtype if isinstance(self._distinct, np.ndarray) else np.dtype(object)
        self.shape = nested.map_leaves(_shape_of, self._distinct)
        self.size = sum(math.prod(_shape_of(leaf)) for leaf in nested.leaves(self._distinct))

    def of(self, model: ObservationModel) -> "RawFormat":
        assert isinstance(model, RawObservations)
        return RawFormat(model, None if model.is_shifted else self._own_space)  # A shift may leave the family's space.

    @cached_property
    def space(self) -> spaces.Space[Any]:
        if self._own_space is not None:
            return self._own_space
        if self._model.is_shifted and self.dtype.kind == "f":
            least, greatest = self._model.bounds()
            return spaces.Box(min(least, 0), max(greatest, 0), self.shape, self.dtype.type)
        return _space_of(self._distinct)

    @cached_property
    def _ending(self) -> nested.Batch:
        """What a terminal state shows: zeros and empty strings, or the first observation if the space has no blank."""
        first = nested.take(self._distinct, [0])
        blank = nested.map_leaves(lambda leaf: [""] if isinstance(leaf, list) else np.zeros_like(leaf), first)
        return blank if self._own_space is None or self._own_space.contains(nested.item(blank, 0)) else first

    def observe(self, rows: NDArray[np.integer], split: str) -> nested.Batch:
        frames = np.maximum(rows, 0)
        batch = self._shifted(frames, split) if self._model.is_shifted else nested.take(self._distinct, frames[:, 0])
        for index in np.flatnonzero(rows[:, 0] < 0):
            for leaf, ending in zip(nested.leaves(batch), nested.leaves(self._ending), strict=True):
                leaf[index] = ending[0]
        return batch

    def _shifted(self, rows: NDArray[np.integer], split: str) -> NDArray[Any]:
        images = self._model.images(rows, split)[:, 0] * np.float32(255 if self._model.is_pixels else 1)
        return (images if self.dtype.kind == "f" else np.rint(images)).astype(self.dtype)

    def tables(self, split: str) -> Tables:
        if any(isinstance(leaf, list) for leaf in nested.leaves(self._distinct)):
            raise InputError(
                f"The task's observations, {nested.layout(self._distinct)}, hold strings, which JAX cannot. Use "
                "task.make_env, or wrap the environment so that it leaves them out."
            )
        # Row -1, that of a terminal state, is then the last.
        return self._model.tables(split) | {"raw": nested.concatenate([self._distinct, self._ending])}

    def render(self, tables: Tables, rows: Any, xp: Any = np, *, all_live: bool = False) -> nested.Batch:
        return nested.map_leaves(lambda leaf: leaf[rows[:, 0]], tables["raw"])

    def frames(self, split: str) -> None:
        return None

    def encode(self, observations: nested.Batch) -> NDArray[np.float32]:
        def checked(known: nested.Leaf, given: Any) -> nested.Leaf:
            leaf = np.asarray(given)
            if (
                not leaf.ndim
                or leaf.shape[1:] != _shape_of(known)
                or isinstance(known, list) != (leaf.dtype.kind == "U")
            ):
                raise InputError(
                    f"The observations hold {leaf.dtype} of shape {leaf.shape}, but this task's are "
                    f"{nested.layout(self._distinct)}, each with a batch axis in front."
                )
            return list(given) if isinstance(known, list) else leaf

        batch = nested.map_leaves(checked, self._distinct, observations)
        return as_float(self._model.encoder(batch))[:, None]  # type: ignore[no-any-return]


def _shape_of(leaf: nested.Leaf) -> tuple[int, ...]:
    return () if isinstance(leaf, list) else leaf.shape[1:]


def _space_of(batch: nested.Batch) -> spaces.Space[Any]:
    """A space for the observations of `batch`, and for the blank one."""
    if isinstance(batch, dict):
        return spaces.Dict({name: _space_of(part) for name, part in batch.items()})
    if isinstance(batch, tuple):
        return spaces.Tuple(map(_space_of, batch))
    if isinstance(batch, list):
        characters = "".join(sorted(set().union(*batch)))
        return spaces.Text(max(map(len, batch)), min_length=0, charset=characters)
    if batch.dtype == np.uint8:
        return spaces.Box(0, 255, batch.shape[1:], np.uint8)
    if batch.dtype == np.bool_:
        return spaces.Box(0, 1, batch.shape[1:], batch.dtype.type)
    least, greatest = batch.min(initial=0).item(), batch.max(initial=0).item()
    if batch.ndim == 1 and batch.dtype == np.int64:
        return spaces.Discrete(greatest - least + 1, start=least)
    return spaces.Box(least, greatest, batch.shape[1:], batch.dtype.type)
