"""PPO: a softmax policy and a critic, learned online from the latest steps of many environments.

Sources: "Proximal Policy Optimization Algorithms", and "High-Dimensional Continuous Control Using Generalized Advantage
Estimation". As in Stable-Baselines3, advantages are standardized in each batch and values are not clipped. Rewards are
never rescaled, so that the critic can be graded. Held-out actions are masked, in acting and in the loss.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gengap.evaluation import Evaluation, evaluate
from gengap.tasks import Task, Visits
from gengap.training.agents.context import Context, View
from gengap.training.agents.learner import Learner
from gengap.training.bits import as_key, random_bits, shuffles, uniform
from gengap.training.fast.routes import DistinctRoute, PlainRoute
from gengap.training.loops import on_policy
from gengap.training.loops.on_policy import OnPolicyAgent, Rollout
from gengap.training.networks import Dropout, Network, Params, last_hidden, no_dropout
from gengap.training.networks.dropout import make_dropout
from gengap.training.observation_table import ObservationIndex, lookup
from gengap.training.parts import make_network, make_transform
from gengap.training.settings import TrainSettings
from gengap.training.transforms import Transform

_MASKED = -1e30  # Not −∞, which would turn the entropy's gradient into NaN.


class Samples(NamedTuple):
    """Steps of a rollout, with the policy's and the critic's estimates at that time. Every array begins [B]."""

    actions: Array
    allowed: Array  # [B, A] bool
    log_chances: Array  # Of the action.
    advantages: Array
    returns: Array  # The critic's targets.


class Minibatch(NamedTuple):
    shown: ObservationIndex
    samples: Samples
    bits: Array  # [2, 2] random uint32, for dropout and the transform.


@dataclass(frozen=True)
class ClippedLoss:
    """Means over the batch of the clipped surrogate, the entropy, and the critic's squared error with no factor ½."""

    clip_range: float
    value_weight: float
    entropy_weight: float

    def __call__(self, outputs: Array, samples: Samples) -> Array:
        """`outputs` is [B, A + 1]: the logits, then the value."""
        log_chances = _log_chances(outputs, samples.allowed)
        ratios = jnp.exp(_taken(log_chances, samples.actions) - samples.log_chances)
        advantages = (samples.advantages - samples.advantages.mean()) / (samples.advantages.std(ddof=1) + 1e-8)
        clipped = jnp.clip(ratios, 1 - self.clip_range, 1 + self.clip_range)
        surrogates = jnp.minimum(ratios * advantages, clipped * advantages)
        entropies = -jnp.sum(jnp.exp(log_chances) * log_chances, axis=1)
        errors = outputs[:, -1] - samples.returns
        return jnp.mean(self.value_weight * errors**2 - surrogates - self.entropy_weight * entropies)


def advantages_of(errors: Array, traces: Array) -> Array:
    """[T, E]: each TD error plus the next step's advantage, weighted by `traces`: γλ, or 0 where an episode is over."""

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + step[1] * later
        return advantage, advantage

    return jax.lax.scan(back, jnp.zeros_like(errors[0]), (errors, traces), reverse=True)[1]


def _log_chances(outputs: Array, allowed: Array) -> Array:
    return jax.nn.log_softmax(jnp.where(allowed, outputs[:, :-1], _MASKED))


def _taken(by_action: Array, actions: Array) -> Array:
    return jnp.sum(by_action * jax.nn.one_hot(actions, by_action.shape[1]), axis=1)


@dataclass(frozen=True)
class TwoNetworks:
    """A policy and a critic that share nothing, as one network."""

    policy: Network
    critic: Network

    def init(self, key: Array, observation_shape: tuple[int, ...], outputs: int) -> Params:
        keys = jax.random.split(key)
        return {
            "policy": self.policy.init(keys[0], observation_shape, outputs - 1),
            "critic": self.critic.init(keys[1], observation_shape, 1),
        }

    def apply(self, params: Params, observations: Array, dropout: Dropout) -> Array:
        logits = self.policy.apply(params["policy"], observations, dropout)
        return jnp.concatenate([logits, self.critic.apply(params["critic"], observations, dropout)], axis=1)


