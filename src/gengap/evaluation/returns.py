"""Undiscounted returns of a tabular policy in the whole MDP: exact, and by rollouts."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.mdps import TabularMDP, Truth
from gengap.tasks.streams import uniform

HORIZON = 100  # The length at which online episodes are cut (Table 1).
EPISODES = 100
_TICKS = 2**32  # Rollouts draw whole numbers, so that rounding can never pick an outcome of another state.


class Dynamics:
    """Runs policies, given as [S, A] probabilities, for `HORIZON` steps from the MDP's own start."""

    def __init__(self, mdp: TabularMDP, truth: Truth) -> None:
        self._mdp = mdp
        self._truth = truth

    def reachable(self) -> NDArray[np.bool_]:
        """[S]: the states that some policy can reach when nothing is forbidden."""
        steps = self._chain(np.ones_like(self._mdp.rewards)).T
        reached = frontier = self._mdp.start > 0
        while frontier.any():
            frontier = (steps @ frontier > 0) & ~reached
            reached = reached | frontier
        return reached

    def expected_return(self, policy: NDArray[np.float64]) -> float:
        """The exact expected return, by backward induction."""
        chain = self._chain(policy)
        rewards = (policy * self._mdp.rewards).sum(axis=1)
        values = rewards
        for _ in range(HORIZON - 1):
            values = rewards + chain @ values
        return float((self._mdp.start * values).sum())

    def rollouts(self, policy: NDArray[np.float64], episodes: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """The returns of `episodes` sampled episodes, all stepped together."""
        mdp = self._mdp
        next_states, probabilities = self._successors
        # An outcome is an action and a successor. State s owns the ticks from s * _TICKS up to the next state's.
        ticks = _last_ticks((policy[:, :, None] * probabilities).reshape(mdp.n_states, -1))
        ends = (ticks + np.arange(mdp.n_states, dtype=np.int64)[:, None] * _TICKS).ravel()
        first_ticks = next_states.ravel().astype(np.int64) * _TICKS

        draws = (uniform(rng, (HORIZON + 1, episodes)) * _TICKS).astype(np.int64)
        position = _last_ticks(mdp.start).searchsorted(draws[HORIZON], side="right").astype(np.int64) * _TICKS
        outcomes = np.empty((HORIZON, episodes), dtype=np.intp)
        for step in range(HORIZON):
            outcomes[step] = ends.searchsorted(position + draws[step], side="right")
            position = first_ticks[outcomes[step]]
        # Terminal states absorb and pay nothing, so finished episodes need no mask.
        return mdp.rewards.ravel()[outcomes // next_states.shape[2]].sum(axis=0)

    @cached_property
    def optimal_return(self) -> float:
        """The return of the policy that is greedy in q*; where actions tie, it takes the lowest."""
        return self.expected_return(np.eye(self._mdp.n_actions)[self._truth.optimal.argmax(axis=1)])

    @cached_property
    def worst_return(self) -> float:
        """The lowest expected return that any behaviour can have."""
        mdp = self._mdp
        values = np.zeros(mdp.n_states)
        for _ in range(HORIZON):
            values = (mdp.rewards + (mdp.transitions @ values).reshape(mdp.rewards.shape)).min(axis=1)
        return float((mdp.start * values).sum())

    @cached_property
    def _successors(self) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        return self._mdp.successors()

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
