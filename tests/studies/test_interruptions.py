"""The real command, with real worker processes, stopped in every way that we can arrange."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from studies.helpers import GRID, TUNED, assert_same, is_gone, wait_until

from gengap import InputError, load_results
from gengap.studies.running.runner import run_study

pytestmark = pytest.mark.skipif(os.name != "posix", reason="They send POSIX signals.")

DASK_WORKER = """
import asyncio, sys, distributed
async def serve():
    async with distributed.Worker(
        sys.argv[1], host="127.0.0.1", nthreads=1, dashboard=False, dashboard_address="127.0.0.1:0"
    ) as worker:
        await worker.finished()
asyncio.run(serve())
"""


def stalled(lab, text, *arguments, stored=2, **options):
    """The command, once it has stored seed 0 and is in the middle of seed 1."""
    lab.write("study.toml", text)
    (lab.control / "stall-1").touch()
    command = lab.start(*arguments, **options)

    def is_stalled():
        assert command.poll() is None, command.communicate()
        return any(seed == 1 for seed, *_ in lab.calls()) and len(list(lab.out.glob("loose/*.gz"))) == stored

    wait_until(is_stalled)
    return command


@pytest.mark.slow
@pytest.mark.parametrize(
    ("signal_name", "status"), [pytest.param("SIGINT", 130, marks=pytest.mark.slow), ("SIGKILL", -9)]
)
def test_a_stopped_study_leaves_no_process_and_resumes_with_only_the_unfinished_runs(lab, signal_name, status):
    # A process started in the background inherits an ignored SIGINT.
    listen = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = stalled(lab, TUNED, "--workers", "1", stored=6, setup=listen)
    command.send_signal(getattr(signal, signal_name))
    _, errors = command.communicate(timeout=60)
    assert (command.returncode, "Traceback" in errors) == (status, False)
    wait_until(lambda: all(is_gone(pid) for *_, pid in lab.calls()))
    with pytest.warns(UserWarning, match="lacks 4 of its 10 runs"):
        assert list(load_results(lab.out).query("final").seed) == [0, 0]  # Balanced, and readable as it is.
    lab.calls(forget=True)
    (lab.control / "stall-1").unlink()
    lab.run()
    assert [seed for seed, *_ in lab.calls()] == [1, 1, 2, 2]
    lab.assert_as_if_undisturbed()


@pytest.mark.slow
def test_a_second_command_is_turned_away_a_dead_worker_is_replaced_and_two_workers_give_the_numbers_of_one(lab):
    command = stalled(lab, GRID, "--workers", "2")
    with pytest.raises(InputError, match="Another `gengap run` is working"):
        lab.run()
    wait_until(lambda: len(lab.calls()) == 4)
    os.kill(lab.calls()[-1][2], signal.SIGKILL)
    (lab.control / "stall-1").unlink()
    _, errors = command.communicate(timeout=180)
    assert (command.returncode, len(lab.calls())) == (0, 7)
    assert "training: 6 of 6 runs done\n" in errors
    assert "\x1b" not in errors
    lab.assert_as_if_undisturbed()


@pytest.mark.slow
def test_a_full_disk_stops_the_command_with_advice_and_leaves_no_half_file(lab):
    lab.finish(GRID, seeds=1)
    (lab.out / "loose" / min(os.listdir(lab.out / "loose"))).unlink()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    command = lab.start("--workers", "1", "--seeds", "1", setup=f"import sys; sys.dont_write_bytecode = True; {limit}")
    _, errors = command.communicate(timeout=180)
    assert (command.returncode, "Traceback" in errors, "Finished runs are kept" in errors) == (1, False, True)
    assert len(os.listdir(lab.out / "loose")) == 1
    progress = lab.run(seeds=1)
    assert (progress.done_now, progress.notes) == (1, [])
    lab.assert_as_if_undisturbed(seeds=1)


@pytest.mark.slow
def test_dask_workers_need_none_of_the_users_files_and_one_may_be_killed(lab):
    distributed = pytest.importorskip("distributed")
    lab.write("line.txt", "#####\n#S.G#\n#####\n")
    lab.write("still.py", "import toy\ndef train(task, record):\n    record(0, policy=lambda seen: [3] * len(seen))")
    tuned = TUNED.replace("[grid]", "[[block]]\n[block.grid]").replace("[tune]", "[block.tune]")
    lab.run(tuned + '[[block]]\ntask = "line.txt"\nagent = "still:train"', out=lab.root / "undisturbed")
    plan = lab.plan()
    lab.folder.rename(lab.root / "out of reach")
    lab.calls(forget=True)
    (lab.control / "stall-0").touch()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster, ExitStack() as stack:
        command = [sys.executable, "-c", DASK_WORKER, cluster.scheduler_address]
        workers = [stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        wait_until(lambda: len(cluster.scheduler.workers) == 2)

        def kill_one():
            wait_until(lambda: any(seed == 0 for seed, *_ in lab.calls()))
            parent = psutil.Process(next(pid for seed, _, pid in lab.calls() if seed == 0)).ppid()
            [victim] = [worker for worker in workers if worker.pid == parent]
            victim.kill()
            victim.wait()
            (lab.control / "stall-0").unlink()

        killer = stack.enter_context(ThreadPoolExecutor(1)).submit(kill_one)
        progress = run_study(plan, lab.out, scheduler=cluster.scheduler_address)
        killer.result()
    assert (progress.done, progress.failures) == (13, [])
    assert_same(lab.out, lab.root / "undisturbed")
