"""How soon a level's endings can be reached, and how often a random agent reaches them."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gengap.levels import Level
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.mdps.horizons import default_horizons


class Endings(NamedTuple):
    """A level's endings, in G groups. Which of them are a success may depend on the other levels, so all are kept."""

    n_states: int
    examples: Ints  # [G]: one terminal state of each group.
    start_chances: Floats  # [starts]
    fewest_steps: Floats  # [G, starts], with the best of luck. Infinite if beyond the horizon.
    random_chances: Floats  # [G]: that uniformly random actions end there within the horizon.
    random_return: float

    @classmethod
    def of(cls, level: Level, has_own_goal: bool) -> Self:
        """If the level `has_own_goal`, that is the only group. Otherwise each ending is one."""
        mdp = level.mdp
        horizon = level.horizon or int(default_horizons(mdp, np.array([0, mdp.n_states]), mdp.in_reach())[0])
        if has_own_goal:
            groups = [np.flatnonzero(level.goal)] if level.goal is not None and level.goal.any() else []
        else:
            groups = list(np.flatnonzero(mdp.terminal)[:, None])
        steps, starts = mdp.transitions.tocoo(), np.flatnonzero(mdp.start)
        # Entry (t, s) is the chance that a random action in state s leads to state t.
        arrivals = sparse.csr_array(
            (steps.data / mdp.n_actions, (steps.col, steps.row // mdp.n_actions)), (mdp.n_states, mdp.n_states)
        )
        distances = np.zeros((len(groups), len(starts)))
        for place, group in enumerate(groups):
            distances[place] = csgraph.dijkstra(arrivals, indices=group, unweighted=True, min_only=True)[starts]

        rewards = mdp.rewards.mean(axis=1)
        slopes = np.zeros(mdp.n_states) if level.reward_slopes is None else level.reward_slopes.mean(axis=1)
        here, total = mdp.start, 0.0
        for step in range(1, horizon + 1):
            total += here @ rewards + step * (here @ slopes)
            here = arrivals @ here

        return cls(
            n_states=mdp.n_states,
            examples=np.array([group[0] for group in groups], dtype=np.int64),
            start_chances=mdp.start[starts],
            fewest_steps=np.where(distances <= horizon, distances, np.inf),
            random_chances=np.array([here[group].sum() for group in groups]),
            random_return=float(total),
        )

    def shortest_solution(self, goal: Mask) -> float:
        """The fewest steps to `goal` [S], as a mean over the starts that can reach it in time. Infinite if none can."""
        steps = self.fewest_steps[goal[self.examples]].min(axis=0, initial=np.inf)
        in_time = np.isfinite(steps)
        return float(np.average(steps[in_time], weights=self.start_chances[in_time])) if in_time.any() else np.inf

    def random_success(self, goal: Mask) -> float:
        return float(self.random_chances[goal[self.examples]].sum())
