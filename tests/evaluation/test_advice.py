"""Remedies bring the return that is worked out here by hand, and the next step is one that this user can take."""

import numpy as np
import pytest
from evaluation.planting import noisy_q, planted, small_task

import gengap
from gengap.evaluation import result as result_module
from gengap.evaluation.returns.next_steps import TrainedBy

HORIZON = 20
DQN = TrainedBy("gengap", "dqn", "gradient_steps", 500, is_plain=True)
SB3 = TrainedBy("sb3", budget="total_timesteps", length=3000)


def door(**options):
    """One state. Action 0 stays there, and action 1 ends the episode. Each step costs 1."""
    return small_task(gengap.TabularMDP([[0, 1], [1, 1]], [[-1, -1], [0, 0]], terminal=[1]), horizon=HORIZON, **options)


def return_at_door(leaving):
    return -(1 - (1 - leaving) ** HORIZON) / leaving  # Step n is taken with chance (1 - leaving)^(n - 1).


def test_sampling_frees_a_looping_agent_by_as_much_as_the_softmax_leaves():
    found = gengap.evaluate(door(), q=lambda batch: np.tile([1.0, 0.0], (len(batch), 1))).diagnose()
    sampling = found.tried["sampling"]
    assert (found.expected_return, sampling.setting) == (-HORIZON, 10)  # Here, the hotter the better.
    assert sampling.expected_return == pytest.approx(return_at_door(1 / (1 + np.exp(1 / 10))))
    assert found.advice.endswith("its return would be -2.11 if it sampled from a softmax at temperature 10.")


def test_a_bare_policy_is_freed_by_random_actions():
    sampling = gengap.evaluate(door(), policy=lambda batch: np.zeros(len(batch))).diagnose().tried["sampling"]
    assert (sampling.setting, sampling.expected_return) == (0.3, pytest.approx(return_at_door(0.3 / 2)))


def test_the_temperature_is_chosen_without_a_look_at_the_test():
    task = door()
    leaves_in_validation = planted(task, lambda state, split: [0, 1] if split == "validation" else [1, 0])
    found = gengap.evaluate(task, q=leaves_in_validation).diagnose()
    assert (found.expected_return, found.tried) == (-HORIZON, {})


def test_masking_gives_the_return_of_the_best_rated_action_that_training_took():
    mdp = gengap.TabularMDP([[1, 1, 1], [1, 1, 1]], [[0, -1, -9], [0, 0, 0]], terminal=[1])
    task = small_task(mdp, held_out_actions=[(0, 2)])
    found = gengap.evaluate(task, q=lambda batch: np.tile([0.0, 1.0, 2.0], (len(batch), 1))).diagnose()
    assert (found.largest, found.expected_return, found.tried["masking"].expected_return) == ("action", -9, -1)
    assert "-1.000 if the actions that training never took were masked" in found.advice


def test_mending_finds_a_mistake_that_an_earlier_one_hides():
    task = small_task("corridor")

    def mending(*wrong):
        policy = planted(task, lambda state, split: (state + (state in wrong)) % 10)
        return gengap.evaluate(task, policy=policy).diagnose().tried.get("mending")

    assert (mending(3, 7).states, mending(3, 7).expected_return) == ((3, 7), -10)
    assert mending(1, 3, 5, 7) is None  # Any three leave it stuck.


def test_remedies_are_tried_once_and_only_for_a_diagnosis_that_has_a_loss(monkeypatch):
    calls = []
    monkeypatch.setattr(result_module, "try_remedies", lambda table: calls.append(table) or {})
    perfect = gengap.evaluate(door(), policy=lambda batch: np.ones(len(batch)))
    stuck = gengap.evaluate(door(), policy=lambda batch: np.zeros(len(batch)))
    stuck.measures(), stuck.to_arrays()
    assert (perfect.diagnose().advice, calls) == ("", [])
    stuck.diagnose(), str(stuck)
    assert len(calls) == 1


