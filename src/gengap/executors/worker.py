"""One process that runs jobs on one thread. It is replaced if it dies, and never outlives its parent.

Each is a loky pool of its own, because a death breaks a whole pool and would not tell which job had caused it.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

import cloudpickle
import loky
import psutil

from gengap.executors.base import Failure

ATTEMPTS = 3  # How many processes one job may take down before it counts as failed.

# The number of threads changes float32 sums in their last bits, so these override whatever the user has set.
_ENVIRONMENT = {
    **dict.fromkeys(("PJRT_NPROC", "VECLIB_MAXIMUM_THREADS"), "1"),
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR")},
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would take compiled programs for a leak, and start afresh.
}
_initializers: list[bytes] = []  # In the process: the one that has yet to succeed.
_children: dict[int, "_Child"] = {}  # By the thread that hands it jobs.
_released: set[str] = set()  # The tokens of executors that have closed.


def run_in_child(token: str, initializer: bytes, request: bytes) -> bytes:
    """The pickled result of a pickled `(function, job)`, or a pickled `Failure`, from this thread's process.

    They travel as bytes so that only that process imports their modules, and only after `initializer`.
    """
    child = _children.get(threading.get_ident())
    if child is None or child.token != token:  # Another executor gets a fresh process, with the user's latest code.
        if child:
            child.stop()
        child = _children[threading.get_ident()] = _Child(token, initializer)
    return child.run(request)


def release(token: str) -> None:
    """End the processes of one executor, busy or not, and start no more for it."""
    _released.add(token)
    for child in list(_children.values()):
        if child.token == token:
            child.stop()


class _Child:
    def __init__(self, token: str, initializer: bytes) -> None:
        self.token, self._initializer, self._lock = token, initializer, threading.Lock()
        self._pool: Any = None

    def run(self, request: bytes) -> bytes:
        for _ in range(ATTEMPTS):
            try:
                with self._lock:
                    if self.token in _released:
                        return cloudpickle.dumps(Failure("The executor was closed."))
                    future = (self._pool or self._start()).submit(_serve, request)
                while not wait([future], timeout=1.0).done:
                    # A process that the job forked holds the pipes open, and so hides the worker's death from loky.
                    with suppress(psutil.NoSuchProcess):
                        if psutil.Process(self._pid.result()).status() == psutil.STATUS_ZOMBIE:
                            _kill_group(self._pid.result())
                return future.result()
            except loky.BrokenProcessPool as error:
                death = " ".join(str(error).split())
                self.stop()
        message = f"The worker died each of the {ATTEMPTS} times it ran this job. If memory ran out, use fewer workers."
        return cloudpickle.dumps(Failure(f"{message} {death}"))

    def _start(self) -> Any:
        watched, self._lifeline = multiprocessing.Pipe(duplex=False)
        # glibc keeps what each of the compiler's threads once used, unless they have to share an arena.
        environment = {"MALLOC_ARENA_MAX": os.environ.get("MALLOC_ARENA_MAX", "1"), **_ENVIRONMENT}
        self._pool = loky.ProcessPoolExecutor(1, initializer=_detach, initargs=(watched,), env=environment)
        self._pid: Future[int] = self._pool.submit(_welcome, self._initializer)
        return self._pool

    def stop(self) -> None:
        with self._lock:
            if self._pool is not None:
                self._pool.shutdown(kill_workers=True)
                self._pool = None
                if not self._pid.exception():
                    _kill_group(self._pid.result())


def _kill_group(pid: int) -> None:
    """End a worker with every process that its jobs started."""
    if os.name == "posix":
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


def _detach(lifeline: Any) -> None:
    """In the process: leave Ctrl-C and standard output to the parent, and watch for its end."""

    # glibc keeps the 150 MB that compiling has freed, unless it is told to give them back.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", bool) if os.name == "posix" else bool

    def die_with_parent() -> None:
        with suppress(EOFError, OSError):
            while not lifeline.poll(0.05):  # The system closes the other end however the parent dies, even kill -9.
                trim(0)
        _kill_group(os.getpid())
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        os.setsid()
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    threading.Thread(target=die_with_parent, daemon=True).start()


def _welcome(initializer: bytes) -> int:
    _initializers.append(initializer)
    return os.getpid()


def _serve(request: bytes) -> bytes:
    try:
        if _initializers and (initializer := cloudpickle.loads(_initializers[0])):
            initializer()
        _initializers.clear()
        function, job = cloudpickle.loads(request)
        return cloudpickle.dumps(function(job))
    except BaseException as error:  # A job that calls sys.exit has failed; the worker has not.
        return cloudpickle.dumps(Failure.from_exception(error))
    finally:
        sys.stdout.flush()
