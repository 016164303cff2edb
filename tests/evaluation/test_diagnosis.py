"""Agents that are perfect but for one cause lose all their return to that cause."""

import numpy as np
import pytest
from evaluation.planting import level_task, noisy_q, planted, played, policy_table, slippery, small_task

import gengap
from gengap.evaluation import Diagnosis

# From state 0, action 0 reaches the end through state 1 or the held-out state 2, and so is blocked. Action 1 goes
# through state 1 alone. Both are optimal, and action 0 is optimal in states 1 and 2. Action 2 is held out in state 1.
REWARDS = [[0, 0, -16], [0, -1, -2], [0, -8, -8], [0, 0, 0]]


def fork():
    transitions = np.zeros((4, 3, 4))
    transitions[0] = [[0, 0.5, 0.5, 0], [0, 1, 0, 0], [0, 1, 0, 0]]
    transitions[1:, :, 3] = 1
    mdp = gengap.TabularMDP(transitions, REWARDS, terminal=[3])
    return small_task(mdp, held_out_states=[2], held_out_actions=[(1, 2)])


def graded(task, answer):
    return gengap.evaluate(task, policy=planted(task, answer))


@pytest.mark.parametrize(
    ("cause", "answer", "loss"),
    [
        ("fit", lambda state, split: int(state == 1), 1 / 2),  # Half of the episodes pass each of states 1 and 2.
        ("action", lambda state, split: 2 * (state == 1), 2 / 2),
        ("state", lambda state, split: int(state == 2), 8 / 2),
        ("observation", lambda state, split: 2 * (state == 0 and split == "test"), 16),
        (None, lambda state, split: 0, 0),
    ],
)
def test_all_of_the_loss_lands_on_the_planted_cause(cause, answer, loss):
    found = graded(fork(), answer).diagnose()
    assert found.losses == {name: loss * (name == cause) for name in ("fit", "action", "state", "observation")}
    assert found.largest == cause


def test_states_that_cannot_be_entered_are_met_only_from_any_start():
    task = small_task("four-rooms")
    best, worst = task.truth.q_star.argmax(axis=1), task.truth.q_star.argmin(axis=1)
    result = graded(task, lambda state, split: (worst if task.holdout.held_out_states[state] else best)[state])
    assert result.diagnose().largest is None
    assert 'diagnose(start="any")' in str(result.diagnose())
    found = result.diagnose(start="any")
    assert (found.largest, found.losses["fit"], found.losses["observation"]) == ("state", 0, 0)


def test_a_cause_that_helps_has_a_negative_part():
    result = graded(small_task("corridor"), lambda state, split: state if split == "test" else 0)
    assert result.diagnose().losses == {"fit": 90, "observation": -90}


def test_a_loss_that_test_levels_give_back_is_said_to_be_of_training_levels():
    task = level_task()
    best, worst, new = task.truth.q_star.argmax(axis=1), task.truth.q_star.argmin(axis=1), task.levels.states("test")
    for wrong, is_said in ((~new, True), (new, False)):
        found = graded(task, lambda state, split, wrong=wrong: (worst if wrong[state] else best)[state]).diagnose()
        assert ("loses more in training levels" in str(found)) == is_said


def with_hold_outs():
    return level_task(held_out_actions=[(0, 0), (1, 1), (6, 2)], allow_unsound=True)


@pytest.mark.parametrize("start", ["task", "any"])
@pytest.mark.parametrize("make", [slippery, lambda: slippery(1), lambda: slippery(2), with_hold_outs])
def test_each_part_agrees_with_a_plain_loop_on_stochastic_mdps(make, start):
    task = make()
    holdout, best, q = task.holdout, task.truth.optimal.argmax(axis=1), noisy_q(task)
    scored = {
        "train": holdout.seen_states | holdout.held_out_states,
        "test": task.levels.is_family and task.levels.states("test"),
    }

    def behind(plays, split="train", levels="train"):
        first = task.start(levels) if start == "task" else scored[levels] / scored[levels].sum()
        mixed = np.zeros(holdout.allowed.shape)
        for (state, action), chance in np.ndenumerate(policy_table(task, q, split)):
            mixed[state, action if plays(state, action) else best[state]] += chance
        return (
            played(task.mdp, np.eye(3)[best], task.horizon, first)[0] - played(task.mdp, mixed, task.horizon, first)[0]
        )

    steps = {
        "fit": behind(lambda state, action: holdout.seen_actions[state, action]),
        "action": behind(lambda state, action: holdout.seen_states[state]),
    }
    if task.levels.is_family:
        steps["level"] = behind(lambda *_: True, levels="test")
    else:
        steps |= {"state": behind(lambda *_: True), "observation": behind(lambda *_: True, "test")}
    result = gengap.evaluate(task, q=q)
    found = result.diagnose(start=start)
    assert found.losses == pytest.approx(dict(zip(steps, np.diff([0, *steps.values()]), strict=True)))
    assert sum(found.losses.values()) == pytest.approx(found.optimal_return - found.expected_return)
    if start == "task":
        assert (found.optimal_return, found.expected_return) == (result.optimal_return, result.expected_return())
    stored = Diagnosis.from_measures(result.measures(), start=start)
    assert (stored.losses, stored.finding) == (found.losses, found.finding)


def test_a_row_stored_with_no_diagnosis_has_none():
    assert Diagnosis.from_measures({"optimal_return": -10, "return_test": -20}) is None
    assert Diagnosis.from_measures({"optimal_return": -10, "lost_to_fit": np.nan}) is None


def test_print_opens_with_the_diagnosis_and_has_the_advice_for_its_cause():
    result = graded(fork(), lambda state, split: int(state == 2))
    opening = str(result).splitlines()[1]
    assert opening.startswith(
        "The agent's return is -4.00, against an optimal 0.000, and the largest loss, 4.00, comes"
    )
    assert "Advice: Let its training data reach those states" in str(result)
    assert "the largest loss, 4.00," in result._repr_html_()
    with pytest.raises(gengap.InputError, match="any"):
        result.diagnose(start="anywhere")
