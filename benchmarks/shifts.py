"""The standard suite of shifts on the corridor: its time beyond the agent's own, and memory by the number of shifts.

    python benchmarks/shifts.py [--task corridor]

Time is CPU time on one thread. Memory is the peak that Python and NumPy allocate during `evaluate`, in a second pass.
"""

import argparse
import time
import tracemalloc

import numpy as np

import gengap
from gengap.observations import parse_shifts


class LinearAgent:
    """Counts the time that it takes itself."""

    def __init__(self, task):
        self.weights = np.random.default_rng(0).normal(size=(task.observation_size, task.mdp.n_actions)).astype("f")
        self.seconds = 0.0

    def __call__(self, observations):
        start = time.process_time()
        values = observations @ self.weights
        self.seconds += time.process_time() - start
        return values


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--task", default="corridor")
    task, suite = gengap.make_task(parser.parse_args().task), list(parse_shifts("standard"))
    gengap.evaluate(task, q=LinearAgent(task), shifts=suite[::5])  # Imports, and what a task computes once.

    print("| Shifts | Seconds beyond the agent's | The agent's | Peak, MB | Kept, MB |\n|--:|--:|--:|--:|--:|")
    for shifts in ([], suite[:1], suite[::5], suite):
        agent, start = LinearAgent(task), time.process_time()
        gengap.evaluate(task, q=agent, shifts=shifts).measures()
        own, beyond = agent.seconds, time.process_time() - start - agent.seconds
        tracemalloc.start()
        result = gengap.evaluate(task, q=agent, shifts=shifts)
        result.measures()
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"| {len(shifts)} | {beyond:.1f} | {own:.1f} | {peak / 1e6:.1f} | {kept / 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    main()
