import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gengap
from gengap import InputError

SEEDS = 20
GAP, ERROR = "observation_gap_accuracy", "q_mse_seen_test"
DQN, QR, C51 = ({"agent": agent} for agent in ("dqn", "qr-dqn", "c51"))


def runs(agent, gain, *, seeds=range(SEEDS), images=10, l2=0.0, method_version=1):
    """Seeds differ by far more than agents do, so that only a paired test can see `gain`."""
    rows = []
    for seed in seeds:
        value = np.random.default_rng(seed).random() + gain + np.random.default_rng([seed, len(agent)]).normal(0, 0.005)
        for step in (50, 100):
            rows.append(
                {
                    "run_id": f"{agent}{l2}{images}{seed}{method_version}",
                    "block": "main",
                    "seed": seed,
                    "fingerprint": f"task {images} {seed}",
                    "method_version": method_version,
                    "agent": agent,
                    "l2": l2,
                    "images_per_class": images,
                    "grading_notes": f"Training accuracy is {value}.",
                    "final": step == 100,
                    "step": step,
                    "diverged": False,
                    GAP: value * step / 100,
                    ERROR: value + 1,
                }
            )
    return pd.DataFrame(rows)


@pytest.fixture
def frame():
    return pd.concat([runs("dqn", 0), runs("qr-dqn", -0.02), runs("c51", 0.002)]).sample(frac=1, random_state=0)


def finals(frame, agent, measure):
    return frame[frame.final & (frame.agent == agent)].sort_values("seed")[measure].to_numpy()


def test_shuffled_runs_are_paired_by_task_as_scipy_would_pair_them(frame):
    expected = stats.ttest_rel(finals(frame, "qr-dqn", GAP), finals(frame, "dqn", GAP))
    result = gengap.compare(frame, GAP, QR, DQN)
    assert (result.test, result.pairs) == ("t", SEEDS)
    assert result.effect == pytest.approx(-0.02, abs=0.004)
    assert (result.low, result.high) == pytest.approx(tuple(expected.confidence_interval()))
    assert result.p_value == result.adjusted_p_value == pytest.approx(expected.pvalue)
    assert gengap.compare(frame, GAP, QR, DQN, step=50).effect == pytest.approx(result.effect / 2)


def test_errors_get_the_signed_rank_test_and_diverged_runs_stay_in(frame):
    lost = (frame.agent == "qr-dqn") & (frame.seed < 15)
    frame.loc[lost, ERROR], frame.loc[lost, "diverged"] = math.inf, True
    result = gengap.compare(frame, ERROR, QR, DQN)  # Without them, QR-DQN would seem the better agent.
    assert (result.test, result.pairs, result.diverged, result.effect) == ("signed-rank", SEEDS, (15, 0), math.inf)
    assert "diverged: 15 of a, 0 of b" in str(result)


def test_a_family_of_comparisons_gets_holms_correction(frame):
    strong, weak = gengap.compare(frame, GAP, [QR, C51], DQN)
    assert (strong.adjusted_p_value, weak.adjusted_p_value) == pytest.approx((2 * strong.p_value, weak.p_value))
    family = gengap.compare(frame, [GAP, ERROR], [QR, C51], DQN)
    assert [(each.measure, each.a) for each in family] == [(GAP, QR), (GAP, C51), (ERROR, QR), (ERROR, C51)]
    assert family[0].adjusted_p_value == pytest.approx(4 * strong.p_value)


def test_runs_with_no_partner_are_counted_and_a_shared_run_counts_once():
    shared = runs("dqn", 0, seeds=range(2, 12))
    result = gengap.compare(
        pd.concat([shared, shared.assign(block="other"), runs("qr-dqn", 0, seeds=range(9))]), GAP, QR, DQN
    )
    assert (result.pairs, result.unpaired) == (7, (2, 3))


