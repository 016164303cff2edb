"""Jobs on this machine's cores."""

import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import cloudpickle

from gengap.errors import check_count
from gengap.executors.base import Executor
from gengap.executors.worker import release, run_in_child

MAX_WORKERS = 1024
_FILES_PER_WORKER = 12


class LocalExecutor(Executor):
    """Runs jobs in up to `workers` processes, each started once it has work. `initializer` runs first in each."""

    def __init__(self, workers: int, initializer: Callable[[], object] | None = None) -> None:
        self._workers = check_count("workers", workers, 1, MAX_WORKERS)
        self._initializer = cloudpickle.dumps(initializer)  # It may carry a whole dataset, so it is packed once.
        self._threads, self._token = ThreadPoolExecutor(workers), uuid.uuid4().hex
        with suppress(ImportError, ValueError):  # The usual limit of 1,024 open files is too low for a large node.
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 256 + _FILES_PER_WORKER * workers), hard))

    @property
    def workers(self) -> int:
        return self._workers

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        release(self._token)

    def _submit(self, request: bytes) -> Future[bytes]:
        return self._threads.submit(run_in_child, self._token, self._initializer, request)
