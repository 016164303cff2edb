"""What a task's levels and its rules of grading add to its fingerprint.

Stored results are filed under fingerprints. So each entry here is left out for the tasks that it does not concern,
and those keep the fingerprint that they had before the entry was added.
"""

from typing import Any

import numpy as np

from gengap.levels import Levels
from gengap.mdps import HoldOut, Truth
from gengap.mdps.arrays import Mask
from gengap.mdps.horizons import HORIZON
from gengap.mdps.rounding import to_twelve_digits
from gengap.observations import SPLITS, digests

_FEW = 0.001  # Leaving fewer than this share of the states unscored does not count as another way of grading.


def rules_of(levels: Levels, truth: Truth, holdout: HoldOut) -> dict[str, Any]:
    """JSON data that differs between two tasks on one MDP if an agent would be graded differently on them."""
    rules = stated_rules(levels, levels.horizon, levels.goal)
    if levels.has_given_goal and levels.goal is not None:
        rules["goal"] = np.flatnonzero(levels.goal).tolist()
    if np.ptp(levels.horizons):
        rules["horizons"] = levels.horizons.tolist()
    if levels.reward_slopes is not None:
        rules["reward_slopes"] = digests({"slopes": to_twelve_digits(levels.reward_slopes)})
    if truth.idle.any():
        rules["idle_steps"] = "wrong"
    graded = np.any([holdout.held_out_states, *map(levels.states, SPLITS)], axis=0)
    if np.mean(~truth.decisive[graded]) >= _FEW:
        rules["scored_states"] = "decisive"
    return rules


def stated_rules(levels: Levels, horizon: int, goal: Mask | None) -> dict[str, Any]:
    """JSON data for the splits of `levels`, with this horizon and, in a family, this goal."""
    if levels.is_family:
        arrays = {"offsets": levels.offsets, "start": levels.level_start.round(12)}
        return {"levels": [levels.counts, horizon, digests(arrays if goal is None else arrays | {"goal": goal})]}
    return {} if horizon == HORIZON else {"horizon": horizon}
