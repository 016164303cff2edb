"""Discrete BCQ: Double DQN that chooses only among the actions that a clone of the log finds likely enough.

Source: "Benchmarking Batch Deep Reinforcement Learning Algorithms". Its TD loss is Huber's; ours is the built-in DQN's
squared error. The values and the clone share every hidden layer.
"""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import optax
from jax import Array

from gengap.tasks import Task
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Batch, SquaredTD
from gengap.training.agents.q_learning import q_learning
from gengap.training.settings import TrainSettings

_LOGIT_PENALTY = 0.01  # As in the source's code.


@dataclass(frozen=True)
class BatchConstrained(SquaredTD):
    """An action has two outputs: its value, and the clone's logit. The loss is a sum of three means."""

    threshold: float

    @property
    def outputs_per_action(self) -> int:
        return 2

    def values(self, outputs: Array) -> Array:
        return outputs[..., 0]

    def preferences(self, outputs: Array) -> Array:
        """The actions that pass the filter by their values, and below them the rest, the likeliest first."""
        values, logits = outputs[..., 0], outputs[..., 1]
        log_ratios = logits - logits.max(axis=-1, keepdims=True)
        passes = log_ratios >= jnp.log(self.threshold)
        lowest = jnp.min(values, axis=-1, keepdims=True, where=passes, initial=jnp.inf)
        return jnp.where(passes, values, lowest - 1 + log_ratios)

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        logits = outputs[..., 1]
        cloning = jnp.mean(optax.softmax_cross_entropy_with_integer_labels(logits, batch.actions))
        return super().__call__(outputs, batch) + cloning + _LOGIT_PENALTY * jnp.mean(logits**2)


def bcq(settings: TrainSettings, task: Task) -> Agent:
    return replace(q_learning(settings, task, BatchConstrained(settings.threshold)), double=True)
