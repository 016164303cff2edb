"""The replay buffer: a ring of indices, never pixels."""

from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.tasks import Log, Task, Visits
from gengap.tasks.visits import shown_mask
from gengap.training.bits import below
from gengap.training.context import Context, Steps
from gengap.training.observation_table import ObservationIndex, lookup, picks_of

# Logs differ in length from seed to seed. One roomy capacity lets them share a compiled program.
_SMALLEST_CAPACITY = 2**16


class Transitions(NamedTuple):
    """Steps as they are stored."""

    shown: ObservationIndex
    actions: Array
    rewards: Array
    next_shown: ObservationIndex


class Replay(NamedTuple):
    """Steps are numbered from the first ever stored; those from `oldest` to just before `end` are held."""

    steps: Transitions  # Step t is at t modulo the capacity.
    oldest: Array
    end: Array

    @classmethod
    def of(cls, task: Task, log: Log, spare: int) -> Self:
        """A buffer that holds `log`, with room for `spare` more steps."""
        capacity = max(_SMALLEST_CAPACITY, 1 << (len(log) + spare - 1).bit_length())

        def padded(column: np.ndarray, dtype: type = np.int32) -> Array:
            whole: np.ndarray = np.zeros((capacity, *column.shape[1:]), dtype)
            whole[: len(column)] = column
            return jax.device_put(whole)

        steps = Transitions(
            ObservationIndex(padded(log.states), padded(picks_of(task, log.states, log.image_rows))),
            padded(log.actions),
            padded(log.rewards, np.float32),
            ObservationIndex(padded(log.next_states), padded(picks_of(task, log.next_states, log.next_image_rows))),
        )
        return cls(steps, *jax.device_put((np.int32(0), np.int32(len(log)))))

    def sample(self, context: Context, bits: Array, noise: Array) -> Steps:
        """One step for each random uint32 of `bits`: uniform, with replacement. `noise` is six more, for the agent."""
        places = self._place(self.oldest + below(bits, self.end - self.oldest))
        shown, actions, rewards, next_shown = jax.tree.map(lambda column: lookup(column, places), self.steps)
        discounts, allowed = lookup(context.discounts, next_shown.states), lookup(context.allowed, shown.states)
        return Steps(actions, rewards, discounts, allowed, shown, next_shown, context.table, noise.reshape(3, 2))

    def add(self, step: Transitions) -> Self:
        steps = jax.tree.map(lambda column, entry: column.at[self._place(self.end)].set(entry), self.steps, step)
        return self._replace(steps=steps, end=self.end + 1)

    def _place(self, steps: Array) -> Array:
        return steps & (len(self.steps.actions) - 1)  # The capacity is a power of two.

    def visits(self, task: Task) -> Visits:
        """How often each state and action is in the buffer now, and which training images it was taken on."""
        places = np.arange(int(self.oldest), int(self.end)) % len(self.steps.actions)
        held = jax.tree.map(lambda column: np.asarray(column)[places], self.steps)
        if len(unknown := held.actions[(held.actions < 0) | (held.actions >= task.mdp.n_actions)]):
            raise InputError(f"The agent took action {unknown[0]}, but act must give 0 to {task.mdp.n_actions - 1}.")
        pairs = np.ravel_multi_index((held.shown.states, held.actions), task.mdp.rewards.shape)
        counts = np.bincount(pairs, minlength=task.mdp.rewards.size).reshape(task.mdp.rewards.shape)
        rows = task.observation_model.tables("train")["first"][held.shown.states] + held.shown.picks
        return Visits(task.fingerprint, counts, shown_mask(task, rows))
