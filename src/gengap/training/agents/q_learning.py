"""Q-learning with a target network: DQN, QR-DQN, and the update of every agent that is just a `Loss`.

Sources: "Human-level control through deep reinforcement learning", and "Distributional Reinforcement Learning with
Quantile Regression".
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.tasks import Task
from gengap.training.agents.base import Agent, ByImage, epsilon_greedy
from gengap.training.agents.context import Context, Steps, View
from gengap.training.agents.learner import Learner, one_number
from gengap.training.agents.losses import Batch, Loss, QuantileHuber, SquaredTD, conservative_penalty
from gengap.training.bits import as_key
from gengap.training.fast.blank_pixels import BlankPixels, NeedsAllPixels, set_aside
from gengap.training.fast.routes import FastRoute, PlainRoute, Route, choose_route
from gengap.training.networks import MLP, Network, Params, last_hidden, no_dropout, splits_by_image
from gengap.training.networks.dropout import make_dropout
from gengap.training.networks.symmetries import Turned
from gengap.training.observation_table import ObservationIndex, ObservationTable, lookup
from gengap.training.parts import make_loss, make_network, make_transform
from gengap.training.settings import TrainSettings
from gengap.training.transforms import OnHalf, Transform


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Shortcuts:
    """The route and the pixels that were set aside, kept as the state's `extra`. They decide the form of its target."""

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
    is_users_loss: bool
    half_transform: OnHalf | None = None  # In place of `transform`, under `transform_half`.
    turned: Turned | None = None  # The network as the loss sees it, under `symmetries`.

    @property
    def lowers_untaken(self) -> bool:  # type: ignore[override]
        return self.conservative or self.is_users_loss

    @property
    def has_values(self) -> bool:  # type: ignore[override]
        return self.loss.has_values

    @property
    def has_preferences(self) -> bool:
        return self.loss.has_preferences

    @property
    def by_image(self) -> ByImage | None:  # type: ignore[override]
        if not splits_by_image(self.network):
            return None
        network = cast(MLP, self.network)

        def head(read: Callable[[Array], Array], params: Params, sums: Array) -> Array:
            return read(self.by_action(network.head(params, sums, no_dropout)))

        heads = {"values": partial(head, self.loss.values), "preferences": partial(head, self.loss.preferences)}
        return ByImage(network.embed_all, dict(heads))

    def init(self, key: Array, observation_shape: tuple[int, ...], n_actions: int) -> Params:
        return self.network.init(key, observation_shape, n_actions * self.loss.outputs_per_action)

    def outputs(self, params: Params, observations: Array) -> Array:
        """[B, A, N]"""
        return self.by_action(self.network.apply(params, observations, no_dropout))

    def values(self, params: Params, observations: Array) -> Array:
        return self.loss.values(self.outputs(params, observations))

    def preferences(self, params: Params, observations: Array) -> Array:
        return self.loss.preferences(self.outputs(params, observations))

    def features(self, params: Params, observations: Array) -> Array:
        return last_hidden(self.network, params, observations)

    def start(self, params: Params, context: Context) -> Learner:
        route = choose_route(self.network, self.transform, context)
        # Adam treats each weight alone, so blank pixels can be set aside. Another optimizer may not.
        is_simple = type(self.network) is MLP and context.optimizer is None and not context.batched
        moves_pixels = self.half_transform is not None or self.turned is not None
        if isinstance(route, FastRoute) and is_simple and not moves_pixels:
            with suppress(NeedsAllPixels):
                state = self._start(*set_aside(params, context), route, context)
                if self.is_users_loss:
                    jax.eval_shape(
                        lambda state, context: self.update(state, Steps.zeros(context), context), state, context
                    )
                return state
        return self._start(params, None, route, context)

    def _start(self, params: Params, blank: BlankPixels | None, route: Route, context: Context) -> Learner:
        state = Learner.of(params, context, Shortcuts(blank, route))
        if context.rates.polyak is not None:
            return state
        # The loop's first act is to refresh the target, so only its shape matters.
        shapes = jax.eval_shape(self.refresh, state, context).target
        return state._replace(target=jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes))

    def refresh(self, state: Learner, context: Context) -> Learner:
        if context.rates.polyak is not None:
            return super().refresh(state, context)
        return state._replace(target=state.extra.route.freeze(state.params, state.extra.table(context)))

    def act(self, state: Learner, view: View, context: Context) -> Array:
        outputs = state.extra.route.outputs(state.params, state.extra.table(context), view.shown, None)
        return epsilon_greedy(self.loss.preferences(self.by_action(outputs)), view, context.rates.epsilon)

    def update(self, state: Learner, steps: Steps, context: Context) -> Learner:
        return state.descend(partial(self.gradient, state, steps, context), context)

    def gradient(self, state: Learner, steps: Steps, context: Context, params: Params) -> tuple[Array, Params]:
        """The loss of `params` on `steps`, and its gradient."""
        more = OnDemand(self, state, steps, context, params)
        next_outputs = more.of_target(steps.next_shown, as_key(steps.bits[2]))
        batch = Batch(
            actions=steps.actions,
            rewards=steps.rewards,
            discounts=steps.discounts,
            next_outputs=next_outputs,
            next_actions=jnp.argmax(
                self.loss.preferences(more.next_online_outputs if self.double else next_outputs), 1
            ),
            allowed=steps.allowed,
            optimal=lookup(context.optimal, steps.shown.states),
            q_star=lookup(context.q_star, steps.shown.states),
        )

        def loss(flat_outputs: Array, params: Params) -> Array:
            outputs, batch.on_demand = self.by_action(flat_outputs), replace(more, params=params)
            total = one_number(self.loss(outputs, batch))
            if self.conservative:
                total += context.rates.cql * conservative_penalty(self.loss.values(outputs), batch.actions)
            return total

        new_dropout = partial(make_dropout, steps.bits[0], context.rates.dropout) if self.drops_out else None
        route, table = self._augmented(state.extra.route, state.extra.table(context), steps)
        return route.gradient(loss, params, table, steps.shown, steps.key, new_dropout)

    def _augmented(self, route: Route, table: ObservationTable, steps: Steps) -> tuple[Route, ObservationTable]:
        """The route and the table as the loss sees them, with its augmentations. Targets and acting see none."""
        transform, are_few = self.half_transform, table.choices and table.n_frames <= steps.shown.picks.size
        if transform is not None and transform.by_image and are_few:
            table, transform = table.with_frames(transform(steps.key, table.frames()[:, None])[:, 0]), None
        if transform is None and self.turned is None:
            return route, table
        return PlainRoute(self.turned or self.network, transform or self.transform), table

    def checkpoint(self, state: Learner, context: Context) -> tuple[Learner, Params]:
        if state.extra.blank is None:
            return super().checkpoint(state, context)
        blank = state.extra.blank.catch_up(context, state.steps)
        return state._replace(extra=replace(state.extra, blank=blank)), blank.restore(state.params)

    def by_action(self, outputs: Array) -> Array:
        """[B, A·N] -> [B, A, N]."""
        return outputs.reshape(len(outputs), -1, self.loss.outputs_per_action)


