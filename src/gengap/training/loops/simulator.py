"""The task's training environment as pure functions, to act in from inside a compiled loop."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.tasks import Task
from gengap.training.bits import uniform
from gengap.training.observation_table import ObservationIndex, ObservationTable, padded


class Simulator(NamedTuple):
    """The MDP in a form to sample from, one environment at a time. Probabilities are cumulative and end at 1."""

    successors: Array  # [S, A, branches]
    chances: Array  # [S, A, branches]
    rewards: Array  # [S, A]
    start_chances: Array  # [S]
    terminal: Array  # [S]
    horizon: Array  # The step at which an episode is truncated.

    @classmethod
    def of(cls, task: Task) -> Self:
        successors, probabilities = task.mdp.successors()
        parts = (
            successors.astype(np.int32),
            _cumulative(probabilities),
            task.mdp.rewards.astype(np.float32),
            _cumulative(task.holdout.start),
            task.mdp.terminal,
        )
        return cls(*jax.device_put([*(padded(task, part) for part in parts), np.int32(task.horizon)]))

    def reset(self, table: ObservationTable, bits: Array) -> ObservationIndex:
        """The start of an episode, from 1 + K random uint32."""
        return table.draw(_draw(self.start_chances, bits[0]), bits[1:])

    def step(self, table: ObservationTable, state: Array, action: Array, bits: Array) -> tuple[ObservationIndex, Array]:
        """What follows `action`, and its reward, from 1 + K random uint32."""
        next_state = self.successors[state, action, _draw(self.chances[state, action], bits[0])]
        return table.draw(next_state, bits[1:]), self.rewards[state, action]


def _cumulative(probabilities: np.ndarray) -> np.ndarray:
    sums = np.cumsum(probabilities, axis=-1)
    return (sums / sums[..., -1:]).astype(np.float32)


def _draw(chances: Array, bits: Array) -> Array:
    method = "compare_all" if len(chances) <= 256 else "scan_unrolled"
    return jnp.searchsorted(chances, uniform(bits), side="right", method=method).astype(jnp.int32)
