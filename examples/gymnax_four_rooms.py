"""gymnax's FourRooms as a gengap task, with its random moves listed so that every number stays exact.

Needs: pip install gymnax
"""

import gymnax
import jax
import numpy as np

import gengap

env, params = gymnax.make("FourRooms-misc")
params = params.replace(resample_goal_pos=True)  # So each seed has a goal of its own.
sure = params.replace(fail_prob=0.0)


def reset(seed):
    return env.reset_env(jax.random.key(seed), params)[1]


def step(state, action):
    """A move fails with the chance `fail_prob`, and then one of the other three is made."""
    outcomes = []
    for turn, chance in enumerate([1 - params.fail_prob] + 3 * [params.fail_prob / 3]):
        _, after, reward, done, _ = env.step_env(jax.random.key(0), state, (action + turn) % 4, sure)
        outcomes.append((chance, after, reward, done))
    return outcomes


rooms = gengap.Simulator(reset, step, env.get_obs, actions=4, horizon=params.max_steps_in_episode, ignore=["time"])


def policy(observations):
    """Your agent goes here. This one heads straight for the goal, whatever walls are in the way."""
    down, right = (observations[:, 2:] - observations[:, :2]).T
    return np.where(abs(down) > abs(right), np.where(down > 0, 2, 0), np.where(right > 0, 1, 3))


if __name__ == "__main__":
    print(gengap.evaluate(gengap.make_task(rooms, levels=10, test_levels=20, validation_levels=0), policy=policy))
