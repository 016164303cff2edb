"""The task's training episodes as pure functions, to act in from inside a compiled loop."""

from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array

from gengap.mdps.jax_sampling import JaxDistributions, JaxSampler
from gengap.mdps.sampling import Distributions, TransitionSampler
from gengap.tasks import Task
from gengap.training.observation_table import ObservationIndex, ObservationTable, padded


class TrainingEnv(NamedTuple):
    """One episode at a time. It pays the Markov reward that q* solves, even where the real one depends on time."""

    starts: JaxDistributions
    sampler: JaxSampler

    @classmethod
    def of(cls, task: Task) -> Self:
        starts = JaxDistributions.of(Distributions(task.holdout.start[None]))
        sampler = JaxSampler.of(TransitionSampler(task.mdp, task.levels.state_horizons))
        by_state = sampler._replace(successors=None)  # type: ignore[arg-type]
        starts, by_state = jax.tree.map(lambda part: padded(task, part), (starts, by_state))
        # The successors are padded to a length that follows from the padded number of states, so that tasks which
        # round to the same number of states share a compiled program.
        length = (by_state.rewards.size << sampler.successors.halvings) + 1
        successors = jax.tree.map(lambda part: np.pad(part, (0, length - len(part))), sampler.successors)
        return jax.device_put(cls(starts, by_state._replace(successors=successors)))

    def reset(self, table: ObservationTable, bits: Array) -> ObservationIndex:
        """The start of an episode, from 1 + K random uint32."""
        return table.draw(self.starts.pick(0, bits[0]), bits[1:])

    def step(
        self, table: ObservationTable, state: Array, action: Array, elapsed: Array, bits: Array
    ) -> tuple[ObservationIndex, Array, Array]:
        """What follows `action`, its reward, and whether the episode is over, from 1 + K random uint32."""
        next_state, reward, terminated, truncated = self.sampler.step(state, action, elapsed, bits[0])
        return table.draw(next_state, bits[1:]), reward, terminated | truncated
