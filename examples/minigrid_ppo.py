"""Train Stable-Baselines3's PPO on the real MiniGrid, grade it with gengap, and check the grade by rollouts.

Needs: pip install "gengap[minigrid]" stable-baselines3
"""

import gymnasium
import numpy as np
from minigrid.wrappers import ImgObsWrapper, ReseedWrapper
from stable_baselines3 import PPO

import gengap
from gengap.adapters import sb3_policy, sb3_q

ENV_ID = "MiniGrid-LavaGapS6-v0"
EPISODES = 300

task = gengap.make_task(
    f"minigrid:{ENV_ID}",
    levels=4,
    test_levels=4,
    validation_levels=0,
    observation_format="image",
    observation_dtype="uint8",
)


def real_env(split):
    """The real environment, playing the levels of one split in turn."""
    return ImgObsWrapper(ReseedWrapper(gymnasium.make(ENV_ID), task.level_seeds(split)))


def real_success(split, episodes, greedy):
    env, wins = real_env(split), []
    for _ in range(episodes):
        observation, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            observation, reward, terminated, truncated, _ = env.step(
                model.predict(observation, deterministic=greedy)[0]
            )
        wins.append(reward > 0)
    return np.mean(wins)


# MiniGrid's images hold codes from 0 to 10, not pixels.
settings = {"n_steps": 512, "n_epochs": 4, "learning_rate": 1e-3, "policy_kwargs": {"normalize_images": False}}
model = PPO("MlpPolicy", real_env("train"), seed=0, device="cpu", **settings).learn(15_000)

result = gengap.evaluate(task, policy=sb3_policy(model))
greedy_result = gengap.evaluate(task, q=sb3_q(model))
print(result, "\n")

sampled, greedy = {}, {}
for split in ("train", "test"):
    sampled[split] = result.success(split), real_success(split, EPISODES, greedy=False)
    greedy[split] = greedy_result.success(split), real_success(split, len(task.level_seeds(split)), greedy=True)
    print(f"Success in {split} levels, sampling: exactly {sampled[split][0]:.3f}, in MiniGrid {sampled[split][1]:.3f}")
    print(f"Success in {split} levels, greedy:   exactly {greedy[split][0]:.3f}, in MiniGrid {greedy[split][1]:.3f}")
