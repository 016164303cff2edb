"""Against a real scheduler and real worker processes, all bound to loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from executors import jobs

from gengap import InputError
from gengap.executors import DaskExecutor, cluster

pytestmark = pytest.mark.slow
distributed = pytest.importorskip("distributed")

WORKER = """
import asyncio, multiprocessing, sys, distributed
multiprocessing.current_process().daemon = True  # As under `dask worker`.
sys.path[:] = sys.argv[2:]
async def serve():
    async with distributed.Worker(
        sys.argv[1], host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0"
    ) as worker:
        await worker.finished()
asyncio.run(serve())
"""


def scheduler():
    return distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False}
    )


@contextmanager
def worker(address, folder):
    folder.mkdir()  # Each in a folder of its own: nothing passes through the file system.
    command = [sys.executable, "-c", WORKER, address, *sys.path]
    environment = {**os.environ, "OMP_NUM_THREADS": "8", "DASK_TEMPORARY_DIRECTORY": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with scheduler() as local, ExitStack() as stack:
        workers = [stack.enter_context(worker(local.scheduler_address, folder / name)) for name in "ab"]
        jobs.wait_until(lambda: len(local.scheduler.workers) == 2)
        yield local.scheduler_address, workers


def test_results_and_failures_come_back_as_they_do_locally(running):
    with DaskExecutor(running[0], initializer=jobs.initialize) as executor:
        results = dict(executor.map_unordered(jobs.square, [1, "raise", 2, "die", 3]))
        described = [result for _, result in executor.map_unordered(jobs.describe, range(4))]
    assert {job: results[job] for job in (1, 2, 3)} == {1: 1, 2: 4, 3: 9}
    assert results["raise"].message == "KeyError: 'planted'"
    assert "SIGKILL" in results["die"].message
    assert all(set(each["threads"].values()) == {"1"} and each["initialized"] == 1 for each in described)
    jobs.wait_until(lambda: all(jobs.is_gone(each["pid"]) for each in described))


def test_a_worker_with_other_mathematics_is_refused(running, monkeypatch):
    monkeypatch.setattr(cluster, "METHOD_VERSION", -1)
    with DaskExecutor(running[0]) as executor:
        [(_, failure)] = executor.map_unordered(jobs.square, [2])
    assert "Install the same version" in failure.message


def test_an_interrupt_ends_the_jobs_that_are_running(running, tmp_path):
    def interrupted():
        yield tmp_path
        jobs.wait_until(lambda: len(list(tmp_path.iterdir())) == 2)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), DaskExecutor(running[0]) as executor:
        list(executor.map_unordered(jobs.hang, interrupted()))
    jobs.wait_until(lambda: all(jobs.is_gone(int(path.name)) for path in tmp_path.iterdir()))


def test_killing_a_worker_in_mid_job_loses_nothing(running, tmp_path):
    address, workers = running
    marker = tmp_path / "stalled"
    with DaskExecutor(address) as executor:
        assert executor.workers == 2

        def numbers():
            yield 0, marker
            jobs.wait_until(lambda: marker.exists() and marker.read_text())
            parent = psutil.Process(int(marker.read_text())).ppid()
            [victim] = [process for process in workers if process.pid == parent]
            yield 1, marker
            victim.kill()
            yield from ((number, marker) for number in range(2, 12))

        results = [(job[0], result) for job, result in executor.map_unordered(jobs.stall_once, numbers())]
        assert executor.workers == 1
    assert sorted(results) == [(number, number**2) for number in range(12)]
    jobs.wait_until(lambda: jobs.is_gone(int(marker.read_text())))


def test_a_scheduler_that_goes_away_is_named_and_fails_no_job(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 3)
    with scheduler() as local, DaskExecutor(local.scheduler_address) as executor:

        def numbers():
            yield 1
            local.close()

        with pytest.raises(InputError, match="stopped answering"):
            next(executor.map_unordered(jobs.square, numbers()))


def test_an_address_where_nothing_answers_is_bad_input(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            DaskExecutor(f"tcp://127.0.0.1:{silent.getsockname()[1]}")
    with pytest.raises(InputError, match="must be an address"):
        DaskExecutor(" ")
