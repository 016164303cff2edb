"""What ten times the size costs, from the task to its page: python benchmarks/scaling.py [states images levels runs]

Each size runs in a fresh process. Times are CPU time, and memory is the peak beyond what the imports hold. Exits with 1
if ten times the size costs more than ten times as much of either.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from large_study import LINES, plant
from levels import peak_bytes

from gengap import evaluate, load_results, make_task, scorecard
from gengap.report import write_report


def random_images(count, side):
    rng = np.random.default_rng(0)
    parts = [(rng.integers(256, size=(n, side, side), dtype=np.uint8), np.arange(n) % 10) for n in (count, count // 5)]
    return *parts[0], *parts[1]


def to_page(folder, spec, **arguments):
    yield "prepare"
    task = make_task(spec, **arguments)
    yield "task"
    weights = np.random.default_rng(0).standard_normal((task.observation_size, task.mdp.n_actions), np.float32)
    result = evaluate(task, q=lambda observations: observations @ weights)
    result.measures()
    yield "grades"
    scorecard(result, folder / "page.html")
    yield "page"


def states(size, folder):
    spec = f"random:states={size},branching=2"
    yield from to_page(folder, spec, dataset=random_images(500, 4), held_out_states=0.02, held_out_actions=0.1)


def images(size, folder):
    yield from to_page(folder, "corridor", dataset=random_images(size, 28), images_per_class=size // 20)


def levels(size, folder):
    yield from to_page(folder, "mazes", levels=size * 8 // 10, test_levels=size // 10, validation_levels=size // 10)


def runs(size, folder):
    results = plant(folder, size // LINES)
    yield "prepare"
    load_results(results)
    yield "table"
    write_report(results)
    yield "page"


SMALL = {states: 10_000, images: 6_000, levels: 1_000, runs: 1_000}


def measure(work, size):
    """The seconds up to each stage that `work` yields, and the bytes that it adds."""
    idle, seconds = peak_bytes(), {}
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        for stage in work(size, Path(folder)):
            seconds[stage], start = time.process_time() - start, time.process_time()
    del seconds["prepare"]
    return seconds | {"all": sum(seconds.values())}, peak_bytes() - idle


def main():
    worst = 0.0
    for work, size in SMALL.items():
        if work.__name__ not in (sys.argv[1:] or [work.__name__]):
            continue
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            (small, small_bytes), (large, large_bytes) = pool.map(measure, [work] * 2, [size, 10 * size])
        print(f"{size:,} to {10 * size:,} {work.__name__}")
        for stage in small:
            print(f"  {stage:7}{small[stage]:7.2f} to {large[stage]:7.2f} s  {large[stage] / small[stage]:5.1f} x")
        print(f"  memory {small_bytes / 1e6:7.0f} to {large_bytes / 1e6:7.0f} MB {large_bytes / small_bytes:5.1f} x")
        worst = max(worst, large["all"] / small["all"], large_bytes / small_bytes)
    return int(worst > 10)


if __name__ == "__main__":
    sys.exit(main())
