"""The throughput of two workers against one, in the same run: python benchmarks/workers.py [RUNS]

The same study of DQN on the corridor, with the paper's settings, runs on one worker and then on two. Each is timed from
start to end, so starting the workers and storing the results count. It needs two idle cores.
Exits with 1 if the ratio is under its target, or if the two give different numbers.
"""

import sys
import tempfile
import time
from pathlib import Path

import gengap
from gengap.cores import usable_cores
from gengap.studies.running.runner import run_study
from gengap.studies.spec.planning import plan_study
from gengap.studies.spec.study_file import read_study

TARGET = 1.7
RUNS = 12
STUDY = 'task = "corridor"\nagent = "dqn"\nregime = "offline"\n'


def seconds_to_run(study, folder, runs, workers):
    plan = plan_study(study, seeds=runs)
    start = time.perf_counter()
    progress = run_study(plan, folder, workers=workers)
    if progress.failures:
        sys.exit(f"A run failed: {progress.failures[0].message}")
    return time.perf_counter() - start


def main():
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else RUNS
    if usable_cores() < 2:
        sys.exit("This process may use only one core, so there is nothing to compare.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "workers.toml").write_text(STUDY)
        study = read_study(folder / "workers.toml")
        seconds_to_run(study, folder / "warm", 1, 1)  # Fills the cache of compiled programs, which favours neither.
        one, two = (seconds_to_run(study, folder / str(workers), runs, workers) for workers in (1, 2))
        same = gengap.load_results(folder / "1").equals(gengap.load_results(folder / "2"))
    print(f"one worker:  {runs} runs in {one:.1f} s")
    print(f"two workers: {runs} runs in {two:.1f} s")
    print(f"ratio {one / two:.2f} (target {TARGET}); the results are {'identical' if same else 'DIFFERENT'}")
    return 0 if same and one / two >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
