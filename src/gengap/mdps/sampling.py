"""Drawing an MDP's transitions with NumPy, for environments, logs and rollouts. `jax_sampling` does the same in JAX.

Randomness arrives as uniform draws in [0, 1), so each caller decides which stream they come from.
"""

from bisect import bisect_right
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.mdps.tabular import TabularMDP


class Distributions:
    """One distribution for each row of `weights`, a dense or sparse matrix. The outcomes are its column numbers.

    Each row divides the interval [0, 1) among its outcomes, in proportion to their weights, and a draw picks the
    outcome in whose part it falls. An outcome of weight 0 is never picked. A row of zeros must not be drawn from.
    """

    def __init__(self, weights: Any) -> None:
        matrix = sparse.csr_array(weights, dtype=np.float64, copy=True)
        matrix.eliminate_zeros()
        self.bounds: Ints = matrix.indptr.astype(np.int64)  # Row r has the entries from bounds[r] up to bounds[r + 1].
        self.outcomes: Ints = matrix.indices.astype(np.int64)  # Of each entry.
        self.edges: Floats = np.ones(matrix.nnz)  # Where each entry's part of the interval ends.
        counts = np.diff(self.bounds)
        self.most_outcomes = int(counts.max())
        for count in np.unique(counts[counts > 1]):
            entries = self.bounds[:-1][counts == count, None] + np.arange(count)
            totals = np.cumsum(matrix.data[entries], axis=1)
            self.edges[entries] = totals / totals[:, -1:]

    def pick(self, rows: Any, draws: Floats) -> Ints:
        """An outcome for each of `draws` [n]. `rows` is [n], or just 0 if the matrix has one row."""
        if len(self.bounds) == 2:  # With a single row, a plain search does the same faster.
            return self.outcomes.take(self.edges[:-1].searchsorted(draws, side="right"))
        if self.most_outcomes == 1:
            return self.outcomes.take(self.bounds.take(rows))
        return self.outcomes.take(self._row_and_edge.searchsorted(rows + 1j * draws, side="right"))

    def pick_one(self, row: int, draw: float) -> int:
        """`pick` for a single row. It is several times faster, since it makes no arrays."""
        first, last = self.bounds.item(row), self.bounds.item(row + 1) - 1
        return self.outcomes.item(bisect_right(self.edges, draw, first, last))

    @cached_property
    def _row_and_edge(self) -> NDArray[np.complex128]:
        """NumPy orders complex numbers by real and then imaginary part, so one search serves all rows, exactly."""
        counts = np.diff(self.bounds)
        edges = self.edges.copy()
        edges[self.bounds[1:][counts > 0] - 1] = 2  # A draw that was rounded up to 1 must stay in its row.
        return np.repeat(np.arange(len(counts)), counts) + 1j * edges


class TransitionSampler:
    """Takes steps in an MDP. A terminal state leads to itself and pays 0, so ended episodes may stay in a batch.

    Args:
        horizons: the step at which an episode is truncated: one number, or [S], by the state that the episode is in.
        reward_slopes: [S, A]. The n-th step, counted from 1, pays `mdp.rewards + n * reward_slopes`. If an episode is
            played on past its horizon, n stays at the horizon.
    """

    def __init__(self, mdp: TabularMDP, horizons: ArrayLike, reward_slopes: Floats | None = None) -> None:
        self.mdp = mdp
        self.horizons: Ints = np.full(mdp.n_states, horizons, np.int64)
        self.reward_slopes = reward_slopes
        self.successors = Distributions(mdp.transitions)  # Its row for a pair is state * A + action.

    def step(self, states: Ints, actions: Ints, elapsed: Ints | int, draws: Floats) -> tuple[Ints, Floats, Mask, Mask]:
        """The next states, rewards, `terminated` and `truncated` of a step that follows `elapsed` earlier ones.

        All arrays are [n]. An episode that ends on the last step of its horizon is terminated, and not truncated.
        """
        pairs = states * self.mdp.n_actions + actions
        next_states = self.successors.pick(pairs, draws)
        rewards, horizons, number = self.mdp.rewards.take(pairs), self.horizons.take(states), elapsed + 1
        if self.reward_slopes is not None:
            rewards += np.minimum(number, horizons) * self.reward_slopes.take(pairs)
        terminated = self.mdp.terminal.take(next_states)
        return next_states, rewards, terminated, (number >= horizons) & ~terminated

    def step_one(self, state: int, action: int, elapsed: int, draw: float) -> tuple[int, float, bool, bool]:
        """`step` for a single episode, in Python's own numbers."""
        pair = state * self.mdp.n_actions + action
        next_state = self.successors.pick_one(pair, draw)
        reward, horizon, number = self.mdp.rewards.item(pair), self.horizons.item(state), elapsed + 1
        if self.reward_slopes is not None:
            reward += min(number, horizon) * self.reward_slopes.item(pair)
        terminated = self.mdp.terminal.item(next_state)
        return next_state, reward, terminated, number >= horizon and not terminated


def choose(weights: Any, draws: Any, xp: Any = np) -> Any:
    """An action for each row of `weights` [..., A], by `draws` [...]. Under jit, `xp` is `jax.numpy`.

    This is for weights that are used once, such as an agent's probabilities or a mask of allowed actions.
    """
    totals = xp.cumsum(weights, axis=-1)
    return (totals <= (draws * totals[..., -1])[..., None]).sum(axis=-1)
