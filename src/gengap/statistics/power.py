"""How large an effect a number of seeds can show, and how many seeds an effect needs."""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gengap.errors import InputError, check_choice, check_number
from gengap.statistics.estimates import ALPHA, as_sample, mean_interval
from gengap.statistics.significance import TESTS, hodges_lehmann

POWER = 0.8
_MOST_PAIRS = 10**7
_FEWEST_PAIRS = {"t": 2, "signed-rank": 6}  # With fewer, no p-value is below 0.05.


def detectable_effect(differences: ArrayLike, kind: str = "t", alpha: float = ALPHA) -> float:
    """The smallest true effect that so many pairs, with this spread, show 80% of the time at the level `alpha`.

    NaN where the pairs cannot tell: too few, all alike, or infinite.
    """
    sample = as_sample(differences)
    pairs, alpha = len(sample), check_number("alpha", alpha, 1e-12, 0.5)
    is_t = check_choice("test", kind, TESTS) == "t"
    if pairs < 2 or np.all(sample == sample[0]) or (not is_t and 2 * 0.5**pairs > alpha):
        return math.nan
    # The spread is read off the test's own interval. For the t test that is the standard deviation; for the signed-rank
    # test it is that of normal differences which would give as wide an interval, whatever the tails are.
    interval = mean_interval(sample) if is_t else hodges_lehmann(sample)
    spread = (interval.high - interval.low) / 2 * math.sqrt(pairs) / special.stdtrit(pairs - 1, 1 - ALPHA / 2)
    return float(spread * _in_spreads(pairs, alpha)) if 0 < spread < math.inf else math.nan


def pairs_needed(effect: float, detectable: float, pairs: int, kind: str) -> int:
    """The fewest pairs that can show `effect`, where `pairs` of them can show `detectable`."""
    wanted = effect / detectable * _in_spreads(pairs, ALPHA)
    counts = range(_FEWEST_PAIRS[kind], _MOST_PAIRS + 1)
    index = bisect_left(counts, True, key=lambda count: _in_spreads(count, ALPHA) <= wanted)
    if index == len(counts):
        raise InputError(f"An effect of {effect:g} needs more than {_MOST_PAIRS:,} seeds. Ask about a larger one.")
    return counts[index]


def _in_spreads(pairs: int, alpha: float) -> float:
    """The detectable effect in standard deviations, from the noncentral t distribution."""
    critical = special.stdtrit(pairs - 1, 1 - alpha / 2)
    if critical > 1e4:  # Two or three pairs at a tiny level show nothing, and SciPy's search would take minutes.
        return math.nan
    return float(special.nctdtrinc(pairs - 1, 1 - POWER, critical)) / math.sqrt(pairs)
