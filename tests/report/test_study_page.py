"""The study report says what planted numbers make true."""

from dataclasses import replace

import numpy as np
import pytest
from report.planted import findings, line, notes, study, table
from scipy import stats

from gengap.report.document.blocks import Figure, Finding, Note, Table
from gengap.report.document.export import export_page
from gengap.report.pages.study.page import study_page
from gengap.studies import FailedRun

OBSERVATION, STATE = "Observation gap accuracy", "State gap accuracy"
ACTION, CHOICE = "Action gap q MSE", "Action gap false-choice rate"
WOBBLE = np.linspace(-0.01, 0.01, 10)  # Sums to 0, and keeps differences from being all alike.


def page_of(*lines, **keywords):
    return study_page(study(*lines, **keywords))


def headline(page, words):
    (found,) = [finding for finding in findings(page) if words in finding.headline]
    return found


def test_a_gap_has_its_t_interval_and_its_held_out_score():
    # Gaps 0.4, 0.3, 0.2: the standard error is 0.1 / sqrt(3), and t(2) = 4.303, so the half-width is 0.248.
    page = page_of(line(seeds=range(3), train=1.0, test=np.array([0.6, 0.7, 0.8])), seeds=3)
    assert str(table(page, "Gaps")["dqn"][OBSERVATION]) == "0.300 [0.052, 0.548] held out 0.700"


def test_an_axis_that_the_task_lacks_has_no_column_and_is_never_zero():
    rows = table(page_of(line(task="corridor")), "Gaps")
    assert list(rows["dqn"]) == ["Agent", OBSERVATION, "Training data accuracy", "Seeds"]
    assert rows["random policy"][OBSERVATION].detail == "held out 0.100"  # One of ten actions is optimal.


def test_an_agent_without_values_gets_its_action_gap_from_false_choices():
    page = page_of(line(), line("mine:train", q_mse=None, false_choice=0.25))
    row = table(page, "Gaps")["mine:train"]
    assert (row[ACTION].text, row[CHOICE].text) == ("not measured", "0.250")
    assert "0.250 for mine:train" in headline(page, "gap in false-choice").headline


def test_a_measure_that_only_some_runs_have_is_not_averaged_over_those():
    partly = line(q_mse=np.array([np.nan] + [4.0] * 9))
    assert table(page_of(partly, line("qr-dqn")), "Gaps")["dqn"][ACTION].text == "not measured"


def test_the_interval_of_an_accuracy_stays_within_0_and_1():
    # The half-width is 12.706 × 0.2.
    page = page_of(line(seeds=range(2), test=np.array([0.5, 0.9])), seeds=2)
    assert str(table(page, "Held-out scores")["dqn"]["Test observations accuracy"]) == "0.700 [0.000, 1.000]"


def test_a_page_opens_with_a_finding_and_a_figure_and_folds_its_tables():
    for page in (page_of(line()), field(**WINNER), page_of(line(), line(task="corridor"))):
        assert [type(block) for block in page.body[:2]] == [Finding, Figure]
        assert not any(isinstance(block, Table) for block in page.body)


def test_two_lines_that_differ_lead_with_their_largest_difference_and_its_figure():
    lead, figure = page_of(line(test=0.7), line("qr-dqn", test=0.2 + WOBBLE)).body[:2]
    assert lead.headline == "qr-dqn does worse than dqn in test accuracy: 0.200 against 0.700."
    assert figure.name == "scores"
    assert " than " not in page_of(line(test=0.7), line("qr-dqn", test=0.7 + WOBBLE)).body[0].headline


def test_what_the_grader_noted_of_a_run_is_on_the_page_and_in_its_export(tmp_path):
    noted = line()
    noted.frame["grading_notes"] = np.where(noted.frame["seed"] < 3, "The policy is stochastic.", "")
    page = page_of(noted)
    assert "(3 of 10 runs): The policy is stochastic." in notes(page)
    kinds = [type(block) for block in page.body]
    assert Finding not in kinds[kinds.index(Note) :]
    export_page(replace(page, body=[block for block in page.body if isinstance(block, Note)]), tmp_path)
    assert "The policy is stochastic." in (tmp_path / "notes.tex").read_text()


