import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from executors import jobs

from gengap import InputError
from gengap.executors import Failure, LocalExecutor


@pytest.mark.slow
def test_every_job_comes_back_with_its_own_result_and_a_failure_stops_no_other():
    with LocalExecutor(2) as executor:
        results = dict(executor.map_unordered(jobs.square, [1, "raise", 2, "exit", "die", 3]))
    assert {job: results[job] for job in (1, 2, 3)} == {1: 1, 2: 4, 3: 9}
    assert results["raise"].message == "KeyError: 'planted'"
    assert "in square" in results["raise"].traceback
    assert results["exit"].message == "SystemExit: 3"
    assert "SIGKILL" in results["die"].message


def test_workers_have_one_thread_are_initialized_once_and_stay_warm(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.delenv("PJRT_NPROC", raising=False)
    with LocalExecutor(1, initializer=jobs.initialize) as executor:
        first, second = (next(executor.map_unordered(jobs.describe, [0]))[1] for _ in range(2))
    assert first == second
    assert set(first["threads"].values()) == {"1"}
    assert first["initialized"] == 1
    assert jobs.is_gone(first["pid"])
    assert os.environ["OMP_NUM_THREADS"] == "8"


def test_an_initializer_that_raises_fails_each_job_with_its_reason():
    with LocalExecutor(1, initializer=lambda: 1 / 0) as executor:
        results = [result.message for _, result in executor.map_unordered(jobs.square, [1, 2])]
    assert results == ["ZeroDivisionError: division by zero"] * 2


def test_a_dead_workers_job_is_tried_again(tmp_path):
    with LocalExecutor(1) as executor:
        assert [result for _, result in executor.map_unordered(jobs.die_once, [tmp_path / "died"])] == ["survived"]


def test_jobs_are_drawn_lazily_in_order_and_an_abandoned_call_leaks_nothing_into_the_next():
    numbers = iter(range(1000))
    with LocalExecutor(1) as executor:
        results = executor.map_unordered(jobs.square, numbers)
        assert [next(results) for _ in range(3)] == [(0, 0), (1, 1), (2, 4)]
        assert next(numbers) == 4  # Job 3 is ready.
        assert list(executor.map_unordered(jobs.square, [10])) == [(10, 100)]


def test_a_result_that_cannot_be_sent_is_a_failure():
    with LocalExecutor(1) as executor:
        [(_, result)] = executor.map_unordered(lambda _: (n for n in range(3)), [0])
    assert isinstance(result, Failure)
    assert "generator" in result.message


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_parent(tmp_path, ending):
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from executors import jobs; from gengap.executors import LocalExecutor\n"
        "with LocalExecutor(2) as executor: list(executor.map_unordered(jobs.hang, [sys.argv[1]] * 5))"
    )
    tests = Path(__file__).parents[1]
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=tests, stderr=subprocess.DEVNULL) as parent:
        try:
            jobs.wait_until(lambda: len(list(tmp_path.iterdir())) == 4)
            parent.send_signal(ending)
            assert parent.wait(60) == -ending
        finally:
            parent.kill()
    jobs.wait_until(lambda: all(jobs.is_gone(int(path.name)) for path in tmp_path.iterdir()))


@pytest.mark.parametrize("workers", [0, -1, 1.5, True, 10**6])
def test_a_bad_number_of_workers_is_refused(workers):
    with pytest.raises(InputError, match="workers is"):
        LocalExecutor(workers)
