"""How fast the environments step, against Gymnasium's and MiniGrid's own in one run: python benchmarks/environments.py

Times are CPU time, and each is the best of several rounds that take turns, so that a busy machine tilts no ratio.
Exits with 1 if a ratio is under its target.
"""

import os
import sys
import time

os.environ["PJRT_NPROC"] = "1"  # One thread.

import gymnasium
import jax
import numpy as np

import gengap

ROUNDS = 5
COPIES = 256
IDS = ("gengap/Corridor-v0", "gengap/FourRooms-v0")
MINIGRID = "MiniGrid-LavaCrossingS9N1-v0"


def single(env, steps=10_000):
    """A function that steps one environment, with its resets, and counts the steps."""
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def vector(env, steps=404):
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(steps, COPIES))
    env.reset(seed=0)

    def run():
        for batch in actions:
            env.step(batch)
        return actions.size

    return run


def scanned(task, steps=500):
    """As a trainer's loop steps it: a key for each copy at each step, and every observation written out."""
    env, params = task.make_jax_env()
    actions = jax.random.randint(jax.random.key(0), (steps, COPIES), 0, env.num_actions)

    @jax.jit
    def rollout(key, params, actions):
        def step(carry, inputs):
            keys = jax.random.split(inputs[0], COPIES)
            observations, states, *results = jax.vmap(env.step, (0, 0, 0, None))(keys, carry[1], inputs[1], params)
            return (jax.lax.optimization_barrier(observations), states), results[:2]

        start = jax.vmap(env.reset, (0, None))(jax.random.split(key, COPIES), params)
        return jax.lax.scan(step, start, (jax.random.split(key, steps), actions))

    def run():
        jax.block_until_ready(rollout(jax.random.key(1), params, actions))
        return actions.size

    return run


def cases():
    """What is timed, what it is set against, and the least ratio."""
    for env_id in IDS:
        yield env_id, single(gymnasium.make(env_id)), "CartPole-v1", single(gymnasium.make("CartPole-v1")), 1
        sync = vector(gymnasium.make_vec(env_id, COPIES, vectorization_mode="sync"), 101)
        yield f"{env_id} x {COPIES}", vector(gymnasium.make_vec(env_id, COPIES)), "SyncVectorEnv", sync, 5
    pixels = {"observation_format": "image", "observation_dtype": "uint8"}
    lava = gengap.make_task(f"minigrid:{MINIGRID}", levels=20, test_levels=10, validation_levels=5, **pixels)
    real = single(gymnasium.make(MINIGRID).unwrapped, 1000)
    for name, task in (("LavaCrossing", lava), ("mazes", gengap.make_task("mazes"))):
        yield f"{name} x {COPIES}", vector(task.make_vector_env(COPIES)), "MiniGrid", real, 200
        yield f"{name} x {COPIES}, JAX", scanned(task), "MiniGrid", real, 200


def best_rates(*runs):
    rates = np.zeros((ROUNDS, len(runs)))
    for round_, index in np.ndindex(rates.shape):
        began = time.process_time()
        rates[round_, index] = runs[index]() / (time.process_time() - began)
    return rates.max(axis=0)


def main():
    print(f"{'':34}{'steps/s':>11}  {'against':15}{'steps/s':>9}{'ratio':>7}{'target':>8}")
    met = True
    for name, ours, other, theirs, target in cases():
        rate, baseline = best_rates(ours, theirs)
        print(f"{name:34}{rate:11,.0f}  {other:15}{baseline:9,.0f}{rate / baseline:7.1f}{target:8}")
        met &= rate >= target * baseline
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
