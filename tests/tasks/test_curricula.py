"""Choosing and weighting levels, in each kind of environment."""

import runpy
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from tasks import toys

import gengap

SEEDS = [7, 2, 5]  # Not in order, so that a seed taken for a position shows.


@pytest.fixture(scope="module")
def task():
    return toys.strips(levels=SEEDS, validation_levels=[3], test_levels=[4, 6])


def counts(seeds):
    return [np.sum(np.equal(seeds, seed)) for seed in SEEDS]


def test_a_reset_plays_the_level_that_is_asked_for_and_info_names_it(task):
    env = task.make_env(level_weights={2: 1})
    assert env.reset(options={"level": np.int64(5)})[1]["level"] == 5
    observation, *_, info = env.step(1)
    assert (observation.tolist(), info["level"]) == ([1, 5], 5)
    assert env.reset()[1]["level"] == 2
    assert task.make_env("test").reset(options={"level": 6})[1]["level"] == 6


def test_a_vector_reset_takes_one_level_for_all_copies_or_one_for_each(task):
    env = task.make_vector_env(3)
    assert env.reset(options={"level": 5})[1]["level"].tolist() == [5, 5, 5]
    env.reset(options={"level": [5, 7, 2]})
    observations, *_, info = env.step([1, 1, 1])
    assert observations[:, 1].tolist() == info["level"].tolist() == [5, 7, 2]


def test_new_weights_apply_from_the_next_episode(task):
    env = gymnasium.make("gengap/Task-v0", task=task, level_weights=[3, 0, 1])
    env.reset(seed=0)
    toys.assert_shares(counts([env.reset()[1]["level"] for _ in range(400)]), [0.75, 0, 0.25])
    level = env.reset()[1]["level"]
    env.unwrapped.set_level_weights(pd.Series([4.0, 0.0], pd.Index([2, 5], name="seed")))
    assert (env.step(0)[-1]["level"], env.reset()[1]["level"]) == (level, 2)
    env.unwrapped.level_weights = None
    np.testing.assert_allclose(env.unwrapped.level_weights, [1 / 3] * 3)


def test_the_vector_environments_own_resets_follow_the_weights(task):
    env = task.make_vector_env(400, max_episode_steps=1, level_weights={7: 3, 5: 1})
    toys.assert_shares(counts(env.reset(seed=0)[1]["level"]), [0.75, 0, 0.25])
    env.set_level_weights([0, 1, 1])
    env.step([0] * 400)
    toys.assert_shares(counts(env.step([0] * 400)[-1]["level"]), [0, 0.5, 0.5])


@pytest.mark.slow
def test_jax_takes_new_weights_without_compiling_again(task):
    env, params = task.make_jax_env(max_episode_steps=1, level_weights=[3, 0, 1])
    traces = []

    @jax.jit
    def two_episodes(params):
        traces.append(1)

        def play(key):
            _, state, *_, first = env.step(key, env.reset(key, params)[1], 0, params)
            return first["level"], env.step(key, state, 0, params)[-1]["level"]

        return jax.vmap(play)(jax.random.split(jax.random.key(0), 400))

    computed_under_jit = jax.jit(lambda params, weights: params.replace(level_weights=weights**2))
    for given, shares in [
        (params, [0.75, 0, 0.25]),
        (params.replace(level_weights={2: 1}), [0, 1, 0]),
        (computed_under_jit(params, jnp.array([0, 1, 2])), [0, 0.2, 0.8]),
        (params.replace(level_weights=None), [1 / 3] * 3),
    ]:
        for levels in two_episodes(given):
            toys.assert_shares(counts(levels), shares)
    assert len(traces) == 1


def test_jax_resets_to_a_level_and_checks_traced_values_when_it_runs(task):
    env, params = task.make_jax_env()
    key = jax.random.key(0)

    @jax.jit
    def second_cell(seed):
        observation, *_, info = env.step(key, env.reset(key, params, {"level": seed})[1], 1, params)
        return observation[1], info["level"], info["level_index"]

    assert second_cell(5) == (5, 5, 2)
    with pytest.raises(gengap.InputError, match="seeds 7, 2, 5"):
        env.reset(key, params, {"level": 4})
    with pytest.raises(Exception, match="seeds 7, 2, 5"):  # JAX wraps the error in one of its own.
        jax.block_until_ready(second_cell(4))
    with pytest.raises(Exception, match="all zero"):
        jax.block_until_ready(jax.jit(lambda weights: params.replace(level_weights=weights))(jnp.zeros(3)))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], r"level_weights\[1\] is -2"),
        ([1, np.nan, 1], "is nan"),
        ([0, 0, 0], "all zero"),
        ({}, "all zero"),
        ([1, 1], r"shape \(2,\), but this environment plays 3 levels"),
        ({4: 1}, "names the level 4.*seeds 7, 2, 5"),
        ("regret", "must be numbers"),
        (pd.Series([1, 2, 3]), "Index it by seed"),
    ],
)
def test_bad_weights_are_refused_and_the_old_ones_stay(task, weights, message):
    env, params = task.make_env(level_weights=[0, 1, 0]), task.make_jax_env()[1]
    for give in (
        env.set_level_weights,
        lambda weights: task.make_vector_env(2, level_weights=weights),
        lambda weights: params.replace(level_weights=weights),
    ):
        with pytest.raises(gengap.InputError, match=message):
            give(weights)
    assert env.level_weights.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"level": 4}, "is 4, but .* seeds 7, 2, 5"), ({"level": 2.0}, "is 2.0"), ({"level": 2, "state": 0}, "both")],
)
def test_a_level_of_another_split_is_refused(task, options, message):
    with pytest.raises(gengap.InputError, match=message):
        task.make_env().reset(options=options)


@pytest.mark.slow
def test_the_example_masters_every_level_and_ends_by_playing_only_the_hard_ones():
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "regret_curriculum.py"))
    assert 0 < np.count_nonzero(names["env"].level_weights) < 20
    env = names["task"].make_env()
    for seed in env.task.level_seeds("train"):
        observation, terminated, truncated = env.reset(options={"level": seed})[0], False, False
        while not (terminated or truncated):
            observation, _, terminated, truncated, _ = env.step(names["q"]([observation]).argmax())
        assert terminated


def test_a_levels_regret_is_the_return_that_the_agent_loses_there(task):
    def stuck_in_level_2(observations):
        return (observations[:, 1] != 2).astype(int)

    regret = gengap.evaluate(task, policy=stuck_in_level_2).level_scores("train").set_index("seed")["regret"]
    assert regret.to_dict() == {2: 30 - 4, 7: 0, 5: 0}  # It pays 1 for each of 30 steps, where 4 would do.
