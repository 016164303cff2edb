"""What a tabular policy collects in the whole MDP, exactly."""

from functools import cached_property

import numpy as np
from scipy import sparse

from gengap.levels import Levels
from gengap.mdps import Truth, graphs
from gengap.mdps.arrays import Floats, Mask
from gengap.mdps.linear import policy_values

EPISODES = 100
_SETTLED_EVERY = 8  # How often to ask whether further steps would change nothing.


class Returns:
    """Runs policies [S, A] up to each level's horizon. Outside the `graded` states [S], play is optimal."""

    def __init__(self, levels: Levels, truth: Truth, graded: Mask) -> None:
        self._mdp = levels.mdp
        self._slopes = levels.reward_slopes
        self._horizon = levels.horizon
        self._horizons = levels.state_horizons
        self._truth = truth
        self._graded = graded

    def values(self, policy: Floats, goal: Mask | None = None) -> Floats:
        """[S]: the exact expected return of an episode that begins in each state; or its chance of reaching `goal`."""
        policy = self.completed(policy)
        chain, rewards = self._chain(policy)
        if goal is not None:
            arriving = np.where(self._mdp.terminal, 0.0, chain @ goal.astype(np.float64))
            return np.minimum(self._summed(chain, arriving, None) + goal, 1.0)
        return self._summed(chain, rewards, None if self._slopes is None else (policy * self._slopes).sum(axis=1))

    def _summed(self, chain: sparse.csr_array, rewards: Floats, slopes: Floats | None) -> Floats:
        """[S]: the expected sum of `rewards + n * slopes` over the steps n = 1, 2, ... of each state's horizon."""
        horizons = set(np.unique(self._horizons).tolist())
        # After k rounds, `values` is that sum over k steps. `delay` is what it gains if those steps come one later.
        values, delay, found = (np.zeros(len(rewards)) for _ in range(3))
        for steps in range(1, self._horizon + 1):
            values_before, delay_before = values, delay
            if slopes is None:
                values = rewards + chain @ values
            else:
                values, delay = rewards + slopes + chain @ (values + delay), slopes + chain @ delay
            if steps in horizons:
                found = np.where(self._horizons == steps, values, found)
            is_checked = steps % _SETTLED_EVERY == 0
            if is_checked and np.array_equal(values, values_before) and np.array_equal(delay, delay_before):
                break
        return np.where(self._horizons > steps, values, found)

    def visits(self, policy: Floats, start: Floats) -> Floats:
        """[S]: how often an episode that begins as in `start` [S] is expected to be in each state."""
        onward = self._chain(self.completed(policy))[0].T
        found, where = np.zeros(len(start)), start
        for steps in range(self._horizon):
            found += where * (steps < self._horizons)
            where = onward @ where
        return found

    def own_q(self, policy: Floats) -> Floats | None:
        """[S, A]: the discounted value of each action, and of `policy` after it. None if that is a sum with no end."""
        mdp, policy = self._mdp, self.completed(policy)
        if mdp.discount == 1 and np.isinf(graphs.steps_to_end(mdp, policy > 0)).any():
            return None
        chain, rewards = self._chain(policy * ~mdp.terminal[:, None])
        values, _ = policy_values(mdp.discount * chain, rewards)
        return np.asarray(mdp.rewards + mdp.discount * (mdp.transitions @ values).reshape(policy.shape))

    @cached_property
    def optimal_policy(self) -> Floats:
        """The policy that is greedy in q*; where actions tie, it takes the lowest."""
        mdp, optimal = self._mdp, self._truth.optimal
        one_hot = np.eye(mdp.n_actions)
        policy = one_hot[optimal.argmax(axis=1)]
        # With no discount, `own_q` needs a policy that ends, even from states where nothing is left to win.
        if mdp.discount == 1 and graphs.endless(mdp, policy > 0).any():
            onward = graphs.advancing(mdp, optimal)
            return np.where(onward.any(axis=1, keepdims=True), one_hot[onward.argmax(axis=1)], policy)
        return policy

    @cached_property
    def optimal_values(self) -> Floats:
        return self.values(self.optimal_policy)

    @cached_property
    def worst_values(self) -> Floats:
        """[S]: the lowest expected return that any behaviour can have."""
        mdp = self._mdp
        values = np.zeros(mdp.n_states)
        for steps_left in range(1, self._horizon + 1):
            time = self._horizons - steps_left + 1  # Below 1 in a level whose whole horizon has been added up already.
            rewards = mdp.rewards if self._slopes is None else mdp.rewards + time[:, None] * self._slopes
            worst = (rewards + (mdp.transitions @ values).reshape(rewards.shape)).min(axis=1)
            values = np.where(time >= 1, worst, values)
        return values

    def completed(self, policy: Floats) -> Floats:
        """`policy` in the graded states, and the optimal policy in the others."""
        return np.where(self._graded[:, None], policy, self.optimal_policy)

    def _chain(self, policy: Floats) -> tuple[sparse.csr_array, Floats]:
        """The sparse [S, S] probability of each step under `policy`, and the [S] reward that it expects."""
        n_states, n_actions = policy.shape
        pairs = np.arange(policy.size + 1)
        choices = sparse.csr_array((policy.ravel(), pairs[:-1], pairs[::n_actions]), shape=(n_states, policy.size))
        return choices @ self._mdp.transitions, (policy * self._mdp.rewards).sum(axis=1)
