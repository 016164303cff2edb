"""Gymnasium's slippery FrozenLake behind handwritten digits: each cell shows its row and its column.

    python examples/frozen_lake.py

DQN learns from a log of the random policy. The only reward is 1 at the goal, so a return is a chance of getting there.
Do not expect an accuracy of 1, even on training images: in states 0, 2 and 14 the best action leads by under 0.05,
which is less than the error of this small network. The regret shows how little such mistakes cost.
"""

import argparse

import gymnasium

import gengap

parser = argparse.ArgumentParser(description="Train DQN on slippery FrozenLake behind digits, and grade it.")
parser.add_argument("--gradient-steps", type=int, default=6000)
parser.add_argument("--width", type=int, default=32, help="units in each hidden layer")
arguments = parser.parse_args()

mdp = gengap.TabularMDP.from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=True), discount=0.99)
task = gengap.make_task(mdp, labels="coordinates", seed=0)
print(f"v* at the start: {task.truth.v_star[0]:.4f}")

log = task.collect(episodes=20_000)  # A random walk finds the goal about once in 70 episodes.
run = gengap.train(
    task,
    experience=log,
    learning_rate=5e-4,
    target_update_steps=32,  # The safe route is long, and each copy carries the reward back one step.
    gradient_steps=arguments.gradient_steps,
    width=arguments.width,
    checkpoints=1,
)
result = run.evaluation
if result is None:
    raise SystemExit("The run diverged.")

for split in ("train", "test"):
    print(f"accuracy on {split} images: {result.score('accuracy', observations=split):.2f}")
    print(f"regret on {split} images: {result.score('regret', observations=split):.3f}")
    print(f"chance of the goal on {split} images: {result.expected_return(split):.2f}")
print(f"observation gap: {result.gap('observation', 'accuracy'):.2f}")
