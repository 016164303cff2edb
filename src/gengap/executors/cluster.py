"""Jobs on a Dask cluster. Results travel back over Dask's connections, so no shared file system is needed.

Each Dask thread hands its job to a one-thread child process, the same kind that runs jobs locally. So the numbers do
not depend on how the cluster was started, and a job that crashes cannot take a Dask worker with it.
"""

import contextlib
import itertools
import queue
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import cloudpickle

from gengap.errors import InputError
from gengap.executors.local import LocalExecutor
from gengap.executors.protocol import Failure, Job, Result
from gengap.version import METHOD_VERSION, __version__

CONNECT_SECONDS = 10.0
_CLOSE_SECONDS = 3.0
_POLL_SECONDS = 1.0
_JOBS_PER_THREAD = 2  # One running and one ready, so that no thread waits on the network.

# On a Dask worker: each thread's child process, with the token of the executor it serves; and the closed executors.
_children: dict[int, tuple[str, LocalExecutor]] = {}
_released: set[str] = set()


class DaskExecutor:
    """Runs jobs on the workers of the scheduler at `address`. Workers may join, leave or die at any time.

    The scheduler and the workers need this version of gengap. `initializer` crosses the network once for each worker,
    so it is the place for data and code that all jobs share.
    """

    def __init__(self, address: str, initializer: Callable[[], object] | None = None) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError('A scheduler needs Dask. Install it with: pip install "gengap[dask]"') from error
        if not isinstance(address, str) or not address.strip():  # Given no address, Dask starts a cluster of its own.
            raise InputError(f"The scheduler is {address!r}, but it must be an address of the form tcp://HOST:PORT.")
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, "
                "and give the address that it prints, which has the form tcp://HOST:PORT."
            ) from error
        self._address = address
        self._token = uuid.uuid4().hex
        with warnings.catch_warnings():
            # Dask advises scattering large data, but scattered data dies with its workers, and a task is made again.
            warnings.filterwarnings("ignore", message="Sending large graph")
            self._initializer = self._client.submit(bytes, cloudpickle.dumps(initializer), key=f"gengap-{self._token}")
        self._numbers = itertools.count()
        self._running: dict[Any, Any] = {}  # Each future's job.

    @property
    def workers(self) -> int:
        """The threads that the cluster has now; 1 while it has none, since jobs then wait for the first."""
        return max(1, sum(self._client.nthreads().values()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Withdraw this executor's jobs and end its child processes. The cluster itself stays up."""
        with contextlib.suppress(Exception):  # The cluster may be gone already.
            if self._client.status == "running":
                self._withdraw()
                self._client.sync(
                    self._client.run, _release, self._token, on_error="ignore", callback_timeout=_CLOSE_SECONDS
                )
        with contextlib.suppress(Exception):
            self._client.close(timeout=_CLOSE_SECONDS)

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        """Yield each job with its result as it ends. Earlier jobs have priority, and few are drawn ahead."""
        self._withdraw()  # Left by an earlier call that was not read to its end.
        waiting = iter(jobs)
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while True:
            with self._connected():
                room = _JOBS_PER_THREAD * self.workers - len(self._running)
            for job in itertools.islice(waiting, max(0, room)):
                self._submit(function, job).add_done_callback(ended.put)
            if not self._running:
                return
            try:
                future = ended.get(timeout=_POLL_SECONDS)  # Wakes now and then to feed workers that have joined.
            except queue.Empty:
                continue
            with self._connected():
                result = self._fetch(future)
            job = self._running.pop(future)
            future.release()
            yield job, result

    def _submit(self, function: Callable[[Job], Result], job: Job) -> Any:
        number = next(self._numbers)
        # As bytes, so that only the child process imports the job's modules.
        work = cloudpickle.dumps((function, job))
        arguments = (self._token, (__version__, METHOD_VERSION), self._initializer, work)
        with self._connected():
            future = self._client.submit(_run, *arguments, key=f"gengap-{self._token}-{number}", priority=-number)
        self._running[future] = job
        return future

    def _fetch(self, future: Any) -> Any:
        try:
            return cloudpickle.loads(future.result())
        except Exception as error:  # The job's own exceptions arrive as results: this one is Dask's.
            self._client.nthreads()  # Raises if it is the scheduler that failed, which is no fault of the job.
            return Failure.from_exception(error)

    def _withdraw(self) -> None:
        for future in self._running:
            future.release()
        self._running.clear()

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError):
                raise
            raise InputError(
                f"The Dask scheduler at {self._address!r} stopped answering. Start it again, then repeat the command."
            ) from error


def _run(token: str, versions: tuple[str, int], initializer: bytes, work: bytes) -> bytes:
    """On a Dask worker: run one job in this thread's child process."""
    if versions != (__version__, METHOD_VERSION):
        mismatch = Failure(
            f"A Dask worker has gengap {__version__} (method {METHOD_VERSION}), but the job is from {versions[0]} "
            f"(method {versions[1]}). Install the same version everywhere."
        )
        return cloudpickle.dumps(mismatch)
    if token in _released:
        return b""
    thread = threading.get_ident()
    if thread in _children and _children[thread][0] != token:  # A fresh process sees the user's latest code.
        _children.pop(thread)[1].close()
    if thread not in _children:
        _children[thread] = token, LocalExecutor(1, _Packed(initializer))
    for _, result in _children[thread][1].map_unordered(_call, [work]):
        return cloudpickle.dumps(result) if isinstance(result, Failure) else result
    return b""  # Released in mid-job: nobody is waiting.


class _Packed:
    """An initializer that stays packed until it is called."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed

    def __call__(self) -> None:
        initializer = cloudpickle.loads(self._packed)
        if initializer is not None:
            initializer()


def _call(work: bytes) -> bytes:
    function, job = cloudpickle.loads(work)
    return cloudpickle.dumps(function(job))


def _release(token: str) -> None:
    """On a Dask worker: end the child processes of one executor, and start no more for it."""
    _released.add(token)
    for owner, child in list(_children.values()):
        if owner == token:
            child.close()
