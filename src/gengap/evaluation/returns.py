"""Undiscounted returns of a tabular policy in the whole MDP: exact, and by rollouts."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.mdps import TabularMDP, Truth, graphs
from gengap.streams import uniform

EPISODES = 100
_TICKS = 2**32  # Rollouts draw whole numbers, so that rounding can never pick an outcome of another state.


class Returns:
    """Runs policies, given as [S, A] probabilities, for `horizon` steps from the MDP's own start."""

    def __init__(self, mdp: TabularMDP, truth: Truth, horizon: int) -> None:
        self._mdp = mdp
        self._truth = truth
        self._horizon = horizon

    def expected_return(self, policy: NDArray[np.float64]) -> float:
        """The exact expected return, by backward induction."""
        chain = self._chain(policy)
        rewards = (policy * self._mdp.rewards).sum(axis=1)
        values = rewards
        for _ in range(self._horizon - 1):
            values = rewards + chain @ values
        return float((self._mdp.start * values).sum())

    def rollouts(self, policy: NDArray[np.float64], episodes: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """The returns of `episodes` sampled episodes, all stepped together."""
        mdp = self._mdp
        next_states, probabilities = mdp.successors()
        # An outcome is an action and a successor. State s owns the ticks from s * _TICKS up to the next state's.
        ticks = _last_ticks((policy[:, :, None] * probabilities).reshape(mdp.n_states, -1))
        ends = (ticks + np.arange(mdp.n_states, dtype=np.int64)[:, None] * _TICKS).ravel()
        first_ticks = next_states.ravel().astype(np.int64) * _TICKS

        draws = (uniform(rng, (self._horizon + 1, episodes)) * _TICKS).astype(np.int64)
        position = _last_ticks(mdp.start).searchsorted(draws[self._horizon], side="right").astype(np.int64) * _TICKS
        outcomes = np.empty((self._horizon, episodes), dtype=np.intp)
        for step in range(self._horizon):
            outcomes[step] = ends.searchsorted(position + draws[step], side="right")
            position = first_ticks[outcomes[step]]
        # Terminal states absorb and pay nothing, so finished episodes need no mask.
        return mdp.rewards.ravel()[outcomes // next_states.shape[2]].sum(axis=0)

    @cached_property
    def optimal_policy(self) -> NDArray[np.float64]:
        """The policy that is greedy in q*; where actions tie, it takes the lowest."""
        mdp, optimal = self._mdp, self._truth.optimal
        one_hot = np.eye(mdp.n_actions)
        policy = one_hot[optimal.argmax(axis=1)]
        # With no discount, a free step in a circle ties with the best action, but never collects its value.
        if mdp.discount == 1 and graphs.endless(mdp, policy > 0).any():
            onward = graphs.advancing(mdp, optimal)
            return np.where(onward.any(axis=1, keepdims=True), one_hot[onward.argmax(axis=1)], policy)
        return policy

    @cached_property
    def optimal_return(self) -> float:
        return self.expected_return(self.optimal_policy)

    @cached_property
    def worst_return(self) -> float:
        """The lowest expected return that any behaviour can have."""
        mdp = self._mdp
        values = np.zeros(mdp.n_states)
        for _ in range(self._horizon):
            values = (mdp.rewards + (mdp.transitions @ values).reshape(mdp.rewards.shape)).min(axis=1)
        return float((mdp.start * values).sum())

    def _chain(self, policy: NDArray[np.float64]) -> sparse.csr_array:
        """[S, S]: the probability of each step under `policy`."""
        n_states, n_actions = policy.shape
        pairs = np.arange(policy.size + 1)
        choices = sparse.csr_array((policy.ravel(), pairs[:-1], pairs[::n_actions]), shape=(n_states, policy.size))
        return choices @ self._mdp.transitions


def _last_ticks(probabilities: NDArray[np.float64]) -> NDArray[np.int64]:
    """Where each outcome's share of the ticks ends, along the last axis."""
    shares = np.cumsum(probabilities, axis=-1)
    return np.rint(shares / shares[..., -1:] * _TICKS).astype(np.int64)
