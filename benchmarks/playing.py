"""Letting an agent play: the time beyond its own forward passes, against `evaluate_policy`, and memory by horizon.

    python benchmarks/playing.py [--env MiniGrid-MemoryS7-v0] [--real-episodes 20]

The agent is an untrained RecurrentPPO that samples its actions. Time is CPU time on one thread. `evaluate_policy` plays
fewer episodes, and its time is scaled by steps. Memory is the peak that Python and NumPy allocate during `evaluate`.
"""

import argparse
import time
import tracemalloc

import gymnasium
import numpy as np
import torch
from minigrid.wrappers import ImgObsWrapper
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import gengap
from gengap.adapters import sb3_agent

EPISODES = 1000


def speed(name, real_episodes):
    layout = {"observation_format": "image", "observation_dtype": "uint8"}
    task = gengap.make_task(f"minigrid:{name}", levels=range(20), test_levels=0, validation_levels=0, **layout)
    real = Monitor(ImgObsWrapper(gymnasium.make(name)))
    model = RecurrentPPO("MlpLstmPolicy", real, seed=0, policy_kwargs={"lstm_hidden_size": 64})
    predict, forward = model.predict, [0.0]

    def timed_predict(*arguments, **keywords):
        start = time.process_time()
        output = predict(*arguments, **keywords)
        forward[0] += time.process_time() - start
        return output

    model.predict, start = timed_predict, time.process_time()
    result = gengap.evaluate(task, agent=sb3_agent(model, deterministic=False), episodes=EPISODES)
    result.measures()
    ours, own, steps = time.process_time() - start, forward[0], len(result.steps("train"))
    print(f"{EPISODES:,} episodes, {steps:,} steps: {ours:.2f} s, of which the model's predict takes {own:.2f} s")
    print(f"  as a share of 1.3 times that plus one second: {ours / (1.3 * own + 1):.2f}")

    model.predict, start = predict, time.process_time()
    _, lengths = evaluate_policy(model, real, real_episodes, deterministic=False, return_episode_rewards=True)
    theirs = (time.process_time() - start) * steps / sum(lengths)
    print(f"  evaluate_policy would take {theirs:.0f} s for as many steps: {theirs / ours:.0f} times as long")

    start = time.process_time()
    str(result)
    print(f"  printing, with the standard errors and the yardsticks: {time.process_time() - start:.2f} s")


def memory():
    def agent(observations, memory):
        return np.full((len(observations), 4), 0.25), None

    for horizon in (100, 1000, 10_000):
        task = gengap.make_task("mazes", levels=20, test_levels=0, validation_levels=0, horizon=horizon)
        tracemalloc.start()
        result = gengap.evaluate(task, agent=agent, episodes=EPISODES)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        steps = len(result.steps("train"))
        print(f"horizon {horizon:,}: {steps:,} steps kept, peak {peak / 1e6:.0f} MB, {peak / steps:.0f} bytes a step")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--env", default="MiniGrid-MemoryS7-v0")
    parser.add_argument("--real-episodes", type=int, default=20)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    speed(arguments.env, arguments.real_episodes)
    memory()
