"""From settings to the parts of an agent: its network, its loss and its transform."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from jax import Array

from gengap.errors import InputError
from gengap.references import resolve
from gengap.tasks import Task
from gengap.training import losses
from gengap.training.losses import Batch, Loss
from gengap.training.networks import MLP, ConvNet, Network
from gengap.training.settings import TrainSettings
from gengap.training.transforms import Transform, random_shift
from gengap.training.value_ranges import histogram_range


class _Own:
    """A user's part. It may hold anything and may be altered between runs, so it equals nothing but itself."""

    def __init__(self, part: Any) -> None:
        self.part = _instance(part) if isinstance(part, type) else part


@dataclass(frozen=True)
class _Named:
    """What a `module:name` stands for. It is told by its identity, since a part need not be hashable."""

    identity: int
    part: Any = field(compare=False)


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
        found = _make_once(_Named(id(part := resolve(given)), part)) if isinstance(given, str) else _Own(given)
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
    elif settings.layer_norm:
        raise InputError("layer_norm is true, but it acts only on the built-in networks. Put it in your own network.")

    loss = head
    if settings.loss is not None and not isinstance(loss := own("loss"), Loss):
        loss = _FunctionLoss(_function("loss", loss, "(outputs, batch)"), head)
    elif settings.loss is not None and settings.agent != TrainSettings.agent:
        raise InputError(
            f"agent is {settings.agent!r}, but a Loss brings its own head, so nothing of that agent would be used. "
            f'Use agent="dqn", or give a plain function as the loss to keep the head of {settings.agent}.'
        )

    transform: Transform | None
    if settings.transform in ("none", "random-shift", None):
        transform = random_shift if settings.transform == "random-shift" else None
        key.append(transform)
    else:
        transform = _function("transform", own("transform"), "(key, observations)")
    return Agent(network, loss, transform, tuple(key))


@lru_cache(maxsize=16)
def _make_once(named: _Named) -> _Own:
    """A named part is made once, so that a study's runs share a compiled program."""
    return _Own(named.part)


def _instance(kind: type) -> Any:
    if inspect.isabstract(kind):
        missing = ", ".join(sorted(kind.__abstractmethods__))  # type: ignore[attr-defined]
        raise InputError(f"The class {kind.__name__} lacks {missing}. Define that in it.")
    try:
        inspect.signature(kind).bind()
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The class {kind.__name__} cannot be made with no arguments ({error}). Give an instance of it."
        ) from error
    return kind()


def _function(name: str, part: Any, signature: str) -> Any:
    if not callable(part):
        raise InputError(f"{name} is {part!r}, but it must be a function of {signature}.")
    return part


def _built_in_loss(settings: TrainSettings, task: Task) -> Loss:
    match settings.agent:
        case "qr-dqn":
            return losses.QuantileHuber(settings.quantiles)
        case "c51":
            return losses.Categorical(*histogram_range(task, of_returns=True), settings.bins)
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
