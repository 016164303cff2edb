"""A trained agent as a q function, with a fast way to grade it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from gengap.tasks import Task
from gengap.training.agents.base import Agent
from gengap.training.networks import Params
from gengap.training.observation_table import lookup
from gengap.training.runtime import compiled

# Everything is computed in chunks of this many rows: one compiled shape for any count, and small enough for the cache.
_CHUNK = 256


def _chunks(array: NDArray[Any]) -> list[Array]:
    """`array` on the device in pieces of `_CHUNK` rows, the last one padded with zeros."""
    pieces = [array[start : start + _CHUNK] for start in range(0, len(array), _CHUNK)]
    pieces[-1] = np.pad(pieces[-1], [(0, _CHUNK - len(pieces[-1]))] + [(0, 0)] * (array.ndim - 1))
    return [jax.device_put(piece) for piece in pieces]


def _joined(pieces: list[Array], length: int) -> NDArray[np.float32]:
    return np.concatenate(pieces)[:length]


class _Programs:
    """The compiled passes of one agent."""

    def __init__(self, agent: Agent) -> None:
        self.whole = compiled(agent.values)
        if (by_image := agent.by_image) is not None:

            def head(params: Params, embedded: list[Array], slots: Array) -> Array:
                shares = [lookup(share, slots[:, position]) for position, share in enumerate(embedded)]
                return by_image.head(params, sum(shares[1:], shares[0]))

            self.embed, self.head = (
                compiled(lambda params, images: by_image.embed(params, images[:, 0])),
                compiled(head),
            )


_programs = lru_cache(maxsize=6)(_Programs)


@dataclass
class _Prepared:
    """The graded observations of a split, on the device."""

    rows: NDArray[np.integer]
    images: list[Array]  # Whole observations; or, with `slots`, their distinct images, each as an observation of one.
    slots: list[Array] | None


@dataclass(eq=False)
class QFunction:
    """Observations [n, ...] in the task's format -> action values [n, A]. Dropout and transforms are off."""

    task: Task
    agent: Agent
    params: Params
    # A run's checkpoints pass this on, so that it moves each split to the device once.
    prepared: dict[str, _Prepared] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.params = jax.device_put(self.params, may_alias=False)  # A copy: training goes on in the same memory.
        self.fingerprint = self.task.fingerprint
        self.has_values = self.agent.has_values

    def __repr__(self) -> str:
        return f"<QFunction of {self.task!r}>"

    def __call__(self, observations: ArrayLike) -> NDArray[np.float32]:
        flat = self.task.format.flatten(observations)
        if not len(flat):
            return np.zeros((0, self.task.mdp.n_actions), np.float32)
        programs = _programs(self.agent)
        batch = flat.reshape(len(flat), *self.task.observation_model.shape)
        return _joined([programs.whole(self.params, chunk) for chunk in _chunks(batch)], len(flat))

    def values_at(self, task: Task, split: str, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        """The values of the observations that [n, K] `rows` of a split stand for. No image is embedded twice."""
        programs, model = _programs(self.agent), self.task.observation_model
        if self.agent.by_image is None or not model.joins_frames:
            # Chunk by chunk: every graded observation at once could be too much to hold.
            pieces = [np.asarray(programs.whole(self.params, chunk)) for chunk in self._rendered(rows, split)]
            return np.concatenate(pieces)[: len(rows)]
        prepared = self._prepare(split, rows)
        if prepared.slots is None:
            return _joined([programs.whole(self.params, chunk) for chunk in prepared.images], len(rows))
        shares = zip(*(programs.embed(self.params, chunk) for chunk in prepared.images), strict=True)
        embedded = [jax.device_put(np.concatenate(share)) for share in shares]
        return _joined([programs.head(self.params, embedded, slots) for slots in prepared.slots], len(rows))

    def _prepare(self, split: str, rows: NDArray[np.integer]) -> _Prepared:
        known = None if self.prepared is None else self.prepared.get(split)
        if known is not None and np.array_equal(known.rows, rows):
            return known
        if rows.shape[1] == 1:
            prepared = _Prepared(rows, list(self._rendered(rows, split)), None)
        else:
            distinct, slots = np.unique(rows, return_inverse=True)
            slot_chunks = _chunks(slots.reshape(rows.shape).astype(np.int32))
            prepared = _Prepared(rows, list(self._rendered(distinct[:, None], split)), slot_chunks)
        if self.prepared is not None:
            self.prepared[split] = prepared
        return prepared

    def _rendered(self, rows: NDArray[np.integer], split: str) -> Iterator[Array]:
        for start in range(0, len(rows), _CHUNK):
            yield from _chunks(self.task.observation_model.images(rows[start : start + _CHUNK], split))
