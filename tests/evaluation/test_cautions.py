"""Notes on measurements that are possible but probably not what the user meant."""

import io

import numpy as np
import pytest
from evaluation.planting import small_task

import gengap
from gengap.adapters.agent import Adapted
from gengap.evaluation import Evaluation


def zeros(batch):
    return np.zeros((len(batch), 10))


def notes(task, **arguments):
    return " ".join(gengap.evaluate(task, **arguments).notes)


@pytest.mark.parametrize("source", ["log", "environment", "adapter"])
def test_pixels_of_another_scale_than_in_training_are_noted(source):
    floats, integers = gengap.make_task("corridor"), gengap.make_task("corridor", observation_dtype="uint8")
    env = integers.make_env("train")
    env.reset(seed=0)
    env.step(0)
    given = {
        "log": {"q": zeros, "experience": integers.collect(episodes=1)},
        "environment": {"q": zeros, "experience": env},
        "adapter": {"q": Adapted(zeros, ((784,),), trained_on_dtype="uint8")},
    }[source]
    assert "learned from uint8 observations, but was graded on float32" in notes(floats, **given)
    assert "observation_dtype" not in notes(integers, **given)


@pytest.mark.parametrize(("action", "noted"), [(0, True), (1, False)])
def test_a_model_whose_environment_took_a_held_out_action_is_noted(action, noted):
    task = small_task("corridor-actions")
    env = task.make_env("train", restrict=False)
    env.reset(seed=0)
    env.step(0)
    env.step(action)  # In state 1, action 0 is held out.
    model = Adapted(zeros, ((3,),), visits_so_far=(env.unwrapped.visits(),))
    assert ("hold-out forbids" in notes(task, q=model)) == noted


def test_only_a_stochastic_policy_is_called_one_and_the_note_is_stored():
    task = small_task("corridor")
    assert "stochastic" not in notes(task, policy=lambda batch: np.eye(10)[[0] * len(batch)])
    result, file = gengap.evaluate(task, policy=lambda batch: zeros(batch) + 0.1), io.BytesIO()
    np.savez(file, **result.to_arrays())
    [note] = Evaluation.from_arrays(task, np.load(io.BytesIO(file.getvalue()))).notes
    assert "stochastic" in note
