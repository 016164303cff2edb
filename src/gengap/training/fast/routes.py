"""Routes to one gradient: the plain formulation, and faster ones that make use of how few the training images are."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.training.agents.context import Context
from gengap.training.fast.distinct import choose_capacities, distinct_rows, gradient_at_capacity
from gengap.training.networks import MLP, Dropout, Network, Params, no_dropout, splits_by_image
from gengap.training.observation_table import ObservationIndex, ObservationTable, lookup
from gengap.training.transforms import Transform

_CHUNK = 128
_SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # Of a batch: the capacities of `DistinctRoute`.


@dataclass(frozen=True)
class PlainRoute:
    """Pixels in the batch, and a pass through the target network every step."""

    network: Network
    transform: Transform | None = None

    def outputs(
        self,
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array | None,
        dropout: Dropout = no_dropout,
    ) -> Array:
        """[B, outputs]. `key` drives the transform, which is left out when there is none: in acting."""
        observations = table.observe(shown)
        if self.transform is not None and key is not None:
            observations = self.transform(key, observations)
        return self.network.apply(params, observations, dropout)

    def freeze(self, params: Params, table: ObservationTable) -> Any:
        """What `target_outputs` needs of the network as it is now."""
        return params

    def target_outputs(self, target: Any, table: ObservationTable, shown: ObservationIndex, key: Array) -> Array:
        return self.outputs(target, table, shown, key)

    def gradient(
        self,
        loss: Callable[[Array, Params], Array],
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array,
        new_dropout: Callable[[], Dropout] | None,
    ) -> tuple[Array, Params]:
        """`loss` of the [B, outputs] for `shown` and of the parameters, and its gradient."""
        dropout = new_dropout() if new_dropout else no_dropout
        return jax.value_and_grad(lambda params: loss(self.outputs(params, table, shown, key, dropout), params))(params)


@dataclass(frozen=True)
class DistinctRoute(PlainRoute):
    """The whole network runs once for each distinct observation of a batch.

    It suits any network, and an on-policy agent, which keeps returning to the same states. An observation must be one
    frame, and no transform or dropout may tell two samples of it apart.
    """

    def outputs(
        self,
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array | None,
        dropout: Dropout = no_dropout,
    ) -> Array:
        found = distinct_rows(table.rows(shown)[:, 0], table.n_frames)
        chunks = jnp.pad(found.rows, (0, -len(found.rows) % _CHUNK)).reshape(-1, _CHUNK)

        def add_chunk(index: Array, outputs: Array) -> Array:
            return outputs.at[index].set(self._apply(params, table, chunks[index]))

        empty = jnp.zeros((len(chunks), *jax.eval_shape(self._apply, params, table, chunks[0]).shape))
        outputs = jax.lax.fori_loop(0, -(-found.count // _CHUNK), add_chunk, empty)
        return lookup(outputs.reshape(chunks.size, -1), found.slots)

    def gradient(
        self,
        loss: Callable[[Array, Params], Array],
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array,
        new_dropout: Callable[[], Dropout] | None,
    ) -> tuple[Array, Params]:
        found = distinct_rows(table.rows(shown)[:, 0], table.n_frames)
        capacities = sorted({min(math.ceil(share * len(found.rows)), table.n_frames) for share in _SHARES})

        def objective(capacity: int, params: Params) -> Array:
            return loss(lookup(self._apply(params, table, found.rows[:capacity]), found.slots), params)

        return gradient_at_capacity(objective, capacities, found.count, params)

    def _apply(self, params: Params, table: ObservationTable, rows: Array) -> Array:
        return self.network.apply(params, table.frames(rows)[:, None], no_dropout)


@dataclass(frozen=True)
class FastRoute:
    """The same mathematics, with each piece of work done once.

    - The first layer runs once per distinct image of a batch. So does the whole network, where an observation is one
      image and no dropout tells two samples of it apart.
    - The target network's outputs change only when that network is refreshed, so they are computed then and looked up
      later. If there are too many observations for such a table, it holds each image's share of the first layer. If
      there are too many images as well, nothing is tabled.
    """

    network: MLP
    choices: int  # How many images each state may show at each position.
    tabled: Literal["outputs", "first layer", "nothing"]  # Of the target network.
    capacities: tuple[int, ...]  # See `gradient_at_capacity`. If there are none, repeats are not looked for.

    def _embed(self, params: Params, table: ObservationTable, rows: Array, position: int) -> Array:
        return self.network.embed(params, self.network.features(params, table.frames(rows)), position)

    def _finish(self, params: Params, embedded: list[Array], rows: Array, dropout: Dropout = no_dropout) -> Array:
        """The outputs for [B, K] `rows` of each position's embedded images."""
        if len(embedded) == 1 and dropout is no_dropout and len(embedded[0]) <= len(rows):
            return lookup(self.network.head(params, embedded[0], dropout), rows[:, 0])
        shares = [lookup(share, rows[:, position]) for position, share in enumerate(embedded)]
        return self.network.head(params, sum(shares[1:], shares[0]), dropout)

    def outputs(
        self,
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array | None,
        dropout: Dropout = no_dropout,
    ) -> Array:
        rows = table.rows(shown)
        if table.n_frames <= len(rows):
            return self._finish(params, self.network.embed_all(params, table.frames()), rows, dropout)
        shares = [self._embed(params, table, column, position) for position, column in enumerate(rows.T)]
        return self.network.head(params, sum(shares[1:], shares[0]), dropout)

    def freeze(self, params: Params, table: ObservationTable) -> Any:
        if self.tabled == "nothing":
            return params
        embedded = self.network.embed_all(params, table.frames())
        if self.tabled == "first layer":
            return {name: part for name, part in params.items() if name != "first"}, embedded
        positions = len(embedded)
        picks = np.indices([self.choices] * positions, np.int32).reshape(positions, -1).T
        rows = lookup(table.arrays["first"], table.seen_states)[:, None] + picks
        if rows.size <= 1024 or picks.size == 1:
            return self._finish(params, embedded, rows.reshape(-1, positions))
        # State by state, which keeps the activations in the CPU's cache.
        outputs = jax.lax.map(partial(self._finish, params, embedded), rows)
        return outputs.reshape(-1, outputs.shape[-1])

    def target_outputs(self, target: Any, table: ObservationTable, shown: ObservationIndex, key: Array) -> Array:
        if self.tabled == "nothing":
            return self.outputs(target, table, shown, None)
        if self.tabled == "first layer":
            params, embedded = target
            return self._finish(params, embedded, table.rows(shown))
        entries = lookup(table.seen_index, shown.states)
        for picks in shown.picks.T:
            entries = entries * self.choices + picks
        return lookup(target, entries)

    def gradient(
        self,
        loss: Callable[[Array, Params], Array],
        params: Params,
        table: ObservationTable,
        shown: ObservationIndex,
        key: Array,
        new_dropout: Callable[[], Dropout] | None,
    ) -> tuple[Array, Params]:
        def dropout() -> Dropout:
            return new_dropout() if new_dropout else no_dropout

        if not self.capacities:
            return jax.value_and_grad(lambda params: loss(self.outputs(params, table, shown, None, dropout()), params))(
                params
            )

        found = jax.vmap(partial(distinct_rows, n_frames=table.n_frames))(table.rows(shown).T)

        def objective(capacity: int, params: Params) -> Array:
            embedded = [self._embed(params, table, rows[:capacity], place) for place, rows in enumerate(found.rows)]
            return loss(self._finish(params, embedded, found.slots.T, dropout()), params)

        return gradient_at_capacity(objective, self.capacities, found.count.max(), params)


Route = PlainRoute | FastRoute


def choose_route(network: Network, transform: Transform | None, context: Context) -> Route:
    """The route with the shortcuts that pay, given how many training images and distinct observations there are."""
    table, images = context.table, context.table.n_frames
    # The plain route passes this many observations through each target network. A table must be smaller to gain.
    target_rows = min(context.batch_size * int(context.rates.target_update_steps), 2**16)
    if context.plain or transform is not None or not splits_by_image(network) or table.choices is None:
        return PlainRoute(network, transform)
    has_one_look = table.choices == table.positions == 1  # Then setting blank pixels aside pays, even with no table.
    if images > target_rows // 2 and not has_one_look:
        return PlainRoute(network, transform)
    # Under vmap every branch of a switch runs, so looking for repeats would only add work.
    # A convolutional trunk serves every position of an observation at once, which saves more than that would.
    capacities = () if context.batched or type(network) is not MLP else choose_capacities(images, context.batch_size)
    route = FastRoute(cast(MLP, network), table.choices, "outputs", capacities)
    if context.rates.polyak is not None or images > target_rows:
        return replace(route, tabled="nothing")
    observations = len(table.seen_states) * table.choices**table.positions
    return route if observations <= target_rows else replace(route, tabled="first layer")
