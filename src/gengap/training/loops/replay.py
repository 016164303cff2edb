"""The replay buffer: a ring of steps, whose observations are indices into the table of frames."""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.tasks import Log, Task, Visits
from gengap.tasks.visits import visits_of
from gengap.training.agents.context import Context, Steps
from gengap.training.bits import below
from gengap.training.observation_table import ObservationIndex, lookup, picks_of

# Logs differ in length from seed to seed. One roomy capacity lets them share a compiled program.
_SMALLEST_CAPACITY = 2**16


class Transitions(NamedTuple):
    """Steps as they are stored."""

    shown: ObservationIndex
    actions: Array
    rewards: Array
    next_shown: ObservationIndex
    last: Array  # Whether the step ended its episode, by termination or by truncation.


class Replay(NamedTuple):
    """Steps are numbered in the order of their arrival. The buffer holds the numbers `oldest` to `end` − 1."""

    steps: Transitions  # Step t is at t modulo the capacity.
    oldest: Array
    end: Array

    @classmethod
    def of(cls, task: Task, log: Log) -> Self:
        """A buffer that holds `log`. It is ready for use after `with_room`."""

        def index(states: np.ndarray, rows: np.ndarray) -> ObservationIndex:
            return ObservationIndex(*jax.device_put((states, picks_of(task, states, rows).astype(np.int32))))

        actions, rewards, last = jax.device_put((log.actions, np.float32(log.rewards), log.terminated | log.truncated))
        shown, next_shown = index(log.states, log.image_rows), index(log.next_states, log.next_image_rows)
        return cls(
            Transitions(shown, actions, rewards, next_shown, last), *jax.device_put((np.int32(0), np.int32(len(log))))
        )

    def with_room(self, spare: int) -> Self:
        """The same steps, with room for `spare` more than are held."""
        held, old = np.arange(int(self.oldest), int(self.end)), len(self.steps.actions)
        capacity = max(_SMALLEST_CAPACITY, 1 << (len(held) + spare - 1).bit_length())

        def moved(column: Array) -> Array:
            whole: np.ndarray = np.zeros((capacity, *column.shape[1:]), column.dtype)
            whole[held % capacity] = np.asarray(column)[held % old]
            return jax.device_put(whole)

        return self._replace(steps=jax.tree.map(moved, self.steps))

    def sample(self, context: Context, bits: Array, noise: Array) -> Steps:
        """A batch, drawn uniformly with replacement by the random `bits`. `noise` is six more uint32, for the agent."""
        numbers = self.oldest + below(bits, self.end - self.oldest)
        shown, actions, rewards, next_shown, _ = self._at(numbers)
        discounts, allowed = lookup(context.discounts, next_shown.states), lookup(context.allowed, shown.states)
        if context.n_step > 1:
            rewards, discounts, next_shown = jax.vmap(partial(self._ahead, context))(numbers)
        return Steps(actions, rewards, discounts, allowed, shown, next_shown, context.table, noise.reshape(3, 2))

    def _ahead(self, context: Context, first: Array) -> tuple[Array, Array, ObservationIndex]:
        """The discounted reward of `n_step` steps from step `first`, their whole discount, and where they lead.

        They stop early where their episode does, and at the newest step.
        """
        numbers = first + jnp.arange(context.n_step)
        steps = self._at(numbers)
        final = jnp.argmax((steps.last | (numbers == self.end - 1)).at[-1].set(True))
        discounts = jnp.cumprod(lookup(context.discounts, steps.next_shown.states))
        reward = jnp.sum(jnp.append(1.0, discounts[:-1]) * steps.rewards, where=numbers <= first + final)
        return reward, discounts[final], jax.tree.map(lambda part: part[final], steps.next_shown)

    def _at(self, numbers: Array) -> Transitions:
        return jax.tree.map(lambda column: lookup(column, self._place(numbers)), self.steps)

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
        rows = task.numeric_model.tables("train")["first"][held.shown.states] + held.shown.picks
        return visits_of(task, held.shown.states, held.actions, rows)
