"""How soon a level's endings can be reached, and how often a random agent reaches them."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gengap.levels import Level
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.mdps.horizons import default_horizons


class Endings(NamedTuple):
    """A level's E terminal states. Which of them are a success may depend on the other levels, so all are kept."""

    n_states: int
    states: Ints  # [E]
    fewest_steps: Floats  # [E]: from the nearest start, with the best of luck. Infinite if beyond the horizon.
    random_chances: Floats  # [E]: that uniformly random actions end there within the horizon.
    random_return: float

    @classmethod
    def of(cls, level: Level) -> Self:
        mdp = level.mdp
        horizon = level.horizon or int(default_horizons(mdp, np.array([0, mdp.n_states]), mdp.in_reach())[0])
        steps = mdp.transitions.tocoo()
        chain = sparse.csr_array(
            (steps.data / mdp.n_actions, (steps.row // mdp.n_actions, steps.col)), (mdp.n_states,) * 2
        )
        distances = csgraph.dijkstra(chain, indices=np.flatnonzero(mdp.start), unweighted=True, min_only=True)

        rewards = mdp.rewards.mean(axis=1)
        slopes = np.zeros(mdp.n_states) if level.reward_slopes is None else level.reward_slopes.mean(axis=1)
        here, onward, total = mdp.start, chain.T, 0.0
        for step in range(1, horizon + 1):
            total += here @ rewards + step * (here @ slopes)
            here = onward @ here

        ends = np.flatnonzero(mdp.terminal)
        return cls(
            mdp.n_states, ends, np.where(distances <= horizon, distances, np.inf)[ends], here[ends], float(total)
        )

    def shortest_solution(self, goal: Mask) -> float:
        """The fewest steps to a state of `goal` [S]. Infinite if no policy gets there within the horizon."""
        return float(self.fewest_steps[goal[self.states]].min(initial=np.inf))

    def random_success(self, goal: Mask) -> float:
        return float(self.random_chances[goal[self.states]].sum())
