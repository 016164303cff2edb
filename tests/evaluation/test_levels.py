"""Each split's levels are graded apart, and agree with solving and playing each level by itself."""

from functools import cache

import numpy as np
import pytest
from evaluation.planting import LEVEL_SEEDS, FromRows, level_task, played, slippery_level, small_task

import gengap
from gengap.evaluation import Evaluation, describe_measure, diverged_measures, tuning_measure


def q(batch):
    return np.sin(np.outer(batch[:, 0] * 7 + batch[:, 1], [1.0, 2.0, 3.0]))


@cache
def graded():
    return gengap.evaluate(level_task(), q=q)


def alone(seed):
    """By state, whether `q` is right in one level; its return there, the optimal one, and its chance of the goal."""
    level = slippery_level(seed)
    mdp, optimal = level.mdp, gengap.solve(level.mdp).optimal
    actions = q(np.array([[seed, state] for state in range(mdp.n_states)], float)).argmax(axis=1)
    total, ends = played(mdp, np.eye(3)[actions], 4)
    best, _ = played(mdp, np.eye(3)[optimal.argmax(axis=1)], 4)
    return optimal[np.arange(mdp.n_states), actions][:-2], total, best, ends[-2]


@pytest.mark.parametrize("split", LEVEL_SEEDS)
def test_states_count_equally_in_scores_and_levels_in_returns(split):
    right, returns, _, successes = zip(*map(alone, LEVEL_SEEDS[split]), strict=True)
    result, measures = graded(), graded().measures()
    assert result.score(levels=split) == pytest.approx(np.concatenate(right).mean())
    assert result.expected_return(split) == measures[f"return_{split}"] == pytest.approx(np.mean(returns))
    assert result.success(split) == measures[f"success_{split}"] == pytest.approx(np.mean(successes))
    assert result.expected_return("test", levels=split) == pytest.approx(np.mean(returns))
    sampled = result.rollout_returns(split, episodes=20_000)
    assert sampled.mean() == pytest.approx(np.mean(returns), abs=4 * sampled.std() / 20_000**0.5)


def test_the_worst_level_comes_first():
    frame = graded().level_scores("test")
    expected = [(seed, right.mean(), *rest) for seed in LEVEL_SEEDS["test"] for right, *rest in [alone(seed)]]
    expected.sort(key=lambda row: row[2] - row[3])
    np.testing.assert_allclose(frame[["seed", "accuracy", "return", "optimal_return", "success"]], expected)
    assert list(graded().task.levels.seeds[frame["level"]]) == list(frame["seed"])
    assert graded().optimal_return == pytest.approx(frame["optimal_return"].mean())


@pytest.mark.parametrize("spoilt", LEVEL_SEEDS)
def test_changing_the_agent_in_one_splits_levels_changes_no_measure_of_another(spoilt):
    def changed(batch):
        return np.where(np.isin(batch[:, :1], LEVEL_SEEDS[spoilt]), -q(batch), q(batch))

    before, after = graded().measures(), gengap.evaluate(graded().task, q=changed).measures()
    moved = {name for name in before if before[name] != after[name] and describe_measure(name).kind != "gap"}
    rows = {"train": "seen", "validation": "validation_levels", "test": "test_levels"}
    for measure in map(describe_measure, moved):
        assert (
            measure.group == rows[spoilt] or (measure.split == spoilt and not measure.group) or measure.kind == "loss"
        )
    assert (tuning_measure(graded().task) in moved) == (spoilt == "validation")
    assert (before["level_gap_accuracy"] == after["level_gap_accuracy"]) == (spoilt == "validation")
    assert not any(describe_measure(name).for_tuning for name in moved) or spoilt != "test"


