"""The default horizon: a time limit that the optimal policy does not feel."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.mdps.linear import policy_values
from gengap.mdps.solver import solve
from gengap.mdps.tabular import TabularMDP

HORIZON = 100  # The paper's Table 1. Default horizons are multiples of it.
MAX_HORIZON = 10**6
_MOST_STATE_STEPS = 10**9  # An exact return takes time in proportion to states times horizon.
_ALMOST_ONE = 1 - 1e-10  # A discount that keeps the equations solvable where an ending is very unlikely.


def default_horizons(mdp: TabularMDP, offsets: Ints, in_play: Mask) -> Ints:
    """[L]: a horizon for each of the levels that `mdp` joins, where level l has the states from `offsets[l]` on.

    It is twice the mean time that the optimal policy takes, plus five standard deviations, from whichever state of
    `in_play` [S] needs most. That is rounded up to a multiple of `HORIZON`.
    """
    mean, deviation = _time_to_settle(mdp)
    needed = np.maximum.reduceat(np.where(in_play, 2 * mean + 5 * deviation, 0.0), offsets[:-1])
    rounded = HORIZON * np.maximum(np.ceil(needed.round() / HORIZON), 1)
    return np.asarray(np.minimum(rounded, longest_default(np.diff(offsets))), np.int64)


def longest_default(n_states: Ints) -> Ints:
    """The longest default horizon for levels of these sizes. Exact returns over more steps would take minutes."""
    return np.minimum(_MOST_STATE_STEPS // n_states, MAX_HORIZON // 10)


def _time_to_settle(mdp: TabularMDP) -> tuple[Floats, Floats]:
    """[S] each: the mean and standard deviation of the number of steps until the optimal policy has settled.

    It has settled in a terminal state, or among states that it then circles through for ever.
    """
    chain = mdp.transitions[np.arange(mdp.n_states) * mdp.n_actions + solve(mdp).optimal.argmax(axis=1)]
    _, component = csgraph.connected_components(chain, connection="strong")
    steps = chain.tocoo()
    leaves = component[steps.row] != component[steps.col]
    unsettled = np.isin(component, component[steps.row[leaves]]).astype(np.float64)
    onward = (sparse.diags_array(_ALMOST_ONE * unsettled) @ chain).tocsr()
    mean, _ = policy_values(onward, unsettled)
    mean_square, _ = policy_values(onward, unsettled * (2 * mean - 1))
    return mean, np.sqrt(np.maximum(mean_square - mean**2, 0.0))
