"""How a setting and an agent are declared. A study's planner reads these declarations, so they need no JAX."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from gengap.errors import InputError, check_count, check_number, unknown_name
from gengap.references import is_reference
from gengap.tasks import Task

REGIMES = ("offline", "online")


class Need(NamedTuple):
    """A condition without which a setting has no effect."""

    holds: Callable[[Any, Task], bool]  # Takes the run's `TrainSettings` and its task.
    otherwise: str  # Completes the sentence "dropout has no effect ...".


@dataclass(frozen=True)
class Setting:
    """One keyword of `gengap.train`, which is also a key of a study file.

    Stored runs record only the settings that differ from `default`, so that value must never change. To give an agent
    another default, use `AgentSettings.defaults`.
    """

    name: str
    default: Any
    kind: type  # What a study file's text is read as.
    check: Callable[[str, Any], Any]  # Takes the name and a value. Returns the value, or raises InputError.
    needs: tuple[Need, ...] = ()


def _no_defaults(settings: Any, task: Task) -> dict[str, Any]:
    return {}


def _no_objection(settings: Any) -> None:
    pass


@dataclass(frozen=True)
class AgentSettings:
    """What is known of an agent before it is made. The functions take the run's `TrainSettings`."""

    name: str
    maker: str  # "module:function". The function takes the settings and the task, and returns the `Agent`.
    settings: tuple[Setting, ...]  # Those that the agent reads. Any other is refused.
    regimes: tuple[str, ...] = REGIMES  # The first is the default.
    defaults: Callable[[Any, Task], dict[str, Any]] = _no_defaults  # Where they differ from a setting's own.
    check: Callable[[Any], None] = _no_objection  # Raises InputError for settings that cannot go together.
    log: dict[str, Any] = field(default_factory=dict)  # Arguments of `Task.collect` for its default log.
    budget: str | None = None  # The setting for the length of a run, if it is not the regime's.
    budget_unit: Callable[[Any], int] = lambda settings: 1  # A run can stop only at a multiple of this.
    updates: Callable[[Any], int] = lambda settings: settings.gradient_steps  # Of a whole run, for `anneal`.
    has_perfect_targets: bool = False  # Whether it learns from ground truth.

    @property
    def names(self) -> set[str]:
        """The names of the settings that the agent reads."""
        return {setting.name for setting in self.settings}


def count(name: str, default: int | None, low: int, high: int, *needs: Need) -> Setting:
    """A whole number from `low` to `high`."""
    return Setting(name, default, int, partial(check_count, minimum=low, maximum=high), needs)


def number(name: str, default: float, low: float = 0.0, high: float = math.inf, *needs: Need) -> Setting:
    """A finite number from `low` to `high`."""
    return Setting(name, default, float, partial(check_number, minimum=low, maximum=high), needs)


def flag(name: str, *needs: Need) -> Setting:
    """A switch that is off by default."""
    return Setting(name, False, bool, check_flag, needs)


def part(name: str, default: str | None, known: tuple[str, ...] = (), *needs: Need) -> Setting:
    """One of the `known` names, or the user's code: an object, or "module:name"."""

    def check(name: str, value: Any) -> Any:
        if isinstance(value, str) and value not in known and not is_reference(value):
            raise unknown_name(name, value, [*known, "module:name"])
        return default if value is None else value

    return Setting(name, default, str, check, needs)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} is {value!r}, but it must be true or false.")
    return value
