"""Exact optimal values by policy iteration: the ground truth that agents are graded against."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from gengap.errors import InputError
from gengap.mdps import graphs
from gengap.mdps.arrays import Floats, Ints, Mask, frozen, some
from gengap.mdps.linear import policy_values
from gengap.mdps.tabular import TabularMDP

# Both are shares of the sizes of the rewards that add up to a value, so that no answer depends on the rewards' unit.
TIE_TOLERANCE = 1e-10  # Actions this close are equally good: equal paths differ in the last bits of their values.
_SWITCH_TOLERANCE = 1e-12  # A policy changes only for a gain above this.
_SMALLEST = 1e-290  # Below this, floats run out of digits.
MAX_DISCOUNT_BELOW_ONE = 0.999999
_MOST_SWEEPS = 400


@dataclass(frozen=True, eq=False)
class Truth:
    """The optimal values and actions of an MDP. In a terminal state the values are 0 and every action is optimal."""

    v_star: Floats  # [S]
    q_star: Floats  # [S, A]
    optimal: Mask  # [S, A]: every action that attains v*, except for idle ones.
    idle: Mask  # [S, A]: with no discount, the steps that cost nothing but make no progress. Their q* is v* too.

    @cached_property
    def decisive(self) -> Mask:
        """[S]: the states in which some action is worse than another. Accuracy is scored only in these."""
        return frozen(np.asarray(~self.optimal.all(axis=1)))


_solved: WeakKeyDictionary[TabularMDP, Truth] = WeakKeyDictionary()


def solve(mdp: TabularMDP) -> Truth:
    """The exact v* [S], q* [S, A] and optimal actions [S, A] of `mdp`.

    A discount of 1 is refused unless every state can end, and no policy gains by never ending.
    """
    if not isinstance(mdp, TabularMDP):
        raise InputError(f"solve takes a TabularMDP, not a {type(mdp).__name__}. A task's solution is task.truth.")
    if mdp not in _solved:
        _solved[mdp] = _solve(mdp)
    return _solved[mdp]


def _solve(mdp: TabularMDP) -> Truth:
    if MAX_DISCOUNT_BELOW_ONE < mdp.discount < 1:
        raise InputError(
            f"discount is {mdp.discount!r}, so near 1 that rounding could hide which action is best. "
            f"Use 1, or at most {MAX_DISCOUNT_BELOW_ONE}."
        )
    iteration = _PolicyIteration(mdp)
    q, optimal = iteration.run(mdp.rewards)
    idle = np.zeros_like(optimal)
    if mdp.discount == 1:
        _refuse_gain_from_never_ending(graphs.endless(mdp, optimal) & (q.max(axis=1) < -iteration.tolerance))
        idle = _idle(mdp, optimal)
    elif (optimal[~mdp.terminal].sum(axis=1) > 1).any() and (centred := _without_step_cost(mdp)) is not None:
        _, still_tied = iteration.run(centred)
        q, optimal = iteration.action_values(mdp.rewards)
        optimal &= still_tied
        optimal[iteration.states, iteration.policy] = True
    return Truth(frozen(q.max(axis=1)), frozen(q), frozen(optimal & ~idle), frozen(idle))


def _idle(mdp: TabularMDP, best: Mask) -> Mask:
    """[S, A]: those of the `best` pairs that go round in circles for free, and bring the end no nearer."""
    free = graphs.circling(mdp, best) | (graphs.returning(mdp, best) & (mdp.rewards >= 0))
    # Where no reward is left to win or lose, waiting is as good as anything else.
    free &= graphs.leading_to(mdp, graphs.EVERY, np.asarray(mdp.rewards.any(axis=1)))[:, None]
    return free & ~_making_progress(mdp, best) if free.any() else free


def _making_progress(mdp: TabularMDP, pairs: Mask) -> Mask:
    """[S, A]: those of `pairs` after which the end is nearer, in the expected number of steps by `pairs` alone."""
    # In this MDP every step costs 1, and each action outside `pairs` is replaced by one within them.
    actions = np.where(pairs, np.arange(mdp.n_actions), pairs.argmax(axis=1, keepdims=True))
    rows = np.arange(mdp.n_states)[:, None] * mdp.n_actions + actions
    costs = np.full(pairs.shape, -1.0)
    timed = TabularMDP(mdp.transitions[rows.ravel()], costs, mdp.start, mdp.terminal, 1.0, infer_terminal=False)
    q, quickest = _PolicyIteration(timed).run(timed.rewards)
    steps_now, steps_after = -q.max(axis=1, keepdims=True), -q - 1
    return pairs & (quickest | (steps_after < steps_now * (1 - 1e-9)))


def _without_step_cost(mdp: TabularMDP) -> Floats | None:
    """Rewards with the same optimal actions, and with the commonest reward moved to 0. None if it is 0 already.

    Where every step pays -1 at discount 0.99, a state d steps from the goal is worth -100 + 100 * 0.99**d. Past 2,000
    steps the second term is lost in the first, and all actions seem to tie. With 1 added to every reward, for ever,
    only the second term is left, at full precision.
    """
    values, counts = np.unique(mdp.rewards[~mdp.terminal], return_counts=True)
    common = values[counts.argmax()]
    if common == 0 or counts.max() == 1:
        return None
    centred = mdp.rewards - common
    centred[np.abs(centred) <= _SWITCH_TOLERANCE * abs(common)] = 0.0
    centred[mdp.terminal] = -common / (1 - mdp.discount)
    return centred


class _PolicyIteration:
    """Howard's policy iteration. Inside, arrays are [A, S], since a maximum over the first axis is much faster."""

    def __init__(self, mdp: TabularMDP) -> None:
        self.mdp = mdp
        self.states = np.arange(mdp.n_states)
        self.policy = _shortest_way_out(mdp)
        self.tolerance = np.zeros(mdp.n_states)  # [S]: how far each value of the last evaluation may be off.
        discounts = np.repeat(np.where(mdp.terminal, 0.0, mdp.discount), mdp.n_actions)
        by_action = np.arange(mdp.rewards.size).reshape(mdp.rewards.shape).T.ravel()
        self._onward = (sparse.diags_array(discounts) @ mdp.transitions).tocsr()[by_action]

    def run(self, rewards: Floats) -> tuple[Floats, Mask]:
        """Improve the policy until it is optimal for `rewards` [S, A]; return its `action_values`."""
        by_action = np.ascontiguousarray(rewards.T)
        tried = set()
        # In exact arithmetic only the optimal policy comes round again. With rounding, equally good ones may.
        while (key := hash(self.policy.tobytes())) not in tried:
            tried.add(key)
            q, scale = self._evaluate(by_action)
            self.policy = self._kept_ending(self._look_ahead(by_action, q, scale[self.policy, self.states]))
        return self.action_values(rewards)

    def action_values(self, rewards: Floats) -> tuple[Floats, Mask]:
        """The policy's q [S, A], and which actions tie for the best."""
        q, scale = self._evaluate(np.ascontiguousarray(rewards.T))
        best = q.argmax(axis=0)
        slack = TIE_TOLERANCE * scale
        if self.mdp.rounding:
            slack += self._evaluate(self.mdp.rounding * self._sensitivity(rewards, q[best, self.states]))[0]
        self.tolerance = slack[best, self.states] + _SMALLEST
        tied = q + slack >= q[best, self.states] - self.tolerance
        return np.ascontiguousarray(q.T), np.ascontiguousarray(tied.T)

    def _sensitivity(self, rewards: Floats, values: Floats) -> Floats:
        """[A, S]: how far one step's value moves when the MDP's numbers each move by their own size."""
        given = self.mdp.rewards
        sizes = np.maximum(np.abs(rewards), np.abs(given))
        if given.any():  # A small reward is often what is left of larger ones, with their errors.
            sizes = np.maximum(sizes, np.median(np.abs(given[given != 0])))
        if np.array_equal(given, np.rint(given)):
            sizes[:] = 0
        steps = self._onward.tocoo()
        # Probabilities sum to 1, so their errors only move weight between next states.
        spread = np.abs(
            steps.data * (values[steps.col] - (self._onward @ values)[steps.row] / (self.mdp.discount or 1))
        )
        moved = np.bincount(steps.row, spread, minlength=given.size).reshape(given.T.shape)
        return np.asarray(np.where(rewards != 0, sizes, 0.0).T + moved)

    def _evaluate(self, rewards: Floats) -> tuple[Floats, Floats]:
        chosen = self.policy * self.mdp.n_states + self.states
        values, scale = policy_values(self._onward[chosen], rewards.ravel()[chosen])
        return self._back_up(rewards, values), self._back_up(np.abs(rewards), scale)

    def _back_up(self, rewards: Floats, values: Floats) -> Floats:
        return rewards + (self._onward @ values).reshape(rewards.shape)

    def _look_ahead(self, rewards: Floats, q: Floats, scale: Floats) -> Ints:
        """A better policy, if there is one.

        One greedy step carries news of a better route one cell further. Sweeps of value iteration cost far less than
        an exact evaluation, so they go on for as long as they change the policy.
        """
        chosen = self.policy * self.mdp.n_states + self.states
        floor = _SWITCH_TOLERANCE * scale + _SMALLEST
        for _ in range(_MOST_SWEEPS):
            best = q.max(axis=0)
            gaining = np.flatnonzero(best - q.ravel()[chosen] > floor + _SWITCH_TOLERANCE * np.abs(best))
            if not gaining.size:
                break
            chosen[gaining] = q[:, gaining].argmax(axis=0) * self.mdp.n_states + gaining
            q = self._back_up(rewards, q.ravel()[chosen])
        return chosen // self.mdp.n_states

    def _kept_ending(self, improved: Ints) -> Ints:
        """`improved`, but with the old action wherever it would never end: with no discount it has no value there."""
        if self.mdp.discount < 1:
            return improved
        pairs = improved[:, None] == np.arange(self.mdp.n_actions)
        trapped = np.isinf(graphs.steps_to_end(self.mdp, pairs))
        if trapped.any():
            _refuse_gain_from_never_ending(graphs.endless(self.mdp, pairs) & (self.mdp.rewards[pairs] > 0))
        # A circle that pays nothing was chosen by rounding alone.
        return np.where(trapped, self.policy, improved)


def _shortest_way_out(mdp: TabularMDP) -> Ints:
    """[S]: the action most likely to come nearer to a terminal state. In a maze, that is close to optimal already."""
    everything = np.ones(mdp.rewards.shape, dtype=bool)
    steps = graphs.steps_to_end(mdp, everything)
    if mdp.discount == 1 and np.isinf(steps).any():
        raise InputError(
            f"discount is 1, but no terminal state can be reached from {some(np.flatnonzero(np.isinf(steps)))}, so "
            "returns there have no end. Use a discount below 1, or give every state a way to a terminal one."
        )
    pair, state, following = graphs.edges(mdp, everything)
    chance = np.bincount(pair, mdp.transitions.data * (steps[following] < steps[state]), minlength=everything.size)
    return np.asarray(chance.reshape(everything.shape).argmax(axis=1))


def _refuse_gain_from_never_ending(circling: Mask) -> None:
    if circling.any():
        raise InputError(
            f"discount is 1, but circling for ever through {some(np.flatnonzero(circling))} pays more than ending, so "
            "there is no best episode. Use a discount below 1, or make every circle cost something."
        )
