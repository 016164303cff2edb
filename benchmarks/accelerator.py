"""The time of a default run, grading included, on one CPU thread and on an accelerator, alone and in a batch.

    python benchmarks/accelerator.py [--batch 32]

Each case first compiles on runs of a few steps. With no GPU or TPU, it gives only the host's share of a batch.
It needs Linux.
"""

import argparse
import os
import resource
import sys
import time
from functools import partial
from unittest import mock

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
    train_many(tasks, [settings.replace(**{settings.budget: 1})] * runs)
    warm = time.perf_counter()
    train_many(tasks, [settings] * runs)
    return (time.perf_counter() - warm) / runs, warm - start


def host_seconds_a_run(runs, case):
    """The user time of Python's thread for each of `runs`, which an accelerator would not shorten, and its system time.

    XLA computes on other threads. Training adds nothing to Python's, so each checkpoint is one step or one episode on.
    System time goes to mapping new memory, much of it for arrays that an accelerator would hold.
    """
    from gengap.training import TrainSettings, q_function, train_many

    name, regime = case
    with mock.patch.object(q_function, "on_accelerator", return_value=True):  # For its larger chunks.
        for length in (1, TrainSettings().checkpoints):  # The first compiles.
            start = resource.getrusage(resource.RUSAGE_THREAD)
            tasks = [gengap.make_task(name, seed=seed) for seed in range(runs)]
            settings = TrainSettings(regime=regime, **{TrainSettings(regime=regime).budget: length})
            train_many(tasks, [settings] * runs, batched=True)
    end = resource.getrusage(resource.RUSAGE_THREAD)
    return (end.ru_utime - start.ru_utime) / runs, (end.ru_stime - start.ru_stime) / runs


def measure(executor, runs, case, timer=seconds_a_run):
    [(_, result)] = executor.map_unordered(partial(timer, runs), [case])
    if isinstance(result, Failure):
        sys.exit(result.traceback or result.message)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batch", type=int, default=SEEDS_PER_ROUND)
    batch = parser.parse_args().batch
    with LocalExecutor(1, hide_accelerator) as cpu, LocalExecutor(1) as accelerator:
        user, system = measure(cpu, batch, CASES[0], host_seconds_a_run)
        print(f"The host's share of a corridor run in a batch: {user:.3f} s, and {system:.3f} s of system time.")
        if not has_accelerator(accelerator):
            return
        print(f"| Task | Regime | CPU thread, s | Alone, s | In a batch of {batch}, s | × CPU | Warm-up, s |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for case in CASES:
            (thread, _), (alone, _) = measure(cpu, 1, case), measure(accelerator, 1, case)
            together, warm_up = measure(accelerator, batch, case)
            figures = f"{thread:.1f} | {alone:.1f} | {together:.2f} | {thread / together:.1f} | {warm_up:.0f}"
            print(f"| {' | '.join(case)} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