def test_a_diverged_run_stays_in_the_mean_and_is_counted():
    page = page_of(line(train=1.0, test=0.8, diverged=[4]))
    row = table(page, "Gaps")["dqn"]
    assert row["Training data accuracy"].text == "0.900"
    assert str(row[ACTION]) == "∞ IQM 3.00 held out ∞"
    assert str(row["Seeds"]) == "10 1 diverged"
    assert "1 of 10 for dqn" in headline(page, "diverged").evidence


def test_one_seed_gives_no_interval_and_no_verdict():
    page = page_of(line(seeds=[0]), line("qr-dqn", seeds=[0], test=0.9), seeds=1)
    assert str(table(page, "Gaps")["dqn"][OBSERVATION]) == "0.280 held out 0.700"
    assert str(table(page, "Differences in gaps")["qr-dqn"][OBSERVATION]) == "−0.200 one seed"


def test_an_unfinished_study_says_so_and_keeps_its_empty_lines():
    page = page_of(line(seeds=range(4)), line("qr-dqn", seeds=[]), line(task="corridor", seeds=[]))
    assert "4 of its 30 runs" in notes(page)
    assert page.title.startswith("Unfinished (4 of 30 runs)")
    assert table(page, "Gaps on four-rooms-all")["qr-dqn"][OBSERVATION].text == "no run yet"


def test_a_study_with_no_run_has_no_finding():
    assert findings(page_of(line(seeds=[]), line("qr-dqn", seeds=[]))) == []


def test_failures_and_damage_are_announced():
    failure = FailedRun("id", "", "dqn", 3, "ZeroDivisionError", "Traceback")
    text = notes(page_of(line(), failures=[failure], damaged=["loose/x.json.gz"]))
    assert "1 run failed" in text
    assert "loose/x.json.gz" in text


def test_an_unsound_hold_out_is_marked_on_every_figure_and_table():
    # Action 3 is the only optimal one in state 3.
    arguments = {"held_out_actions": ((3, 3),), "allow_unsound": True}
    page = page_of(*(line(agent, task="corridor", task_arguments=arguments) for agent in ("dqn", "qr-dqn")))
    assert "unsound" in notes(page)
    titles = [block.title for block in page.blocks() if hasattr(block, "caption") and block.name != "runs"]
    assert len(titles) > 5
    assert all("unsound" in title for title in titles)


def test_differences_pair_runs_by_task_and_not_by_position():
    luck = np.linspace(0.5, 0.9, 10)
    first, second = line(test=luck), line("qr-dqn", seeds=range(9, 3, -1), test=luck[9:3:-1] + 0.02)
    cell = table(page_of(first, second), "Differences in held-out")["qr-dqn"]["Test observations accuracy"]
    assert cell.text == "+0.020 better"


def test_holms_correction_takes_back_a_marginal_win():
    gain = 0.006 + WOBBLE
    raw = stats.ttest_1samp(gain, 0).pvalue
    assert 0.05 / 3 < raw < 0.05
    rival = line("qr-dqn", test=0.7 + gain)
    assert "narrower" in table(page_of(line(), rival), "Differences in gaps")["qr-dqn"][OBSERVATION].text
    among_three = table(page_of(line(), rival, line("c51"), line("hl-gauss")), "Differences in gaps")["qr-dqn"]
    assert among_three[OBSERVATION].text == "−0.006"
    assert f"p = {3 * raw:.3f}" in among_three[OBSERVATION].detail


