"""Counts of seeds are checked by running that many, again and again, through SciPy's tests."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gengap import InputError
from gengap.statistics import compare, detectable_effect, seeds_needed

ACCURACY, ERROR = "accuracy_seen_test", "q_mse_seen_test"
A, B = {"agent": "a"}, {"agent": "b"}


def pilot(differences):
    """Seeds differ far more than the agents do, so only the paired spread gives the right count."""
    seeds = np.arange(len(differences))
    base = np.random.default_rng(0).uniform(0.3, 0.7, len(seeds))
    common = {"seed": seeds, "fingerprint": seeds, "method_version": 1}
    return pd.concat(
        pd.DataFrame(
            {"run_id": [f"{agent}{seed}" for seed in seeds], "agent": agent, **common, "final": True, "step": 1}
            | {ACCURACY: values, ERROR: values + 100}
        )
        for agent, values in [("a", base + differences), ("b", base)]
    )


def with_spread(spread, pairs=10):
    draws = np.random.default_rng(1).normal(size=pairs)
    return spread * draws / draws.std(ddof=1)


@pytest.mark.parametrize(("size", "count"), [(0.2, 199), (0.5, 34), (-0.8, 15), (100, 2)])
def test_counts_are_those_of_the_power_tables(size, count):
    assert seeds_needed(pilot(with_spread(0.001)), ACCURACY, A, B, size * 0.001) == count


@pytest.mark.parametrize("effect", [0.01, 0.03, 0.08])
def test_that_many_seeds_show_the_effect_four_times_in_five_and_fewer_do_not(effect):
    count = seeds_needed(pilot(with_spread(0.05)), ACCURACY, A, B, effect)
    studies = np.random.default_rng(2).normal(effect, 0.05, size=(4000, count))
    enough, fewer = (
        np.mean(stats.ttest_1samp(studies[:, :n], 0, axis=1).pvalue < 0.05) for n in (count, count * 3 // 4)
    )
    assert fewer < 0.75
    assert 0.78 < enough < 0.89


@pytest.mark.parametrize("noise", [stats.norm(), stats.laplace(), stats.t(2)], ids=["normal", "laplace", "no variance"])
def test_errors_get_the_count_of_the_signed_rank_test(noise):
    count = seeds_needed(pilot(noise.ppf((np.arange(100) + 0.5) / 100)), ERROR, A, B, 0.5)
    studies = 0.5 + noise.rvs((2000, count), random_state=3)
    assert 0.74 < np.mean(stats.wilcoxon(studies, axis=1, method="approx").pvalue < 0.05) < 0.86


@pytest.mark.parametrize(("pairs", "alpha"), [(3, 0.05), (30, 0.05), (10, 0.005)])
def test_the_detectable_effect_is_shown_four_times_in_five(pairs, alpha):
    effect = detectable_effect(with_spread(0.05, pairs), alpha=alpha)
    studies = np.random.default_rng(4).normal(effect, 0.05, size=(8000, pairs))
    assert np.mean(stats.ttest_1samp(studies, 0, axis=1).pvalue < alpha) == pytest.approx(0.8, abs=0.015)


@pytest.mark.parametrize("measure", [ACCURACY, ERROR])
def test_the_detectable_effect_needs_the_seeds_at_hand(measure):
    frame = pilot(with_spread(0.05, 12))
    assert seeds_needed(frame, measure, A, B, 1.001 * compare(frame, measure, A, B).detectable_effect) == 12


@pytest.mark.parametrize(
    ("differences", "kind"),
    [([], "t"), ([1], "t"), ([0.1] * 7, "t"), ([1, 2, math.inf], "t"), ([1, 2, 3, 4, 5], "signed-rank")],
)
def test_pairs_that_give_no_spread_give_no_effect(differences, kind):
    assert math.isnan(detectable_effect(differences, kind))


@pytest.mark.parametrize(
    ("spread", "measure", "effect", "message"),
    [
        (0.05, ACCURACY, 0, "other than 0"),
        (0.05, ACCURACY, 2, "from -1 to 1"),  # Two points, as a percentage.
        (0.05, ACCURACY, "0.02", "finite number"),
        (0.05, ACCURACY, 1e-9, "more than 10,000,000 seeds"),
        (0.05, [ACCURACY, ERROR], 0.02, "one measure"),
        (0.0, ACCURACY, 0.02, "no spread"),
    ],
)
def test_what_has_no_answer_is_refused(spread, measure, effect, message):
    with pytest.raises(InputError, match=message):
        seeds_needed(pilot(with_spread(spread)), measure, A, B, effect)
