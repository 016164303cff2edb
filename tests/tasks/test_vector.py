import gymnasium
import numpy as np
import pytest
from tasks import toys

import gengap
from gengap.tasks import TaskVectorEnv


def test_it_steps_and_resets_as_gymnasiums_own_vector_environment_does():
    # With one image a class the corridor has no randomness, so the two must agree in everything.
    arguments = {"dataset": toys.dataset(), "images_per_class": 1, "max_episode_steps": 13}
    native = gymnasium.make_vec("gengap/Corridor-v0", 5, **arguments)
    reference = gymnasium.make_vec("gengap/Corridor-v0", 5, vectorization_mode="sync", **arguments)
    assert isinstance(native, TaskVectorEnv)
    assert (native.observation_space, native.action_space) == (reference.observation_space, reference.action_space)
    assert native.metadata.get("autoreset_mode") == reference.metadata.get("autoreset_mode")
    rng = np.random.default_rng(0)
    found, expected = native.reset(seed=0), reference.reset(seed=0)
    ends = np.zeros(2)
    for _ in range(120):
        actions = np.where(rng.random(5) < 0.75, expected[-1]["state"] % 10, rng.integers(10, size=5))
        found, expected = native.step(actions), reference.step(actions)
        np.testing.assert_equal(found[:3], expected[:3])
        np.testing.assert_equal(found[3], expected[3] & ~expected[2])  # TimeLimit also truncates what has terminated.
        np.testing.assert_equal(found[4], expected[4])
        ends += found[2].sum(), found[3].sum()
    assert ends.min() > 5
    np.testing.assert_array_equal(native.visits().counts, sum(env.unwrapped.visits().counts for env in reference.envs))


def test_starts_moves_and_images_have_their_probabilities():
    env = toys.slippery().make_vector_env(1000)
    observations, info = env.reset(seed=0)
    toys.assert_shares(np.bincount(info["state"], minlength=5), toys.START)
    numbers = toys.heads(observations[info["state"] == 0])[:, 0, 1]
    toys.assert_shares(np.unique(numbers, return_counts=True)[1], [0.25] * 4)
    rng, moves = np.random.default_rng(0), np.zeros((5, 3, 5), dtype=int)
    for _ in range(20):
        states, actions = info["state"], rng.integers(3, size=1000)
        observations, *_, info = env.step(actions)
        np.add.at(moves, (states, actions, info["state"]), 1)
        np.testing.assert_array_equal(
            toys.heads(observations)[:, 0, 0], np.where(info["state"] == 4, -1, info["state"])
        )
    for pair in np.ndindex(4, 3):
        toys.assert_shares(moves[pair], toys.TRANSITIONS[pair])
    toys.assert_shares(moves[4].sum(axis=0), toys.START)


def test_a_seed_repeats_the_batch():
    env = toys.slippery().make_vector_env(8)
    first, again, other = ((env.reset(seed=seed), env.step([0] * 8))[1][0].tobytes() for seed in (1, 1, 2))
    assert first == again != other


def test_one_forbidden_action_stops_every_copy():
    env = toys.restricted().make_vector_env(40)
    states = env.reset(seed=0)[1]["state"]
    assert set(states) == {0, 2}
    np.testing.assert_array_equal(env.action_masks()[:, 1], states == 0)
    with pytest.raises(gengap.InputError, match="Action 1 in state 2 is held out"):
        env.step([1] * 40)
    assert not env.visits().counts.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda env: env.step([0, 1]), "must be 3 whole numbers"),
        (lambda env: env.step([0.0, 1.0, 2.0]), "must be 3 whole numbers"),
        (lambda env: env.step([0, -1, 2]), "The action is -1"),
        (lambda env: env.reset(seed=[1, 2, 3]), "one seed"),
        (lambda env: env.reset(options={"reset_mask": np.ones(3, dtype=bool)}), "no reset_mask"),
    ],
)
def test_bad_calls_are_refused(call, message):
    env = toys.task().make_vector_env(3)
    env.reset()
    with pytest.raises(gengap.InputError, match=message):
        call(env)


def test_gymnasiums_wrappers_work_on_it_and_each_copy_renders():
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(toys.task().make_vector_env(2, render_mode="ansi"))
    env.reset()
    for action in range(10):
        info = env.step(np.array([action, 5]))[-1]
    assert (info["episode"]["r"][0], info["_episode"].tolist()) == (-10, [True, False])
    assert env.render() == ("State 10 is terminal\n..........@\n", "State 0 shows 0\n@.........G\n")


def test_a_reset_takes_one_state_for_all_copies_or_one_for_each():
    env = toys.task().make_vector_env(3)
    assert env.reset(options={"state": 4})[1]["state"].tolist() == [4, 4, 4]
    assert toys.heads(env.reset(options={"state": [9, 2, 5]})[0])[:, 0, 0].tolist() == [9, 2, 5]
    assert env.step([9, 2, 4])[-1]["state"].tolist() == [10, 3, 4]
    assert env.step([0, 3, 4])[-1]["state"].tolist() == [0, 4, 5]
    assert env.visits().latest.tolist() == [[9, 9], [2, 2], [5, 4], [3, 3], [4, 4]]
    assert (np.flatnonzero(env.visits().shown) // 4).tolist() == [2, 3, 4, 5, 9]  # Four images a class.
    for state, message in (([1, 2], "each of the 3 copies"), ([1, 2, 10], "State 10 is terminal")):
        with pytest.raises(gengap.InputError, match=message):
            env.reset(options={"state": state})


@pytest.mark.parametrize(("limit", "cuts"), [({}, 1), ({"max_episode_steps": -1}, 0), ({"max_episode_steps": None}, 0)])
def test_minus_one_lifts_the_time_limit_as_it_does_in_gymnasium_make(limit, cuts):
    env = gymnasium.make_vec("gengap/Corridor-v0", 1, dataset=toys.dataset(), **limit)
    env.reset()
    assert sum(env.step([5])[3].sum() for _ in range(110)) == cuts
