"""Rollouts on a real environment, to set beside gengap's exact numbers."""

import zlib

import numpy as np

import gengap
from gengap import nested

NO_OTHERS = {"test_levels": 0, "validation_levels": 0}


def text_of(observation):
    return repr([np.asarray(leaf).tolist() for leaf in nested.leaves(observation)])


def skilled_policy(task, errs=0.15, salt=""):
    """A function of one observation: mostly an optimal action of some state that shows it, and else a fixed other."""
    live = np.flatnonzero(~task.mdp.terminal)
    shown = task.observe(task.graded_rows(live, "train")[0], "train")
    best = {text_of(nested.item(shown, i)): task.truth.optimal[state].argmax() for i, state in enumerate(live)}

    def policy(observation):
        luck = zlib.crc32((salt + (text := text_of(observation))).encode())
        return luck % task.mdp.n_actions if luck / 2**32 < errs else int(best[text])

    return policy


def rollout(env, seed, policy, longest):
    """The return, the last reward, and whether the episode terminated."""
    observation, total = env.reset(seed=seed)[0], 0.0
    for _ in range(longest):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        total += reward
        if terminated or truncated:
            break
    return total, reward, terminated


def graded(task, policy):
    def batched(observations):
        return np.array([policy(nested.item(observations, i)) for i in range(nested.length(observations))])

    return gengap.evaluate(task, policy=batched)


def assert_agrees(task, env, won=lambda reward, terminated: terminated and reward > 0, errs=(0.0, 0.15)):
    """Returns the real successes of the last policy. With `won=None`, success is not compared."""
    for share in errs:
        policy = skilled_policy(task, share)
        result = graded(task, policy)
        for split in ("train", "test") if task.levels.has_own("test") else ("train",):
            longest = 100_000 if task.levels.horizons.min() < task.horizon else task.horizon
            real = [rollout(env, seed, policy, longest) for seed in task.level_seeds(split)]
            np.testing.assert_allclose(result.expected_return(split), np.mean([each[0] for each in real]), atol=1e-5)
            if won:
                np.testing.assert_allclose(result.success(split), np.mean([bool(won(*each[1:])) for each in real]))