def test_different_tasks_are_paired_only_by_seed_and_only_on_request():
    frame = pd.concat([runs("dqn", 0), runs("dqn", -0.1, images=50)])
    more, fewer = {"images_per_class": 50}, {"images_per_class": 10}
    with pytest.raises(InputError, match='pair_by="seed"'):
        gengap.compare(frame, GAP, more, fewer)
    assert gengap.compare(frame, GAP, more, fewer, pair_by="seed").effect == pytest.approx(-0.1)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (runs("dqn", 0, l2=0.1), r"differ in l2 \("),
        (runs("dqn", 0, l2=0.1, seeds=[99]), r"differ in l2 \("),
        (runs("dqn", 0, images=50), "differ in images_per_class"),
        (runs("dqn", 0, method_version=2, seeds=[99]), "method versions"),
        (runs("dqn", 0, seeds=[0]).assign(run_id="edited code"), "several runs for one fingerprint"),
        (runs("dqn", 0, seeds=[0]).assign(run_id="other", fingerprint="edited map"), "different tasks for one seed"),
    ],
)
def test_runs_of_two_kinds_are_never_pooled(frame, extra, message):
    with pytest.raises(InputError, match=message):
        gengap.compare(pd.concat([frame, extra]), GAP, QR, DQN)


def test_method_versions_are_not_compared_with_each_other():
    with pytest.raises(InputError, match="method versions"):
        gengap.compare(pd.concat([runs("dqn", 0), runs("qr-dqn", 0, method_version=2)]), GAP, QR, DQN)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"measure": "observation_gap_acuracy"}, "Did you mean 'observation_gap_accuracy'"),
        ({"measure": "state_gap_accuracy"}, "not measured"),
        ({"a": {"agnt": "dqn"}}, "Did you mean 'agent'"),
        ({"a": {"agent": "qrdqn"}}, "never 'qrdqn'"),
        ({"a": {"agent": ["dqn", "c51"]}}, "one value"),
        ({"a": 3}, "must map columns"),
        ({"a": "ppo"}, "never 'ppo'"),
        ({"a": DQN}, "the same runs"),
        ({"step": 75}, "Its steps are"),
        ({"test": "z"}, "Unknown test"),
        ({"frame": "runs/my-study"}, "load_results"),
        ({"frame": pd.DataFrame({GAP: [0.1]})}, "lacks the columns"),
    ],
)
def test_a_bad_question_is_told_the_way_out(frame, arguments, message):
    with pytest.raises(InputError, match=message):
        gengap.compare(**{"frame": frame, "measure": GAP, "a": QR, "b": DQN, **arguments})


def test_a_difference_of_accuracies_has_an_interval_within_minus_one_and_one():
    frame = pd.concat([runs(agent, 0, seeds=range(2)) for agent in ("dqn", "qr-dqn")]).query("final")
    result = gengap.compare(frame.assign(accuracy_seen_test=[0.5, 0.5, 0.1, 1.0]), "accuracy_seen_test", QR, DQN)
    assert (result.effect, result.low, result.high) == pytest.approx((0.05, -1, 1))


@pytest.fixture(scope="module")
def blocks():
    """Each line lies as many tenths above `plain` as its place in this list."""
    lines = [
        ("plain", "dqn", "dqn", 0.0),
        ("l2", "dqn, l2=1e-05", "dqn", 1e-5),
        ("l2", "dqn, l2=1.0", "dqn", 1.0),
        ("others", "c51, l2=0.0", "c51", 0.0),
        ("others", "c51, l2=1.0", "c51", 1.0),
        ("fixed", "dqn", "dqn", 0.5),
    ]
    return pd.concat(
        runs(agent, place / 10, seeds=range(3), l2=l2).assign(block=block, line=label)
        for place, (block, label, agent, l2) in enumerate(lines)
    )


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("l2=1e-05", 1),
        ("l2=1", 2),
        ("dqn, l2=1.0", 2),
        ("others: l2=0", 3),
        ("Others:\nl2=1 †", 4),
        ("agent=c51, l2=1.0", 4),
        ("block=others, line=c51, l2=0.0", 3),
        ("fixed", 5),
        ("fixed: dqn", 5),
    ],
)
def test_a_line_is_found_by_its_printed_name(blocks, name, place):
    for a in (name, {"line": name}):
        assert gengap.compare(blocks, GAP, a, "plain").effect == pytest.approx(place / 10)


@pytest.mark.parametrize("name", ["dqn", "c51", "others"])
def test_a_name_that_fits_several_lines_is_refused(blocks, name):
    with pytest.raises(InputError, match="more than one setting"):
        gengap.compare(blocks, GAP, name, "plain")
