"""Estimates and tests over seeds. None of them leaves a run out, however badly it went."""

from gengap.statistics.comparison import Comparison, compare, default_test
from gengap.statistics.estimates import Estimate, interquartile_mean, mean_band, mean_interval, median_interval
from gengap.statistics.significance import Finding, holm, paired_differences, paired_test, region_test

__all__ = [
    "Comparison",
    "Estimate",
    "Finding",
    "compare",
    "default_test",
    "holm",
    "interquartile_mean",
    "mean_band",
    "mean_interval",
    "median_interval",
    "paired_differences",
    "paired_test",
    "region_test",
]
