"""Estimates and tests over seeds. None of them leaves a run out, however badly it went."""

from gengap.statistics.comparison import Comparison, compare, default_test, seeds_needed
from gengap.statistics.estimates import (
    Estimate,
    interquartile_mean,
    mean_band,
    mean_interval,
    measure_bounds,
    median_interval,
)
from gengap.statistics.power import detectable_effect
from gengap.statistics.significance import Significance, holm, paired_differences, paired_test, region_test

__all__ = [
    "Comparison",
    "Estimate",
    "Significance",
    "compare",
    "default_test",
    "detectable_effect",
    "holm",
    "interquartile_mean",
    "mean_band",
    "mean_interval",
    "measure_bounds",
    "median_interval",
    "paired_differences",
    "paired_test",
    "region_test",
    "seeds_needed",
]
