"""The time of a default run, grading included, on one CPU thread and on an accelerator, alone and in a batch.

    python benchmarks/accelerator.py [--batch 32]

Each case first compiles on runs of a few steps. Needs a JAX that has a GPU or a TPU.
"""

import argparse
import os
import sys
import time
from dataclasses import replace
from functools import partial

import gengap
from gengap.executors import Failure, LocalExecutor
from gengap.studies.running.batching import SEEDS_PER_ROUND, has_accelerator

CASES = [("corridor", "offline"), ("four-rooms", "online")]


def hide_accelerator():
    os.environ["JAX_PLATFORMS"] = "cpu"


def seconds_a_run(runs, case):
    """The seconds that each of `runs` takes, and those that the warm-up took."""
    from gengap.training import TrainSettings, train_many

    name, regime = case
    tasks, settings = [gengap.make_task(name, seed=seed) for seed in range(runs)], TrainSettings(regime=regime)
    start = time.perf_counter()
    train_many(tasks, [replace(settings, gradient_steps=1, online_episodes=1)] * runs)
    warm = time.perf_counter()
    train_many(tasks, [settings] * runs)
    return (time.perf_counter() - warm) / runs, warm - start


def measure(executor, runs, case):
    [(_, result)] = executor.map_unordered(partial(seconds_a_run, runs), [case])
    if isinstance(result, Failure):
        sys.exit(result.traceback or result.message)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch", type=int, default=SEEDS_PER_ROUND)
    batch = parser.parse_args().batch
    with LocalExecutor(1, hide_accelerator) as cpu, LocalExecutor(1) as accelerator:
        if not has_accelerator(accelerator):
            sys.exit("JAX has no GPU or TPU here.")
        print(f"| Task | Regime | CPU thread, s | Alone, s | In a batch of {batch}, s | × CPU | Warm-up, s |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for case in CASES:
            (thread, _), (alone, _) = measure(cpu, 1, case), measure(accelerator, 1, case)
            together, warm_up = measure(accelerator, batch, case)
            figures = f"{thread:.1f} | {alone:.1f} | {together:.2f} | {thread / together:.1f} | {warm_up:.0f}"
            print(f"| {' | '.join(case)} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
