"""Every kind of environment keeps a level's own observations, rewards and horizon."""

import warnings

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from tasks import toys

import gengap
from gengap import nested


def play_single(task, seed, actions, **options):
    env = gymnasium.make("gengap/Task-v0", task=task, **options)
    env.reset(options={"level": seed})
    return [env.step(action)[:4] for action in actions]


def play_vector(task, seed, actions, **options):
    env = task.make_vector_env(2, **options)
    env.reset(options={"level": seed})
    return [nested.item(env.step([action] * 2)[:4], 1) for action in actions]


def play_jax(task, seed, actions, **options):
    (env, params), key = task.make_jax_env(step_values=6, **options), jax.random.key(0)

    def step(state, action):
        _, state, *outcome, info = env.step(key, state, action, params)
        return state, (info["final_observation"], *outcome)

    steps = jax.jit(lambda: jax.lax.scan(step, env.reset(key, params, {"level": seed})[1], np.array(actions))[1])()
    return [nested.item(jax.tree.map(np.asarray, steps), index) for index in range(len(actions))]


@pytest.fixture(scope="module")
def timed():
    return gengap.make_task(toys.timed, levels=[0, 2], validation_levels=[3], test_levels=[4])


@pytest.mark.parametrize("play", [play_single, play_vector, play_jax])
def test_the_reward_falls_with_time_and_each_level_has_its_own_horizon(timed, play):
    rewards = [step[1] for step in play(timed, 2, [0, 0, 1, 1, 1, 1])]
    np.testing.assert_allclose(rewards, [0] * 5 + [1 - 0.9 * 6 / 12], rtol=1e-6)
    for seed, options, limit in [(0, {}, 10), (2, {}, 12), (0, {"max_episode_steps": 20}, 20)]:
        assert [step[3] for step in play(timed, seed, [0] * limit, **options)] == [False] * (limit - 1) + [True]


def test_a_log_keeps_the_reward_that_q_star_solves(timed):
    log = timed.collect(3, policy="optimal")
    assert log.rewards[log.terminated].tolist() == [1, 1, 1]


@pytest.mark.parametrize("kind", toys.RAW)
def test_raw_observations_arrive_as_the_level_gave_them(kind, tmp_path):
    task, expected = toys.raw_strips(kind), [toys.RAW[kind](cell, 2) for cell in (1, 2, 3)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*A Box observation space")  # Gymnasium's advice about shapes and ranges.
        check_env(task.make_env(render_mode="rgb_array"))
    for play in (play_single, play_vector):
        steps = play(task, 2, [1] * 4)
        assert nested.equal(nested.stack([step[0] for step in steps[:3]]), nested.stack(expected))
        assert steps[3][0] in task.observation_space
    vector = task.make_vector_env(3)
    assert vector.reset()[0] in vector.observation_space

    log = task.collect(2, policy="optimal")
    loaded = task.load_log(log.save(tmp_path / "log.npz"))
    seed = task.levels.seeds[task.levels.level_of[log.states[0]]]
    assert data_equivalence(nested.take(loaded.observations, [1]), nested.stack([toys.RAW[kind](1, int(seed))]))


@pytest.mark.parametrize("kind", ["number", "tuple", "dictionary"])
def test_jax_gives_raw_observations_too(kind):
    task = toys.raw_strips(kind)
    [(observation, *_)] = play_jax(task, 2, [1])
    np.testing.assert_equal(observation, toys.RAW[kind](1, 2))


@pytest.mark.parametrize("kind", ["string", "mission"])
def test_jax_refuses_strings(kind):
    with pytest.raises(gengap.InputError, match=r"strings, which JAX cannot.*make_env"):
        toys.raw_strips(kind).make_jax_env()


@pytest.mark.parametrize("kind", ["number", "dictionary", "string"])
def test_d3rlpy_refuses_what_is_not_one_array(kind):
    with pytest.raises(gengap.InputError, match="d3rlpy needs each observation to be one array"):
        toys.raw_strips(kind).collect().to_d3rlpy()
