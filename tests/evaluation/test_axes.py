"""Scores, measures and the printed table follow from the lists of rows and axes."""

import numpy as np
import pytest
from evaluation.planting import planted, small_task, three_axes

import gengap
from gengap.evaluation import AXES, CAUSES, GROUPS, Axis, ScoreCell, describe_measure
from gengap.evaluation.returns.causes import Cause
from gengap.evaluation.scores.axes import Group
from gengap.evaluation.scores.measure_names import all_measures


@pytest.fixture
def far_end(monkeypatch):
    """One more row, of the corridor's states 6 to 9, and one more axis."""

    def pairs(task):
        return task.holdout.seen_actions & (np.arange(11) >= 6)[:, None]

    monkeypatch.setitem(GROUPS, "far", Group("far", "far states", pairs, states="far", actions=("seen",)))
    axis = Axis("distance", "distance gap", ScoreCell("far", "train"), ScoreCell("seen", "train"), "far", "all")
    monkeypatch.setitem(AXES, "distance", axis)
    all_measures.cache_clear()
    yield
    all_measures.cache_clear()


def test_one_more_row_and_axis_are_scored_stored_and_printed(far_end):
    task = small_task("corridor")
    result = gengap.evaluate(task, policy=planted(task, lambda state, split: min(state, 8)))
    # Only state 9 is wrong: one of ten states, and one of the four far ones.
    assert result.score(states="far") == result.measures()["accuracy_far_test"] == 0.75
    assert result.gap("distance") == result.measures()["distance_gap_accuracy"] == pytest.approx(0.15)
    assert describe_measure("distance_gap_regret").label == "distance gap in regret"
    text = " ".join(str(result.table()).split())
    assert "distance accuracy +0.150 0.000" in text
    assert "far states accuracy 0.750 0.750 0.750 0.100" in text


@pytest.mark.parametrize("way", ["policy", "agent"])
def test_one_more_cause_is_diagnosed_stored_and_printed(way, monkeypatch):
    cause = Cause("first", "choosing the first action", "", lambda task: True, picks=lambda task: np.arange(10) == 0)
    monkeypatch.setitem(CAUSES, "first", cause)
    all_measures.cache_clear()
    task = small_task("corridor", horizon=30)
    policy = planted(task, lambda state, split: state * (state != 5))  # Action 0 keeps it from ever passing state 5.
    result = gengap.evaluate(task, episodes=2, **{way: policy if way == "policy" else lambda x, _: (policy(x), None)})
    assert result.diagnose().losses == {"fit": 0, "observation": 0, "first": 20}
    assert result.measures()["lost_to_first"] == 20
    assert "comes from choosing the first action" in " ".join(str(result).split())
    all_measures.cache_clear()


def test_both_sides_of_the_action_gap_take_the_states_that_have_a_held_out_action():
    task = three_axes()
    held_out = task.holdout.held_out_actions
    errors = np.where(held_out, 3, np.where(held_out.any(axis=1, keepdims=True), 2, 100))
    result = gengap.evaluate(task, q=planted(task, lambda state, split: task.truth.q_star[state] + errors[state]))
    assert result.sides("action") == pytest.approx((9, 4))
