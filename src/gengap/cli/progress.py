"""Showing how far a study has come: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

import typer

if TYPE_CHECKING:
    from gengap.studies.running.runner import Progress

_SECONDS_BETWEEN_LINES = 30.0
_FAILURES_SHOWN = 10


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "2 runs"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    """A rough length of time, such as "40 s", "12 min" or "3.5 h"."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def printable(text: str) -> str:
    """`text` without the control characters that a terminal would obey, or letters that it cannot take."""
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)


@contextmanager
def stopping_politely() -> Iterator[None]:
    """End on Ctrl-C or a disk error with a line of advice, not a traceback."""
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Finished runs are kept, and the same command goes on from here.", file=sys.stderr)
        raise typer.Exit(130) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        print(f"error: {error}. Finished runs are kept: put that right, then repeat the command.", file=sys.stderr)
        raise typer.Exit(1) from None


class ProgressDisplay:
    """Call it with a study's progress. It writes to standard error."""

    def __init__(self) -> None:
        from rich import progress as bars
        from rich.console import Console

        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._is_live = sys.stderr.isatty() and not self._console.is_dumb_terminal
        columns = ("{task.description}", bars.BarColumn(), bars.MofNCompleteColumn(), "{task.fields[left]}")
        self._bar = bars.Progress(
            *columns, bars.TimeElapsedColumn(), console=self._console, disable=not self._is_live, refresh_per_second=2
        )
        self._task = self._bar.add_task("starting", total=None, left="")
        self._start = self._last_line = time.monotonic()
        self._stage, self._failures = "", 0

    def __enter__(self) -> Self:
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_live:
            self._bar.stop()

    def __call__(self, progress: "Progress") -> None:
        now = time.monotonic()
        for note in progress.notes if not self._stage else ():
            self._console.print(printable(note))
        for failure in progress.failures[self._failures : _FAILURES_SHOWN]:
            self._console.print(printable(f"failed: {failure.line}, seed {failure.seed}: {failure.message}"))
        self._failures = len(progress.failures)
        remaining = progress.total - progress.done - self._failures
        left = ""
        if progress.done_now and remaining:
            left = f"about {duration((now - self._start) / progress.done_now * remaining)} left"
        self._bar.update(
            self._task, description=progress.stage, total=progress.total, completed=progress.done, left=left
        )
        due = progress.stage != self._stage or not remaining or now - self._last_line >= _SECONDS_BETWEEN_LINES
        if due and not self._is_live:
            self._console.print(f"{progress.stage}: {progress.done} of {progress.total} runs done{left and ', '}{left}")
            self._last_line = now
        self._stage = progress.stage
