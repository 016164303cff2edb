"""What every executor does: hand out jobs a few at a time, and hand back their results as they end."""

import itertools
import queue
import traceback
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import cloudpickle

Job = TypeVar("Job")
Result = TypeVar("Result")

_JOBS_PER_WORKER = 2  # One running and one ready, so that no worker waits while the caller stores a result.


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a job that raised, or that took its worker down each time it was tried."""

    message: str
    traceback: str = ""

    @classmethod
    def from_exception(cls, error: BaseException) -> Self:
        """The exception as text, since the exception itself may not survive the trip between processes."""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


class Executor(AbstractContextManager):
    """Runs jobs in other processes. Leaving the `with` block, for any reason, ends them at once."""

    @property
    @abstractmethod
    def workers(self) -> int:
        """How many jobs run at once."""

    @abstractmethod
    def close(self) -> None:
        """End the jobs, finished or not, and their processes."""

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def _submit(self, request: bytes) -> Any:
        """A future of `Worker.run(request)`."""

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        """Yield each job with its result as it ends. Jobs start in order, and few are drawn ahead."""
        waiting, running = iter(jobs), dict[Any, Job]()
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        while True:
            for job in itertools.islice(waiting, max(0, _JOBS_PER_WORKER * self.workers - len(running))):
                future = self._submit(cloudpickle.dumps((function, job)))
                running[future] = job
                future.add_done_callback(ended.put)
            if not running:
                return
            with suppress(queue.Empty):
                future = ended.get(timeout=1.0)  # Wakes now and then to feed workers that have joined.
                yield running.pop(future), self._result(future)

    def _result(self, future: Any) -> Any:
        return cloudpickle.loads(future.result())
