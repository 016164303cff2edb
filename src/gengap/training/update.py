"""The one update step that every agent takes, offline and online."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from gengap.errors import InputError
from gengap.training.dropout import make_dropout
from gengap.training.losses import Batch, Loss, conservative_penalty
from gengap.training.networks import Params
from gengap.training.routes import Emission, Route, Sights, lookup


class Rates(NamedTuple):
    """The settings that are arguments of the compiled program, so that sweeping them compiles nothing."""

    learning_rate: Array
    l2: Array
    weight_decay: Array
    dropout: Array
    cql: Array
    epsilon: Array
    target_update_steps: Array


class Tables(NamedTuple):
    """The task, as the compiled program sees it."""

    emission: Emission
    discounts: Array  # [S]: of a step into each state; 0 for terminal ones.
    allowed: Array  # [S, A]
    optimal: Array  # [S, A]
    q_star: Array  # [S, A]


class Transitions(NamedTuple):
    """Steps of experience."""

    sights: Sights
    actions: Array
    rewards: Array
    next_sights: Sights


class Weights(NamedTuple):
    """Parameters with Adam's state."""

    params: Params
    adam: optax.ScaleByAdamState


_ADAM = optax.scale_by_adam(b1=0.9, b2=0.999, eps=1e-8)


@jax.jit
def start_adam(params: Params) -> Weights:
    return Weights(params, _ADAM.init(params))


def descend(weights: Weights, gradient: Params, rates: Rates) -> Weights:
    """One step of Adam. L2 joins the gradient ahead of it; decoupled weight decay joins the step after it."""
    gradient = jax.tree.map(lambda g, w: g + rates.l2 * w, gradient, weights.params)
    direction, adam = _ADAM.update(gradient, weights.adam)
    params = jax.tree.map(
        lambda w, d: w - rates.learning_rate * (d + rates.weight_decay * w), weights.params, direction
    )
    return Weights(params, adam)


@dataclass(frozen=True, eq=False)
class Learner:
    """Everything about an agent that shapes the compiled program."""

    route: Route
    loss: Loss
    n_actions: int
    double: bool
    drops_out: bool
    conservative: bool

    def by_action(self, outputs: Array) -> Array:
        """[B, A·N] -> [B, A, N]."""
        return outputs.reshape(len(outputs), self.n_actions, self.loss.outputs_per_action)

    def values(self, params: Params, emission: Emission, sights: Sights, key: Array | None = None) -> Array:
        """[B, A] action values, with no dropout."""
        return self.loss.values(self.by_action(self.route.outputs(params, emission, sights, key)))

    def gradient(
        self, params: Params, frozen: Any, tables: Tables, sample: Transitions, salts: Array, rates: Rates
    ) -> Params:
        """The gradient of the loss on `sample`. `frozen` is the target network; `salts` are six random uint32."""
        emission, states = tables.emission, sample.sights.states
        key, next_key = jax.random.wrap_key_data(salts[2:].reshape(2, 2), impl="threefry2x32")
        next_outputs = self.by_action(self.route.target_outputs(frozen, emission, sample.next_sights, next_key))
        if self.double:
            next_values = self.values(params, emission, sample.next_sights, next_key)
        else:
            next_values = self.loss.values(next_outputs)
        batch = Batch(
            actions=sample.actions,
            rewards=sample.rewards,
            discounts=lookup(tables.discounts, sample.next_sights.states),
            next_outputs=next_outputs,
            next_actions=jnp.argmax(next_values, axis=1),
            allowed=lookup(tables.allowed, states),
            optimal=lookup(tables.optimal, states),
            q_star=lookup(tables.q_star, states),
        )

        def loss(flat_outputs: Array) -> Array:
            outputs = self.by_action(flat_outputs)
            total = self.loss(outputs, batch)
            if jnp.shape(total) != ():
                raise InputError(f"The loss returned the shape {jnp.shape(total)}, not one number. Take its mean.")
            if self.conservative:
                total += rates.cql * conservative_penalty(self.loss.values(outputs), batch.actions)
            return total

        new_dropout = partial(make_dropout, salts[:2], rates.dropout) if self.drops_out else None
        return self.route.gradient(loss, params, emission, sample.sights, key, new_dropout)
