import itertools
import math

import numpy as np
import pytest
from scipy import stats

from gengap import InputError
from gengap.statistics import holm, paired_differences, paired_test, region_test
from gengap.statistics.significance import hodges_lehmann

# Hollander and Wolfe's depression scores, the example of R's wilcox.test.
BEFORE = [1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30]
AFTER = [0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29]


def test_the_paired_t_test_gives_students_own_example():
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    found = paired_test(first, second, "t")
    assert found.effect == pytest.approx((-1.58, -2.4598858, -0.7001142, 10))
    assert found.p_value == pytest.approx(0.002833, abs=1e-6)
    assert not found.inside


def test_the_signed_rank_test_gives_the_textbook_example():
    found = paired_test(BEFORE, AFTER, "signed-rank")
    assert found.p_value == pytest.approx(20 / 512)  # The negative ranks sum to 5; 10 of 512 subsets reach no more.
    assert found.effect == pytest.approx((0.46, 0.01, 0.786, 9))


@pytest.mark.parametrize(("kind", "runs"), [("t", 8), ("signed-rank", 8), ("signed-rank", 30), ("signed-rank", 60)])
def test_a_test_rejects_exactly_the_values_outside_its_interval(kind, runs):
    values = np.random.default_rng(runs).standard_t(2, size=runs)
    _, low, high, _ = region_test(values, kind, low=0).effect
    rejected = [
        region_test(values, kind, low=edge).p_value < 0.05 for edge in np.add.outer([low, high], [-1e-7, 1e-7]).flat
    ]
    assert rejected == [True, False, False, True]


def test_the_hodges_lehmann_interval_covers_under_tails_that_have_no_mean():
    estimates = map(hodges_lehmann, 5 + np.random.default_rng(0).standard_cauchy(size=(1000, 30)))
    assert np.mean([e.low <= 5 <= e.high for e in estimates]) == pytest.approx(0.95, abs=0.02)


def test_a_diverged_run_counts_as_the_worst_of_all():
    generator = np.random.default_rng(1)
    a, b = generator.random(30), generator.random(30)
    huge = paired_test(np.r_[1e9, 2e9, a[2:]], b, "signed-rank")
    assert paired_test(np.r_[math.inf, math.inf, a[2:]], b, "signed-rank").effect == huge.effect
    assert paired_test(np.r_[math.inf, a[1:]], b, "signed-rank").p_value == pytest.approx(
        stats.wilcoxon(np.r_[1e9, a[1:]], b).pvalue
    )


def test_runs_that_both_diverged_tie_and_opposite_divergences_cancel():
    inf = math.inf
    assert paired_differences([inf, inf, 1], [inf, 2, inf]).tolist() == [0, inf, -inf]
    found = region_test([inf, inf, -inf, -inf, -1, 1, -2, 2], "signed-rank", low=0)
    assert (found.effect.value, found.effect.n, found.p_value) == (0, 8, 1)
    always_worse = paired_test([inf] * 20, np.arange(20), "signed-rank")
    assert always_worse.inside
    assert always_worse.p_value < 0.001


@pytest.mark.parametrize(
    ("centre", "inside", "significant"),
    [(0.0, True, True), (0.018, True, False), (0.022, False, False), (0.04, False, True), (-0.04, False, True)],
)
def test_equivalence_needs_the_whole_interval_within_the_margin(centre, inside, significant):
    values = centre + np.tile([-0.02, 0.02], 15)  # The 95% interval reaches 0.0076 to each side.
    found = region_test(values, low=-0.02, high=0.02)
    assert (found.inside, found.p_value < 0.05) == (inside, significant)


def test_a_wide_interval_is_not_evidence_of_equivalence():
    assert region_test(np.tile([-0.3, 0.3], 15), low=-0.02, high=0.02).p_value > 0.5


