import math

import numpy as np
import pytest
from evaluation.planting import noisy_q, small_task, three_axes

import gengap
from gengap.evaluation import describe_measure, diverged_measures, yardsticks
from gengap.studies.store.record import Record
from gengap.studies.store.table import to_frame


def test_the_random_yardstick_is_chance_among_the_actions_on_offer():
    random = yardsticks(small_task("corridor-actions"))["random"]
    assert random["accuracy_seen_test"] == pytest.approx((1 / 10 + 9 * (1 / 9)) / 10)  # State 0 keeps all ten actions.
    assert random["accuracy_seen_all_actions_test"] == pytest.approx(1 / 10)
    assert random["false_choice_held_out_actions_train"] == pytest.approx(1 / 10)
    assert not any("mse" in name for name in random)


def test_for_bare_policies_the_random_yardstick_is_the_uniform_policy():
    task = three_axes()
    uniform = gengap.evaluate(task, policy=lambda batch: np.full((len(batch), 4), 0.25))
    expected = {name: value for name, value in uniform.measures().items() if not name.startswith(("ceiling", "lost"))}
    assert yardsticks(task, ranks_actions=False)["random"] == pytest.approx(expected)


def test_no_constant_beats_the_constant_yardstick_in_seen_states():
    task = small_task("four-rooms")
    constant = yardsticks(task)["constant"]
    actions = [gengap.evaluate(task, policy=lambda batch, a=a: np.full(len(batch), a)) for a in range(4)]
    best = max(actions, key=lambda result: result.score("accuracy"))
    assert constant["accuracy_seen_test"] == best.score("accuracy")
    assert constant["state_gap_accuracy"] == best.gap("state")
    assert constant["accuracy_held_out_states_train"] == 0.5  # Down is best in four of the eight, right in the rest.
    assert constant["value_mse_seen_train"] == pytest.approx(task.truth.v_star[task.holdout.seen_states].var())
    assert constant["q_mse_seen_train"] == pytest.approx(task.truth.q_star[task.holdout.seen_states].var())
    assert constant["observation_gap_q_mse"] == 0


@pytest.mark.parametrize("has_values", [True, False])
@pytest.mark.parametrize("experience_given", [True, False])
def test_a_diverged_run_has_the_columns_of_a_healthy_one(experience_given, has_values):
    task = three_axes()
    q = noisy_q(task)
    q.has_values = has_values
    healthy = gengap.evaluate(task, q=q, experience=task.collect(episodes=3) if experience_given else None)
    assert list(diverged_measures(task, experience_given, has_values)) == list(healthy.measures())


def test_a_diverged_run_ranks_worst():
    measures = diverged_measures(small_task("corridor-actions"))
    assert measures["accuracy_seen_test"] == measures["success_test"] == 0
    assert measures["observation_gap_accuracy"] == measures["observation_gap_success"] == 1
    assert measures["observation_gap_return"] == 90
    assert measures["false_choice_seen_test"] == measures["action_gap_false_choice_experience"] == 1
    assert measures["regret_seen_train"] == measures["action_gap_q_mse"] == math.inf
    assert measures["return_test"] == measures["mc_return_train"] == -100
    assert measures["optimal_return"] == -10


def test_a_diverged_run_that_was_stored_with_gaps_of_0_is_read_with_the_worst():
    gaps = ("level_gap_accuracy", "shift_gap_accuracy@noise:0.2")
    rows = [
        {"step": 1, "updates": 1, "diverged": False, "accuracy_seen_test": 0.5, **dict.fromkeys(gaps, 0.0)},
        {"step": 2, "updates": 2, "diverged": True, "accuracy_seen_test": 0.0, **dict.fromkeys(gaps, 0.0)},
    ]
    frame = to_frame([({"run_id": "a"}, Record.from_rows("a", {}, rows))])
    assert frame[["accuracy_seen_test", *gaps]].to_numpy().tolist() == [[0.5, 0, 0], [0, 1, 1]]


@pytest.mark.parametrize(
    ("name", "criterion", "split", "is_gap", "is_error", "higher_is_better"),
    [
        ("accuracy_held_out_states_validation", "accuracy", "validation", False, False, True),
        ("observation_gap_accuracy_experience", "accuracy", None, True, False, False),
        ("paper_action_gap_q_mse", "q_mse", None, True, True, False),
        ("false_choice_seen_train", "false_choice", "train", False, False, False),
        ("mc_return_test", "return", "test", False, False, True),
    ],
)
def test_a_measures_name_tells_what_it_is(name, criterion, split, is_gap, is_error, higher_is_better):
    measure = describe_measure(name)
    assert (measure.criterion, measure.split, measure.is_gap) == (criterion, split, is_gap)
    assert (measure.is_error, measure.higher_is_better) == (is_error, higher_is_better)


def test_a_misspelt_measure_gets_its_nearest_match():
    with pytest.raises(gengap.InputError, match="Did you mean 'accuracy_seen_test'"):
        describe_measure("acuracy_seen_test")