def test_an_agent_that_is_right_only_in_training_levels_has_the_whole_level_gap():
    task = level_task()

    def policy(batch):
        picks = [(gengap.solve(slippery_level(seed).mdp).q_star[state], seed) for seed, state in batch.astype(int)]
        return np.array([row.argmax() if seed in LEVEL_SEEDS["train"] else row.argmin() for row, seed in picks])

    known = {
        each.tobytes(): action for each, action in zip(task.levels.frames, policy(task.levels.frames), strict=True)
    }
    result = gengap.evaluate(task, policy=lambda batch: [known[each.tobytes()] for each in batch])
    assert (result.gap("level"), result.sides("level")) == (1, (0, 1))
    assert result.diagnose().losses == {
        "fit": 0,
        "level": pytest.approx(result.optimal_return - result.expected_return()),
    }
    assert len(result.mistakes("train")) == 0
    assert set(task.levels.splits[task.levels.level_of[result.mistakes("test").states]]) == {"test"}
    assert "level accuracy +1.000" in " ".join(str(result.table()).split())


def test_hold_outs_within_training_levels_are_scored_apart_from_new_levels():
    task = gengap.make_task(
        "mazes", levels=5, test_levels=3, validation_levels=2, held_out_states=0.1, held_out_actions=0.1
    )
    holdout, in_test = task.holdout, task.levels.states("test")
    errors = np.where(holdout.held_out_actions, 2, 1) + 3 * holdout.held_out_states[:, None] + 6 * in_test[:, None]
    table = task.truth.q_star + errors
    known = {task.observations(state, "train")[0].tobytes(): state for state in np.flatnonzero(~task.mdp.terminal)}
    result = gengap.evaluate(task, q=lambda batch: table[[known[each.tobytes()] for each in batch]])
    rows = ({}, {"actions": "held_out"}, {"levels": "test"})
    assert [result.score("q_mse", **row) for row in rows] == pytest.approx([1, 4, 49])
    assert result.score("q_mse", states="held_out") == pytest.approx((errors[holdout.held_out_states] ** 2).mean())
    with pytest.raises(gengap.InputError, match="Only training levels hold out"):
        result.score(states="held_out", levels="test")


def test_splits_that_look_alike_are_asked_about_once_and_have_no_observation_gap():
    task, sizes = level_task(), []

    def answer(task, split, rows):
        sizes.append(len(rows))
        return q(task.observe(rows, split))

    result = gengap.evaluate(task, q=FromRows(answer))
    assert sizes == [(~task.mdp.terminal).sum()]
    assert not any("observation" in name for name in result.measures())
    with pytest.raises(gengap.InputError, match="same observations in every split"):
        result.gap("observation")
    loaded = Evaluation.from_arrays(task, result.to_arrays())
    assert (loaded.measures(), str(loaded)) == (result.measures(), str(result))


def test_with_no_test_levels_the_return_is_in_training_levels_and_says_so():
    result = gengap.evaluate(level_task(test_levels=0, validation_levels=0), q=q)
    assert result.expected_return("test") == graded().expected_return("train")
    assert any("no test levels" in note for note in result.notes)
    assert tuning_measure(result.task) == "accuracy_seen_validation"
    for ask in (lambda: result.gap("level"), lambda: result.success(levels="test"), result.level_scores):
        with pytest.raises(gengap.InputError, match="no test levels"):
            ask()


def test_a_plain_mdp_with_two_endings_must_be_told_its_goal():
    mdp = gengap.TabularMDP([[[0, 0.25, 0.75]], [[0, 1, 0]], [[0, 0, 1]]], [[1], [0], [0]], terminal=[1, 2])
    result = gengap.evaluate(small_task(mdp), policy=lambda batch: np.zeros(len(batch)))
    assert result.success(goal=[1]) == 0.25
    with pytest.raises(gengap.InputError, match="names no goal"):
        result.success()
    stuck = gengap.evaluate(small_task("corridor"), policy=lambda batch: np.zeros(len(batch)))
    assert stuck.success() == 0


def test_a_diverged_run_has_the_same_measures_with_all_of_its_return_lost_to_fit():
    worst = diverged_measures(graded().task, experience_given=False)
    assert list(worst) == list(graded().measures())
    assert worst["lost_to_fit"] == pytest.approx(worst["optimal_return"] - worst["return_test"])
    assert (worst["lost_to_level"], worst["success_test"]) == (0, 0)
    assert worst["return_test"] < graded().expected_return()
