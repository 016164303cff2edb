"""An evaluation printed, in a notebook, as a frame, and stored."""

import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from evaluation.planting import noisy_q, planted, slippery, small_task, three_axes

import gengap
from gengap.evaluation import Evaluation


def wrong_on_test_images(task):
    return planted(task, lambda state, split: (state + (split == "test" and state < 3)) % 10)


def test_print_shows_the_gaps_that_the_task_has_and_the_whole_table_has_the_yardsticks():
    task = small_task("corridor")
    result = gengap.evaluate(task, policy=wrong_on_test_images(task))
    brief, whole = (" ".join(str(each).split()) for each in (result, result.table()))
    assert "accuracy 1.000 0.700 +0.300" in brief
    assert "observation accuracy +0.300 0.000 0.000" in whole
    assert "seen states accuracy 1.000 1.000 0.700 0.100 0.100" in whole
    assert "not measured" not in brief + whole


def test_a_notebook_gets_the_same_numbers_and_a_name_stays_text():
    task = replace(small_task("corridor"), name="<script>")
    html = gengap.evaluate(task, policy=wrong_on_test_images(task))._repr_html_()
    assert ">+0.300</td>" in html
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_the_frame_has_a_row_for_each_measure():
    task = small_task("corridor")
    result = gengap.evaluate(task, policy=wrong_on_test_images(task), experience=task.collect(episodes=2))
    frame = result.to_frame()
    assert frame["value"].to_dict() == result.measures()
    row = frame.loc["accuracy_seen_test"]
    assert list(row[["kind", "criterion", "row", "split", "weights"]]) == [
        "score",
        "accuracy",
        "seen",
        "test",
        "uniform",
    ]
    assert list(row[["value", "random", "constant"]]) == pytest.approx([0.7, 0.1, 0.1])


def test_an_unsound_hold_out_is_marked_in_every_output():
    for pair, sound in (((9, 9), False), ((9, 3), True)):
        task = small_task("corridor", held_out_actions=[pair], allow_unsound=True)
        result = gengap.evaluate(task, q=noisy_q(task))
        assert ("unsound" in str(result), "unsound" in result._repr_html_()) == (not sound, not sound)
        assert set(result.to_frame()["sound"]) == {sound}


def test_a_bare_policy_is_noted_where_it_mixes_the_axes():
    notes = gengap.evaluate(three_axes(), policy=lambda batch: np.zeros(len(batch))).notes
    assert "graded on all actions" in notes[0]


def test_mistakes_are_the_misjudged_observations_with_the_surest_first():
    task = small_task("corridor")

    def q(batch):
        # Right, except on class 4, where action 5 leads by the image's own noise.
        states = np.rint(batch[:, 0] * 16).astype(int)
        return np.eye(10)[states] + np.outer((states == 4) * (1 + batch[:, 2]), np.eye(10)[5])

    mistakes = gengap.evaluate(task, q=q).mistakes("test")
    images = task.observations(4, "test")
    images = images[np.argsort(-images[:, 2])]
    np.testing.assert_array_equal(task.observe(mistakes.rows, "test"), images)
    np.testing.assert_allclose(mistakes.margins, images[:, 2], atol=1e-6)
    assert (set(mistakes.states), set(mistakes.actions)) == ({4}, {5})
    # Going back from state 4 adds the eighth step and the seventh to an optimal six.
    np.testing.assert_allclose(mistakes.regrets, 0.99**6 + 0.99**7, rtol=1e-6)


def test_mistakes_of_one_margin_come_by_regret_and_then_in_their_own_order():
    task = small_task("four-rooms-all")
    result = gengap.evaluate(task, q=lambda batch: np.round(batch[:, :4] * 3) - 1)
    arrays, found = result.to_arrays(), result.mistakes("test")
    arrays["test_observation_margins"] -= 1  # Margins can be negative, where the best action is held out.
    lowered = Evaluation.from_arrays(task, arrays).mistakes("test")
    for each in (found, lowered):
        keys = list(zip(-each.margins, -each.regrets, each.states, strict=True))
        assert keys == sorted(keys)
    assert lowered.margins.min() < 0 < lowered.margins.max()
    assert len(set(found.margins)) < len(set(zip(found.margins, found.regrets, strict=True))) < len(found)


