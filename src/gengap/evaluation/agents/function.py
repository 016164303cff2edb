"""`AgentFunction`: the one type in which grading holds a function of a batch of observations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError
from gengap.evaluation.agents.frameworks import calling
from gengap.evaluation.checks.provenance import Provenance
from gengap.mdps.arrays import Floats
from gengap.tasks import Task
from gengap.tasks.outputs import as_array

_BATCH_VALUES = 2**21  # A default batch holds at most 8 MB of float32, however large an observation is.
_BATCH_OBSERVATIONS = 1024

# Takes a function's output, the number of observations and the number of actions. Returns the output as floats.
Check = Callable[[NDArray[Any], int, int], Floats]


class AgentFunction(ABC):
    """An agent's q, policy, critic or features.

    Adapters and built-in agents subclass this, and `as_function` wraps any other function.
    """

    has_values: bool = True  # As a q function: False if its outputs only rank the actions.
    renormalizes: bool = False  # As a policy: True if it was trained under an action mask.
    fingerprint: str | None = None  # Of the task that it was trained on, where that is known.
    is_fixed: bool = False  # True if its weights never change, and its answer depends on the one observation alone.

    @abstractmethod
    def __call__(self, observations: nested.Batch) -> Any:
        """Its outputs, with a row for each observation."""

    @property
    def choose_by(self) -> Any:
        """As a q function: the function in which the agent is greedy, if that is not this one."""
        return None

    def features(self, observations: nested.Batch) -> Any:
        """[n, F]: the last hidden layer."""
        raise InputError("probe needs features: a function from a batch of observations to [n, F] numbers.")

    def provenance(self) -> Provenance:
        """What is known of how it was trained."""
        return Provenance()

    def opened(self) -> AbstractContextManager[Callable[..., Any]]:
        """The function in the mode in which it is graded."""
        return calling(self, may_remember=False)

    def ask(self, task: Task, split: str, rows: NDArray[np.integer], check: Check, batch_size: int | None) -> Floats:
        """Its checked outputs on the observations that `rows` of `split` stand for."""
        with self.opened() as call:
            parts = [
                check(as_array(call(batch)), nested.length(batch), task.mdp.n_actions)
                for batch in batches(task, split, rows, batch_size)
            ]
        return np.concatenate(parts)


class _UsersFunction(AgentFunction):
    """A plain function or a module, with the attributes that the manual lets a user set on it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._choose_by = getattr(function, "choose_by", None)
        self.has_values = getattr(function, "has_values", True)
        self.renormalizes = getattr(function, "renormalizes", False)
        self.fingerprint = getattr(function, "fingerprint", None)

    def __call__(self, observations: nested.Batch) -> Any:
        return self._function(observations)

    @property
    def choose_by(self) -> Any:
        return self._choose_by

    def opened(self) -> AbstractContextManager[Callable[..., Any]]:
        return calling(self._function, may_remember=False)


def as_function(given: Any, name: str) -> AgentFunction:
    """What was `given` as the argument `name` of `evaluate`."""
    if isinstance(given, AgentFunction):
        return given
    if not callable(given):
        raise InputError(
            f"{name} is a {type(given).__name__}, but it must be a function of a batch of observations. For a model "
            "of Stable-Baselines3 or d3rlpy, see gengap.adapters; for a run of gengap.train, pass run.q. Pass what "
            "sb3_agent or chat_agent gives as agent=."
        )
    return _UsersFunction(given)


def default_batch_size(task: Task) -> int:
    """The most observations in one call, unless the user says otherwise."""
    return max(1, min(_BATCH_OBSERVATIONS, _BATCH_VALUES // task.observation_size))


def batches(task: Task, split: str, rows: NDArray[np.integer], batch_size: int | None = None) -> Iterator[nested.Batch]:
    """The observations that `rows` of `split` stand for, a batch at a time."""
    size = batch_size or default_batch_size(task)
    return (task.observe(rows[start : start + size], split) for start in range(0, len(rows), size))
