"""A study report credits a line only with what the line itself did."""

import numpy as np
import pandas as pd
import pytest
from evaluation.planting import slippery, three_axes
from report.planted import findings, line, notes, result_folder, study, table

import gengap
from gengap.report.pages.study.page import study_page
from gengap.report.regrading import stand_ins
from gengap.studies import open_results

OBSERVATION, STATE, ACTION = "Observation gap accuracy", "State gap accuracy", "Action gap q MSE"


def page_of(*lines, **keywords):
    return study_page(study(*lines, **keywords))


def text_of(page):
    return " ".join(f"{finding.headline} {finding.evidence}" for finding in findings(page))


@pytest.mark.parametrize("make", [three_axes, slippery])
def test_values_read_on_all_actions_score_as_their_own_greedy_policy(make):
    task = make()
    weights = np.random.default_rng(0).normal(size=(task.observation_size, task.mdp.n_actions))
    log = task.collect(episodes=3, max_steps=50)

    def q(batch):
        return np.sin(50 * batch @ weights)

    values = gengap.evaluate(task, q=q, experience=log).measures()
    policy = gengap.evaluate(task, policy=lambda batch: q(batch).argmax(axis=1), experience=log).measures()
    assert {name: values[name] for name in policy} != pytest.approx(policy)
    regraded = values | stand_ins(values)
    assert {name: regraded[name] for name in policy} == pytest.approx(policy)


def test_an_agent_does_not_beat_itself_by_giving_values_and_not_a_policy(tmp_path):
    def grade(task, settings):
        def q(batch):
            return np.sin(batch[:, 400 : 400 + task.mdp.n_actions] + np.arange(task.mdp.n_actions))

        as_policy = {"policy": lambda batch: q(batch).argmax(axis=1)}
        return gengap.evaluate(task, **({"q": q} if settings["agent"] == "dqn" else as_policy))

    text = 'task = "corridor-actions"\nseeds = 2\n[grid]\nagent = ["dqn", "qr-dqn"]'
    results = open_results(result_folder(tmp_path, text, grade))
    assert len({each.frame["accuracy_seen_test"].mean() for each in results.lines}) == 2
    page = study_page(results)
    assert table(page, "Differences in held-out scores")["qr-dqn †"]["Test observations accuracy"].text == "0.000"
    assert "on all actions" in notes(page)
    assert "on all actions" not in notes(page_of(line(), line("qr-dqn")))


def test_diverging_widens_a_gap_in_accuracy():
    common = {"seeds": range(50), "train": 1.0}
    rivals = [line("qr-dqn", test=0.71, **common), line("c51", test=0.69, **common)]
    page = page_of(line(**common), *rivals, line("hl-gauss", diverged=range(5), **common), seeds=50)
    rows = table(page, "Differences in gaps")
    assert "rank 1" in rows["qr-dqn"][OBSERVATION].detail
    assert "rank 4" in rows["hl-gauss"][OBSERVATION].detail
    assert rows["hl-gauss"][OBSERVATION].text == "+0.070 wider"  # A tenth of its runs have 1 in place of 0.3.


def test_a_diverged_run_keeps_the_worst_gap_when_it_is_read_on_all_actions():
    scores = {"accuracy_seen_all_actions_train": [0.75, 0], "accuracy_seen_all_actions_test": [0.5, 0]}
    frame = pd.DataFrame(scores | {"observation_gap_accuracy": [0.1, 1], "diverged": [False, True]})
    assert stand_ins(frame)["observation_gap_accuracy"].tolist() == [0.25, 1]


def test_a_wider_gap_than_that_of_a_line_that_learned_nothing_is_no_loss():
    page = page_of(line(train=0.2, test=0.19, noise=0.01), line("qr-dqn", test=0.8, noise=0.01))
    cell = table(page, "Differences in gaps")["qr-dqn"][OBSERVATION]
    assert (cell.text.endswith("wider"), cell.tone) == (True, "plain")
    assert "against dqn †, the gap is wider" in text_of(page)


@pytest.mark.parametrize("settings", [{"cql": 1.0}, {"gradient_steps": 200}, {"random_episodes": 2}], ids=str)
def test_bootstrapping_is_not_blamed_for_a_penalty_or_for_another_budget(settings):
    assert "perfect targets" not in text_of(page_of(line(settings=settings), line("q-regression")))


def test_what_else_differs_from_the_line_with_perfect_targets_is_named():
    page = page_of(line("qr-dqn"), line("q-regression", chosen={"learning_rate": 0.005}))
    assert "qr-dqn's own loss and the learning rates (0.001 for qr-dqn and 0.005 for q-regression)" in text_of(page)
    assert "also takes in" not in text_of(page_of(line(), line("q-regression")))


def test_a_block_that_is_alone_on_its_task_does_not_pass_for_the_plain_agent():
    page = page_of(line(block="CQL", settings={"cql": 1.0}), line(block="L2", task="corridor"))
    assert "for CQL: dqn" in text_of(page)


def test_a_block_that_is_named_after_a_setting_of_the_task_does_not_pass_for_an_agent():
    page = page_of(line(block="levels"), line(block="L2", settings={"l2": 0.01}))
    assert list(table(page, "Gaps"))[:2] == ["levels: dqn", "L2"]


def test_a_mean_error_that_a_few_runs_make_comes_with_the_typical_one():
    page = page_of(line(seeds=range(30), q_mse=np.r_[np.full(27, 3.0), np.full(3, 500.0)]), seeds=30)
    assert "IQM 2.00" in table(page, "Gaps")["dqn"][ACTION].detail
    assert "52.7 for dqn, IQM 3.00" in text_of(page)


def test_a_difference_says_when_it_rests_on_fewer_seeds_than_its_lines():
    page = page_of(line(noise=0.01), line("qr-dqn", seeds=range(3), noise=0.01))
    assert "3 pairs" in table(page, "Differences in gaps")["qr-dqn"][STATE].detail


def test_a_sweep_does_not_take_divergence_for_a_narrower_gap():
    lines = [
        line(task="corridor", task_arguments={"images_per_class": n}, point={"images_per_class": n}, diverged=lost)
        for n, lost in ((1, ()), (3, range(5)))
    ]
    finding = findings(page_of(*lines))[0]
    assert "is 0.640 † with 3 training images a class" in finding.headline
    assert "5 of 10 for dqn" in finding.evidence