@pytest.mark.parametrize("kind", ["q", "policy"])
def test_an_evaluation_comes_back_from_its_arrays(kind):
    task = slippery()
    agent = noisy_q(task) if kind == "q" else lambda batch: noisy_q(task)(batch).argmax(axis=1)
    result = gengap.evaluate(task, **{kind: agent}, experience=task.collect(episodes=2))
    file = io.BytesIO()
    np.savez(file, **result.to_arrays())
    file.seek(0)
    loaded = Evaluation.from_arrays(task, np.load(file, allow_pickle=False))
    assert loaded.measures() == result.measures()
    assert str(loaded) == str(result)
    np.testing.assert_array_equal(loaded.mistakes().rows, result.mistakes().rows)


def test_the_first_format_still_loads_and_holds_what_is_measured_today():
    task = small_task("corridor-actions")
    with np.load(Path(__file__).with_name("evaluation-v1.npz")) as arrays:
        stored = Evaluation.from_arrays(task, arrays)
    fresh = gengap.evaluate(task, q=noisy_q(task), experience=task.collect(episodes=2))
    assert stored.measures() == pytest.approx(fresh.measures())


def test_arrays_of_another_task_or_format_or_with_a_part_missing_are_refused():
    task = small_task("corridor")
    arrays = gengap.evaluate(task, q=noisy_q(task)).to_arrays()
    with pytest.raises(gengap.InputError, match="another task"):
        Evaluation.from_arrays(small_task("corridor", seed=1), arrays)
    with pytest.raises(gengap.InputError, match="Upgrade"):
        Evaluation.from_arrays(task, {**arrays, "version": np.array(3)})
    del arrays["test_seen_policy"]
    with pytest.raises(gengap.InputError, match="incomplete"):
        Evaluation.from_arrays(task, arrays)


def test_grading_imports_no_framework():
    code = (
        "import sys, gengap, gengap.adapters\n"
        "print(gengap.evaluate(gengap.make_task('corridor'), q=lambda batch: batch[:, :10]))\n"
        "assert not {'jax', 'torch', 'matplotlib', 'stable_baselines3', 'd3rlpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_a_held_out_action_that_is_blocked_and_so_not_graded_is_noted():
    task = slippery()
    assert any("(1, 2)" in note for note in gengap.evaluate(task, q=noisy_q(task)).notes)


@pytest.mark.parametrize(("wrong_states", "noted"), [(0, False), (1, False), (2, True)])
def test_print_says_when_training_accuracy_is_under_nine_tenths(wrong_states, noted):
    task = small_task("corridor")
    agent = planted(task, lambda state, split: state + (state < wrong_states))
    for experience in (None, task.collect()):
        result = gengap.evaluate(task, policy=agent, experience=experience)
        assert len(result.notes) == noted
        text = " ".join(str(result).split())
        assert ("Training accuracy is 0.800: the agent did not fit" in text) == noted
        assert ("this very task" in text) == (noted and experience is None)


def test_the_first_formats_flag_for_values_that_change_becomes_a_note():
    with np.load(Path(__file__).with_name("evaluation-v1.npz")) as arrays:
        stored = Evaluation.from_arrays(small_task("corridor-actions"), {**arrays, "repeatable": np.array(False)})
    assert "dropout" in stored.notes[0]


def test_what_was_assumed_in_reading_the_mdp_is_noted():
    mdp = gengap.TabularMDP([[0, 1], [1, 1]], [[-1, 1], [0, 0]])  # State 1 is a goal, but is not listed as terminal.
    notes = gengap.evaluate(small_task(mdp), policy=lambda batch: np.ones(len(batch))).notes
    assert [note.partition(":")[0] for note in notes] == ["Taken as terminal, though not listed"]
