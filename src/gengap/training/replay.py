"""The replay buffer: a ring of indices, never pixels."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.tasks import Experience, Task, Visits
from gengap.training.routes import Sights, lookup
from gengap.training.update import Transitions

# Logs differ in length from seed to seed. One roomy capacity lets them share a compiled program.
_SMALLEST_CAPACITY = 2**16


class Replay(NamedTuple):
    """Steps are numbered from the first ever stored; those from `oldest` to just before `end` are held."""

    steps: Transitions  # Step t is at t modulo the capacity.
    oldest: Array
    end: Array

    def sample(self, bits: Array) -> Transitions:
        """One step for each random uint32: uniform, with replacement."""
        places = self._place(self.oldest + below(bits, self.end - self.oldest))
        return jax.tree.map(lambda column: lookup(column, places), self.steps)

    def add(self, step: Transitions) -> "Replay":
        steps = jax.tree.map(lambda column, entry: column.at[self._place(self.end)].set(entry), self.steps, step)
        return Replay(steps, self.oldest, self.end + 1)

    def _place(self, steps: Array) -> Array:
        return steps & (len(self.steps.actions) - 1)  # The capacity is a power of two.

    def visits(self, task: Task) -> Visits:
        """How often each state and action is in the buffer now."""
        places = np.arange(int(self.oldest), int(self.end)) % len(self.steps.actions)
        counts = np.zeros((task.mdp.n_states, task.mdp.n_actions), np.int64)
        np.add.at(counts, (np.asarray(self.steps.sights.states)[places], np.asarray(self.steps.actions)[places]), 1)
        return Visits(task.fingerprint, counts)


def below(bits: Array, limit: Array | int) -> Array:
    """Whole numbers from 0 to `limit` − 1, from random uint32. They are uniform to within `limit` / 2³²."""
    return (bits % jnp.asarray(limit).astype(jnp.uint32)).astype(jnp.int32)


def fill_replay(task: Task, log: Experience, spare: int = 0) -> Replay:
    """A buffer that holds `log`, with room for `spare` more steps."""
    capacity = max(_SMALLEST_CAPACITY, 1 << (len(log) + spare - 1).bit_length())
    split = task.split("train")
    # Each row's place in its class. A class that no state shows may have fewer than `images_per_class` rows.
    picks = np.arange(len(split)) - np.repeat(split.offsets[:-1], split.sizes)

    def padded(column: np.ndarray, dtype: type = np.int32) -> Array:
        whole: np.ndarray = np.zeros((capacity, *column.shape[1:]), dtype)
        whole[: len(column)] = column
        return jax.device_put(whole)

    def sights(states: np.ndarray, rows: np.ndarray) -> Sights:
        # A terminal state shows nothing (row -1); any pick will do for it, since its discount is 0.
        return Sights(padded(states), padded(np.where(rows < 0, task.images_per_class - 1, picks[rows])))

    steps = Transitions(
        sights(log.states, log.image_rows),
        padded(log.actions),
        padded(log.rewards, np.float32),
        sights(log.next_states, log.next_image_rows),
    )
    return Replay(steps, jax.device_put(np.int32(0)), jax.device_put(np.int32(len(log))))
