"""The rule by which finite values count as diverged. It also judges users' agents in a study, so it needs no JAX."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.scores.plan import observations_of
from gengap.tasks import Task

# A run has diverged once a value is this many times larger than any that q* can have (and than 1).
DIVERGENCE_FACTOR = 10


def possible_values(task: Task) -> tuple[float, float]:
    """The range that q* can have, going by the rewards. Without a discount, the range that it does have."""
    mdp = task.mdp
    extremes = task.truth.q_star if mdp.discount == 1 else mdp.rewards / (1 - mdp.discount)
    return min(0.0, float(extremes.min())), max(0.0, float(extremes.max()))


def is_out_of_range(task: Task, values: NDArray[Any], counts: NDArray[np.integer] | None = None) -> bool:
    """Whether a seen action's value is far from any that q* can have, given [n, A] values on the training images.

    CQL lowers the actions that its log never takes, on purpose and without end. For an agent that may do so, `counts`
    [S, A] says how often each was taken, and the others may be as low as they like.
    """
    states = observations_of(task, "train").states
    limit = DIVERGENCE_FACTOR * max(1.0, *map(abs, possible_values(task)))
    too_low = values < -limit
    if counts is not None:
        too_low &= counts[states] > 0
    return bool((too_low | (values > limit))[task.holdout.seen_actions[states]].any())
