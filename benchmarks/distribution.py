"""What a test set costs beside the task's own test levels, and how memory grows with the number of test sets."""

import os
import time
import tracemalloc

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Idle threads would count as processor time.

import numpy as np

import gengap
from gengap.evaluation import Evaluation

FAMILY, TEST_LEVELS, REPEATS = "mazes", 200, 7
WEIGHTS = np.random.default_rng(0).normal(size=(13 * 13 * 3, 4)).astype(np.float32)


def graded(test_levels: int, test_sets: dict[str, str]) -> Evaluation:
    task = gengap.make_task(FAMILY, levels=10, test_levels=test_levels, validation_levels=0)
    result = gengap.evaluate(task, q=lambda observations: observations @ WEIGHTS, test_sets=test_sets)
    result.measures()
    return result


def seconds(test_levels: int, test_sets: dict[str, str]) -> float:
    """The least processor time that making and grading took."""
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        graded(test_levels, test_sets)
        times.append(time.process_time() - start)
    return min(times)


def megabytes(count: int) -> tuple[float, float]:
    """The peak memory of grading `count` test sets, and what the result keeps."""
    tracemalloc.start()
    result = graded(TEST_LEVELS // 4, {f"set {number}": FAMILY for number in range(count)})
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(result.test_sets) == count
    return peak / 1e6, kept / 1e6


if __name__ == "__main__":
    bare, own = seconds(0, {}), seconds(TEST_LEVELS, {})
    added = seconds(TEST_LEVELS, {"same": FAMILY}) - own
    print(f"{TEST_LEVELS} test levels of its own cost a task {own - bare:.2f} s, to make and to grade.")
    print(f"The same levels as a test set cost {added:.2f} s: {added / (own - bare):.2f} times as much.")
    for count in (1, 4, 16):
        print("{:2} test sets: a peak of {:.1f} MB, and {:.1f} MB kept.".format(count, *megabytes(count)))
