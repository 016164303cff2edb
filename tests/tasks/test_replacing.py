"""Environments that play an allowed action in place of a forbidden one."""

import numpy as np
import pytest
from tasks import toys

import gengap

# State 2 allows actions 0 and 2, and holds out action 1.


def test_a_forbidden_pick_becomes_an_allowed_action_at_random_and_that_one_counts():
    env = toys.restricted().make_env(restrict="replace")
    env.reset(seed=0)
    for _ in range(400):
        env.reset(options={"state": 2})
        _, reward, _, _, info = env.step(1)
        assert reward == toys.REWARDS[2, info["action"]]
    env.reset(options={"state": 2})
    assert env.step(2)[4]["action"] == 2
    toys.assert_shares(env.visits().counts[2], [0.5, 0, 0.5])
    assert env.visits().replaced == 400


def test_the_vector_environment_replaces_only_the_forbidden_picks():
    envs = toys.restricted().make_vector_env(800, restrict="replace")
    envs.reset(seed=0, options={"state": 2})
    _, rewards, _, _, info = envs.step(np.repeat([1, 2], 400))
    toys.assert_shares(np.bincount(info["action"][:400]), [0.5, 0, 0.5])
    assert set(info["action"][400:]) == {2}
    np.testing.assert_array_equal(rewards, toys.REWARDS[2, info["action"]])
    assert (envs.visits().replaced, envs.visits().counts[2, 1]) == (400, 0)


def test_what_is_no_action_is_still_refused():
    env = toys.restricted().make_env(restrict="replace")
    env.reset()
    with pytest.raises(gengap.InputError, match="from 0 to 2"):
        env.step(-1)


@pytest.mark.parametrize(
    ("options", "action", "notes"),
    [
        ({"restrict": "replace"}, 1, ["Forbidden "]),
        ({"restrict": "replace"}, 0, []),
        ({"shift": "noise:0.1"}, 0, ["The agent "]),
    ],
)
def test_a_result_says_if_picks_were_replaced_or_images_shifted(options, action, notes):
    env = toys.restricted().make_env(**options)
    env.reset(seed=0, options={"state": 2})
    env.step(action)
    result = gengap.evaluate(env.task, policy=lambda batch: np.zeros(len(batch), int), experience=env)
    assert [note[:10] for note in result.notes if "replaced" in note or "shift" in note] == notes
