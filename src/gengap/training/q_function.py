"""A trained agent as a function of observations, with a fast way to grade it."""

import copy
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gengap.evaluation.agents.function import AgentFunction, Check
from gengap.evaluation.checks.provenance import Provenance
from gengap.evaluation.returns.next_steps import TrainedBy
from gengap.mdps.arrays import Floats
from gengap.nested import Batch
from gengap.tasks import Task
from gengap.tasks.outputs import as_array
from gengap.training.agents.base import Agent
from gengap.training.networks import Params
from gengap.training.observation_table import lookup
from gengap.training.runtime import compiled, on_accelerator

# Everything is computed in chunks, so that one compiled shape serves any count. A CPU's should fit its cache.
_CPU_CHUNK = 256
_ACCELERATOR_CHUNK_VALUES = 2**22
_MOST_KEPT_VALUES = 2**25  # Of one split, between checkpoints: 128 MB. More are rendered anew each time.


class _Programs:
    """The compiled passes of one method of one agent."""

    def __init__(self, agent: Agent, method: str) -> None:
        self.whole = compiled(getattr(agent, method))
        self.by_image = (by_image := agent.by_image) is not None and method in by_image.heads
        if by_image is not None:

            def head(params: Params, embedded: list[Array], slots: Array) -> Array:
                shares = [lookup(share, slots[:, position]) for position, share in enumerate(embedded)]
                return by_image.heads[method](params, sum(shares[1:], shares[0]))

            self.embed = compiled(lambda params, images: by_image.embed(params, images[:, 0]))
            self.head = compiled(head)


_programs = lru_cache(maxsize=12)(_Programs)


class _Prepared(NamedTuple):
    """The graded observations of a split, on the device."""

    rows: NDArray[np.integer]
    images: Iterable[Array]  # Whole observations; or, with `slots`, their distinct images, each as an observation.
    slots: list[Array] | None


@dataclass(eq=False)
class TrainedFunction(AgentFunction):
    """One method of a trained agent, such as its action values, as a function of observations in the task's format.

    Dropout and transforms are off.
    """

    task: Task
    agent: Agent
    params: Params
    # A run's checkpoints pass this on, so that it moves each split to the device once.
    prepared: dict[tuple[str, bool], _Prepared] | None = field(default=None, repr=False)
    method: str = "values"
    notes: tuple[str, ...] = ()  # What its evaluation should say about how it was trained.
    is_fixed = True
    trained_by = TrainedBy()  # Its run fills this in.

    def __post_init__(self) -> None:
        self.params = jax.device_put(self.params, may_alias=False)  # A copy: training goes on in the same memory.
        self.fingerprint = self.task.fingerprint
        self.has_values = self.agent.has_values
        values = math.prod(self.task.numeric_model.shape)
        self._chunk = min(4096, max(256, _ACCELERATOR_CHUNK_VALUES // values)) if on_accelerator() else _CPU_CHUNK
        self._latest: tuple[str, str, NDArray[np.integer], NDArray[np.float32]] | None = None

    def __repr__(self) -> str:
        return f"<{self.method} of an agent trained on {self.task!r}>"

    def __call__(self, observations: Batch) -> NDArray[np.float32]:
        batch, whole = self.task.encode(observations), _programs(self.agent, self.method).whole
        return _joined((whole(self.params, chunk) for chunk in self._chunks(batch)), len(batch))

    def of(self, method: str) -> Self:
        """The same for another `method(params, observations)` of the agent."""
        other = copy.copy(self)
        other.method = method
        return other

    def features(self, observations: Batch) -> NDArray[np.float32]:
        """[n, F]: the last hidden layer."""
        return self.of("features")(observations)

    @property
    def choose_by(self) -> Self | None:
        """The numbers in which the agent is greedy, if they are not its values."""
        return self.of("preferences") if self.agent.has_preferences and self.method == "values" else None

    def provenance(self) -> Provenance:
        return Provenance(self.trained_by, notes=self.notes)

    def ask(self, task: Task, split: str, rows: NDArray[np.integer], check: Check, batch_size: int | None) -> Floats:
        # `outputs_at` reads the images of the task that it was trained on, so any others must come as pixels.
        if task.observation_model.is_shifted or task.fingerprint != self.fingerprint:
            return super().ask(task, split, rows, check, batch_size)
        return check(as_array(self.outputs_at(split, rows)), len(rows), task.mdp.n_actions)

    def outputs_at(self, split: str, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        """Its outputs on the observations that [n, K] `rows` of a split stand for. No image is embedded twice."""
        # The check for divergence has just asked what the grader asks first.
        if self._latest is None or self._latest[:2] != (self.method, split) or self._latest[2] is not rows:
            self._latest = (self.method, split, rows, self._compute(split, rows))
        return self._latest[3].copy()

    def _compute(self, split: str, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        programs = _programs(self.agent, self.method)
        by_image = programs.by_image and rows.shape[1] > 1 and self.task.numeric_model.joins_frames
        _, images, slots = self._prepare(split, rows, by_image)
        if slots is None:
            return _joined((programs.whole(self.params, chunk) for chunk in images), len(rows))
        shares = zip(*(programs.embed(self.params, chunk) for chunk in images), strict=True)
        embedded = [jax.lax.concatenate(share, 0) for share in shares]
        return _joined((programs.head(self.params, embedded, chunk) for chunk in slots), len(rows))

    def _prepare(self, split: str, rows: NDArray[np.integer], by_image: bool) -> _Prepared:
        known = None if self.prepared is None else self.prepared.get((split, by_image))
        if known is not None and np.array_equal(known.rows, rows):
            return known
        rendered, slots, shape = rows, None, self.task.numeric_model.shape
        if by_image:
            distinct, places = np.unique(rows, return_inverse=True)
            rendered, shape = distinct[:, None], shape[1:]
            slots = list(self._chunks(places.reshape(rows.shape).astype(np.int32)))
        if self.prepared is None or len(rendered) * math.prod(shape) > _MOST_KEPT_VALUES:
            return _Prepared(rows, self._rendered(rendered, split), slots)
        self.prepared[split, by_image] = _Prepared(rows, list(self._rendered(rendered, split)), slots)
        return self.prepared[split, by_image]

    def _rendered(self, rows: NDArray[np.integer], split: str) -> Iterator[Array]:
        for start in range(0, len(rows), self._chunk):
            yield from self._chunks(self.task.numeric_model.images(rows[start : start + self._chunk], split))

    def _chunks(self, array: NDArray[Any]) -> Iterator[Array]:
        """`array` on the device in pieces of one size, the last padded with zeros."""
        for start in range(0, max(1, len(array)), self._chunk):
            piece = array[start : start + self._chunk]
            if missing := self._chunk - len(piece):
                piece = np.pad(piece, [(0, missing)] + [(0, 0)] * (array.ndim - 1))
            yield jax.device_put(piece)


def _joined(pieces: Iterable[Array], length: int) -> NDArray[np.float32]:
    """Every piece is under way before the first is waited for."""
    return np.concatenate(list(pieces))[:length]
