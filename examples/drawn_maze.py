"""A maze drawn in a text file, with images, states and actions all held out.

    python examples/drawn_maze.py [MAP]

Each cell shows two handwritten digits: its row and its column. `gengap show examples/drawn_maze.txt` draws the task.
"""

import argparse
from pathlib import Path

import gengap

parser = argparse.ArgumentParser(description="Train DQN in a drawn maze, and measure its three gaps.")
parser.add_argument("map", nargs="?", default=Path(__file__).with_suffix(".txt"))
parser.add_argument("--gradient-steps", type=int, default=4000)
parser.add_argument("--width", type=int, default=64, help="units in each hidden layer")
arguments = parser.parse_args()

task = gengap.make_task(arguments.map, labels="coordinates", seed=0)
run = gengap.train(task, agent="dqn", gradient_steps=arguments.gradient_steps, width=arguments.width, checkpoints=1)
result = run.evaluation
if result is None:
    raise SystemExit("The run diverged.")

print(f"accuracy in training: {result.score('accuracy', observations='train'):.2f}")
print(f"observation gap (accuracy): {result.gap('observation', 'accuracy'):.2f}")
print(f"state gap (accuracy): {result.gap('state', 'accuracy'):.2f}")
print(f"action gap (q_mse): {result.gap('action', 'q_mse'):.2f}")