def test_lines_on_different_tasks_are_never_compared():
    page = page_of(line(task="corridor"), line("qr-dqn", task="four-rooms"))
    assert not any(
        "Differences" in getattr(block, "title", "") for block in page.blocks() if not isinstance(block, str)
    )


def test_captions_say_what_was_chosen_and_on_which_split():
    page = page_of(line(chosen={"learning_rate": 0.005}), line("qr-dqn", chosen={"learning_rate": 0.0001}))
    (curves,) = [block for block in page.blocks() if isinstance(block, Figure) and "curves" in block.title]
    for words in ("10 seeds", "95% t", "validation accuracy, on separate seeds", "learning_rate=0.0001 for qr-dqn"):
        assert words in curves.caption


def test_tuning_on_the_studys_own_seeds_is_not_called_separate():
    tuned = line(chosen={"learning_rate": 0.005})
    page = page_of(replace(tuned, tuning=tuned.frame))
    captions = " ".join(getattr(block, "caption", "") for block in page.blocks())
    assert "on these same seeds" in captions
    assert "separate seeds" not in captions


def test_offline_and_online_curves_never_share_an_axis():
    lines = [line(point={"regime": regime}, settings={"regime": regime}) for regime in ("offline", "online")]
    figures = [block for block in page_of(*lines).blocks() if isinstance(block, Figure) and "curves" in block.title]
    assert [[label for label, _ in figure.legend] for figure in figures] == [["offline"], ["online"]]


def field(**rival):
    """DQN, two lines just like it, and a rival, each in a block of its own."""
    return page_of(*(line(block=name, point={}) for name in ("DQN", "B", "C")), line(block="Rival", point={}, **rival))


WINNER = {"test": 0.8 + WOBBLE, "states": 0.6 + WOBBLE, "q_mse": 2 + WOBBLE, "false_choice": 0.1 + WOBBLE}


def test_a_line_that_wins_every_axis_is_named():
    assert findings(field(**WINNER))[0].headline == "Rival beats DQN on every axis at once."


@pytest.mark.parametrize("tie", [{"test": 0.7}, {"states": 0.5}, {"q_mse": 4.0, "false_choice": 0.2}])
def test_two_axes_are_not_three(tie):
    answer = findings(field(**WINNER | tie))[0]
    assert answer.headline == "Nothing is shown to beat DQN on every axis at once."
    assert "no rival wins more than 2 of the 3 axes: Rival wins on" in answer.evidence


def test_a_win_by_false_choices_alone_carries_its_proviso():
    answer = findings(field(**WINNER | {"q_mse": 300 + WOBBLE}))[0]
    assert "one of an axis's two criteria" in answer.headline
    assert "state and action (by false-choice rate), but is worse in q MSE on held-out actions" in answer.evidence


def test_learning_nothing_wins_nothing_although_every_gap_vanishes():
    page = field(train=0.3, test=0.3 + WOBBLE, states=0.3 + WOBBLE, q_mse=4.0, false_choice=0.1 + WOBBLE)
    assert findings(page)[0].headline == "Nothing is shown to beat DQN on every axis at once."
    assert "rank" not in table(page, "Differences in gaps")["Rival †"][OBSERVATION].detail


def test_ranks_put_high_accuracy_and_low_error_first_and_ignore_one_blow_up():
    rows = table(field(test=0.6, q_mse=np.array([1e8] + [2.0] * 9)), "Differences in held-out scores")
    ranks = {name: [cell.detail.split()[-1] for cell in list(row.values())[1:4]] for name, row in rows.items()}
    assert ranks["Rival"] == ["4", "1", "1"]
    assert ranks["DQN"] == ["1", "1", "2"]


def test_a_gap_splits_into_what_perfect_targets_leave_and_what_bootstrapping_adds():
    page = page_of(line(train=1.0, test=0.6), line("q-regression", train=1.0, test=0.7 + WOBBLE))
    finding = headline(page, "perfect targets")
    assert finding.headline == "With perfect targets, 75% of dqn's observation gap remains."  # 0.3 of 0.4.
    assert "observation gap +0.100 [" in finding.evidence


