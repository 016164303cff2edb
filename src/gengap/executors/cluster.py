"""Jobs on a Dask cluster. Results travel back over Dask's connections, so no shared file system is needed.

Each Dask thread hands its job to a one-thread child process, just as a local executor's threads do. So the numbers do
not depend on how the cluster was started, and a job that crashes cannot take a Dask worker with it.
"""

import contextlib
import itertools
import multiprocessing
import uuid
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import cloudpickle

from gengap.errors import InputError
from gengap.executors.base import Executor, Failure
from gengap.executors.worker import release, run_in_child
from gengap.version import METHOD_VERSION, __version__

CONNECT_SECONDS = 10.0
_CLOSE_SECONDS = 3.0


class DaskExecutor(Executor):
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
        self._address, self._token, self._numbers = address, uuid.uuid4().hex, itertools.count()
        with warnings.catch_warnings():
            # Dask advises scattering large data, but scattered data dies with its workers, and a task is made again.
            warnings.filterwarnings("ignore", message="Sending large graph")
            self._initializer = self._client.submit(bytes, cloudpickle.dumps(initializer), key=f"gengap-{self._token}")

    @property
    def workers(self) -> int:
        """The threads that the cluster has now; 1 while it has none, since jobs then wait for the first."""
        with self._connected():
            return max(1, sum(self._client.nthreads().values()))

    def close(self) -> None:
        """End this executor's jobs and child processes. The cluster itself stays up, if it is not gone already."""
        client = self._client
        with contextlib.suppress(Exception):
            if client.status == "running":
                client.sync(client.run, release, self._token, on_error="ignore", callback_timeout=_CLOSE_SECONDS)
        with contextlib.suppress(Exception):
            client.close(timeout=_CLOSE_SECONDS)

    def _submit(self, request: bytes) -> Any:
        number = next(self._numbers)
        arguments = (self._token, (__version__, METHOD_VERSION), self._initializer, request)
        with self._connected():
            return self._client.submit(_run, *arguments, key=f"gengap-{self._token}-{number}", priority=-number)

    def _result(self, future: Any) -> Any:
        try:
            return super()._result(future)
        except Exception as error:  # The job's own exceptions arrive as results: this one is Dask's.
            with self._connected():
                self._client.nthreads()  # Raises if it is the scheduler that failed, which is no fault of the job.
            return Failure.from_exception(error)
        finally:
            future.release()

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


def _run(token: str, versions: tuple[str, int], initializer: bytes, request: bytes) -> bytes:
    """On a Dask worker: run one job in this thread's child process."""
    if versions != (__version__, METHOD_VERSION):
        mismatch = Failure(
            f"A Dask worker has gengap {__version__} (method {METHOD_VERSION}), but the job is from {versions[0]} "
            f"(method {versions[1]}). Install the same version everywhere."
        )
        return cloudpickle.dumps(mismatch)
    # Dask's nanny marks its worker as a daemon, which may have no children lest they be orphaned. Ours never are.
    multiprocessing.current_process().daemon = False
    return run_in_child(token, initializer, request)
