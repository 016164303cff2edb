"""Store a log as a Minari dataset, load it again, and train the built-in DQN on what came back.

Needs: pip install "minari[hdf5]>=0.5.4"
"""

import os
import tempfile

import minari
import numpy as np

import gengap

task = gengap.make_task("corridor", seed=0)
log = task.collect(episodes=100, policy="optimal", epsilon=0.7)

with tempfile.TemporaryDirectory() as folder:
    os.environ["MINARI_DATASETS_PATH"] = folder  # Leave this out to keep the dataset in ~/.minari.
    log.to_minari("gengap/corridor-noisy-v0", algorithm_name="epsilon-optimal")

    dataset = minari.load_dataset("gengap/corridor-noisy-v0")
    print(f"Minari holds {dataset.total_steps:,} steps in {dataset.total_episodes} episodes.")
    loaded = dataset.recover_environment().unwrapped.task.load_log(dataset)

for name in ("observations", "actions", "rewards", "next_observations", "terminated", "truncated"):
    np.testing.assert_array_equal(getattr(loaded, name), getattr(log, name))
print("Every step came back unchanged.")

run = gengap.train(task, agent="dqn", experience=loaded)
print(run.evaluation)
