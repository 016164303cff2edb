import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from report.paper.planted import PAPER, cases, line, study, wobble
from scipy import stats

from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.verdicts import judge
from gengap.report.pages.study import claim_words as words
from gengap.studies import Store, read_study
from gengap.studies.spec.claims.reading import read_claims
from gengap.studies.spec.claims.register import registrations

HOLDS, CONTRADICTED, INCONCLUSIVE = "holds", "contradicted", "inconclusive"
TASK_TO_TASK = np.random.default_rng(0).uniform(0.1, 0.5, 30)  # Hides every effect here from an unpaired test.


def gap(regime, agent, shift=0.0, noise=0.0, **given):
    return line("corridor", regime, agent, observation_gap_accuracy=TASK_TO_TASK + shift + wobble(noise), **given)


def verdicts(number, *lines):
    return [case.verdict for case in cases(number, *lines)]


def test_the_claims_are_those_that_were_fixed_before_the_study_ran():
    # If this fails, a claim or a rule has changed. That must never be done with results in view.
    assert [len(claim.cases) for claim in PAPER.claims] == [1, 1, 2, 2, 1, 1, 2, 3, 3, 3, 3, 3, 4, 10]
    for name in ("paper", "field", "recipe"):
        manifest = Store(Path(__file__).parents[3] / "results" / name).read_manifest()
        entries, withdrawn = registrations(replace(manifest, claims=read_study(name).claims))
        assert not withdrawn
        assert not any(entry.late for entry in entries)


@pytest.mark.parametrize(("shift", "verdict"), [(-0.01, HOLDS), (0.01, CONTRADICTED), (-0.001, INCONCLUSIVE)])
def test_a_directional_claim_follows_the_paired_interval(shift, verdict):
    [case] = cases(1, gap("offline", "dqn"), gap("offline", "qr-dqn", shift, 0.02))
    expected = stats.ttest_1samp(shift + wobble(0.02), 0)
    assert case.verdict == verdict
    assert case.p_value == pytest.approx(expected.pvalue)
    assert case.test.effect == pytest.approx((shift, *expected.confidence_interval(), 30))


@pytest.mark.parametrize(
    ("shift", "noise", "verdict"),
    [
        (0.01, 0.02, HOLDS),  # Significantly different, yet within 2 points.
        (0.0, 0.2, INCONCLUSIVE),  # Not significantly different, which shows nothing.
        (0.018, 0.02, INCONCLUSIVE),
        (0.03, 0.02, CONTRADICTED),
        (-0.03, 0.02, CONTRADICTED),
    ],
)
def test_similar_means_equivalent_within_two_points(shift, noise, verdict):
    assert verdicts(2, gap("online", "dqn"), gap("online", "qr-dqn", shift, noise)) == [verdict]


@pytest.mark.parametrize(
    ("shift", "verdict"), [(0.1, HOLDS), (-0.01, HOLDS), (-0.02, INCONCLUSIVE), (-0.03, CONTRADICTED)]
)
def test_no_better_means_not_superior_by_two_points(shift, verdict):
    assert verdicts(6, gap("offline", "dqn"), gap("offline", "dqn", shift, 0.02, dropout=0.1)) == [verdict]


def test_online_is_paired_with_the_same_agent_offline():
    lines = [gap("offline", "dqn"), gap("online", "dqn", 0.05, 0.01)]
    lines += [gap("offline", "qr-dqn", 0.2), gap("online", "qr-dqn", 0.1, 0.01)]
    assert verdicts(3, *lines) == [HOLDS, CONTRADICTED]


def test_a_mechanism_is_the_value_that_validated_best_against_its_own_agent():
    plain = [gap("offline", "dqn", -0.05), gap("offline", "qr-dqn", 0.05)]
    flattering = gap("offline", "dqn", -0.09, 0.01, l2=0.0001, score=0.70)  # The smallest gap of all.
    validated = gap("offline", "qr-dqn", 0.02, 0.01, l2=0.001, score=0.71)
    case, online = cases(4, *plain, flattering, validated)
    assert words.case_entry(case).text == "L2 0.001 on QR-DQN against QR-DQN"
    assert (case.verdict, case.test.effect.value) == (HOLDS, pytest.approx(-0.03))
    assert online.status == "not run yet"


def test_there_is_no_best_value_until_every_value_is_tuned():
    lines = [gap("offline", "dqn"), gap("offline", "dqn", -0.1, 0.01, l2=0.001)]
    assert cases(4, *lines, line("corridor", "offline", l2=0.1, seeds=0, score=None))[0].test is None


@pytest.mark.parametrize(("level", "verdict"), [(0.2, HOLDS), (0.49, INCONCLUSIVE), (0.7, CONTRADICTED)])
def test_stopping_learning_is_a_mean_significantly_under_a_half(level, verdict):
    assert verdicts(5, line("corridor", "online", l2=0.1, accuracy_seen_train=level + wobble(0.2))) == [verdict]


