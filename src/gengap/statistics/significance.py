"""Two-sided tests on one sample, which is usually one of paired differences.

Every question is put the same way: is the effect inside a region, or outside it? "Lower" is the region below 0,
"equivalent" is the region within a margin of 0, and "not superior" is the region short of a margin.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gengap.errors import InputError, check_choice
from gengap.statistics.estimates import (
    ALPHA,
    UNBOUNDED,
    Bounds,
    Estimate,
    Floats,
    as_sample,
    between_ranks,
    difference_bounds,
    mean_interval,
)

TESTS = ("t", "signed-rank")
_MOST_ADDITIONS = 2 * 10**8  # For an exact null distribution: enough for any sample of 580 pairs.
_ROUNDING = float(np.finfo(np.float32).eps)  # Relative. Measures are stored as float32.
_CANCELLATION = 1e-14  # Absolute. A gap of 0 is left this far off by the order in which its sums were taken.


@dataclass(frozen=True)
class Significance:
    """An effect, the side of a region's edge that it falls on, and the two-sided p-value against that edge."""

    effect: Estimate
    inside: bool
    p_value: float


def paired_differences(a: ArrayLike, b: ArrayLike) -> Floats:
    """a − b, run by run. Two runs that both diverged are tied, and so differ by 0.

    Differences that only rounding tells apart are made equal. Otherwise 0.91 − 0.90 and 0.87 − 0.86 would have a tiny
    spread, which a t test takes for great precision.
    """
    first, second = as_sample(a), as_sample(b)
    if len(first) != len(second):
        raise InputError(f"The samples have {len(first)} and {len(second)} runs, but pairing needs as many in each.")
    with np.errstate(invalid="ignore"):
        differences = np.where(first == second, 0.0, first - second)
    slack = _ROUNDING * np.maximum(np.abs(first), np.abs(second)) + _CANCELLATION
    finite = np.isfinite(slack)
    differences[finite] = np.sign(differences[finite]) * _levelled(np.abs(differences[finite]), slack[finite])
    return differences + 0.0  # Adding zero turns -0.0 into 0.0.


def _levelled(sizes: Floats, slack: Floats) -> Floats:
    """`sizes`, each moved by no more than its `slack` so as to equal 0 or its neighbours."""
    levelled = np.zeros_like(sizes)
    low, high = sizes - slack, sizes + slack
    group: list[int] = []
    for index in np.argsort(sizes):
        if low[index] > 0:
            is_near = bool(group) and low[index] <= high[group].min()
            group = [*group, index] if is_near else [index]
            levelled[group] = np.clip(sizes[group].mean(), low[group].max(), high[group].min())
    return levelled


def paired_test(a: ArrayLike, b: ArrayLike, kind: str = "t", *, bounds: Bounds = UNBOUNDED) -> Significance:
    """Whether a differs from b, both within `bounds`. The effect is a − b, and `inside` says that it is above 0."""
    found = region_test(paired_differences(a, b), kind, low=0.0)
    return replace(found, effect=found.effect.within(difference_bounds(bounds)))


