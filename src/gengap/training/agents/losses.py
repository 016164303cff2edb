"""The interface of a loss, and the paper's two. B is the batch, A the actions, N the outputs for each action."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array

from gengap.errors import InputError


class _Arrays(NamedTuple):
    actions: Array  # [B]
    rewards: Array  # [B]
    discounts: Array  # [B]: 0 where the step terminated, else the MDP's discount. A truncated step bootstraps.
    next_outputs: Array  # [B, A, N], from the target network.
    next_actions: Array  # [B]: preferred among all actions, in the target network or, with `double`, the online one.
    # The rest describes the hidden state. A loss that reads the last two has perfect targets.
    allowed: Array  # [B, A] bool
    optimal: Array  # [B, A] bool
    q_star: Array  # [B, A]


class Batch(_Arrays):
    """What a loss is given besides the network's outputs. No gradient flows through its fields.

    It also has the members of `agents.q_learning.OnDemand`, such as `observations`, `features` and `key`.
    """

    on_demand: Any = None

    def __getattr__(self, name: str) -> Any:
        if self.on_demand is None and name in ("observations", "next_observations", "features", "key"):
            raise InputError(f"batch.{name} does not pass through jit or vmap. Read it first, and pass the array.")
        if name.startswith("_") or not hasattr(type(self.on_demand), name):
            raise AttributeError(f"A batch has no {name!r}.")
        return getattr(self.on_demand, name)

    def _replace(self, **changes: Any) -> Self:  # type: ignore[override]
        batch = super()._replace(**changes)
        batch.on_demand = self.on_demand
        return batch


def take(outputs: Array, actions: Array) -> Array:
    """[B, A, ...] -> [B, ...]: each sample's entry for its own action."""
    return outputs.at[jnp.arange(len(actions)), actions].get(
        mode="promise_in_bounds", unique_indices=True, indices_are_sorted=True
    )


class Loss(ABC):
    """An agent's head and loss. The network gives `outputs_per_action` numbers for each action."""

    has_values: ClassVar[bool] = True  # False where `values` only ranks the actions.

    @property
    def outputs_per_action(self) -> int:
        return 1

    def values(self, outputs: Array) -> Array:
        """[..., N] -> [...]: the action value that the outputs stand for."""
        return outputs.mean(axis=-1)

    def preferences(self, outputs: Array) -> Array:
        """[B, A, N] -> [B, A]: the highest is the agent's choice, in acting, in targets and in grading."""
        return self.values(outputs)

    @property
    def has_preferences(self) -> bool:
        return type(self).preferences is not Loss.preferences

    def td_targets(self, batch: Batch) -> Array:
        """[B]: the reward plus the discounted value of the next action."""
        return batch.rewards + batch.discounts * self.values(take(batch.next_outputs, batch.next_actions))

    @abstractmethod
    def __call__(self, outputs: Array, batch: Batch) -> Array:
        """[B, A, N] -> the scalar to minimize."""


@dataclass(frozen=True)
class SquaredTD(Loss):
    """DQN: the squared TD error, averaged over the batch, with no factor ½."""

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        return jnp.mean((self.values(take(outputs, batch.actions)) - self.td_targets(batch)) ** 2)


@dataclass(frozen=True)
class QuantileHuber(Loss):
    """QR-DQN: quantiles at (i + ½)/N and Huber's κ = 1.

    The mean over target quantiles, the sum over predicted quantiles, the mean over the batch.
    """

    quantiles: int = 10

    @property
    def outputs_per_action(self) -> int:
        return self.quantiles

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        targets = batch.rewards[:, None] + batch.discounts[:, None] * take(batch.next_outputs, batch.next_actions)
        errors = targets[:, :, None] - take(outputs, batch.actions)[:, None, :]  # [B, target, predicted]
        levels = (jnp.arange(self.quantiles, dtype=jnp.float32) + 0.5) / self.quantiles
        weights = jnp.where(errors < 0, 1 - levels, levels)
        return jnp.sum(weights * _huber(errors)) / (len(errors) * self.quantiles)


@jax.custom_jvp
def _huber(errors: Array) -> Array:
    return optax.huber_loss(errors)


# The derivative in one operation: autodiff's takes several, on the largest array of the step.
_huber.defjvps(lambda tangent, _, errors: tangent * jnp.clip(errors, -1.0, 1.0))


def conservative_penalty(values: Array, actions: Array) -> Array:
    """Discrete CQL: the log-sum-exp of all [B, A] values less the logged action's, averaged over the batch."""
    return jnp.mean(jax.nn.logsumexp(values, axis=1) - take(values, actions))
