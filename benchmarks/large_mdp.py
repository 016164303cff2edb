"""Solving and grading MDPs of 10,000 states: python benchmarks/large_mdp.py

Times are CPU time, shown beside that of 1,000 plain Bellman sweeps in the same run. Exits with 1 if a maze takes 2 s
to solve, or if the whole process, grading included, ever holds 2 GB.
"""

import resource
import sys
import time

import numpy as np

import gengap
from gengap.mdps import load_problem

MOST_SECONDS = 2.0
MOST_BYTES = 2e9
MAZE = "maze:rows=100,columns=100"
SPECS = (
    MAZE,
    f"{MAZE},discount=1",
    f"{MAZE},slip=0.2,loops=0.3",
    f"{MAZE},slip=0.2,loops=1,discount=1",
    "corridor:length=10000",
    "random:states=10000,branching=3",
)


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def sweep(mdp, times=1000):
    values = np.zeros(mdp.n_states)
    for _ in range(times):
        values = (mdp.rewards + mdp.discount * (mdp.transitions @ values).reshape(mdp.rewards.shape)).max(axis=1)


def grade():
    """Hold out a tenth of the states and actions, and fill the whole score table for a linear agent."""
    task = gengap.make_task(MAZE, held_out_states=0.1, held_out_actions=0.1)
    weights = np.random.default_rng(0).normal(size=(task.observation_size, task.mdp.n_actions)).astype(np.float32)
    gengap.evaluate(task, q=lambda observations: observations @ weights).measures()


def main():
    slowest = 0.0
    for spec in SPECS:
        mdp = load_problem(spec).mdp
        solving, sweeping = seconds(gengap.solve, mdp), seconds(sweep, mdp)
        slowest = max(slowest, solving if spec.startswith(MAZE) else 0.0)
        print(f"{spec:<56} solved in {solving:.2f} s, {solving / sweeping:.2f} of the time of 1,000 sweeps")
    grading = seconds(grade)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{MAZE:<56} graded in {grading:.1f} s; peak memory {peak / 1e9:.2f} GB")
    return int(slowest >= MOST_SECONDS or peak >= MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
