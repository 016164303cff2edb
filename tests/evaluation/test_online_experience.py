"""An environment's visits stand in for a log."""

import gc
import weakref

import gymnasium
import numpy as np
import pytest
from evaluation.planting import planted, small_task

import gengap


def right_in_state_0_only(task):
    return planted(task, lambda state, split: 0)


def test_a_wrapped_environment_weights_states_by_its_steps():
    task = small_task("corridor")
    env = gymnasium.wrappers.RecordEpisodeStatistics(task.make_env("train"))
    env.reset(seed=0)
    for action in (5, 5, 0, 1):  # Three steps from state 0, and one from state 1.
        env.step(action)
    result = gengap.evaluate(task, policy=right_in_state_0_only(task), experience=env)
    assert result.score("accuracy", weights="experience") == 3 / 4
    assert result.missed_states == list(range(2, 10))


def test_the_copies_of_a_vector_environment_are_summed():
    task = small_task("corridor")
    envs = gymnasium.vector.SyncVectorEnv([lambda: task.make_env("train")] * 2)
    envs.reset(seed=0)
    for _ in range(3):  # The first copy stays in state 0; the second takes two of its steps from state 1.
        envs.step(np.array([5, 0]))
    result = gengap.evaluate(task, policy=right_in_state_0_only(task), experience=envs)
    assert result.score("accuracy", weights="experience") == 4 / 6


def test_an_environment_on_test_images_is_no_experience():
    task = small_task("corridor")
    with pytest.raises(gengap.InputError, match="test images"):
        gengap.evaluate(task, policy=right_in_state_0_only(task), experience=task.make_env("test"))


def test_grading_does_not_keep_a_task_alive():
    task = small_task("corridor")
    gengap.evaluate(task, policy=lambda batch: np.zeros(len(batch))).measures()
    reference = weakref.ref(task)
    del task
    gc.collect()
    assert reference() is None
