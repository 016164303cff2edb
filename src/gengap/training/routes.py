"""Two ways to the same gradient: the plain formulation, and the fast one that exploits how few the images are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.training.networks import MLP, Dropout, Network, Params, no_dropout
from gengap.training.transforms import Transform


class Emission(NamedTuple):
    """The training images that seen states can show, class after class."""

    images: Array  # [n, *image_shape], or [n, live pixels] on the fast route.
    first_rows: Array  # [S, K]: where the class at each position of a state starts in `images`.
    seen_states: Array  # [seen]
    seen_index: Array  # [S]: a seen state's place in `seen_states`.


class Sights(NamedTuple):
    """Observations as indices, never pixels."""

    states: Array  # [B]
    picks: Array  # [B, K]: which image of its class stands at each position.

    def rows(self, emission: Emission) -> Array:
        return lookup(emission.first_rows, self.states) + self.picks


def lookup(table: Array, indices: Array) -> Array:
    """table[indices], without the code for indices that are negative or out of range."""
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


@dataclass(frozen=True)
class PlainRoute:
    """Pixels in the batch, and a pass through the target network every step."""

    network: Network
    transform: Transform | None = None

    def outputs(
        self, params: Params, emission: Emission, sights: Sights, key: Array | None, dropout: Dropout = no_dropout
    ) -> Array:
        """[B, outputs]. `key` drives the transform, which is left out when there is none: in acting."""
        observations = lookup(emission.images, sights.rows(emission))
        if self.transform is not None and key is not None:
            observations = self.transform(key, observations)
        return self.network.apply(params, observations, dropout)

    def freeze(self, params: Params, emission: Emission) -> Any:
        """What `target_outputs` needs of the network as it is now."""
        return params

    def target_outputs(self, frozen: Any, emission: Emission, sights: Sights, key: Array) -> Array:
        return self.outputs(frozen, emission, sights, key)

    def gradient(
        self,
        loss: Callable[[Array], Array],
        params: Params,
        emission: Emission,
        sights: Sights,
        key: Array,
        new_dropout: Callable[[], Dropout] | None,
    ) -> Params:
        """The gradient of `loss` of the [B, outputs] for `sights`."""
        dropout = new_dropout() if new_dropout else no_dropout
        return jax.grad(lambda params: loss(self.outputs(params, emission, sights, key, dropout)))(params)


@dataclass(frozen=True)
class FastRoute:
    """The same mathematics, with each piece of work done once.

    - The first layer runs once per distinct image of a batch. So does the whole network, where an observation is one
      image and no dropout tells two samples of it apart.
    - Target outputs change only when the target network does. They are tabled then, for every observation that can
      occur, or where those are too many, the first layer is.
    """

    network: MLP
    images_per_class: int
    table_targets: bool
    # Shapes are fixed when compiling, so the gradient is compiled for a few counts of distinct images, ascending. The
    # last one fits any batch. Empty: don't look for repeats.
    capacities: tuple[int, ...]

    def _embed_all(self, params: Params, emission: Emission) -> list[Array]:
        features = self.network.features(params, emission.images)
        return [self.network.embed(params, features, position) for position in range(emission.first_rows.shape[1])]

    def _embed(self, params: Params, emission: Emission, rows: Array, position: int) -> Array:
        return self.network.embed(params, self.network.features(params, lookup(emission.images, rows)), position)

    def _finish(self, params: Params, embedded: list[Array], rows: Array, dropout: Dropout = no_dropout) -> Array:
        """The outputs for [B, K] `rows` of each position's embedded images."""
        if len(embedded) == 1 and dropout is no_dropout and len(embedded[0]) <= len(rows):
            return lookup(self.network.head(params, embedded[0], dropout), rows[:, 0])
        shares = [lookup(share, rows[:, position]) for position, share in enumerate(embedded)]
        return self.network.head(params, sum(shares[1:], shares[0]), dropout)

    def outputs(
        self, params: Params, emission: Emission, sights: Sights, key: Array | None, dropout: Dropout = no_dropout
    ) -> Array:
        rows = sights.rows(emission)
        if len(emission.images) <= len(rows):
            return self._finish(params, self._embed_all(params, emission), rows, dropout)
        shares = [self._embed(params, emission, column, position) for position, column in enumerate(rows.T)]
        return self.network.head(params, sum(shares[1:], shares[0]), dropout)

    def freeze(self, params: Params, emission: Emission) -> Any:
        embedded = self._embed_all(params, emission)
        if not self.table_targets:
            return {name: part for name, part in params.items() if name != "first"}, embedded
        positions = len(embedded)
        picks = np.indices([self.images_per_class] * positions, np.int32).reshape(positions, -1).T
        rows = lookup(emission.first_rows, emission.seen_states)[:, None] + picks
        if rows.size <= 1024:
            return self._finish(params, embedded, rows.reshape(-1, positions))
        # State by state, which keeps the activations in the CPU's cache.
        table = jax.lax.map(partial(self._finish, params, embedded), rows)
        return table.reshape(-1, table.shape[-1])

    def target_outputs(self, frozen: Any, emission: Emission, sights: Sights, key: Array) -> Array:
        if not self.table_targets:
            params, embedded = frozen
            return self._finish(params, embedded, sights.rows(emission))
        entries = lookup(emission.seen_index, sights.states)
        for picks in sights.picks.T:
            entries = entries * self.images_per_class + picks
        return lookup(frozen, entries)

    def gradient(
        self,
        loss: Callable[[Array], Array],
        params: Params,
        emission: Emission,
        sights: Sights,
        key: Array,
        new_dropout: Callable[[], Dropout] | None,
    ) -> Params:
        def dropout() -> Dropout:
            return new_dropout() if new_dropout else no_dropout

        if not self.capacities:
            return jax.grad(lambda params: loss(self.outputs(params, emission, sights, None, dropout())))(params)

        distinct, slots, counts = jax.vmap(partial(_distinct, size=len(emission.images)))(sights.rows(emission).T)

        def objective(capacity: int, params: Params) -> Array:
            embedded = [
                self._embed(params, emission, rows[:capacity], position) for position, rows in enumerate(distinct)
            ]
            return loss(self._finish(params, embedded, slots.T, dropout()))

        branches = [jax.grad(partial(objective, capacity)) for capacity in self.capacities]
        return jax.lax.switch(jnp.sum(counts.max() > jnp.array(self.capacities)), branches, params)


def _distinct(rows: Array, size: int) -> tuple[Array, Array, Array]:
    """The distinct values of `rows` (padded to `size`), each row's place among them, and their count."""
    present = jnp.zeros(size, jnp.int32).at[rows].set(1, mode="promise_in_bounds")
    places = jnp.cumsum(present) - 1
    slots = lookup(places, rows)
    return jnp.zeros(size, jnp.int32).at[slots].set(rows, mode="promise_in_bounds"), slots, places[-1] + 1


def choose_capacities(images: int, batch_size: int) -> tuple[int, ...]:
    """Counts of distinct images worth compiling for: around what a uniform batch holds, and the most there can be."""
    expected = images * (1 - (1 - 1 / images) ** batch_size)
    most = min(images, batch_size)
    if expected > 0.9 * most or most < 32:
        return ()
    usual = 8 * round(expected / 8)
    return (*(capacity for capacity in (usual - 8, usual, usual + 8) if capacity < most), most)


Route = PlainRoute | FastRoute
