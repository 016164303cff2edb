"""The corridor behind Fashion-MNIST: state 0 shows T-shirts, state 1 trousers, and so on.

    python examples/fashion_corridor.py                                     # Downloads the dataset on first use.
    python examples/fashion_corridor.py /usr/share/datasets/fashion-mnist   # Debian's dataset-fashion-mnist.

DQN sees ten images of each garment. Its accuracy in each state shows which garments it cannot tell apart on new ones.
"""

import argparse

import gengap

GARMENTS = ("T-shirt/top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle boot")

parser = argparse.ArgumentParser(description="Train DQN in the corridor behind Fashion-MNIST, and grade it.")
parser.add_argument("dataset", nargs="?", default="fashion-mnist", help="a folder with Fashion-MNIST's IDX files")
parser.add_argument("--gradient-steps", type=int, default=5000)
arguments = parser.parse_args()

dataset = gengap.load_dataset(arguments.dataset)
if dataset.name != "fashion-mnist":  # A folder gets this name only if its files have the right hashes.
    parser.error(f"{arguments.dataset} is not Fashion-MNIST")
print(dataset)

task = gengap.make_task("corridor", dataset=dataset, images_per_class=10, seed=0)
result = gengap.train(task, agent="dqn", gradient_steps=arguments.gradient_steps, checkpoints=1).evaluation
if result is None:
    raise SystemExit("The run diverged.")

print(f"{'accuracy':<12} {'train':>6} {'test':>6}")
on_train, on_test = (result.state_scores("accuracy", split) for split in ("train", "test"))
for state, garment in enumerate(GARMENTS):
    print(f"{garment:<12} {on_train[state]:>6.2f} {on_test[state]:>6.2f}")
print(f"observation gap: {result.gap('observation', 'accuracy'):.2f}")
