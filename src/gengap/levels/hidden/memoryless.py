"""A search for a good policy over looks, with no memory. Finding the best is NP-hard, so this gives a lower bound."""

import numpy as np
from scipy import sparse, special

from gengap.levels.hidden.problem import HiddenMDP
from gengap.mdps.arrays import Floats, Mask

_WORK = 10**9  # Rounds times transitions times the horizon, from each first guess.
_LEAST_ROUNDS, _MOST_ROUNDS = 6, 60
_STRETCHES = 32  # The gradient takes the action values as constant within each of this many stretches of the horizon.
_LEAST_STEP, _MOST_STEP = 0.01, 8.0  # The largest change of a logit in one round.
_ROUNDING = 1e-9


def memoryless_return(problem: HiddenMDP, optimal: Mask, ceiling: float) -> float:
    """The exact return of the best policy that the search finds. The policy may sample its actions.

    The search climbs the policy gradient from two first guesses: the actions that are `optimal` [S, A] in most states
    of each look, and the uniform policy. It stops early at `ceiling`, a return that no policy can pass.
    """
    votes = np.add.reduceat(optimal[problem.states][:, problem.actions].T.astype(float), problem.first_of_look, axis=1)
    best = _evaluated(problem, _greedy(votes))[0]
    rounds = np.clip(_WORK // (problem.horizon * max(problem.transitions.nnz, 1)), _LEAST_ROUNDS, _MOST_ROUNDS)
    for logits in (3 * votes / np.maximum(votes.max(axis=0), 1), np.zeros_like(votes)):
        if best >= ceiling - _ROUNDING * abs(ceiling):
            break
        best = max(best, _climb(problem, logits, int(rounds)))
    return best


def _climb(problem: HiddenMDP, logits: Floats, rounds: int) -> float:
    """The best return on the way up from `logits` [A, looks]. A step that does not help is taken back and shortened."""
    reached, direction = _evaluated(problem, special.softmax(logits, axis=0))
    size = 2.0
    for _ in range(rounds):
        value, onward = _evaluated(problem, special.softmax(logits + size * direction, axis=0))
        if value > reached:
            logits, reached, direction, size = logits + size * direction, value, onward, min(1.5 * size, _MOST_STEP)
        elif (size := size / 3) < _LEAST_STEP:
            break
    return max(reached, _evaluated(problem, _greedy(logits))[0])


def _greedy(scores: Floats) -> Floats:
    return np.eye(len(scores))[:, scores.argmax(axis=0)]


def _evaluated(problem: HiddenMDP, policy: Floats) -> tuple[float, Floats]:
    """The exact return of `policy` [A, looks], and a direction [A, looks] in which its logits should move.

    The direction is each action's advantage, summed over the visits to a look. Each look's is scaled to a span of 1,
    so that rarely seen looks and tiny values move as fast as any.
    """
    chances, count = policy[:, problem.looks], len(problem.states)
    rows = problem.rows(np.arange(count)).T.ravel()
    picks = sparse.csr_array((chances.T.ravel(), rows, np.arange(count + 1) * len(policy)), (count, chances.size))
    chain = picks @ problem.transitions
    stretch = -(-problem.horizon // _STRETCHES)

    visits, here, onward = np.zeros((_STRETCHES, count)), problem.start, chain.T
    for step in range(problem.horizon):
        visits[step // stretch] += here
        here = onward @ here

    rewards, slopes = (chances * problem.rewards).sum(axis=0), (chances * problem.slopes).sum(axis=0)
    values, gains = np.zeros(count), np.zeros(chances.shape)
    for step in range(problem.horizon, 0, -1):
        in_play = problem.horizons >= step
        if (step - 1) % stretch == 0:
            q = problem.rewards + step * problem.slopes + (problem.transitions @ values).reshape(chances.shape)
            gains += q * (visits[(step - 1) // stretch] * in_play)
        values = (rewards + step * slopes + chain @ values) * in_play

    gains = np.add.reduceat(gains, problem.first_of_look, axis=1)
    spans = np.ptp(gains, axis=0)
    spans[spans <= _ROUNDING * np.abs(gains).max(axis=0)] = np.inf
    return float(problem.start @ values), (gains - gains.max(axis=0)) / spans
