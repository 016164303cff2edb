"""`Player`: the one type in which grading holds an agent that plays episodes."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from gengap import nested
from gengap.errors import InputError
from gengap.evaluation.agents.frameworks import calling
from gengap.evaluation.agents.function import AgentFunction
from gengap.evaluation.checks.provenance import Provenance
from gengap.levels import Levels
from gengap.mdps.arrays import Floats
from gengap.tasks.outputs import as_array, check_policy

_KEYWORDS = ("last_actions", "last_rewards", "live")  # A function gets those that it names.
_FORM = "(observations, memory) -> (actions, memory)"

# Takes the observations, the memory and all of `_KEYWORDS`. Returns checked [n, A] probabilities, and the new memory.
Act = Callable[..., tuple[Floats, Any]]
# The random draws that an agent makes itself: none, each episode its own, or one for a whole batch.
Draws = Literal["none", "own", "shared"]


class Player(ABC):
    """An agent that plays a batch of episodes. Adapters subclass this, and `as_player` wraps any other function."""

    fingerprint: str | None = None  # Of the task that it was trained on, where that is known.
    repeats: bool = False  # True if it is known to act the same way whenever it is shown the same things.
    draws: Draws | None = None  # If it is not known, `play` finds it out.

    @property
    @abstractmethod
    def function(self) -> Callable[..., tuple[Any, Any]]:
        """Its function, in the form that `evaluate(agent=)` documents."""

    def __call__(self, observations: nested.Batch, memory: Any, **keywords: Any) -> tuple[Any, Any]:
        return self.function(observations, memory, **keywords)

    def provenance(self) -> Provenance:
        """What is known of how it was trained."""
        return Provenance()

    def check_rewards(self, levels: Levels) -> None:
        """Refuses to play where it would act on mean rewards, which the real thing never pays."""
        if levels.hides_rewards and "last_rewards" in _keywords_of(self.function):
            raise InputError(
                f"agent takes last_rewards, but {levels.name} pays random rewards, of which gengap keeps only the "
                "means. Put the last reward in the state and its observation, and let the agent read it there."
            )

    @contextmanager
    def opened(self, n_actions: int) -> Iterator[Act]:
        """Its function in the mode in which it is graded, with its outputs checked."""
        wanted = _keywords_of(self.function)

        def act(observations: nested.Batch, memory: Any, **keywords: Any) -> tuple[Floats, Any]:
            output = call(observations, memory, **{name: keywords[name].copy() for name in wanted})
            if not isinstance(output, tuple) or len(output) != 2:
                what = f"{len(output)} things" if isinstance(output, tuple) else f"a {type(output).__name__}"
                raise InputError(
                    f"agent returned {what}, but it must return the pair (actions, memory). If it has no memory, "
                    "return (actions, None), or pass it as policy=."
                )
            return check_policy(as_array(output[0]), nested.length(observations), n_actions, "agent"), output[1]

        with calling(self.function) as call:
            yield act


class _UsersPlayer(Player):
    """A plain function or a module."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.fingerprint = getattr(function, "fingerprint", None)

    @property
    def function(self) -> Callable[..., tuple[Any, Any]]:
        return self._function


class SamplingPolicy(Player):
    """A policy with no memory that draws its own actions."""

    def __init__(self, policy: AgentFunction, draws: Draws) -> None:
        self._policy, self.draws = policy, draws

    @property
    def function(self) -> Callable[..., tuple[Any, Any]]:
        return lambda observations, memory: (self._policy(observations), None)

    @contextmanager
    def opened(self, n_actions: int) -> Iterator[Act]:
        def act(observations: nested.Batch, memory: None, **others: Any) -> tuple[Floats, None]:
            return check_policy(as_array(call(observations)), nested.length(observations), n_actions), None

        with self._policy.opened() as call:
            yield act


def as_player(given: Any) -> Player:
    """What was `given` as `evaluate(agent=)`."""
    if isinstance(given, Player):
        return given
    if not callable(given):
        raise InputError(
            f"agent is a {type(given).__name__}, but it must be a function {_FORM}. For a model of Stable-Baselines3, "
            "use gengap.adapters.sb3_agent(model)."
        )
    return _UsersPlayer(given)


def _keywords_of(function: Callable[..., Any]) -> list[str]:
    """Those of `_KEYWORDS` that `function` names. One that cannot take observations and a memory is refused."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))  # A PyTorch module's is its method's.
    except ValueError:  # Compiled functions may have no signature.
        return []
    wanted = [name for name in _KEYWORDS if name in signature.parameters]
    try:
        signature.bind(None, None, **dict.fromkeys(wanted))
    except TypeError:
        raise InputError(
            f"agent takes ({', '.join(signature.parameters)}), but it must be a function {_FORM}, which may also take "
            f"{', '.join(_KEYWORDS)}. Pass a function of the observations alone as policy= or q=, and a language "
            "model's as agent=gengap.adapters.chat_agent(reply)."
        ) from None
    return wanted
