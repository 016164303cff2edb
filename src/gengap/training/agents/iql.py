"""IQL: values learned from the log's own actions alone, and a policy that clones the better ones.

Source: "Offline Reinforcement Learning with Implicit Q-Learning". Ours has one Q function where that has the least of
two, and Q, V and the policy share every hidden layer.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import optax
from jax import Array

from gengap.tasks import Task
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Batch, SquaredTD, take
from gengap.training.agents.q_learning import q_learning
from gengap.training.settings import TrainSettings

_LARGEST_WEIGHT = 100.0  # The source's.


@dataclass(frozen=True)
class Implicit(SquaredTD):
    """An action has three outputs: Q, the policy's logit and, for the first action alone, V.

    The loss is the sum of three means over the batch: Q's squared error, V's expectile loss, and weighted cloning.
    """

    expectile: float
    advantage_weight: float

    @property
    def outputs_per_action(self) -> int:
        return 3

    def values(self, outputs: Array) -> Array:
        return outputs[..., 0]

    def preferences(self, outputs: Array) -> Array:
        return outputs[..., 1]

    def td_targets(self, batch: Batch) -> Array:
        return batch.rewards + batch.discounts * batch.next_online_outputs[:, 0, 2]

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        advantages = self.values(take(batch.target_outputs, batch.actions)) - outputs[:, 0, 2]
        expectile = jnp.where(advantages > 0, self.expectile, 1 - self.expectile) * advantages**2
        weights = jnp.minimum(jnp.exp(self.advantage_weight * jax.lax.stop_gradient(advantages)), _LARGEST_WEIGHT)
        cloning = weights * optax.softmax_cross_entropy_with_integer_labels(self.preferences(outputs), batch.actions)
        return super().__call__(outputs, batch) + jnp.mean(expectile + cloning)


def iql(settings: TrainSettings, task: Task) -> Agent:
    return q_learning(settings, task, Implicit(settings.expectile, settings.advantage_weight))
