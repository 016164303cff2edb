"""From settings to an agent and its parts, whether built-in or the user's. The user's are checked here."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import jax
import optax
from jax import Array

from gengap.errors import InputError
from gengap.references import resolve
from gengap.tasks import Task
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Batch, Loss
from gengap.training.networks import MLP, ConvNet, Network, splits_by_image
from gengap.training.settings import TrainSettings
from gengap.training.transforms import TRANSFORMS, Transform, built_in_transform

_annealed = lru_cache(maxsize=16)(optax.cosine_decay_schedule)  # The same object again, so that runs share a program.
_TRIAL_BATCH = 1009  # A prime that no layer is likely to have for its width.


class _Own:
    """Wraps a user's part. The user may alter it between runs, so each wrapper is compiled anew."""

    def __init__(self, part: Any) -> None:
        self.wrapped = _instance(part) if isinstance(part, type) else part

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "wrapped"), name)

    def __call__(self, *arguments: Any) -> Any:
        return self.wrapped(*arguments)


@dataclass(frozen=True)
class _Named:
    """The object behind a `module:name`, as a key of a cache. It is compared by `id`, as it may not be hashable."""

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

    def preferences(self, outputs: Array) -> Array:
        return self.head.preferences(outputs)

    @property
    def has_preferences(self) -> bool:
        return self.head.has_preferences

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        return self.function(outputs, batch)


@dataclass(frozen=True)
class _WithOwnRate:
    """A finished Optax optimizer, as a function that takes a learning rate and ignores it."""

    optimizer: _Own

    def __call__(self, learning_rate: Any) -> optax.GradientTransformation:
        rule = self.optimizer.wrapped
        return rule.gradient_transformation() if isinstance(rule, optax.MultiSteps) else rule


def make_agent(settings: TrainSettings, task: Task) -> Agent:
    """The agent that `settings` name. Two are equal only where they are sure to compile to the same programs."""
    if "agent" not in settings.own_parts():
        return resolve(settings.of_agent.maker)(settings, task)
    agent = _own(settings.agent)
    if not isinstance(agent.wrapped, Agent):
        raise InputError(
            f"agent is {settings.agent!r}, but it must be a built-in agent's name or a gengap.training.Agent. "
            "To grade an agent that trains itself, use gengap.evaluate."
        )
    params = jax.eval_shape(lambda: agent.init(jax.random.key(0), task.numeric_model.shape, task.mdp.n_actions))
    _check_shape("The agent's values", jax.eval_shape(agent.values, params, _trial(task)), task.mdp.n_actions)
    return agent


def make_network(settings: TrainSettings, task: Task, outputs: int) -> Network:
    if settings.network == "mlp":
        return MLP(settings.depth, settings.width, settings.layer_norm)
    if settings.network == "conv":
        channels = "last" if task.numeric_model.channels_last else "first"
        return ConvNet(settings.depth, settings.width, settings.layer_norm, channels)
    network = _own(settings.network)
    if not isinstance(network.wrapped, Network):
        raise InputError(
            f"network is {settings.network!r}, but a network needs the methods init(key, observation_shape, outputs) "
            "and apply(params, observations, dropout)."
        )
    if splits_by_image(network.wrapped):
        return network.wrapped

    dropped = []

    def dropout(activations: Array) -> Array:
        dropped.append(math.prod(activations.shape))
        return activations

    params = jax.eval_shape(lambda: network.init(jax.random.key(0), task.numeric_model.shape, outputs))
    _check_shape(
        "The network", jax.eval_shape(lambda *both: network.apply(*both, dropout), params, _trial(task)), outputs
    )
    if settings.dropout > 0 and not any(size % _TRIAL_BATCH == 0 for size in dropped):
        raise InputError(
            "dropout is above 0, but the network never calls dropout(x) on a whole batch. Call it in apply, and "
            "outside any vmap over the batch, in which every sample would get the same mask; or set dropout=0."
        )
    return network


def make_loss(settings: TrainSettings, built_in: Loss) -> Loss:
    """The user's loss, if there is one, in place of the agent's `built_in` one."""
    if settings.loss is None:
        return built_in
    loss = _own(settings.loss)
    if not isinstance(loss.wrapped, Loss):
        return _FunctionLoss(_function("loss", loss, "(outputs, batch)"), built_in)
    if settings.agent != "dqn":
        raise InputError(
            f"agent is {settings.agent!r}, but a Loss brings its own head, so nothing of that agent would be used. "
            f'Use agent="dqn", or give a plain function as the loss to keep the head of {settings.agent}.'
        )
    return loss


def make_transform(settings: TrainSettings, task: Task) -> Transform | None:
    if settings.transform == "none":
        return None
    if isinstance(settings.transform, str) and settings.transform in TRANSFORMS:
        moves_pixels = settings.transform != "noise"
        transform = built_in_transform(settings.transform, moves_pixels and task.numeric_model.channels_last)
    else:
        transform = _function("transform", _own(settings.transform), "(key, observations)")
    before = _trial(task)
    after = jax.eval_shape(lambda batch: transform(jax.random.key(0), batch), before)
    if after.shape != before.shape:
        raise InputError(f"The transform turns the shape {before.shape} into {after.shape}, but must keep it.")
    return transform


def make_schedule(settings: TrainSettings) -> Callable[[Array], Array] | None:
    if isinstance(settings.learning_rate, float):
        return _annealed(settings.learning_rate, settings.of_agent.updates(settings)) if settings.anneal else None
    schedule = _function("learning_rate", _own(settings.learning_rate), "the step, or a number")
    if getattr(rate := jax.eval_shape(lambda step: 1.0 * schedule(step), 0), "shape", None) != ():
        raise InputError(f"The schedule of learning_rate gave {rate} for a step, but must give one number.")
    return schedule


def make_optimizer(settings: TrainSettings) -> Callable[[Any], optax.GradientTransformation] | None:
    """The user's optimizer, if there is one, as a function of the learning rate."""
    if settings.optimizer is None:
        return None
    optimizer = _own(settings.optimizer)
    if isinstance(optimizer.wrapped, optax.GradientTransformation | optax.MultiSteps):
        if rates := [name for name in ("learning_rate", "anneal") if name in settings.changed()]:
            raise InputError(
                f"{rates[0]} has no effect with an optimizer that has its own rate. Leave it "
                "out, or give a function of the rate, as in optimizer=optax.sgd."
            )
        return _WithOwnRate(optimizer)
    if not (callable(optimizer.wrapped) and isinstance(optimizer(1.0), optax.GradientTransformation)):
        raise InputError(
            f"optimizer is {settings.optimizer!r}, but it must be one of Optax, such as optax.sgd(0.01), or a function "
            "from the learning rate to one, such as optax.sgd."
        )
    return optimizer


def _own(given: Any) -> Any:
    return _make_once(_Named(id(part := resolve(given)), part)) if isinstance(given, str) else _Own(given)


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


def _function(name: str, part: _Own, signature: str) -> Any:
    if not callable(part.wrapped):
        raise InputError(f"{name} is {part.wrapped!r}, but it must be a function of {signature}.")
    return part


def _trial(task: Task) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((_TRIAL_BATCH, *task.numeric_model.shape), "float32")


def _check_shape(what: str, result: Any, width: int) -> None:
    if (shape := getattr(result, "shape", None)) != (_TRIAL_BATCH, width):
        raise InputError(
            f"{what} gave the shape {shape} for {_TRIAL_BATCH} observations, but must give {(_TRIAL_BATCH, width)}."
        )
