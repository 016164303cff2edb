"""The settings of a training run, as frozen data. Reading and checking them needs no JAX."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

from gengap.errors import InputError, check_choice, check_count, check_number, unknown_name
from gengap.references import is_reference
from gengap.tasks import Task
from gengap.training.agents import BUILT_IN, REGIMES, BuiltIn

AGENTS = tuple(BUILT_IN)
PERFECT_TARGET_AGENTS = tuple(name for name, agent in BUILT_IN.items() if agent.maker.startswith("perfect_targets:"))
YARDSTICK_AGENTS = PERFECT_TARGET_AGENTS
NETWORKS = ("mlp", "conv")
TRANSFORMS = ("none", "random-shift", "random-rotate", "random-scale", "noise", "warp")
_BUILT_IN_ONLY = ("network", "transform", "loss", "depth", "width", "layer_norm", "dropout", "double", "cql")

_COUNT_LIMITS = {
    "quantiles": (1, 1000),
    "bins": (2, 1000),
    "batch_size": (1, 65_536),
    "target_update_steps": (1, 10**9),
    "random_episodes": (1, 10**6),
    "replay_episodes": (1, 10**6),
    "checkpoints": (1, 10_000),
    "depth": (1, 64),
    "width": (1, 16_384),
}


@dataclass(frozen=True)
class TrainSettings:
    """Everything `gengap.train` takes but the task and the log. A default never changes: identities rest on it."""

    agent: Any = "dqn"  # A name, "module:name", or an `Agent`.
    regime: str = "offline"
    learning_rate: float = 1e-3  # One of the paper's four.
    l2: float = 0.0  # Our reading: adds l2 * parameter to the gradient, ahead of Adam.
    dropout: float = 0.0  # After each hidden layer, in the loss only.
    gradient_steps: int | None = None  # Offline. None: the task's own.
    online_episodes: int | None = None  # Online. None: the task's own.
    quantiles: int = 10  # Appendix A.3; qr-dqn only.
    bins: int = 51  # C51's own; c51 and hl-gauss only.
    batch_size: int = 128  # Table 1.
    target_update_steps: int = 128  # Table 1.
    epsilon: float = 0.1  # Appendix A.3; online only.
    random_episodes: int = 50  # Table 1.
    replay_episodes: int = 300  # Table 1; online only.
    checkpoints: int = 10  # Evenly spaced, the last at the end. They do not alter what is learned.
    double: bool = False  # Double DQN: the online network picks the next action.
    cql: float = 0.0  # The weight of discrete CQL's penalty.
    layer_norm: bool = False  # Ahead of each hidden ReLU.
    weight_decay: float = 0.0  # Decoupled, as in AdamW.
    depth: int = 2  # Table 1.
    width: int = 256  # Table 1.
    network: Any = "mlp"  # A name, "module:name", or a `Network`.
    transform: Any = "none"  # A name, "module:name", or a function.
    loss: Any = None  # "module:name" or a `Loss`, in place of the agent's own.

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "regime": check_choice("regime", self.regime, REGIMES),
            "epsilon": check_number("epsilon", self.epsilon, 0.0, 1.0),
            "dropout": check_number("dropout", self.dropout, 0.0, 0.99),
        }
        for name in ("learning_rate", "l2", "cql", "weight_decay"):
            checked[name] = check_number(name, getattr(self, name))
        if checked["learning_rate"] == 0:
            raise InputError("learning_rate is 0, but it must be above 0. The paper tries 0.0001 to 0.005.")
        for name, (minimum, maximum) in _COUNT_LIMITS.items():
            checked[name] = check_count(name, getattr(self, name), minimum, maximum)
        for name in ("gradient_steps", "online_episodes"):
            if getattr(self, name) is not None:
                checked[name] = check_count(name, getattr(self, name), 1, 10**9 if name == "gradient_steps" else 10**7)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_parts()

    def _check_parts(self) -> None:
        for name in ("double", "layer_norm"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} is {getattr(self, name)!r}, but it must be true or false.")
        for name, known in (("agent", AGENTS), ("network", NETWORKS), ("transform", TRANSFORMS), ("loss", ())):
            part = getattr(self, name)
            if isinstance(part, str) and part not in known and not is_reference(part):
                raise unknown_name(name, part, [*known, "module:name"])
        if isinstance(self.agent, int | float | list | dict | None):
            raise unknown_name("agent", self.agent, AGENTS)
        if self.built_in is None:
            if ignored := [name for name in self.changed() if name in _BUILT_IN_ONLY]:
                raise InputError(
                    f"{ignored[0]} acts only on the built-in agents. Leave it out, or build it into yours."
                )
        elif self.regime not in (regimes := self.built_in.regimes):
            raise InputError(f'{self.agent} cannot learn {self.regime}. Use regime="{regimes[0]}".')

    @property
    def built_in(self) -> BuiltIn | None:
        """What is known of the agent, unless it is the user's own."""
        return BUILT_IN.get(self.agent) if isinstance(self.agent, str) else None

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Self:
        """Settings from a user's keywords; a misspelt one gets its nearest match."""
        names = [field.name for field in fields(cls)]
        for name in keywords:
            if name not in names:
                raise unknown_name("training setting", name, names)
        return cls(**keywords)

    def unused(self) -> tuple[str, ...]:
        """The settings that have no effect, given the agent and the regime."""
        names = ["online_episodes", "epsilon", "replay_episodes"] if self.regime == "offline" else ["gradient_steps"]
        own = self.built_in.settings if self.built_in else ()
        names += [name for agent in BUILT_IN.values() for name in agent.settings if name not in own]
        return tuple(dict.fromkeys(names))

    def resolved(self, task: Task) -> Self:
        """The one spelling of these settings on `task`: its budget filled in, unused ones at their defaults."""
        changes = {name: getattr(TrainSettings, name) for name in self.unused()}
        budget = "online_episodes" if self.regime == "online" else "gradient_steps"
        changes[budget] = getattr(self, budget) or task.training_defaults[budget]
        return replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        """Every setting by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, so that one added later leaves old identities alone."""
        return {name: value for name, value in self.as_dict().items() if value != getattr(TrainSettings, name)}