@pytest.mark.parametrize("other", [{"width": 512}, {"clip_norm": 1.0}, {"log_policy": "optimal"}])
def test_a_yardstick_that_learns_in_another_way_explains_nothing(other):
    page = page_of(line(settings=other), line("q-regression", test=0.8))
    assert not any("perfect targets" in finding.headline for finding in findings(page))


def test_a_line_trained_on_ground_truth_is_no_rival():
    lines = [line(block=name, point={}) for name in "ABCD"]
    page = page_of(line("q-regression", block="Truth", point={}, **WINNER), *lines)
    assert findings(page)[0].headline == "Nothing is shown to beat A on every axis at once."
    scores = page.body[1].panels[0].draw  # What the verdict is by.
    assert (scores.args[0][0].name, scores.keywords["reference"]) == ("(Truth)", pytest.approx(0.7))


def test_a_sweep_of_images_gives_the_gap_at_each_size_in_order():
    lines = [
        line(agent, task="corridor", task_arguments={"images_per_class": size}, train=1.0, test=test + bonus,
             point={"agent": agent, "images_per_class": size})
        for agent, bonus in (("dqn", 0.0), ("qr-dqn", 0.05))
        for size, test in ((30, 0.9), (1, 0.4), (3, 0.6))
    ]  # fmt: skip
    rows = table(page_of(*lines), "The observation gap against")
    assert {name: [cell.text for cell in row.values()][1:] for name, row in rows.items()} == {
        "dqn": ["0.600", "0.400", "0.100"],
        "qr-dqn": ["0.550", "0.350", "0.050"],
    }


@pytest.mark.slow
def test_a_large_study_keeps_every_line_in_its_tables_but_few_figures():
    sizes = range(1, 16)
    lines = [line(task="corridor", task_arguments={"corruption": size / 20}, seeds=range(2)) for size in sizes]
    page = page_of(*lines)
    assert all("dqn" in table(page, f"Gaps on corridor, corruption={size / 20:g}") for size in sizes)
    assert sum(len(block.panels) for block in page.blocks() if isinstance(block, Figure)) < 50


def test_a_study_from_several_devices_says_which_trained_each_line():
    results = study(replace(line(), devices=("cpu",)), replace(line("qr-dqn"), devices=("H100", "cpu")))
    assert all("Trained on" not in row for row in table(study_page(results), "Settings and seeds").values())
    mixed = replace(results, provenance=results.provenance | {"devices": ["H100", "cpu"]})
    rows = table(study_page(mixed), "Settings and seeds").values()
    assert [str(row["Trained on"]) for row in rows] == ["cpu", "H100 and cpu"]


def test_a_difference_that_is_not_significant_says_what_the_seeds_could_have_shown():
    page = page_of(line(), line("qr-dqn", test=0.7 + 10 * WOBBLE))
    # Ten pairs have 80% power at 0.996 standard deviations (Cohen's tables give d = 1.0), and this one is 0.0673.
    assert "may miss under 0.067" in table(page, "Differences in gaps")["qr-dqn"][OBSERVATION].detail
    assert "these seeds may miss an effect under 0.067" in headline(page, "observation gap").evidence


def test_a_critic_is_scored_on_what_the_task_holds_out():
    own = line()
    scores = {"seen_train": 2.0, "seen_test": 2.0, "test_levels_train": 50.0}
    for cell, value in scores.items():
        own.frame[f"critic_mse_{cell}"] = value
    own.frame["level_gap_critic_mse"] = 48.0
    [row] = table(study_page(study(own)), "Further numbers").values()
    shown = {column.split()[1]: cell.text for column, cell in row.items() if "critic" in column}
    assert shown == {"data": "2.00", "levels": "50.0"}  # Training data and test levels, but no test observations.
