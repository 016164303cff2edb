"""The settings of a training run. Reading and checking them needs no JAX.

`shared` declares the settings that several agents read, and each file of `built_in` those of one agent.
"""

from collections.abc import Mapping
from typing import Any, Self

from gengap.errors import InputError, check_choice, unknown_name
from gengap.references import is_reference
from gengap.tasks import Task
from gengap.training.built_in import find_agents
from gengap.training.settings import shared
from gengap.training.settings.base import REGIMES, AgentSettings, Setting

BUILT_IN = find_agents()
AGENTS = tuple(BUILT_IN)
PERFECT_TARGET_AGENTS = tuple(name for name, agent in BUILT_IN.items() if agent.has_perfect_targets)
PARTS = ("agent", "network", "transform", "loss", "optimizer", "learning_rate")  # Those that can be the user's code.

_PLAIN = str | float | None
_BUDGETS = {"offline": "gradient_steps", "online": "online_episodes"}
_USERS_AGENT = AgentSettings(
    "your own agent", "", (*shared.BASICS, *shared.REPLAY, shared.RANDOM_EPISODES, *shared.TARGETS)
)


def _check_agent(name: str, value: Any) -> Any:
    is_unknown_name = isinstance(value, str) and value not in BUILT_IN and not is_reference(value)
    if is_unknown_name or isinstance(value, int | float | list | dict | None):
        raise unknown_name(name, value, [*AGENTS, "module:name"])
    return value


def _all_settings() -> dict[str, Setting]:
    found = {
        "agent": Setting("agent", "dqn", str, _check_agent),
        "regime": Setting("regime", "offline", str, lambda name, value: check_choice(name, value, REGIMES)),
    }
    for agent in BUILT_IN.values():
        for setting in agent.settings:
            if found.setdefault(setting.name, setting) is not setting:
                raise ValueError(f"{agent.name} declares {setting.name} a second time. Import the first, or rename it.")
    return found


SETTINGS = _all_settings()
DEFAULTS = {name: setting.default for name, setting in SETTINGS.items()}


class TrainSettings:
    """Everything that `gengap.train` takes but the task and the log. Each setting is an attribute, and none changes.

    At first only the settings that were given are decided. `resolved` decides the others, for one task.
    """

    def __init__(self, agent: Any = None, regime: str | None = None, **keywords: Any) -> None:
        keywords |= {name: value for name, value in (("agent", agent), ("regime", regime)) if value is not None}
        for name in keywords:
            if name not in SETTINGS:
                raise unknown_name("training setting", name, SETTINGS)
        given = {
            name: value if value is DEFAULTS[name] else SETTINGS[name].check(name, value)
            for name, value in keywords.items()
        }
        vars(self).update(DEFAULTS | given, given=given)
        if "regime" not in given:
            vars(self)["regime"] = self.of_agent.regimes[0]
        elif self.regime not in self.of_agent.regimes:
            raise InputError(f'{self.agent} cannot learn {self.regime}. Use regime="{self.of_agent.regimes[0]}".')

    @classmethod
    def stored(cls, changed: Mapping[str, Any]) -> Self:
        """The settings whose `changed()` a file holds. All count as given, so no agent's default applies."""
        return cls(**DEFAULTS | dict(changed))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"There is no training setting {name!r}.")

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"Settings do not change. Use settings.replace({name}=...).")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TrainSettings) and self.as_dict() == other.as_dict()

    def __repr__(self) -> str:
        return f"TrainSettings({', '.join(f'{name}={value!r}' for name, value in self.changed().items())})"

    def replace(self, **changes: Any) -> Self:
        """A copy in which `changes` are given too."""
        return type(self)(**self.given | changes)

    def as_dict(self) -> dict[str, Any]:
        """Every setting of every agent, by name."""
        return {name: getattr(self, name) for name in SETTINGS}

    def changed(self) -> dict[str, Any]:
        """The settings that differ from `DEFAULTS`. Saved runs store these, and a study's runs are known by them."""
        return {name: value for name, value in self.as_dict().items() if value != DEFAULTS[name]}

    def own_parts(self) -> dict[str, Any]:
        """The settings that are the user's code, or name it."""
        parts = {name: getattr(self, name) for name in PARTS}
        return {name: part for name, part in parts.items() if is_reference(part) or not isinstance(part, _PLAIN)}

    @property
    def of_agent(self) -> AgentSettings:
        """The agent's declaration: which settings it reads, and its defaults."""
        return _USERS_AGENT if "agent" in self.own_parts() else BUILT_IN[self.agent]

    @property
    def budget(self) -> str:
        """The name of the setting that says how long the run is."""
        return self.of_agent.budget or _BUDGETS[self.regime]

    @property
    def budget_unit(self) -> int:
        """A run can stop only at a multiple of this."""
        return self.of_agent.budget_unit(self)

    def idle(self, task: Task) -> dict[str, str]:
        """The settings that would have no effect on this run, each with words that follow "has no effect"."""
        reasons = {name: f"on {self.of_agent.name}" for name in SETTINGS if name not in ("agent", "regime")}
        for setting in self.of_agent.settings:
            del reasons[setting.name]
            if unmet := [need for need in setting.needs if not need.holds(self, task)]:
                reasons[setting.name] = unmet[0].otherwise
        return reasons

    def without_idle(self, task: Task) -> Self:
        """A copy without the settings that have no effect, for a study that gives one setting to several agents."""
        idle = self.idle(task)
        return type(self)(**{name: value for name, value in self.given.items() if name not in idle})

    def resolved(self, task: Task) -> Self:
        """These settings with every default filled in for `task`. One that is changed to no effect is refused."""
        idle = self.idle(task)
        if in_vain := [name for name in self.changed() if name in idle]:
            is_length = in_vain[0] in (*_BUDGETS.values(), *(agent.budget for agent in BUILT_IN.values()))
            way_out = f"Give {self.budget} instead." if is_length else "Leave it out."
            raise InputError(f"{in_vain[0]} has no effect {idle[in_vain[0]]}. {way_out}")
        defaults = task.training_defaults | self.of_agent.defaults(self, task)
        values = self.as_dict() | {name: value for name, value in defaults.items() if name not in idle | self.given}
        length = values[self.budget] or defaults[self.budget]
        filled = type(self)(**values | {self.budget: length + -length % self.budget_unit})
        if filled.symmetries and filled.batch_size % 8:
            raise InputError(f"batch_size is {filled.batch_size}, but symmetries needs a multiple of 8. Change it.")
        filled.of_agent.check(filled)
        return filled
