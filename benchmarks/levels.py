"""Building, solving and grading 100 to 10,000 mazes: python benchmarks/levels.py

Times are CPU time. Exits with 1 if 10,000 mazes take 30 s to build and solve, if the process ever holds 2 GB, if
grading takes more than twice the agent's own time plus 5 s, or if a level among 10,000 costs half as much again, in
time or in memory, as one among 1,000.
"""

import resource
import sys
import time

import numpy as np

import gengap

MOST_SECONDS = 30.0
MOST_BYTES = 2e9
WIDTH = 64


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(count):
    """The seconds to make the task, to grade a small network on it, and within that, to run the network."""
    start = time.process_time()
    task = gengap.make_task("mazes", levels=count * 8 // 10, test_levels=count // 10, validation_levels=count // 10)
    building, forward = time.process_time() - start, []
    rng = np.random.default_rng(0)
    hidden, head = (rng.standard_normal(shape, np.float32) for shape in [(task.observation_size, WIDTH), (WIDTH, 4)])

    def q(observations):
        start = time.process_time()
        values = np.maximum(observations @ hidden, 0) @ head
        forward.append(time.process_time() - start)
        return values

    start = time.process_time()
    gengap.evaluate(task, q=q).measures()
    return building, time.process_time() - start, sum(forward)


def main():
    measure(10)  # So that imports are not counted.
    idle, costs = peak_bytes(), []
    for count in (100, 1000, 10_000):
        building, grading, forward = measure(count)
        costs.append(np.array([building + grading, peak_bytes() - idle]) / count)
        print(
            f"{count:>6,} mazes: built and solved in {building:5.2f} s, graded in {grading:5.2f} s (the agent took "
            f"{forward:.2f} s), peak {peak_bytes() / 1e9:.2f} GB; {costs[-1][0] * 1e3:.2f} ms and "
            f"{costs[-1][1] / 1e3:.0f} kB a level"
        )
    linear = all(costs[2] < 1.5 * costs[1])
    return int(building >= MOST_SECONDS or peak_bytes() >= MOST_BYTES or grading > 2 * forward + 5 or not linear)


if __name__ == "__main__":
    sys.exit(main())
