"""Exact optimal values by policy iteration: the ground truth that agents are graded against."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from gengap.errors import InputError
from gengap.mdps import graphs
from gengap.mdps.arrays import Floats, Ints, Mask, frozen, some
from gengap.mdps.tabular import TabularMDP

TIE_TOLERANCE = 1e-10


@dataclass(frozen=True, eq=False)
class Truth:
    """The optimal values of an MDP, and its optimal actions. In a terminal state all are 0 and all are optimal."""

    v_star: Floats  # [S]
    q_star: Floats  # [S, A]
    optimal: Mask  # [S, A]


_solved: WeakKeyDictionary[TabularMDP, Truth] = WeakKeyDictionary()


def solve(mdp: TabularMDP) -> Truth:
    """The exact v*, q* and optimal actions of `mdp`."""
    if mdp not in _solved:
        _solved[mdp] = _solve(mdp)
    return _solved[mdp]


def _solve(mdp: TabularMDP) -> Truth:
    states = np.arange(mdp.n_states)
    policy = graphs.advancing(mdp, np.ones_like(mdp.rewards, dtype=bool)).argmax(axis=1)
    while True:
        system = (
            sparse.eye_array(mdp.n_states)
            - mdp.discount * sparse.diags_array(1.0 * ~mdp.terminal) @ mdp.transitions[states * mdp.n_actions + policy]
        )
        v = linalg.splu(system.tocsc(), diag_pivot_thresh=0.0).solve(mdp.rewards[states, policy])
        q = mdp.rewards + mdp.discount * (mdp.transitions @ v).reshape(mdp.rewards.shape)
        optimal = q >= q.max(axis=1, keepdims=True) - TIE_TOLERANCE * np.abs(v).max()
        if optimal[states, policy].all():
            return Truth(frozen(q.max(axis=1)), frozen(q), frozen(optimal))
        policy = np.where(optimal[states, policy], policy, q.argmax(axis=1))
