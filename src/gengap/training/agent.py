"""From settings to the parts of an agent: its network, its loss and its transform."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.references import resolve
from gengap.tasks import Task
from gengap.training import losses
from gengap.training.losses import Batch, Loss
from gengap.training.networks import MLP, ConvNet, Network
from gengap.training.settings import TrainSettings
from gengap.training.transforms import Transform, random_shift


class _Own:
    """A user's part. It may hold anything and may be altered between runs, so it equals nothing but itself."""

    def __init__(self, part: Any) -> None:
        self.part = part


@dataclass(frozen=True)
class _FunctionLoss(Loss):
    """A plain function as a loss. It keeps the head of the agent that the settings name."""

    function: Callable[[Array, Batch], Array]
    head: Loss

    @property
    def outputs_per_action(self) -> int:
        return self.head.outputs_per_action

    @property
    def has_values(self) -> bool:  # type: ignore[override]
        return self.head.has_values

    def values(self, outputs: Array) -> Array:
        return self.head.values(outputs)

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        return self.function(outputs, batch)


@dataclass(frozen=True, eq=False)
class Agent:
    """Two agents are equal only where they are sure to compile to the same program."""

    network: Network
    loss: Loss
    transform: Transform | None
    key: tuple[Any, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Agent) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


def make_agent(settings: TrainSettings, task: Task) -> Agent:
    """The parts that `settings` name, built-in or the user's."""
    built_in_networks = {"mlp": MLP, "conv": ConvNet}
    head = _built_in_loss(settings, task)
    key: list[Any] = [head, settings.depth, settings.width, settings.layer_norm]

    def own(name: str) -> Any:
        given = getattr(settings, name)
        found = (
            _named(resolve(given)) if isinstance(given, str) else _Own(given() if isinstance(given, type) else given)
        )
        key.append(found)
        return found.part

    if isinstance(settings.network, str) and settings.network in built_in_networks:
        network = built_in_networks[settings.network](settings.depth, settings.width, settings.layer_norm)
        key.append(settings.network)
    elif not isinstance(network := own("network"), Network):
        raise InputError(
            f"network is {settings.network!r}, but a network needs the methods init(key, observation_shape, outputs) "
            "and apply(params, observations, dropout)."
        )

    loss = head
    if settings.loss is not None and not isinstance(loss := own("loss"), Loss):
        loss = _FunctionLoss(_function("loss", loss, "(outputs, batch)"), head)

    transform: Transform | None
    if settings.transform in ("none", "random-shift", None):
        transform = random_shift if settings.transform == "random-shift" else None
        key.append(transform)
    else:
        transform = _function("transform", own("transform"), "(key, observations)")
    return Agent(network, loss, transform, tuple(key))


def _named(part: Any) -> _Own:
    """The part that a `module:name` stands for, made once so that a study's runs share a compiled program."""
    return _make_once(part) if callable(part) and getattr(part, "__hash__", None) else _Own(part)


@lru_cache(maxsize=16)
def _make_once(part: Any) -> _Own:
    return _Own(part() if isinstance(part, type) else part)


def _function(name: str, part: Any, signature: str) -> Any:
    if not callable(part):
        raise InputError(f"{name} is {part!r}, but it must be a function of {signature}.")
    return part


def _built_in_loss(settings: TrainSettings, task: Task) -> Loss:
    match settings.agent:
        case "qr-dqn":
            return losses.QuantileHuber(settings.quantiles)
        case "c51":
            return losses.Categorical(*histogram_range(task), settings.bins)
        case "hl-gauss":
            # A Gaussian that is cut off at the edge has its mean pulled inwards, so leave it room.
            low, high = histogram_range(task)
            margin = 3 * (high - low) / settings.bins
            return losses.HLGauss(low - margin, high + margin, settings.bins)
        case "supervised":
            return losses.OptimalActions()
        case "q-regression":
            return losses.QStarRegression()
        case _:
            return losses.SquaredTD()


def possible_values(task: Task) -> tuple[float, float]:
    """The range that q* can have, going by the rewards. Without a discount, the range that it does have."""
    mdp = task.mdp
    extremes = task.truth.q_star if mdp.discount == 1 else mdp.rewards / (1 - mdp.discount)
    return min(0.0, float(extremes.min())), max(0.0, float(extremes.max()))


def histogram_range(task: Task) -> tuple[float, float]:
    """The support of C51 and HL-Gauss: q*'s range and 0, half as much again on each side, less what no return can be.

    This is ground truth that DQN is not given. It stands in for tuning the support, as users of these losses do.
    """
    q_star, mdp = task.truth.q_star, task.mdp
    low, high = min(0.0, float(q_star.min())), max(0.0, float(q_star.max()))
    if low == high:
        return -1.0, 1.0
    floor, ceiling = possible_values(task)
    if mdp.discount == 1:
        floor, ceiling = (-np.inf if mdp.rewards.min() < 0 else 0.0), (np.inf if mdp.rewards.max() > 0 else 0.0)
    # Rounded, so that the solver's last bits have no say in the program.
    return float(f"{max(floor, low - (high - low) / 2):.6g}"), float(f"{min(ceiling, high + (high - low) / 2):.6g}")
