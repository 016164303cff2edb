"""Q-learning with a target network: DQN, QR-DQN, and the update of every agent that is just a `Loss`.

Sources: "Human-level control through deep reinforcement learning", and "Distributional Reinforcement Learning with
Quantile Regression".
"""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.tasks import Task
from gengap.training.agents.base import Agent, ByImage, epsilon_greedy
from gengap.training.bits import as_key
from gengap.training.blank_pixels import BlankPixels, set_aside
from gengap.training.context import Context, Steps, View
from gengap.training.dropout import make_dropout
from gengap.training.learner import Learner
from gengap.training.losses import Batch, Loss, QuantileHuber, SquaredTD, conservative_penalty
from gengap.training.networks import MLP, Network, Params, no_dropout, splits_by_image
from gengap.training.observation_table import ObservationTable, lookup
from gengap.training.parts import make_loss, make_network, make_transform
from gengap.training.routes import FastRoute, Route, choose_route
from gengap.training.settings import TrainSettings
from gengap.training.transforms import Transform


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Shortcuts:
    """The state's `extra`. Its parameters and its target are in the form that these work on."""

    blank: BlankPixels | None
    route: Route = field(metadata={"static": True})

    def table(self, context: Context) -> ObservationTable:
        """The training images, less the pixels that were set aside."""
        return context.table if self.blank is None else context.table.with_frames(self.blank.images)


@dataclass(frozen=True)
class QLearning(Agent):
    """One network, trained by `loss` against its own earlier copy. Equal agents share their compiled programs."""

    network: Network
    loss: Loss
    transform: Transform | None
    double: bool
    drops_out: bool
    conservative: bool
    lowers_untaken: bool

    @property
    def has_values(self) -> bool:  # type: ignore[override]
        return self.loss.has_values

    @property
    def by_image(self) -> ByImage | None:  # type: ignore[override]
        if not splits_by_image(self.network):
            return None
        network = cast(MLP, self.network)
        return ByImage(network.embed_all, lambda params, sums: self._values(network.head(params, sums, no_dropout)))

    def init(self, key: Array, observation_shape: tuple[int, ...], n_actions: int) -> Params:
        return self.network.init(key, observation_shape, n_actions * self.loss.outputs_per_action)

    def values(self, params: Params, observations: Array) -> Array:
        return self._values(self.network.apply(params, observations, no_dropout))

    def start(self, params: Params, context: Context) -> Learner:
        route, blank = choose_route(self.network, self.transform, context), None
        if isinstance(route, FastRoute) and type(self.network) is MLP and not context.batched:
            params, blank = set_aside(params, context)
        state = Learner.of(params, context, Shortcuts(blank, route))
        # The loop's first act is to refresh the target, so only its shape matters.
        shapes = jax.eval_shape(self.refresh, state, context).target
        return state._replace(target=jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes))

    def refresh(self, state: Learner, context: Context) -> Learner:
        return state._replace(target=state.extra.route.freeze(state.params, state.extra.table(context)))

    def act(self, state: Learner, view: View, context: Context) -> Array:
        outputs = state.extra.route.outputs(state.params, state.extra.table(context), view.shown, None)
        return epsilon_greedy(self._values(outputs), view, context.rates.epsilon)

    def update(self, state: Learner, steps: Steps, context: Context) -> Learner:
        return state.descend(*self.gradient(state, steps, context), context)

    def gradient(self, state: Learner, steps: Steps, context: Context) -> tuple[Array, Params]:
        """The loss on `steps`, and its gradient."""
        route, params, table = state.extra.route, state.params, state.extra.table(context)
        next_key = as_key(steps.bits[2])
        next_outputs = route.target_outputs(state.target, table, steps.next_shown, next_key)
        choosing = route.outputs(params, table, steps.next_shown, next_key) if self.double else next_outputs
        batch = Batch(
            actions=steps.actions,
            rewards=steps.rewards,
            discounts=steps.discounts,
            next_outputs=self._by_action(next_outputs),
            next_actions=jnp.argmax(self._values(choosing), axis=1),
            allowed=steps.allowed,
            optimal=lookup(context.optimal, steps.shown.states),
            q_star=lookup(context.q_star, steps.shown.states),
        )

        def loss(flat_outputs: Array) -> Array:
            outputs = self._by_action(flat_outputs)
            total = self.loss(outputs, batch)
            if jnp.shape(total) != ():
                raise InputError(f"The loss returned the shape {jnp.shape(total)}, not one number. Take its mean.")
            if self.conservative:
                total += context.rates.cql * conservative_penalty(self.loss.values(outputs), batch.actions)
            return total

        new_dropout = partial(make_dropout, steps.bits[0], context.rates.dropout) if self.drops_out else None
        return route.gradient(loss, params, table, steps.shown, steps.key, new_dropout)

    def checkpoint(self, state: Learner, context: Context) -> tuple[Learner, Params]:
        if state.extra.blank is None:
            return state, state.params
        blank = state.extra.blank.catch_up(context, state.optimizer_state.count)
        return state._replace(extra=replace(state.extra, blank=blank)), blank.restore(state.params)

    def _by_action(self, outputs: Array) -> Array:
        """[B, A·N] -> [B, A, N]."""
        return outputs.reshape(len(outputs), -1, self.loss.outputs_per_action)

    def _values(self, outputs: Array) -> Array:
        return self.loss.values(self._by_action(outputs))


def q_learning(settings: TrainSettings, task: Task, loss: Loss) -> QLearning:
    """The agent that learns by `loss`, with the network, the transform and the mechanisms that `settings` name."""
    loss = make_loss(settings, loss)
    return QLearning(
        make_network(settings, task, task.mdp.n_actions * loss.outputs_per_action),
        loss,
        make_transform(settings, task),
        settings.double,
        drops_out=settings.dropout > 0,
        conservative=settings.cql > 0,
        lowers_untaken=settings.cql > 0 or settings.loss is not None,
    )


def dqn(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, SquaredTD())


def qr_dqn(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, QuantileHuber(settings.quantiles))
