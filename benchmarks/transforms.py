"""What each built-in transform adds to a gradient step, on one thread.

    python benchmarks/transforms.py [--tasks corridor four-rooms] [--transforms warp] [--steps 32] [--rounds 5]

A transform rules out the fast route, so its peer is the plain route with no transform. Offline DQN with Table 1's
network; they take turns, and each one's fastest round counts.
"""

import argparse
import time

import jax
import numpy as np

import gengap
from gengap.training import TrainSettings
from gengap.training.runtime import use_one_thread
from gengap.training.trainer import Training, compiled_loop
from gengap.training.transforms import TRANSFORMS


def stepper(task, transform, steps):
    """A function that takes `steps` more gradient steps, and gives the milliseconds of CPU time for each."""
    training = Training(task, TrainSettings(transform=transform), plain=True)
    loop, progress = compiled_loop(*training.program), training.progress

    def run():
        nonlocal progress
        start = time.process_time()
        progress = jax.block_until_ready(loop(progress, training.constants, np.int32(progress.clock + steps)))
        return 1000 * (time.process_time() - start) / steps

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tasks", nargs="+", default=["corridor", "four-rooms"])
    parser.add_argument("--transforms", nargs="+", default=list(TRANSFORMS))
    parser.add_argument("--steps", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    use_one_thread()

    print("| Task | Transform | ms a step | × none |\n|---|---|--:|--:|")
    for name in arguments.tasks:
        task, transforms = gengap.make_task(name), ["none", *arguments.transforms]
        runs = [stepper(task, transform, arguments.steps) for transform in transforms]
        best = np.min([[run() for run in runs] for _ in range(1 + arguments.rounds)], axis=0)  # The first compiles.
        for transform, milliseconds in zip(transforms, best, strict=True):
            print(f"| {name} | {transform} | {milliseconds:.2f} | {milliseconds / best[0]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
