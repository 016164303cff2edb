"""The settings of a training run, as frozen data. Reading and checking them needs no JAX."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

from gengap.errors import InputError, check_choice, check_count, check_number, unknown_name
from gengap.references import is_reference
from gengap.tasks import Task
from gengap.training.agents import BUILT_IN, REGIMES, BuiltIn

AGENTS = tuple(BUILT_IN)
PERFECT_TARGET_AGENTS = tuple(name for name, agent in BUILT_IN.items() if agent.maker.startswith("perfect_targets:"))
NETWORKS = ("mlp", "conv")
TRANSFORMS = ("none", "random-shift", "random-rotate", "random-scale", "noise", "warp")
BUDGETS = {"offline": "gradient_steps", "online": "online_episodes"}
PARTS = ("agent", "network", "transform", "loss", "optimizer", "learning_rate")  # Those that can be the user's code.
_PLAIN = str | float | None
_CONFLICTS = {
    ("polyak", "target_update_steps"): "with polyak, the target network moves after every update",
    ("optimizer", "weight_decay"): "weight_decay belongs to the built-in Adam, and Optax has its own, as in adamw",
}
_OF_NETWORKS = ("network", "depth", "width", "layer_norm", "dropout")
_BUILT_IN_ONLY = (*_OF_NETWORKS, "transform", "transform_half", "symmetries", "loss", "double", "cql")

_DEFAULT_ENV_STEPS = 409_600
_LARGEST_ROLLOUT = 2**18
_COUNT_LIMITS = {
    "quantiles": (1, 1000),
    "bins": (2, 1000),
    "batch_size": (1, 65_536),
    "target_update_steps": (1, 10**9),
    "random_episodes": (1, 10**6),
    "replay_episodes": (1, 10**6),
    "checkpoints": (1, 10_000),
    "n_step": (1, 100),
    "envs": (1, 4096),
    "rollout_steps": (1, 8192),
    "epochs": (1, 100),
    "depth": (1, 64),
    "width": (1, 16_384),
}


@dataclass(frozen=True)
class TrainSettings:
    """Everything `gengap.train` takes but the task and the log. A default never changes: identities rest on it."""

    agent: Any = "dqn"  # A name, "module:name", or an `Agent`.
    regime: str = "offline"
    learning_rate: float | Callable[..., Any] | str = 1e-3  # One of the paper's four. Or a schedule, or its name.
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
    _: KW_ONLY
    optimizer: Any = None  # In place of Adam: one of Optax, a function from the learning rate to one, or "module:name".
    n_step: int = 1  # The rewards that a TD target adds up before it bootstraps.
    polyak: float | None = None  # The share of the way that the target network moves after each update.
    clip_norm: float | None = None  # The largest norm of the loss's whole gradient.
    anneal: bool = False  # The learning rate falls to 0 over the run, along half a cosine.
    transform_half: bool = False  # The loss sees half of its images transformed, and targets see none.
    symmetries: bool = False  # The loss sees each grid in one of its eight turns and flips, with its actions to match.
    env_steps: int | None = None  # The length of a run of ppo, whose settings follow. Rounded up to whole rollouts.
    envs: int = 16  # Side by side.
    rollout_steps: int = 128  # Of each environment, between updates. This and the next five are CleanRL's.
    epochs: int = 4
    clip_range: float = 0.2
    gae_lambda: float = 0.95
    entropy_weight: float = 0.01
    value_weight: float = 0.5
    share_layers: bool = False  # Whether the policy and the critic are two heads of one network.
    expectile: float = 0.9  # Of iql. This and the next are its source's for AntMaze, which also pays −1 a step.
    advantage_weight: float = 10.0
    threshold: float = 0.3  # Of bcq, and its source's.

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "regime": check_choice("regime", self.regime, REGIMES),
            "expectile": check_number("expectile", self.expectile, 0.001, 0.999),
            "dropout": check_number("dropout", self.dropout, 0.0, 0.99),
        }
        for name in ("epsilon", "clip_range", "gae_lambda", "threshold"):
            checked[name] = check_number(name, getattr(self, name), 0.0, 1.0)
        for name in ("l2", "cql", "weight_decay", "entropy_weight", "value_weight", "advantage_weight"):
            checked[name] = check_number(name, getattr(self, name))
        if not (callable(self.learning_rate) or is_reference(self.learning_rate)):
            checked["learning_rate"] = check_number("learning_rate", self.learning_rate)
        if self.polyak is not None:
            checked["polyak"] = check_number("polyak", self.polyak, 0.0, 1.0)
        if self.clip_norm is not None:
            checked["clip_norm"] = check_number("clip_norm", self.clip_norm)
        for name, usual in (("learning_rate", "0.0001 to 0.005"), ("polyak", "0.005"), ("clip_norm", "10")):
            if checked.get(name) == 0:
                raise InputError(f"{name} is 0, but it must be above 0. Try {usual}, or leave it out.")
        for name, (minimum, maximum) in _COUNT_LIMITS.items():
            checked[name] = check_count(name, getattr(self, name), minimum, maximum)
        for name in ("gradient_steps", "online_episodes", "env_steps"):
            if getattr(self, name) is not None:
                checked[name] = check_count(name, getattr(self, name), 1, 10**7 if name == "online_episodes" else 10**9)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._check_parts()
        self._check_together()

    def _check_parts(self) -> None:
        for name in ("double", "layer_norm", "share_layers", "anneal", "transform_half", "symmetries"):
            if not isinstance(getattr(self, name), bool):
                raise InputError(f"{name} is {getattr(self, name)!r}, but it must be true or false.")
        for name, known in (("agent", AGENTS), ("network", NETWORKS), ("transform", TRANSFORMS), ("loss", ())):
            part = getattr(self, name)
            if isinstance(part, str) and part not in known and not is_reference(part):
                raise unknown_name(name, part, [*known, "module:name"])
        if isinstance(self.agent, int | float | list | dict | None):
            raise unknown_name("agent", self.agent, AGENTS)
        if isinstance(self.optimizer, str) and not is_reference(self.optimizer):
            raise InputError(f'optimizer is {self.optimizer!r}, but a name must be "module:name", such as "optax:sgd".')

    def _check_together(self) -> None:
        changed = self.changed()
        for (one, other), reason in _CONFLICTS.items():
            if one in changed and other in changed:
                raise InputError(f"{one} and {other} cannot go together: {reason}. Leave one out.")
        if self.built_in is None:
            if ignored := [name for name in changed if name in _BUILT_IN_ONLY]:
                raise InputError(
                    f"{ignored[0]} acts only on the built-in agents. Leave it out, or build it into yours."
                )
        elif self.regime not in (regimes := self.built_in.regimes):
            raise InputError(f'{self.agent} cannot learn {self.regime}. Use regime="{regimes[0]}".')
        elif refused := [name for name in self.built_in.refuses if name in changed]:
            raise InputError(f"{refused[0]} has no meaning for {self.agent}. Leave it out.")
        if self.anneal and (self.regime != "offline" or not isinstance(self.learning_rate, float)):
            raise InputError(
                "anneal needs a learning_rate that is a number, and an offline run, whose count of updates is known. "
                "Leave it out, and give a schedule as learning_rate."
            )
        if self.symmetries and self.batch_size % 8:
            raise InputError(f"batch_size is {self.batch_size}, but symmetries needs a multiple of 8. Change it.")
        size = self.budget_unit
        if self.budget == "env_steps" and (size > _LARGEST_ROLLOUT or size % self.batch_size or self.batch_size < 2):
            raise InputError(
                f"A rollout is envs × rollout_steps = {size:,} steps and batch_size is {self.batch_size:,}, but a "
                f"rollout must split into whole batches of 2 or more, and be at most {_LARGEST_ROLLOUT:,}. Change one."
            )

    @property
    def built_in(self) -> BuiltIn | None:
        """What is known of the agent, unless it is the user's own."""
        return BUILT_IN.get(self.agent) if isinstance(self.agent, str) else None

    @property
    def budget(self) -> str:
        """The name of the setting that says how long the run is."""
        return (self.built_in and self.built_in.budget) or BUDGETS[self.regime]

    @property
    def budget_unit(self) -> int:
        """A run can stop only at a multiple of this."""
        return self.envs * self.rollout_steps if self.budget == "env_steps" else 1

    def own_parts(self) -> dict[str, Any]:
        """The settings that are the user's code, or name it."""
        parts = {name: getattr(self, name) for name in PARTS}
        return {name: part for name, part in parts.items() if is_reference(part) or not isinstance(part, _PLAIN)}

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
        names = [name for name in BUDGETS.values() if name != self.budget]
        names += ["epsilon", "replay_episodes"] if self.regime == "offline" else []
        names += ["transform_half"] if self.transform in (None, "none") else []
        own = self.built_in.settings if self.built_in else ()
        names += [name for agent in BUILT_IN.values() for name in agent.settings if name not in own]
        return tuple(dict.fromkeys(names))

    def resolved(self, task: Task) -> Self:
        """The one spelling of these settings on `task`: its budget filled in, unused ones at their defaults."""
        changes = {name: getattr(TrainSettings, name) for name in self.unused()}
        length = getattr(self, self.budget) or task.training_defaults.get(self.budget, _DEFAULT_ENV_STEPS)
        changes[self.budget] = length + -length % self.budget_unit
        if task.levels.is_family and self.regime == "offline" and "random_episodes" in self.changed():
            raise InputError(
                "random_episodes has no effect offline on levels, where the default log holds every allowed pair once. "
                "For random episodes, give experience=task.collect(episodes=...)."
            )
        return replace(self, **changes)

    def as_dict(self) -> dict[str, Any]:
        """Every setting by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults, so that one added later leaves old identities alone."""
        return {name: value for name, value in self.as_dict().items() if value != getattr(TrainSettings, name)}
