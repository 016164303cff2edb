"""Jobs for the executors' tests, in a module that a worker can import."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

THREADS_AT_IMPORT = {name: os.environ.get(name) for name in ("PJRT_NPROC", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")}
INITIALIZED = []


def initialize():
    INITIALIZED.append(os.getpid())


def describe(_):
    return {"pid": os.getpid(), "threads": THREADS_AT_IMPORT, "initialized": len(INITIALIZED)}


def square(number):
    print("a job may print")
    if number == "raise":
        raise KeyError("planted")
    if number == "exit":
        sys.exit(3)
    if number == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    return number**2


def die_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def hang(folder):
    """Start a process of its own, leave both ids in `folder`, and never return."""
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
    for pid in (os.getpid(), child.pid):
        (Path(folder) / str(pid)).touch()
    time.sleep(300)


def wait_until(condition, seconds=60):
    """A generous limit that only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def is_gone(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stall_once(job):
    """The first process to try any job leaves its id in `marker` and hangs."""
    number, marker = job
    if not marker.exists():
        marker.write_text(str(os.getpid()))
        time.sleep(300)
    return number**2
