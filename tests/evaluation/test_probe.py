"""The probe tells good features under a bad head from bad features."""

import numpy as np
import pytest
from evaluation.planting import level_task, planted, small_task

import gengap
from gengap.evaluation import Evaluation


def always_first(batch):
    return np.zeros(len(batch))


def test_features_that_hold_the_state_put_the_blame_on_the_head():
    task = small_task("corridor")
    result = gengap.evaluate(task, policy=always_first, features=planted(task, lambda state, split: np.eye(10)[state]))
    assert vars(result.probe()) == pytest.approx({"state_accuracy": 1, "action_accuracy": 1, "agent_accuracy": 0.1})
    assert "more than its head uses" in " ".join(str(result).split())
    assert Evaluation.from_arrays(task, result.to_arrays()).measures()["probe_state_accuracy"] == pytest.approx(1)


def test_features_that_fail_on_test_images_take_the_blame():
    task = small_task("corridor")
    features = planted(task, lambda state, split: np.eye(10)[0 if split == "test" and state > 5 else state])
    probe = gengap.evaluate(task, policy=lambda batch: features(batch).argmax(axis=1)).probe(features)
    assert list(vars(probe).values()) == pytest.approx([0.6, 0.6, 0.6])
    assert "lie in the features" in str(probe)


def test_on_levels_the_probe_learns_from_training_levels_and_is_scored_on_test_levels():
    task = level_task()
    best, in_test = task.truth.optimal.argmax(axis=1), task.levels.states("test")
    result = gengap.evaluate(task, policy=always_first)
    honest = result.probe(planted(task, lambda state, split: np.eye(3)[best[state]]))
    lying = result.probe(planted(task, lambda state, split: np.eye(3)[(best[state] + in_test[state]) % 3]))
    assert (honest.action_accuracy, lying.action_accuracy, honest.state_accuracy) == (1, 0, None)
    assert honest.agent_accuracy == pytest.approx(result.score(levels="test"))


def test_missing_or_broken_features_are_refused():
    result = gengap.evaluate(small_task("corridor"), policy=always_first)
    with pytest.raises(gengap.InputError, match="needs features"):
        result.probe()
    with pytest.raises(gengap.InputError, match="finite numbers"):
        result.probe(lambda batch: np.full((len(batch), 2), np.nan))


@pytest.mark.slow
def test_images_that_are_graded_many_times_over_are_read_no_worse():
    plain, cued = (gengap.evaluate(gengap.make_task("corridor", cue=cue), policy=always_first) for cue in (None, 0.5))
    grey = cued.probe(lambda batch: batch.reshape(len(batch), -1, 3)[:, ::4].max(axis=2))
    assert grey.action_accuracy == pytest.approx(plain.probe(lambda batch: batch[:, ::4]).action_accuracy, abs=0.02)
