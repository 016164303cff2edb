"""Summaries of one sample of runs, each with a 95% interval. A diverged run's infinite error counts like any value."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from gengap.errors import InputError
from gengap.evaluation import describe_measure
from gengap.mdps.arrays import Floats

ALPHA = 0.05
BOOTSTRAP_SAMPLES = 5000
_BOUNDS_SLACK = 1e-6  # Measures are stored as float32.

Bounds = tuple[float, float]  # The least and the greatest value that a measure can take.
UNBOUNDED = (-math.inf, math.inf)


class Estimate(NamedTuple):
    """A value, its 95% interval, and the number of runs behind it. Bounds that the runs cannot give are NaN."""

    value: float
    low: float
    high: float
    n: int

    def within(self, bounds: Bounds) -> "Estimate":
        """With its interval cut to `bounds`. The true value lies within them, so it is covered as often as before."""
        low, high = np.clip([self.low, self.high], *bounds).tolist()
        return self._replace(low=low, high=high)


def measure_bounds(measure: object) -> Bounds:
    """The bounds of a column of results, such as (0, 1) for an accuracy. Returns and a user's columns have none."""
    return _bounds_by_name(str(measure))


@lru_cache(maxsize=4096)  # An unknown name is slow, since the error looks for its nearest match.
def _bounds_by_name(measure: str) -> Bounds:
    try:
        meaning = describe_measure(measure)
    except InputError:
        return UNBOUNDED
    if meaning.criterion == "return":
        return UNBOUNDED
    bounds = (0.0, math.inf if meaning.is_error else 1.0)
    return difference_bounds(bounds) if meaning.is_gap else bounds


def difference_bounds(bounds: Bounds) -> Bounds:
    """The bounds of one value less another, when both are within `bounds`."""
    return bounds[0] - bounds[1], bounds[1] - bounds[0]


def bounds_of(values: ArrayLike, bounds: Bounds | None = None) -> Bounds:
    """`bounds` if given, else those of the measure that a pandas column is named after."""
    sample = as_sample(values)
    try:
        low, high = map(float, measure_bounds(getattr(values, "name", None)) if bounds is None else bounds)
    except (TypeError, ValueError):
        raise InputError(f"bounds is {bounds!r}, but it must be two numbers, such as (0, 1).") from None
    if np.all((sample >= low - _BOUNDS_SLACK) & (sample <= high + _BOUNDS_SLACK)):
        return low, high
    if bounds is None:  # A column keeps its name when it is turned into percentages.
        return UNBOUNDED
    raise InputError(f"The values run from {sample.min():g} to {sample.max():g}, outside bounds={bounds}. Widen them.")


def as_sample(values: ArrayLike, dimensions: int = 1) -> Floats:
    """`values` as floats. NaN is refused, since skipping it would quietly change whose mean this is."""
    try:
        sample = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values must be numbers, one for each run ({error}).") from error
    if sample.ndim != dimensions:
        shape = "[runs]" if dimensions == 1 else "[runs, points]"
        raise InputError(f"The values have the shape {list(sample.shape)}, but it must be {shape}.")
    if missing := int(np.isnan(sample).sum()):
        raise InputError(f"{missing} of {sample.size} values are NaN: not measured. Select runs that have the measure.")
    return sample


def mean_band(values: ArrayLike, bounds: Bounds = UNBOUNDED) -> tuple[Floats, Floats, Floats]:
    """The mean over runs with its t interval, at each point of a curve: [runs, points] -> three of [points]."""
    sample = as_sample(values, dimensions=2)
    runs, points = sample.shape
    undefined = np.full(points, np.nan)
    with np.errstate(invalid="ignore", over="ignore"):  # An infinite value leaves the spread undefined.
        mean = sample.mean(axis=0) if runs else undefined
        if runs < 2:
            return mean, undefined, undefined
        half_width = special.stdtrit(runs - 1, 1 - ALPHA / 2) * sample.std(axis=0, ddof=1) / math.sqrt(runs)
        return mean, np.clip(mean - half_width, *bounds), np.clip(mean + half_width, *bounds)


def mean_interval(values: ArrayLike, bounds: Bounds | None = None) -> Estimate:
    """The mean with Student's t interval, cut to `bounds`. A column of `load_results` brings its measure's own."""
    sample = as_sample(values)
    mean, low, high = mean_band(sample[:, None], bounds_of(values, bounds))
    return Estimate(float(mean[0]), float(low[0]), float(high[0]), len(sample))


def median_interval(values: ArrayLike) -> Estimate:
    """The median, between two order statistics that hold it at least 95% of the time, whatever the distribution.

    Fewer than 6 runs have no such pair.
    """
    ordered = np.sort(as_sample(values))
    runs = len(ordered)
    outside = int(np.sum(special.bdtr(np.arange(runs), runs, 0.5) <= ALPHA / 2))
    return between_ranks(ordered, outside, runs)


def between_ranks(ordered: Floats, rank: int, runs: int) -> Estimate:
    """The median of sorted values, with the `rank`th smallest and largest as its interval; rank 0 gives none."""
    if not len(ordered):
        return Estimate(math.nan, math.nan, math.nan, runs)
    median = float(ordered[(len(ordered) - 1) // 2]) / 2 + float(ordered[len(ordered) // 2]) / 2
    low, high = (float(ordered[rank - 1]), float(ordered[-rank])) if rank else (math.nan, math.nan)
    return Estimate(median, low, high, runs)


def interquartile_mean(values: ArrayLike, seed: int = 0) -> Estimate:
    """The mean of the middle half of the runs, as rliable defines it, with a percentile bootstrap interval.

    The plain percentile interval is too narrow for few runs, so its percentiles move out as far as a t interval on
    the kept runs lies outside a normal one. The result depends on `seed` but not on the order of the runs.
    """
    ordered = np.sort(as_sample(values))
    runs = len(ordered)
    if runs < 2:
        return mean_interval(ordered)
    cut = runs // 4
    generator = np.random.default_rng(seed)
    with np.errstate(invalid="ignore", over="ignore"):
        value = float(ordered[cut : runs - cut].mean())
        resampled = np.concatenate(
            [
                np.sort(generator.choice(ordered, size=(BOOTSTRAP_SAMPLES // 10, runs)))[:, cut : runs - cut].mean(1)
                for _ in range(10)  # In parts, to bound the memory.
            ]
        )
    kept = runs - 2 * cut
    tail = special.ndtr(math.sqrt(runs / (runs - 1)) * special.stdtrit(kept - 1, ALPHA / 2))
    # Picking a resample, instead of interpolating between two, keeps infinite ones from turning into NaN.
    low, high = np.quantile(resampled, [tail, 1 - tail], method="nearest")
    return Estimate(value, float(low), float(high), runs)
