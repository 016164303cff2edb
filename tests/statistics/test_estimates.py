import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gengap import InputError
from gengap.statistics import interquartile_mean, mean_band, mean_interval, median_interval


def coverage(estimator, samples, truth):
    return np.mean([e.low <= truth <= e.high for e in map(estimator, samples)])


def test_the_mean_interval_is_students():
    # Mean 3, standard deviation sqrt(2.5), and t(0.975, 4) = 2.776445 from a printed table.
    half_width = 2.776445 * math.sqrt(2.5 / 5)
    assert mean_interval([1, 2, 3, 4, 5]) == pytest.approx((3, 3 - half_width, 3 + half_width, 5), rel=1e-5)


@pytest.mark.parametrize("runs", [3, 30])
def test_the_band_covers_the_true_mean_95_times_in_100(runs):
    _, low, high = mean_band(np.random.default_rng(runs).normal(2, 3, size=(runs, 20_000)))
    assert np.mean((low <= 2) & (high >= 2)) == pytest.approx(0.95, abs=0.005)


def test_the_median_interval_of_30_runs_is_the_tabulated_10th_to_21st():
    assert median_interval(np.arange(30, 0, -1)) == (15.5, 10, 21, 30)


def test_the_median_interval_covers_under_heavy_tails():
    samples = np.random.default_rng(0).lognormal(0, 3, size=(2000, 30))
    assert coverage(median_interval, samples, 1.0) == pytest.approx(0.957, abs=0.015)


@pytest.mark.parametrize("runs", [4, 7, 10, 30])
def test_the_interquartile_mean_is_scipys_trimmed_mean_whatever_the_order(runs):
    values = np.random.default_rng(runs).lognormal(size=runs)
    assert interquartile_mean(values).value == pytest.approx(stats.trim_mean(values, 0.25))
    assert interquartile_mean(values, seed=1) == interquartile_mean(values[::-1], seed=1)


def test_the_bootstrap_follows_its_seed():
    values = np.random.default_rng(0).normal(size=30)
    assert interquartile_mean(values, seed=1) != interquartile_mean(values, seed=2)


@pytest.mark.parametrize("runs", [10, 30])
def test_the_bootstrap_interval_covers_about_95_times_in_100(runs):
    samples = np.random.default_rng(runs).standard_t(3, size=(400, runs))
    assert 0.92 <= coverage(interquartile_mean, samples, 0.0) <= 0.99


def test_a_diverged_run_makes_the_mean_infinite_and_ranks_worst_in_robust_summaries():
    errors = [1, 2, 3, 4, 5, 6, 7, math.inf]
    mean = mean_interval(errors)
    assert (mean.value, mean.n) == (math.inf, 8)
    assert math.isnan(mean.low)
    assert median_interval(errors) == (4.5, 1, math.inf, 8)  # Dropping the run would give 4.
    assert interquartile_mean(errors).value == 4.5
    assert interquartile_mean(errors).high == math.inf


@pytest.mark.parametrize("estimator", [mean_interval, median_interval, interquartile_mean])
def test_too_few_runs_give_no_interval_and_a_missing_value_is_refused(estimator):
    np.testing.assert_equal(tuple(estimator([0.5])), (0.5, math.nan, math.nan, 1))
    np.testing.assert_equal(tuple(estimator([])), (math.nan, math.nan, math.nan, 0))
    for bad in ([1.0, math.nan], [[1.0, 2.0]], ["one"]):
        with pytest.raises(InputError):
            estimator(bad)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("accuracy_seen_test", 0, 1),
        ("false_choice_held_out_actions_train_experience", 0, 1),
        ("observation_gap_accuracy", -1, 1),
        ("q_mse_seen_test", 0, 5.582),  # 0.5 ± t(0.975, 1) * 0.4, where t is 12.706.
        ("return_test", -4.582, 5.582),
        ("mine", -4.582, 5.582),
    ],
)
def test_the_interval_of_a_column_stays_within_what_its_measure_can_be(name, low, high):
    assert mean_interval(pd.Series([0.1, 0.9], name=name)) == pytest.approx((0.5, low, high, 2), abs=1e-3)


def test_bounds_can_be_given_and_must_hold_the_values():
    assert mean_interval([0.1, 0.9], bounds=(0, 1)) == (0.5, 0, 1, 2)
    assert mean_interval(pd.Series([10, 90], name="accuracy_seen_test")).high == pytest.approx(558.2, abs=0.1)
    for bad in [(0, 0.5), 1, (0, 1, 2)]:
        with pytest.raises(InputError, match="bounds"):
            mean_interval([0.1, 0.9], bounds=bad)