def test_each_agent_gets_its_own_verdict_on_memorizing():
    def corrupted(agent, accuracy, **given):
        return line("corridor", "offline", agent, corruption=1.0, accuracy_seen_train=accuracy, **given)

    lines = [corrupted("dqn", 1.0), corrupted("qr-dqn", 0.95 + wobble(0.04))]
    lines += [corrupted("qr-dqn", 0.8 + wobble(0.1), quantiles=50), line("corridor", "offline", accuracy_seen_train=0)]
    assert verdicts(8, *lines) == [HOLDS, INCONCLUSIVE, CONTRADICTED]


def test_slow_learning_counts_in_claim_7_and_only_the_end_counts_in_claim_14():
    slow = {"dropout": 0.02, "early": {"accuracy_seen_train": 0.59 + wobble(0.01)}}
    case = cases(7, line("corridor", "offline"), line("corridor", "offline", **slow))[0]
    assert (case.verdict, case.test.effect.value) == (HOLDS, pytest.approx(-0.4 * 3 / 4))
    case = cases(14, line("four-rooms", "offline"), line("four-rooms", "offline", **slow))[3]
    assert (case.verdict, case.test.effect.value) == (INCONCLUSIVE, 0)


def test_holms_correction_counts_cases_that_have_no_data_yet():
    lines = [gap("offline", "dqn"), gap("offline", "qr-dqn", -0.0048, 0.02), gap("online", "dqn", 0.0048, 0.02)]
    raw = stats.ttest_1samp(0.0048 + wobble(0.02), 0).pvalue
    assert 0.025 < raw < 0.05
    assert verdicts(1, *lines) == [HOLDS]
    case = cases(3, *lines)[0]
    assert (case.verdict, case.p_value) == (INCONCLUSIVE, pytest.approx(2 * raw))
    assert "significant only before Holm's correction" in words.remarks(case)
    assert case.status == "provisional"  # It would hold if the other case turned out to.
    assert cases(3, *lines, gap("online", "qr-dqn", -0.0048, 0.02))[0].status == INCONCLUSIVE
    assert cases(3, gap("offline", "dqn"), gap("online", "dqn", 0.05, 0.02))[0].status == HOLDS


@pytest.mark.parametrize(
    ("number", "shift", "unlearned", "verdict"),
    [
        (1, -0.1, "line", INCONCLUSIVE),  # It has the smaller gap, for no merit.
        (1, -0.1, "reference", HOLDS),
        (1, 0.1, "line", CONTRADICTED),  # It can still lose.
        (1, 0.1, "reference", INCONCLUSIVE),
        (2, 0.0, "line", INCONCLUSIVE),
        (2, 0.0, "reference", INCONCLUSIVE),
        (6, -0.1, "line", INCONCLUSIVE),
        (6, 0.1, "line", HOLDS),
        (6, 0.1, "reference", INCONCLUSIVE),
    ],
)
def test_a_line_that_has_not_learned_wins_nothing_by_its_gap(number, shift, unlearned, verdict):
    regime = "online" if number == 2 else "offline"
    accuracy = {"line": 0.9, "reference": 0.9, unlearned: 0.899}
    agent, given = ("dqn", {"dropout": 0.1}) if number == 6 else ("qr-dqn", {})
    reference = gap(regime, "dqn", accuracy_seen_train=accuracy["reference"])
    [case] = cases(number, reference, gap(regime, agent, shift, 0.01, accuracy_seen_train=accuracy["line"], **given))
    assert case.verdict == verdict
    assert any("training accuracy is under 0.9" in note for note in words.remarks(case)) == (verdict == INCONCLUSIVE)


def errors(agent, shift, **given):
    levels = {"q_mse_held_out_actions_train": 10, "paper_action_gap_q_mse": 2, "action_gap_q_mse": 9}
    noise = wobble(0.1) if shift else 0
    return line("corridor-actions", "offline", agent, **{k: v + shift + noise for k, v in levels.items()} | given)


def test_the_guard_spares_a_held_out_error_since_it_is_no_gap():
    assert verdicts(10, errors("dqn", 0), errors("qr-dqn", -1, accuracy_seen_train=0.5)) == [
        HOLDS,
        INCONCLUSIVE,
        INCONCLUSIVE,
    ]


def test_an_errors_margin_is_a_tenth_of_the_references_held_out_error():
    judged = cases(12, errors("dqn", 0), errors("dqn", -1.1, l2=0.001))
    assert [case.margin for case in judged] == pytest.approx([1.0, 1.2, 1.0])
    assert [case.verdict for case in judged] == [CONTRADICTED, HOLDS, CONTRADICTED]
    assert "better, but by less than the margin" in words.remarks(judged[1])


def test_one_huge_error_does_not_decide_a_case():
    blown = 9 + wobble(0.1)
    blown[0] = 1e8
    assert verdicts(10, errors("dqn", 0), errors("qr-dqn", -1, q_mse_held_out_actions_train=blown))[0] == HOLDS


