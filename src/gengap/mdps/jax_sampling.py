"""The samplers of `sampling`, as pytrees for compiled code: the JAX environment and the built-in trainers use them.

A draw here is one random uint32, since a float32 could not tell apart the chances of a million outcomes.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.mdps.sampling import Distributions, TransitionSampler

_LARGEST = 2**32 - 1


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class JaxDistributions:
    """`Distributions`, with the edges in units of 2**-32."""

    bounds: Array
    outcomes: Array
    edges: Array
    halvings: int = field(metadata={"static": True})  # How many a binary search of the longest row needs.

    @classmethod
    def of(cls, source: Distributions) -> Self:
        """With NumPy's arrays as leaves, ready for `jax.device_put`."""
        edges = np.minimum(np.rint(source.edges * 2**32), _LARGEST).astype(np.uint32)
        arrays: list = [source.bounds.astype(np.int32), source.outcomes.astype(np.int32), edges]
        return cls(*arrays, halvings=(source.most_outcomes - 1).bit_length())  # type: ignore[misc]

    @classmethod
    def from_weights(cls, weights: Array) -> Self:
        """A single row, from `weights` [n] that may be traced. The shapes depend on n alone."""
        count, possible = len(weights), weights > 0
        # The possible outcomes come first, and the row ends after them, so no rounding can pick another.
        outcomes = jnp.argsort(~possible, stable=True).astype(jnp.int32)
        totals = jnp.cumsum(weights[outcomes] / weights.max())
        edges = (totals / totals[-1] * 2.0**32).astype(jnp.uint32)  # The conversion saturates.
        bounds = jnp.array([0, possible.sum()], jnp.int32)
        return cls(bounds, outcomes, edges, halvings=(count - 1).bit_length())

    def pick(self, row: Array | int, bits: Array) -> Array:
        """An outcome from one row. Use `vmap` for many."""
        first, last = self.bounds[row], self.bounds[row + 1] - 1
        for _ in range(self.halvings):
            middle = (first + last) >> 1  # A shift is faster than floor division, which must allow for signs.
            is_later = (self.edges[middle] <= bits) & (middle < last)
            first, last = jnp.where(is_later, middle + 1, first), jnp.where(is_later, last, middle)
        return self.outcomes[first]


class JaxSampler(NamedTuple):
    """`TransitionSampler`, for one episode at a time. Use `vmap` for many."""

    successors: JaxDistributions
    rewards: Array  # [S, A]
    reward_slopes: Array | None  # [S, A]
    terminal: Array  # [S]
    horizons: Array  # [S]

    @classmethod
    def of(cls, source: TransitionSampler) -> Self:
        """With NumPy's arrays as leaves, ready for `jax.device_put`."""
        slopes = None if source.reward_slopes is None else source.reward_slopes.astype(np.float32)
        arrays: list = [source.mdp.rewards.astype(np.float32), slopes, source.mdp.terminal]
        return cls(JaxDistributions.of(source.successors), *arrays, source.horizons.astype(np.int32))  # type: ignore

    def step(self, state: Array, action: Array, elapsed: Array, bits: Array) -> tuple[Array, Array, Array, Array]:
        """The next state, the reward, `terminated` and `truncated` of a step that follows `elapsed` earlier ones."""
        next_state = self.successors.pick(state * self.rewards.shape[1] + action, bits)
        reward, horizon, number = self.rewards[state, action], self.horizons[state], elapsed + 1
        if self.reward_slopes is not None:
            reward += jnp.minimum(number, horizon) * self.reward_slopes[state, action]
        terminated = self.terminal[next_state]
        return next_state, reward, terminated, (number >= horizon) & ~terminated