def advice_for(result, trained_by):
    result.trained_by = trained_by
    return result.diagnose().advice


def test_a_poor_fit_is_told_to_train_longer_in_the_words_of_its_own_trainer():
    result = gengap.evaluate(door(), policy=lambda batch: np.zeros(len(batch)))
    assert advice_for(result, DQN).startswith("Train for longer, with gradient_steps=2_000: its training accuracy is 0")
    assert advice_for(result, SB3).startswith("Train for longer, with total_timesteps=12_000:")


@pytest.mark.parametrize(("view", "step"), [("map", 'view="centred"'), ("centred", "it has seen 2, so try 20")])
def test_an_agent_that_fails_new_levels_is_told_what_it_can_change(view, step):
    task = gengap.make_task("mazes", levels=2, test_levels=3, validation_levels=0, view=view)
    q_star, new = task.truth.q_star, task.levels.states("test")
    result = gengap.evaluate(task, q=planted(task, lambda state, split: q_star[state] * (-1 if new[state] else 1)))
    for trained_by in (DQN, DQN._replace(agent="ppo"), SB3, TrainedBy()):
        advice = advice_for(result, trained_by)
        assert step in advice
        assert ("recipe" in advice, "studies" in advice) == (trained_by == DQN and view == "centred",) * 2
        assert advice.count(". ") < 3


def test_an_agent_with_no_training_levels_is_not_told_to_multiply_them():
    task = gengap.make_task("mazes", levels=0, test_levels=2, validation_levels=0, view="text")
    result = gengap.evaluate(task, policy=lambda prompts: np.zeros(len(prompts)))
    assert "make the task with levels=100" in str(result)
    assert "fine-tune" in advice_for(result, TrainedBy("chat"))


@pytest.mark.parametrize(("slips", "step"), [(0, "so try images_per_class=4."), (0.2, "Train for longer")])
def test_more_images_are_advised_only_as_far_as_the_dataset_goes_and_only_after_a_fit(slips, step):
    task = small_task("corridor")  # Its dataset has 5 training images of some classes.

    def chances(state, split):
        wrong = 0.9 if split == "test" else slips
        return (1 - wrong) * np.eye(10)[state] + wrong * np.eye(10)[state - 1]

    found = gengap.evaluate(task, policy=planted(task, chances)).diagnose()
    assert found.largest == "observation"
    assert step in found.remedy


def test_an_agent_that_cannot_see_the_cue_at_the_turn_is_told_to_get_a_memory():
    task = gengap.make_task("t-maze:length=3")
    result = gengap.evaluate(task, q=planted(task, lambda state, split: task.truth.q_star[state]))
    assert advice_for(result, SB3).startswith("Give it a memory, such as sb3-contrib's RecurrentPPO")
    assert result.diagnose().tried == {}  # Its one mistake is where two states look alike, so it cannot be mended.


def test_the_printout_fits_a_screen_and_keeps_the_start_of_every_note():
    task = small_task("four-rooms-all")
    result = gengap.evaluate(task, q=noisy_q(task))
    for place in range(3):
        result.add_note(f"Warning {place} is short. " + "Its reasons are long. " * 15)
    lines = str(result).splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    assert all(f"Warning {place} is short." in str(result) for place in range(3))
    assert lines[-1] == "print(result.table()) shows every score, and the notes in full."
    assert " ".join(str(result.table()).split()).count("Its reasons are long.") == 45


def test_the_gap_whose_cause_loses_the_most_is_printed_first():
    task = small_task("corridor-actions")
    held_out = task.holdout.graded_actions
    q = planted(task, lambda state, split: task.truth.q_star[state] + 50 * held_out[state])
    rows = str(gengap.evaluate(task, q=q)).split("\n\n")[1].splitlines()
    assert [row.split()[0] for row in rows] == ["Kind", "action", "observation", "accuracy"]