def test_diverged_runs_count_against_their_line_and_are_named():
    case = cases(10, errors("dqn", 0), errors("qr-dqn", -1, diverged=range(20)))[0]
    assert (case.verdict, case.test.effect.n) == (CONTRADICTED, 30)  # The ten survivors all beat DQN.
    assert "20 runs of QR-DQN diverged" in words.remarks(case)


def test_a_reference_that_mostly_diverged_gives_no_margin():
    assert set(verdicts(12, errors("dqn", 0, diverged=range(20)), errors("dqn", 1, l2=0.001))) == {INCONCLUSIVE}


def test_the_papers_weights_decide_and_a_change_under_uniform_weights_is_noted():
    uniform = {"observation_gap_accuracy": TASK_TO_TASK + 0.05 + wobble(0.01)}
    [case] = cases(1, gap("offline", "dqn"), gap("offline", "qr-dqn", -0.05, 0.01, uniform=uniform))
    assert (case.verdict, case.uniform_verdict) == (HOLDS, CONTRADICTED)
    assert cases(1, gap("offline", "dqn"), gap("offline", "qr-dqn", -0.05, 0.01))[0].uniform_verdict is None


@pytest.mark.parametrize(("seeds", "verdict"), [(4, INCONCLUSIVE), (5, HOLDS)])
def test_a_partial_study_uses_the_seeds_that_both_lines_have_and_needs_five(seeds, verdict):
    values = TASK_TO_TASK[:seeds] - 0.05 + wobble(0.001, seeds)
    partial = line("corridor", "offline", "qr-dqn", seeds=seeds, observation_gap_accuracy=values)
    [case] = cases(1, gap("offline", "dqn"), partial)
    assert (case.verdict, case.test.effect.n) == (verdict, seeds)
    assert words.verdict_entry(case).text == f"provisional: {verdict}"
    assert case.test.effect.value == pytest.approx(-0.05)
    assert case.lines[1].estimate("observation_gap_accuracy").value == pytest.approx(TASK_TO_TASK[:seeds].mean())


@pytest.mark.parametrize(("seeds", "status"), [(30, HOLDS), (3, "provisional")])
def test_the_best_value_is_open_until_its_rivals_have_all_seeds(seeds, status):
    lines = [gap(regime, "dqn") for regime in ("offline", "online")]
    for regime in ("offline", "online"):
        lines.append(gap(regime, "dqn", -0.05, 0.01, l2=0.001))
        lines += [line("corridor", regime, l2=value, seeds=seeds, score=0.1) for value in (0.0001, 0.1)]
    assert [case.status for case in cases(4, *lines)] == [status] * 2


def test_two_lines_for_one_place_get_no_verdict_and_a_shared_line_does():
    plain, better = gap("offline", "dqn"), gap("offline", "qr-dqn", -0.05, 0.01)
    assert verdicts(1, plain, replace(plain, block="again"), better) == [HOLDS]
    assert cases(1, plain, gap("offline", "dqn", width=16), better)[0].test is None


OTHER_CLAIMS = """
lines = { small.width = 8, medium.width = 16, large.width = 32 }
[[claim]]
says = "Width helps"
"""


def other_case(text, **large):
    shifts = {8: {}, 16: {"shift": -0.01}, 32: {"shift": -0.09, "noise": 0.01, **large}}
    lines = [gap("offline", "dqn", width=width, **given) for width, given in shifts.items()]
    claims = read_claims(tomllib.loads(OTHER_CLAIMS + text), seeds=30)
    [case] = judge(claims.claims[0], ClaimLines(study(*lines), claims))
    return case


def test_a_column_that_the_runs_lack_is_called_not_measured():
    case = other_case('line = "small"\nmeasure = "extra_loss"\nexpect = "lower"\nthreshold = 1')
    assert (case.status, words.remarks(case)) == ("not measured", ["some runs have no extra_loss"])


def test_a_trend_is_the_rise_of_a_straight_fit_and_has_the_guard():
    trend = 'trend = ["small", "medium", "large"]\nmeasure = "observation_gap_accuracy"\nexpect = "lower"'
    case = other_case(trend)
    assert case.verdict == HOLDS
    assert case.test.effect.value == pytest.approx(2 * np.polyfit([0, 1, 2], [0, -0.01, -0.09], 1)[0])
    assert other_case(trend, accuracy_seen_train=0.5).withheld == HOLDS


def test_a_case_may_be_held_to_zero_or_bring_its_own_margin():
    assert (
        other_case('line = "small"\nmeasure = "observation_gap_accuracy"\nexpect = "higher"\nthreshold = 0').verdict
        == HOLDS
    )
    similar = 'line = "large"\nagainst = "small"\nmeasure = "observation_gap_accuracy"\nexpect = "similar"'
    assert [other_case(similar + more).verdict for more in ("", "\nmargin = 0.1")] == [CONTRADICTED, HOLDS]