def test_identical_values_fall_back_on_the_sign_test():
    assert region_test([1.0] * 3, low=0.95).p_value == 0.25
    assert region_test([1.0] * 30, low=0.95).p_value == 2.0**-29
    assert paired_test([0.3] * 30, [0.1 + 0.2] * 30).p_value == 1
    assert paired_test([2.0] * 30, [2.0] * 30, "signed-rank").p_value == 1


def test_the_rounding_of_stored_measures_is_not_taken_for_precision():
    a, b = np.float32([0.91, 0.87, 1.0]), np.float32([0.90, 0.86, 0.99])
    assert len(set(a - b)) > 1
    assert paired_test(a, b).p_value == 0.25  # Three signs alike.
    assert paired_test([5e-17, 6e-17, 4e-17, 5e-17], [0] * 4).p_value == 1
    assert region_test(np.float32([0.95] * 30), low=0.95).p_value == 1


def test_rounding_breaks_no_tie_among_signed_ranks():
    a, b = np.random.default_rng(0).integers(90, 97, size=(2, 30))
    stored = paired_test(np.float32(a / 100), np.float32(b / 100), "signed-rank")
    assert stored.p_value == paired_test(a, b, "signed-rank").p_value


def test_the_coarse_rounding_of_one_huge_pair_does_not_move_the_others():
    differences = paired_differences([1e8 + 16, 6, 11, 3e-9], [1e8, 1, 1, 1e-9])
    np.testing.assert_allclose(differences[1:], [5, 10, 2e-9], rtol=1e-6)
    assert differences[0] == pytest.approx(16, abs=12)


def test_holm_steps_down_and_never_reorders():
    # Sorted: 0.005 * 5, 0.01 * 4, 0.03 * 3, 0.04 * 2 (raised to the one before it), 0.7 * 1.
    np.testing.assert_allclose(holm([0.04, 0.005, 0.7, 0.03, 0.01]), [0.09, 0.025, 0.7, 0.09, 0.04])
    assert holm([0.6, 0.9]).tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda: paired_test([1, 2], [1, 2, 3]),
        lambda: paired_test([1, math.inf], [1, 2], "t"),
        lambda: paired_test([1, 2], [1, 2], "wilcox"),
        lambda: region_test([1, 2]),
        lambda: region_test([1, 2], low=1, high=0),
        lambda: holm([0.5, 1.5]),
    ],
)
def test_a_question_with_no_answer_is_refused(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize("sign", [-1, 1])
def test_an_estimate_on_the_edge_takes_the_side_of_the_pairs_that_are_not_tied(sign):
    values = [0.0] * 22 + [sign * size for size in range(1, 9)]
    below, above = (region_test(values, "signed-rank", **edge) for edge in ({"high": 0.0}, {"low": 0.0}))
    assert (below.effect.value, below.p_value < 0.05) == (0, True)
    assert (below.inside, above.inside) == (sign < 0, sign > 0)


@pytest.mark.parametrize("pairs", [30, 2000])
def test_four_pairs_that_differ_cannot_be_significant_among_any_number_that_tie(pairs):
    # All four signs are alike in 2 of the 16 ways to give them.
    assert paired_test([1, 2, 3, 4] + [0] * (pairs - 4), [0] * pairs, "signed-rank").p_value == 0.125


@pytest.mark.parametrize("seed", range(8))
def test_the_signed_rank_test_with_ties_and_zeros_is_a_count_over_every_choice_of_signs(seed):
    values = np.r_[np.random.default_rng(seed).integers(-2, 4, size=11), np.zeros(7 * seed)]
    ranks = stats.rankdata(np.abs(values))[values != 0]
    sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    expected = np.mean(np.abs(sums) >= abs(np.sign(values[values != 0]) @ ranks))
    assert region_test(values, "signed-rank", low=0).p_value == pytest.approx(expected)


def test_past_the_exact_limit_the_signed_rank_test_is_scipys_normal_one():
    values = np.random.default_rng(0).integers(-20, 23, size=800)
    expected = stats.wilcoxon(values, zero_method="pratt").pvalue
    assert region_test(values, "signed-rank", low=0).p_value == pytest.approx(expected, rel=1e-3)
