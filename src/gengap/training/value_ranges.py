"""How large values and returns can be: the range of q*, and the support of the histogram losses."""

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.layout import layout_of
from gengap.tasks import Task

_DEVIATIONS = 4  # Cutting an exponential tail this far from its mean takes under 1% off that mean.
_MOST_SWEEPS = 10_000


def possible_values(task: Task) -> tuple[float, float]:
    """The range that q* can have, going by the rewards. Without a discount, the range that it does have."""
    mdp = task.mdp
    extremes = task.truth.q_star if mdp.discount == 1 else mdp.rewards / (1 - mdp.discount)
    return min(0.0, float(extremes.min())), max(0.0, float(extremes.max()))


def histogram_range(task: Task, of_returns: bool = False) -> tuple[float, float]:
    """The support of C51 and HL-Gauss: q*'s range and 0, half as much again on each side, less what no return can be.

    C51's histogram is `of_returns`, which chance spreads around q*. Cutting off their tails would shift its values.

    This is ground truth that DQN is not given. It stands in for tuning the support, as users of these losses do.
    """
    # Not over all states: a sealed wall cell pays for ever, and would stretch the bins over values that never occur.
    shown, mdp = layout_of(task).shown_states, task.mdp
    q_star = task.truth.q_star[shown]
    low, high = min(0.0, float(q_star.min())), max(0.0, float(q_star.max()))
    low, high = low - (high - low) / 2, high + (high - low) / 2
    if of_returns:
        reach = _DEVIATIONS * _return_deviations(task)[shown]
        low, high = min(low, float((q_star - reach).min())), max(high, float((q_star + reach).max()))
    if low == high:
        return -1.0, 1.0
    floor, ceiling = possible_values(task)
    if mdp.discount == 1:
        floor, ceiling = (-np.inf if mdp.rewards.min() < 0 else 0.0), (np.inf if mdp.rewards.max() > 0 else 0.0)
    # Rounded, so that the solver's last bits have no say in the program.
    return float(f"{max(floor, low):.6g}"), float(f"{min(ceiling, high):.6g}")


def _return_deviations(task: Task) -> NDArray[np.float64]:
    """[S, A]: the standard deviation of the discounted return, when every later action is optimal."""
    mdp, v_star = task.mdp, task.truth.v_star
    variances = np.zeros(mdp.rewards.size)
    best = np.arange(mdp.n_states) * mdp.n_actions + task.truth.optimal.argmax(axis=1)
    one_step = np.maximum(mdp.transitions @ v_star**2 - (mdp.transitions @ v_star) ** 2, 0.0)
    for _ in range(_MOST_SWEEPS):
        previous, variances = variances, mdp.discount**2 * (one_step + mdp.transitions @ variances[best])
        if (variances - previous).max() <= 1e-6 * variances.max():
            break
    return np.sqrt(variances).reshape(mdp.rewards.shape)
