"""A user's shift function on whole-number codes."""

import numpy as np
import pytest

import gengap

MDP = gengap.TabularMDP(
    np.eye(3)[[[1, 0], [2, 1], [2, 2]]], -np.ones((3, 2)), start=0, terminal=[2], discount=0.9, order="state-first"
)
CODES = np.uint8([[2, 10, 0], [1, 2, 5], [0, 0, 0]])


def task_of(kind):
    if kind in ("float32", "uint8"):
        return gengap.make_task(MDP, observations=CODES, observation_dtype=kind)
    level = gengap.Level(MDP, raw=list(CODES.astype(kind[4:])))
    return gengap.make_task(lambda seed: level, levels=[0], test_levels=0, validation_levels=0)


@pytest.mark.parametrize("kind", ["float32", "uint8", "raw uint8", "raw int64"])
def test_a_function_gets_and_returns_codes_as_the_agent_gets_them(kind):
    shifted = task_of(kind).shifted(lambda rng, images: np.where(images == 2, 7, images))
    assert [shifted.observations(state, "test")[0].tolist() for state in (0, 1)] == [[7, 10, 0], [1, 7, 5]]


@pytest.mark.parametrize(
    "function",
    [
        lambda rng, images: np.clip(images + rng.normal(0.1, 0.01, images.shape), 0, 1),
        lambda rng, images: 1 - images,
        lambda rng, images: np.clip(2 * images, 0, 1),
        lambda rng, images: np.where(np.isclose(images, 2 / 255), 7 / 255, images),
        lambda rng, images: np.where(np.rint(255.0 * images) == 2, 7, np.rint(255.0 * images)) / 255,
    ],
)
def test_a_function_that_expects_codes_from_0_to_1_is_refused(function):
    with pytest.raises(gengap.InputError, match="not divided by 255"):
        task_of("float32").shifted(function)


def test_a_function_may_look_for_a_code_that_never_occurs():
    shifted = task_of("uint8").shifted(lambda rng, images: np.where(images.astype(int) == 9, 1, images.astype(int)))
    assert shifted.observations(0, "test")[0].tolist() == [2, 10, 0]


def test_a_picture_still_comes_from_0_to_1():
    task = gengap.make_task(MDP, observations=CODES * 20)
    assert task.shifted(lambda rng, images: 1 - images).observations(0, "test")[0].tolist() == [215, 55, 255]
