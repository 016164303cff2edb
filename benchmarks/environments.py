"""How fast the environments step, against Gymnasium's own in the same run: python benchmarks/environments.py

Times are CPU time, and each is the best of several rounds that take turns, so that a busy machine tilts no ratio.
Exits with 1 if a ratio is under its target.
"""

import sys
import time

import gymnasium
import numpy as np

import gengap  # noqa: F401  Registers the environments.

ROUNDS = 5
COPIES = 256
IDS = ("gengap/Corridor-v0", "gengap/FourRooms-v0")


def single(env_id, steps=10_000):
    """A function that steps one environment, with gymnasium.make's wrappers and its resets, and counts the steps."""
    env = gymnasium.make(env_id)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=0)

    def run():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return run


def vector(env_id, mode, steps):
    env = gymnasium.make_vec(env_id, COPIES, vectorization_mode=mode)
    actions = np.random.default_rng(0).integers(env.single_action_space.n, size=(steps, COPIES))
    env.reset(seed=0)

    def run():
        for batch in actions:
            env.step(batch)
        return actions.size

    return run


def best_rates(*runs):
    rates = np.zeros((ROUNDS, len(runs)))
    for round_, index in np.ndindex(rates.shape):
        began = time.process_time()
        rates[round_, index] = runs[index]() / (time.process_time() - began)
    return rates.max(axis=0)


def main():
    print(f"{'':34}{'steps/s':>11}  {'against':15}{'steps/s':>9}{'ratio':>7}{'target':>8}")
    met = True
    for env_id in IDS:
        cases = [
            (env_id, single(env_id), "CartPole-v1", single("CartPole-v1"), 1),
            (f"{env_id} x {COPIES}", vector(env_id, None, 404), "SyncVectorEnv", vector(env_id, "sync", 101), 5),
        ]
        for name, ours, other, theirs, target in cases:
            rate, baseline = best_rates(ours, theirs)
            print(f"{name:34}{rate:11,.0f}  {other:15}{baseline:9,.0f}{rate / baseline:7.1f}{target:8}")
            met &= rate >= target * baseline
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
