"""Environments of other packages, against their own rollouts."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from real_play import NO_OTHERS, assert_agrees
from scipy import stats

import gengap

pytestmark = pytest.mark.jax_peers


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")


class Stepped:
    """A JAX environment behind Gymnasium's two methods."""

    def __init__(self, reset, step, observe):
        import jax

        self._reset, self._step, self._observe = reset, jax.jit(step), jax.jit(observe)

    def reset(self, seed):
        self.state = self._reset(seed)
        return self._observe(self.state), {}

    def step(self, action):
        self.state, reward, done = self._step(self.state, action)
        return self._observe(self.state), float(reward), bool(done), False, {}


def test_jaxueds_mazes_are_as_their_real_rollouts():
    names = example("jaxued_mazes.py")
    env, task = names["env"], names["task"]
    assert (task.horizon, len(task.level_seeds("test"))) == (250, 8)
    assert_agrees(task, Stepped(names["reset"], names["step"], lambda state: vars(env.get_obs(state))), errs=[0.0])
    few = gengap.make_task(names["mazes"], levels=[names["NAMED_SEEDS"][0]], **NO_OTHERS)
    assert 0.8 < gengap.evaluate(few, policy=names["policy"]).optimal_return < 1  # Its reward falls with time.


def test_gymnaxs_slippery_rooms_are_as_their_real_rollouts():
    import jax
    import jax.numpy as jnp

    names = example("gymnax_four_rooms.py")
    env, params, episodes = names["env"], names["params"], 4000
    task = gengap.make_task(names["rooms"], levels=[3, 4], horizon=40, **NO_OTHERS)
    step = jax.jit(jax.vmap(lambda key, state, action: env.step_env(key, state, action, params)))
    states = jax.vmap(names["reset"])(jnp.array([3, 4] * (episodes // 2)))
    observations, won = jax.vmap(env.get_obs)(states), np.zeros(episodes, bool)
    for key in jax.random.split(jax.random.key(1), 40):
        actions = names["policy"](np.asarray(observations))
        observations, states, rewards, _, _ = step(jax.random.split(key, episodes), states, actions)
        won |= np.asarray(rewards) > 0
    exact = gengap.evaluate(task, policy=names["policy"]).success()
    assert 0.05 < exact < 0.95
    assert stats.binomtest(int(won.sum()), episodes, exact).pvalue > 0.001


def test_gymnaxs_catch_keeps_the_field_that_rises_like_a_clock():
    import gymnax
    import jax

    env, params = gymnax.make("Catch-bsuite")
    key = jax.random.key(0)
    parts = (
        lambda seed: env.reset_env(jax.random.key(seed), params)[1],
        lambda state, action: env.step_env(key, state, action, params)[1:4],
        env.get_obs,
    )
    task = gengap.make_task(gengap.Simulator(*parts, actions=3, ignore=["time"]), levels=range(6), **NO_OTHERS)
    assert_agrees(task, Stepped(*parts), errs=(0.0, 0.5))


def test_mo_gymnasiums_deep_sea_treasure_is_as_its_real_rollouts():
    import mo_gymnasium

    def make():
        return mo_gymnasium.wrappers.LinearReward(mo_gymnasium.make("deep-sea-treasure-v0"), np.array([1.0, 0.5]))

    assert_agrees(gengap.make_task(make(), levels=1, **NO_OTHERS), make(), errs=(0.0, 0.3))
    with pytest.raises(gengap.InputError, match="vector of rewards"):
        gengap.make_task(mo_gymnasium.make("deep-sea-treasure-v0"))
