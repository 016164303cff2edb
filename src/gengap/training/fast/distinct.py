"""Finding the distinct frames of a batch, so that a network runs once for each."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from gengap.training.networks import Params
from gengap.training.observation_table import lookup


class DistinctRows(NamedTuple):
    """The distinct values among a batch's B rows of the table of frames."""

    rows: Array  # [B]: each value once, and then padding.
    slots: Array  # [B]: where each sample's value is in `rows`.
    count: Array  # type: ignore[assignment]


def distinct_rows(rows: Array, n_frames: int) -> DistinctRows:
    """The distinct values of [B] `rows`, which are below `n_frames`. It is much faster than sorting them."""
    samples = jnp.arange(len(rows))
    # Of the samples that show one frame, the last stands for them all.
    leaders = lookup(jnp.zeros(n_frames, jnp.int32).at[rows].max(samples, mode="promise_in_bounds"), rows)
    places = jnp.cumsum(leaders == samples) - 1
    slots = lookup(places, leaders)
    return DistinctRows(jnp.zeros_like(rows).at[slots].set(rows, mode="promise_in_bounds"), slots, places[-1] + 1)


def gradient_at_capacity(
    objective: Callable[[int, Params], Array], capacities: Sequence[int], count: Array, params: Params
) -> tuple[Array, Params]:
    """The value and the gradient of `objective(capacity, params)`, at the smallest capacity that holds `count` frames.

    Shapes are fixed when compiling, so the gradient is compiled once for each capacity. The capacities ascend, and the
    last must fit any batch.
    """
    branches = [jax.value_and_grad(partial(objective, capacity)) for capacity in capacities]
    return jax.lax.switch(jnp.sum(count > jnp.array(capacities)), branches, params)


def choose_capacities(images: int, batch_size: int) -> tuple[int, ...]:
    """Capacities for batches drawn evenly from `images`: around their usual count of distinct ones, and the largest.

    There are none if repeats would be too rare to pay for finding them.
    """
    expected = images * (1 - (1 - 1 / images) ** batch_size)
    most = min(images, batch_size)
    if expected > 0.9 * most or most < 32:
        return ()
    usual = 8 * round(expected / 8)
    return (*(capacity for capacity in (usual - 8, usual, usual + 8) if capacity < most), most)
