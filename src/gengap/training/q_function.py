"""A trained network as a q function, with a fast way to grade it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from gengap.tasks import Task
from gengap.training.agent import Agent
from gengap.training.networks import MLP, Params, no_dropout, splits_by_image
from gengap.training.routes import lookup
from gengap.training.runtime import compiler_options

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

    def __init__(self, agent: Agent, n_actions: int) -> None:
        network = cast(MLP, agent.network)  # `embed` and `head` are used only where it is one.

        def values(outputs: Array) -> Array:
            return agent.loss.values(outputs.reshape(len(outputs), n_actions, agent.loss.outputs_per_action))

        def whole(params: Params, observations: Array) -> Array:
            return values(network.apply(params, observations, no_dropout))

        def embed(params: Params, images: Array) -> list[Array]:
            features = network.features(params, images)
            return [network.embed(params, features, position) for position in range(len(params["first"]))]

        def head(params: Params, embedded: list[Array], slots: Array) -> Array:
            shares = [lookup(share, slots[:, position]) for position, share in enumerate(embedded)]
            return values(network.head(params, sum(shares[1:], shares[0]), no_dropout))

        self.whole, self.embed, self.head = (_compile(function) for function in (whole, embed, head))


def _compile(function: Callable[..., Any]) -> Any:
    return jax.jit(jax.default_matmul_precision("float32")(function), compiler_options=compiler_options())


_programs = lru_cache(maxsize=6)(_Programs)


@dataclass
class _Prepared:
    """The graded observations of a split, on the device."""

    rows: NDArray[np.integer]
    images: list[Array]  # Whole observations; or, with `slots`, their distinct images.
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
        self.params = jax.device_put(self.params)
        self.fingerprint = self.task.fingerprint
        self.has_values = self.agent.loss.has_values

    def __repr__(self) -> str:
        return f"<QFunction of {self.task!r}>"

    def __call__(self, observations: ArrayLike) -> NDArray[np.float32]:
        flat = self.task.layout.flatten(observations)
        if not len(flat):
            return np.zeros((0, self.task.mdp.n_actions), np.float32)
        programs = _programs(self.agent, self.task.mdp.n_actions)
        batch = flat.reshape(len(flat), -1, *self.task.image_shape)
        return _joined([programs.whole(self.params, chunk) for chunk in _chunks(batch)], len(flat))

    def values_at(self, task: Task, split: str, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        """The values of the observations that [n, K] `rows` of a split stand for. No image is embedded twice."""
        programs = _programs(self.agent, task.mdp.n_actions)
        if not splits_by_image(self.agent.network):
            # Chunk by chunk: K images each, for every graded observation, could be too much to hold.
            pieces = [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
            return np.concatenate([self(self.task.observe(piece, split)) for piece in pieces])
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
        source = self.task.split(split)

        def images(rows: NDArray[np.integer], *shape: int) -> list[Array]:
            pieces = (source.raw_images(rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK))
            return [_chunks(self.task.dataset.features(piece).reshape(-1, *shape))[0] for piece in pieces]

        if rows.shape[1] == 1:
            prepared = _Prepared(rows, images(rows[:, 0], 1, *self.task.image_shape), None)
        else:
            distinct, slots = np.unique(rows, return_inverse=True)
            slot_chunks = _chunks(slots.reshape(rows.shape).astype(np.int32))
            prepared = _Prepared(rows, images(distinct, *self.task.image_shape), slot_chunks)
        if self.prepared is not None:
            self.prepared[split] = prepared
        return prepared