@dataclass(frozen=True)
class PPO(OnPolicyAgent):
    """Its `values` are the policy's logits. A transform and dropout act in the loss alone, as in RAD."""

    network: Network
    transform: Transform | None
    loss: ClippedLoss
    envs: int
    rollout_steps: int
    epochs: int
    gae_lambda: float
    drops_out: bool

    has_values = False
    has_critic = True
    loop = on_policy

    def init(self, key: Array, observation_shape: tuple[int, ...], n_actions: int) -> Params:
        return self.network.init(key, observation_shape, n_actions + 1)

    def values(self, params: Params, observations: Array) -> Array:
        return self.network.apply(params, observations, no_dropout)[:, :-1]

    def probabilities(self, params: Params, observations: Array) -> Array:
        return jax.nn.softmax(self.values(params, observations))

    def critic(self, params: Params, observations: Array) -> Array:
        return self.network.apply(params, observations, no_dropout)[:, -1:]

    def features(self, params: Params, observations: Array) -> Array:
        """The last hidden layer of the policy's network."""
        network = self.network
        if isinstance(network, TwoNetworks):
            network, params = network.policy, params["policy"]
        return last_hidden(network, params, observations)

    def act(self, state: Learner, view: View, context: Context) -> Array:
        logits = self.values(state.params, view.observations)
        gumbel = -jnp.log(-jnp.log(uniform(view.bits[:, : logits.shape[1]])))
        # Between checkpoints the logits may have blown up. Even then the choice must be an allowed one.
        return jnp.argmax(jnp.where(view.allowed, jnp.nan_to_num(logits + gumbel), -jnp.inf), axis=1)

    def learn(self, state: Learner, rollout: Rollout, key: Array, context: Context) -> tuple[Learner, int]:
        everything, size = self.samples(state, rollout, context), rollout.actions.size
        updates = self.epochs * size // context.batch_size
        bits = random_bits(key, updates, context.batch_size + 4)
        order = shuffles(bits[:, 4:].reshape(self.epochs, size)).reshape(updates, -1)

        def step(state: Learner, drawn: tuple[Array, Array]) -> tuple[Learner, None]:
            shown, samples = jax.tree.map(lambda column: lookup(column, drawn[0]), everything)
            return self.update(state, Minibatch(shown, samples, drawn[1]), context), None

        return jax.lax.scan(step, state, (order, bits[:, :4].reshape(-1, 2, 2)))[0], updates

    def samples(self, state: Learner, rollout: Rollout, context: Context) -> tuple[ObservationIndex, Samples]:
        """The steps of `rollout` in one row. A truncated step bootstraps from what it led to."""
        shown, actions, rewards, next_shown, over = jax.tree.map(
            lambda each: each.reshape(-1, *each.shape[2:]), rollout
        )
        both = jax.tree.map(lambda *parts: jnp.concatenate(parts), shown, next_shown)
        outputs, next_outputs = jnp.split(self._route(context).outputs(state.params, context.table, both, None), 2)
        discounts, allowed = lookup(context.discounts, next_shown.states), lookup(context.allowed, shown.states)
        errors = rewards + discounts * next_outputs[:, -1] - outputs[:, -1]
        traces = jnp.where(over, 0.0, self.gae_lambda * discounts)
        advantages = advantages_of(*(each.reshape(rollout.over.shape) for each in (errors, traces))).ravel()
        log_chances = _taken(_log_chances(outputs, allowed), actions)
        return shown, Samples(actions, allowed, log_chances, advantages, advantages + outputs[:, -1])

    def update(self, state: Learner, steps: Minibatch, context: Context) -> Learner:  # type: ignore[override]
        new_dropout = partial(make_dropout, steps.bits[0], context.rates.dropout) if self.drops_out else None

        def loss(outputs: Array, params: Params) -> Array:
            return self.loss(outputs, steps.samples)

        given = (context.table, steps.shown, as_key(steps.bits[1]), new_dropout)
        return state.descend(lambda params: self._route(context).gradient(loss, params, *given), context)

    def _route(self, context: Context) -> PlainRoute:
        is_one_frame = context.table.positions == 1 and context.table.choices is not None
        repeats_are_equal = self.transform is None and not self.drops_out
        # Under vmap every branch of a switch runs, so looking for repeats would only add work.
        if is_one_frame and repeats_are_equal and not (context.plain or context.batched):
            return DistinctRoute(self.network)
        return PlainRoute(self.network, self.transform)

    def grade(self, task: Task, q: Any, visits: Visits, **options: Any) -> Evaluation:
        policy = q.of("probabilities")
        policy.renormalizes = True  # It is graded as it played: among the allowed actions.
        evaluation = evaluate(task, policy=policy, critic=q.of("critic"), experience=visits, **options)
        evaluation.features = q.features  # `policy.features` would keep every split's pixels in memory.
        return evaluation


def ppo(settings: TrainSettings, task: Task) -> PPO:
    n_actions = task.mdp.n_actions
    if settings.share_layers:
        network = make_network(settings, task, n_actions + 1)
    else:
        network = TwoNetworks(make_network(settings, task, n_actions), make_network(settings, task, 1))
    return PPO(
        network,
        make_transform(settings, task),
        ClippedLoss(settings.clip_range, settings.value_weight, settings.entropy_weight),
        settings.envs,
        settings.rollout_steps,
        settings.epochs,
        settings.gae_lambda,
        drops_out=settings.dropout > 0,
    )
