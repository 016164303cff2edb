"""When finite values count as diverged. Users' agents in a study meet the same rule, so it needs no JAX."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.layout import observations_of
from gengap.tasks import Task

# A run has diverged once a value is this many times larger than any that q* can have (and than 1).
DIVERGENCE_FACTOR = 10


def possible_values(task: Task) -> tuple[float, float]:
    """The range that q* can have, going by the rewards. Without a discount, the range that it does have."""
    mdp = task.mdp
    extremes = task.truth.q_star if mdp.discount == 1 else mdp.rewards / (1 - mdp.discount)
    return min(0.0, float(extremes.min())), max(0.0, float(extremes.max()))


def is_out_of_range(task: Task, values: NDArray[Any]) -> bool:
    """Whether a seen action's value is far from any that q* can have, given [n, A] values on the training images."""
    limit = DIVERGENCE_FACTOR * max(1.0, *map(abs, possible_values(task)))
    seen = task.holdout.seen_actions[observations_of(task, "train").states]
    return bool((np.abs(values[seen]) > limit).any())
