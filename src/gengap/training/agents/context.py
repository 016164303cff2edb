"""What a loop hands an agent. B is the batch and A the actions. An array that the agent never reads costs nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.tasks import Task
from gengap.training.bits import as_key
from gengap.training.observation_table import ObservationIndex, ObservationTable, padded
from gengap.training.settings import TrainSettings


class Rates(NamedTuple):
    """The settings that are arguments of the compiled program, so that sweeping them compiles nothing."""

    learning_rate: Array
    l2: Array
    weight_decay: Array
    dropout: Array
    cql: Array
    epsilon: Array
    target_update_steps: Array
    polyak: Array | None
    clip_norm: Array | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Context:
    """The task and the settings of one run, on the device. Nothing in it changes."""

    rates: Rates
    table: ObservationTable
    discounts: Array  # [S]: of a step into each state; 0 for terminal ones.
    allowed: Array  # [S, A]
    optimal: Array  # [S, A]
    q_star: Array  # [S, A]
    batch_size: int = field(metadata={"static": True})
    n_step: int = field(metadata={"static": True})
    optimizer: Callable[[Any], Any] | None = field(metadata={"static": True})  # Of the learning rate. None: Adam.
    schedule: Callable[[Array], Array] | None = field(metadata={"static": True})  # In place of the learning rate.
    # False only in a resumed run whose optimizer was started on the built-in networks' own layout.
    optimizer_sees_plain: bool = field(metadata={"static": True})
    batched: bool = field(metadata={"static": True})  # The run shares a vmap with others.
    plain: bool = field(metadata={"static": True})  # Take no shortcuts, so that they can be checked.


def make_context(task: Task, settings: TrainSettings, **statics: Any) -> Context:
    """`statics` are the fields of `Context` from `optimizer` on."""
    values = settings.as_dict() | ({"learning_rate": np.nan} if statics["schedule"] else {})
    kinds = {int: np.int32, float: np.float32, type(None): lambda _: None}
    rates = Rates(*jax.device_put([kinds[type(values[name])](values[name]) for name in Rates._fields]))
    by_state = (
        np.where(task.mdp.terminal, 0, task.mdp.discount).astype(np.float32),
        task.holdout.allowed,
        task.truth.optimal,
        task.truth.q_star.astype(np.float32),
    )
    discounts, allowed, optimal, q_star = jax.device_put([padded(task, each) for each in by_state])
    table = ObservationTable.of(task)
    return Context(rates, table, discounts, allowed, optimal, q_star, settings.batch_size, settings.n_step, **statics)


class Steps(NamedTuple):
    """A batch of experience to learn from. With `n_step`, each is up to that many steps, taken as one."""

    actions: Array  # [B]
    rewards: Array  # [B]
    discounts: Array  # [B]: 0 where the step terminated, else the MDP's discount. A truncated step bootstraps.
    allowed: Array  # [B, A] bool
    shown: ObservationIndex
    next_shown: ObservationIndex
    table: ObservationTable
    bits: Array  # [3, 2] random uint32, new for each update.

    @classmethod
    def zeros(cls, context: Context) -> Self:
        """A batch of the right shapes, to trace an update with."""
        index, number = jnp.zeros(context.batch_size, jnp.int32), jnp.zeros(context.batch_size)
        shown = ObservationIndex(index, jnp.zeros((len(index), context.table.positions), jnp.int32))
        return cls(index, number, number, context.allowed[index], shown, shown, context.table, jnp.zeros((3, 2), "u4"))

    @property
    def observations(self) -> Array:
        return self.table.observe(self.shown)

    @property
    def next_observations(self) -> Array:
        """Where the step terminated, some other state's."""
        return self.table.observe(self.next_shown)

    @property
    def key(self) -> Array:
        return as_key(self.bits[1])


class View(NamedTuple):
    """What there is to act on, in B environments."""

    allowed: Array  # [B, A] bool
    shown: ObservationIndex
    table: ObservationTable
    bits: Array  # [B, 2] random uint32, new for each step.

    @property
    def observations(self) -> Array:
        return self.table.observe(self.shown)

    @property
    def key(self) -> Array:
        return as_key(self.bits[0])