@dataclass(frozen=True)
class OnDemand:
    """The members of a `Batch` that are computed only if the loss reads them."""

    agent: QLearning
    state: Learner
    steps: Steps
    context: Context
    params: Params  # The gradient is taken with respect to these.

    @property
    def observations(self) -> Array:
        """[B, images, *image_shape], before any transform."""
        return self.steps.observations

    @property
    def next_observations(self) -> Array:
        """Where the step terminated, some other state's."""
        return self.steps.next_observations

    @property
    def key(self) -> Array:
        """New for each update, and apart from the transform's."""
        return jax.random.fold_in(self.steps.key, 2**31 - 1)

    @property
    def features(self) -> Array:
        return self.features_of(self.observations)

    def features_of(self, observations: Array) -> Array:
        """[n, F]: the last hidden layer, without dropout. The gradient flows through it."""
        return self.agent.features(self._whole_params(), observations)

    def outputs_of(self, observations: Array) -> Array:
        """[n, A, N]: the network's outputs, without dropout. The gradient flows through them."""
        return self.agent.outputs(self._whole_params(), observations)

    @property
    def target_outputs(self) -> Array:
        """[B, A, N]: the target network's, on the observations that were acted on."""
        return self.of_target(self.steps.shown, self.steps.key)

    @property
    def next_online_outputs(self) -> Array:
        """[B, A, N]: the online network's, on the next observations, with no gradient."""
        return self._through(
            self.state.extra.route.outputs, self.state.params, self.steps.next_shown, as_key(self.steps.bits[2])
        )

    def of_target(self, shown: ObservationIndex, key: Array) -> Array:
        return self._through(self.state.extra.route.target_outputs, self.state.target, shown, key)

    def _through(self, outputs: Callable[..., Array], weights: Any, shown: ObservationIndex, key: Array) -> Array:
        return self.agent.by_action(outputs(weights, self.state.extra.table(self.context), shown, key))

    def _whole_params(self) -> Params:
        if self.state.extra.blank is not None:
            raise NeedsAllPixels
        return self.params


def q_learning(settings: TrainSettings, task: Task, loss: Loss) -> QLearning:
    """The agent that learns by `loss`, with the network, the transform and the mechanisms that `settings` name."""
    loss = make_loss(settings, loss)
    network = make_network(settings, task, task.mdp.n_actions * loss.outputs_per_action)
    transform = make_transform(settings, task)
    by_image = "transform" not in settings.own_parts() or task.numeric_model.shape[0] == 1
    return QLearning(
        network,
        loss,
        None if settings.transform_half else transform,
        settings.double,
        drops_out=settings.dropout > 0,
        conservative=settings.cql > 0,
        is_users_loss=settings.loss is not None,
        half_transform=OnHalf(transform, by_image) if transform and settings.transform_half else None,
        turned=Turned.of(network, task) if settings.symmetries else None,
    )


def dqn(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, SquaredTD())


def qr_dqn(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, QuantileHuber(settings.quantiles))
