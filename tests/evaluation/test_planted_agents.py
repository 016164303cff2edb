"""Agents with a known fault get the grade that arithmetic gives them."""

import numpy as np
import pytest
from evaluation.planting import planted, small_task, three_axes

import gengap
from gengap.evaluation import describe_measure

CRITERIA = ("accuracy", "regret", "value_mse", "q_mse", "false_choice")


def gaps(result, axis):
    criteria = ("q_mse", "false_choice") if axis == "action" else CRITERIA
    return [result.gap(axis, criterion, weights) for criterion in criteria for weights in ("uniform", "experience")]


def grade(answer):
    task = three_axes()
    return gengap.evaluate(task, q=planted(task, answer), experience=task.collect(episodes=3))


def misled(state):
    """q*, but with the worst seen action raised by 100, which makes it the greedy one."""
    task = three_axes()
    values = task.truth.q_star[state].copy()
    values[np.where(task.holdout.held_out_actions[state], np.inf, values).argmin()] += 100
    return values


def test_an_oracle_has_no_error_and_no_gap():
    result = grade(lambda state, split: three_axes().truth.q_star[state])
    for name, value in result.measures().items():
        measure = describe_measure(name)
        if measure.criterion == "return" and measure.kind not in ("loss", "gap"):
            assert measure.start == "any" or value == pytest.approx(result.optimal_return), name
        else:
            assert value == pytest.approx(float(measure.criterion in ("accuracy", "success") and not measure.is_gap)), (
                name
            )


def test_an_agent_wrong_only_on_test_images_has_only_an_observation_gap():
    q_star = three_axes().truth.q_star
    result = grade(lambda state, split: misled(state) if split == "test" else q_star[state])
    assert result.gap("observation") == 1
    assert result.score("accuracy", observations="validation") == 1
    assert gaps(result, "state") + gaps(result, "action") == pytest.approx([0] * 14, abs=1e-12)
    # The paper's state gap takes its held-out states on test images, so it picks this fault up too.
    assert result.gap("paper_state") == result.gap("held_out_state_observation") == 1


def test_an_agent_wrong_only_in_held_out_states_has_only_a_state_gap():
    task = three_axes()
    held_out = task.holdout.held_out_states
    result = grade(lambda state, split: misled(state) if held_out[state] else task.truth.q_star[state])
    assert result.gap("state") == 1
    assert result.gap("state", "q_mse") == pytest.approx(100**2 / 4)  # One action of four is off by 100.
    assert result.gap("state", "false_choice") == pytest.approx(1 / 3)  # One of three non-optimal actions is chosen.
    assert result.gap("state", "regret") == pytest.approx(np.ptp(task.truth.q_star[held_out], axis=1).mean())
    assert gaps(result, "observation") + gaps(result, "action") == pytest.approx([0] * 14, abs=1e-12)


def test_an_agent_wrong_only_on_held_out_actions_has_only_an_action_gap():
    task = three_axes()
    held_out = task.holdout.held_out_actions
    result = grade(lambda state, split: task.truth.q_star[state] + 100 * held_out[state])
    assert result.gap("action") == pytest.approx(100**2)
    assert result.gap("action", "false_choice") == 1
    assert gaps(result, "observation") + gaps(result, "state") == pytest.approx([0] * 20, abs=1e-12)
    assert result.gap("paper_action") == pytest.approx(0, abs=1e-9)
    # Left free, it takes the held-out action in every state that has one.
    assert result.score("accuracy") == 1
    assert result.score("accuracy", actions="all") == pytest.approx(1 - held_out.sum() / 39)
    assert result.gap("state", actions="all") == pytest.approx(-held_out.sum() / 39)


def test_an_error_that_depends_on_the_state_alone_is_no_action_gap():
    q_star = three_axes().truth.q_star
    result = grade(lambda state, split: q_star[state] + state)
    assert result.score("q_mse", actions="held_out") != pytest.approx(result.score("q_mse"))
    assert gaps(result, "action") == pytest.approx([0] * 4, abs=1e-9)


def test_ties_go_to_the_lowest_action():
    result = gengap.evaluate(small_task("corridor"), q=lambda batch: np.zeros((len(batch), 10)))
    np.testing.assert_array_equal(result.state_scores("accuracy"), [1, *[0] * 9, np.nan])


def test_any_of_several_optimal_actions_counts():
    mdp = gengap.TabularMDP(np.ones((2, 3), dtype=int), [[1.0, 0.0, 1.0], [0, 0, 0]], terminal=[1])
    result = gengap.evaluate(small_task(mdp), policy=lambda batch: np.full(len(batch), 2))
    assert (result.score("accuracy"), result.score("regret"), result.score("false_choice")) == (1, 0, 0)


def test_a_stochastic_policy_scores_the_probability_it_gives_the_optimal_action():
    task = small_task("corridor-actions")
    result = gengap.evaluate(task, policy=planted(task, lambda state, split: 0.03 + 0.7 * np.eye(10)[state]))
    assert result.score("accuracy") == result.score("accuracy", actions="all") == pytest.approx(0.73)
    assert result.score("false_choice", actions="held_out") == pytest.approx(0.03)


def test_a_policy_of_actions_is_graded_like_the_values_it_is_greedy_in():
    task = three_axes()
    q = planted(task, lambda state, split: misled(state) if state % 3 and split == "test" else task.truth.q_star[state])
    by_policy = gengap.evaluate(task, policy=lambda batch: q(batch).argmax(axis=1)).measures()
    by_values = gengap.evaluate(task, q=q).measures()
    assert 0 < by_policy["accuracy_seen_test"] < 1
    assert by_policy == pytest.approx({name: value for name, value in by_values.items() if "mse" not in name})