def region_test(values: ArrayLike, kind: str = "t", *, low: float = -math.inf, high: float = math.inf) -> Significance:
    """Whether the centre of `values` lies between `low` and `high`.

    The centre is the mean for `kind="t"`, and the Hodges-Lehmann estimate for `"signed-rank"`. The p-value is below
    0.05 when the 95% interval is wholly on one side, in or out. With two edges this is the equivalence test by two
    one-sided tests, each at 2.5%; with one it is a test against a threshold, or of non-superiority.
    """
    sample = as_sample(values)
    edges = [edge for edge in (low, high) if math.isfinite(edge)]
    if not edges or not low <= high:
        raise InputError(f"The region is {low} to {high}, but it needs a finite edge, and low cannot exceed high.")
    if check_choice("test", kind, TESTS) == "t":
        if not np.isfinite(sample).all():
            raise InputError('Some values are infinite, so they have no mean to test. Use the "signed-rank" test.')
        effect, p_values = mean_interval(sample), [_t_p_value(sample, edge) for edge in edges]
    else:
        effect, p_values = hodges_lehmann(sample), [_signed_rank_p_value(sample, edge) for edge in edges]

    def above(edge: float) -> float:
        # Where most pairs tie, the estimate lands on the edge itself, and only the ranks tell the side.
        return _signed_ranks(sample - edge).sum() if kind != "t" and effect.value == edge else effect.value - edge

    inside = (low == -math.inf or above(low) > 0) and (high == math.inf or above(high) < 0)
    return Significance(effect, bool(inside), max(p_values))


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values, in the order given: comparing each with 0.05 holds the family's error rate to 5%."""
    raw = as_sample(p_values)
    if np.any((raw < 0) | (raw > 1)):
        raise InputError(f"The p-values are {raw.tolist()}, but each must be from 0 to 1.")
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)))
    return adjusted


def hodges_lehmann(values: ArrayLike) -> Estimate:
    """The median of all pairwise averages, with the interval of the shifts that the signed-rank test accepts."""
    sample = as_sample(values)
    first, second = np.triu_indices(len(sample))
    with np.errstate(invalid="ignore"):
        averages = sample[first] / 2 + sample[second] / 2
    # +inf and −inf tie in rank, so half of their averages count above any shift and half below.
    opposed = np.flatnonzero(np.isnan(averages))
    half = len(opposed) // 2
    averages[opposed] = [-math.inf] * half + [0.0] * (len(opposed) % 2) + [math.inf] * half
    return between_ranks(np.sort(averages), _critical_rank(len(sample)), len(sample))


def _critical_rank(pairs: int) -> int:
    """How many values of the signed-rank statistic fall in the lower tail of its null distribution."""
    return int(np.sum(_null_distribution(tuple(range(1, pairs + 1))) <= ALPHA / 2))


@lru_cache(maxsize=8)
def _null_distribution(ranks: tuple[int, ...]) -> Floats:
    """The chance that the positive ranks sum to at most 0, 1, 2, ..., when each has either sign with equal chance."""
    total = sum(ranks)
    if len(ranks) * total > _MOST_ADDITIONS:
        spread = math.sqrt(sum(rank**2 for rank in ranks)) / 2
        return np.asarray(special.ndtr((np.arange(total // 2 + 1) + 0.5 - total / 2) / spread))
    chances = np.zeros(total // 2 + 1)  # The upper half mirrors this one.
    chances[0] = 1.0
    for rank in ranks:
        chances[rank:] += chances[: max(len(chances) - rank, 0)].copy()
        chances /= 2
    return chances.cumsum()


def _t_p_value(sample: Floats, null: float) -> float:
    from scipy import stats  # Slow to import, and workers never test.

    if len(sample) < 2:
        return 1.0
    if np.ptp(sample) <= _ROUNDING * max(np.abs(sample).max(), abs(null)):
        # With no spread t is infinite, and two lucky seeds would prove anything. The sign test stands in.
        return 1.0 if math.isclose(sample[0], null, rel_tol=_ROUNDING) else 2 * 0.5 ** len(sample)
    return float(stats.ttest_1samp(sample, null).pvalue)


def _signed_rank_p_value(sample: Floats, null: float) -> float:
    """Exact, given the ranks. As Pratt has it, pairs that do not differ take the lowest ranks and join neither side."""
    doubled = np.rint(2 * _signed_ranks(sample - null)).astype(np.int64)  # Tied pairs share a rank that may end in .5.
    smaller = min(doubled[doubled > 0].sum(), -doubled[doubled < 0].sum())
    return min(1.0, 2 * float(_null_distribution(tuple(np.sort(np.abs(doubled[doubled != 0])).tolist()))[smaller]))


def _signed_ranks(values: Floats) -> Floats:
    from scipy import stats

    return np.sign(values) * stats.rankdata(np.abs(values))
