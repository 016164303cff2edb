"""What every executor promises."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Stands in for the result of a job that raised, or that took its worker down each time it was tried."""

    message: str
    traceback: str = ""

    @classmethod
    def from_exception(cls, error: BaseException) -> Self:
        """The exception as text, since the exception itself may not survive the trip between processes."""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


class Executor(Protocol):
    """A context manager that runs jobs in other processes and hands their results back to the caller."""

    @property
    def workers(self) -> int:
        """How many jobs run at once."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *exception: object) -> None: ...

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Iterator[tuple[Job, Result | Failure]]:
        """Yield each job with its result as it ends. Jobs start in order, and are drawn only as they are needed."""
