"""Agents with ground truth for their targets: they show how much of a gap is not the fault of bootstrapping."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from gengap.tasks import Task
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Batch, Loss, SquaredTD, take
from gengap.training.agents.q_learning import q_learning
from gengap.training.settings import TrainSettings


@dataclass(frozen=True)
class OptimalActions(Loss):
    """Classify the optimal action. The negative log of its probability, averaged over the batch.

    The softmax ranges over the state's allowed actions, so it learns no more about held-out ones than an agent can.
    Where several actions are optimal, their probabilities add up.
    """

    has_values: ClassVar[bool] = False

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        logits = self.values(outputs)
        right = batch.optimal & batch.allowed
        # An unsound hold-out leaves states with no right answer. They teach nothing.
        right = jnp.where(right.any(axis=1, keepdims=True), right, batch.allowed)
        return jnp.mean(jax.nn.logsumexp(logits, 1, where=batch.allowed) - jax.nn.logsumexp(logits, 1, where=right))


@dataclass(frozen=True)
class QStarRegression(SquaredTD):
    """DQN's loss, with q* of the logged action in place of the TD target."""

    def td_targets(self, batch: Batch) -> Array:
        return take(batch.q_star, batch.actions)


def supervised(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, OptimalActions())


def q_regression(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, QStarRegression())
