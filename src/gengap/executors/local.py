"""A pool of one-thread worker processes on this machine.

The standard library's pools do not fit: one dead worker breaks or hangs them, they cannot stop a running job, they set
no environment ahead of a worker's imports, and they import the user's script again in every worker.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, Self, cast

import cloudpickle

from gengap.errors import check_count
from gengap.executors.protocol import Failure, Job, Result
from gengap.executors.worker import read_message, write_message

# The number of threads changes float32 sums in their last bits, so these override whatever the user has set.
ONE_THREAD = dict.fromkeys(
    (
        "PJRT_NPROC",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMEXPR_NUM_THREADS",
    ),
    "1",
)
ATTEMPTS = 3  # How many workers one job may take down before it counts as failed.
MAX_WORKERS = 1024

_START = "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from gengap.executors.worker import main; main()"


@dataclass
class _Assignment:
    job: Any
    request: bytes
    attempts: int = 0


class _Worker:
    """One process, and a thread that forwards its replies to `events`, then None when it is gone."""

    def __init__(self, events: "queue.SimpleQueue[tuple[_Worker, bytes | None]]", initializer: bytes) -> None:
        self.assignment: _Assignment | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, json.dumps([str(folder) for folder in sys.path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # glibc keeps what each of the compiler's threads once used, unless they have to share an arena.
            env={"MALLOC_ARENA_MAX": "2", **os.environ, **ONE_THREAD},
            start_new_session=True,  # Out of the terminal's reach, and at the head of a group we can end as one.
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        threading.Thread(target=self._forward, args=(events,), daemon=True).start()
        self._unsent = [initializer]

    def _forward(self, events: "queue.SimpleQueue[tuple[_Worker, bytes | None]]") -> None:
        with cast(IO[bytes], self._process.stdout) as replies:
            while (reply := read_message(replies)) is not None:
                events.put((self, reply))
        events.put((self, None))

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def assign(self, assignment: _Assignment) -> None:
        self.assignment = assignment
        assignment.attempts += 1
        with contextlib.suppress(OSError):  # A worker that has just died is reported by its thread.
            for message in (*self._unsent, assignment.request):
                write_message(self._requests, message)
        self._unsent = []

    def kill(self) -> int:
        """End the process and whatever it started, and return its exit status."""
        if os.name == "posix":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        with contextlib.suppress(OSError):
            self._requests.close()
        return self._process.wait()


class LocalExecutor:
    """Runs jobs in up to `workers` processes, each held to one thread and started only once there is work for it.

    `initializer` runs in each worker ahead of its first job. A worker that dies is replaced and its job tried again.
    Leaving the `with` block, for any reason, ends every worker at once; so does the death of this process.
    """

    def __init__(self, workers: int, initializer: Callable[[], object] | None = None) -> None:
        self.workers = check_count("workers", workers, 1, MAX_WORKERS)
        self._initializer = cloudpickle.dumps(initializer)  # It may carry a whole dataset, so it is packed once.
        self._pool: list[_Worker] = []
        self._events: queue.SimpleQueue[tuple[_Worker, bytes | None]] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End every worker, busy or not."""
        while self._pool:
            self._pool.pop().kill()

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        """Yield each job with its result as it ends. Jobs start in order, and are drawn only as workers fall idle."""
        for worker in self._busy():  # Left by an earlier call that was not read to its end.
            self._retire(worker)
        waiting = (_Assignment(job, cloudpickle.dumps((function, job))) for job in jobs)
        self._fill(waiting)
        while self._busy():
            worker, reply = self._next_event()
            if worker not in self._pool:
                continue
            assignment, worker.assignment = worker.assignment, None
            status = self._retire(worker) if reply is None else 0
            if assignment is None:
                continue
            if reply is None and assignment.attempts < ATTEMPTS:
                self._idle_worker().assign(assignment)
                continue
            self._fill(waiting)  # Ahead of the yield, so that no worker waits while the caller stores a result.
            yield assignment.job, _death(status) if reply is None else _unpack(reply)

    def _next_event(self) -> tuple[_Worker, bytes | None]:
        while True:
            try:
                return self._events.get(timeout=1.0)
            except queue.Empty:
                # A process forked by a job keeps the pipe open after its worker's death, so no end of file comes.
                for worker in self._busy():
                    if not worker.alive:
                        return worker, None

    def _busy(self) -> list[_Worker]:
        return [worker for worker in self._pool if worker.assignment is not None]

    def _fill(self, waiting: Iterator[_Assignment]) -> None:
        while len(self._busy()) < self.workers and (assignment := next(waiting, None)) is not None:
            self._idle_worker().assign(assignment)

    def _idle_worker(self) -> _Worker:
        for worker in list(self._pool):
            if worker.assignment is None:
                if worker.alive:
                    return worker
                self._retire(worker)
        self._pool.append(_Worker(self._events, self._initializer))
        return self._pool[-1]

    def _retire(self, worker: _Worker) -> int:
        self._pool.remove(worker)
        return worker.kill()


def _unpack(reply: bytes) -> Any:
    try:
        return cloudpickle.loads(reply)
    except Exception as error:
        return Failure.from_exception(error)


def _death(status: int) -> Failure:
    how = f"signal {-status}" if status < 0 else f"exit status {status}"
    return Failure(
        f"The worker died each of the {ATTEMPTS} times it ran this job, last with {how}. "
        "If memory ran out, use fewer workers."
    )
