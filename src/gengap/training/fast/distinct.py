"""The plain route's mathematics, with one pass of the network for each distinct observation of a batch.

It suits any network, and the batches of an agent that keeps coming back to the same few states.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from gengap.training.fast.routes import PlainRoute
from gengap.training.networks import Dropout, Params, no_dropout
from gengap.training.observation_table import ObservationIndex, ObservationTable, lookup

_CHUNK = 128
# Shapes are fixed when compiling, so the gradient is compiled for these shares of a batch.
_SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)


@dataclass(frozen=True)
class DistinctRoute(PlainRoute):
    """For observations of one index each, with no transform and no dropout to tell two samples of one apart."""

    def outputs(
        self,
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array | None,
        dropout: Dropout = no_dropout,
    ) -> Array:
        firsts, slots, count = _distinct(table, shown)
        chunks = jnp.pad(firsts, (0, -len(firsts) % _CHUNK)).reshape(-1, _CHUNK)

        def of_chunk(index: Array) -> Array:
            return self._apply(params, table, shown, chunks[index])

        outputs = jnp.zeros((len(chunks), *jax.eval_shape(of_chunk, 0).shape))
        outputs = jax.lax.fori_loop(0, -(-count // _CHUNK), lambda i, done: done.at[i].set(of_chunk(i)), outputs)
        return lookup(outputs.reshape(chunks.size, -1), slots)

    def gradient(
        self,
        loss: Callable[[Array, Params], Array],
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array,
        new_dropout: Callable[[], Dropout] | None,
    ) -> tuple[Array, Params]:
        firsts, slots, count = _distinct(table, shown)
        capacities = sorted({min(math.ceil(share * len(slots)), table.n_frames) for share in _SHARES})

        def objective(capacity: int, params: Params) -> Array:
            return loss(lookup(self._apply(params, table, shown, firsts[:capacity]), slots), params)

        branches = [jax.value_and_grad(partial(objective, capacity)) for capacity in capacities]
        return jax.lax.switch(jnp.sum(count > jnp.array(capacities)), branches, params)

    def _apply(self, params: Params, table: ObservationTable, shown: ObservationIndex, places: Array) -> Array:
        return super().outputs(params, table, jax.tree.map(lambda column: lookup(column, places), shown), None)


def can_repeat(table: ObservationTable) -> bool:
    """Whether an observation is just one of the table's frames."""
    return table.positions == 1 and table.choices is not None


def _distinct(table: ObservationTable, shown: ObservationIndex) -> tuple[Array, Array, Array]:
    """[B]: a sample of each distinct observation, then padding; [B]: each sample's place in that; and their count."""
    rows, each = table.rows(shown)[:, 0], jnp.arange(len(shown.states))
    leaders = lookup(jnp.zeros(table.n_frames, jnp.int32).at[rows].max(each, mode="promise_in_bounds"), rows)
    places = jnp.cumsum(leaders == each) - 1
    slots = lookup(places, leaders)
    return jnp.zeros_like(each).at[slots].set(leaders, mode="promise_in_bounds"), slots, places[-1] + 1
