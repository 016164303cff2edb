"""Showing how far a study has come: a bar in a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

import typer
from rich import progress as bars
from rich.console import Console

if TYPE_CHECKING:
    from gengap.studies.running.runner import StudyProgress

_SECONDS_BETWEEN_LINES = 30.0
_FAILURES_SHOWN = 10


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


@contextmanager
def progress_display() -> Iterator[Callable[["StudyProgress"], None]]:
    """A function that shows a study's progress on standard error."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    is_live = sys.stderr.isatty() and not console.is_dumb_terminal
    columns = ("{task.description}", bars.BarColumn(), bars.MofNCompleteColumn(), "{task.fields[left]}")
    bar = bars.Progress(*columns, bars.TimeElapsedColumn(), console=console, refresh_per_second=2)
    row, start = bar.add_task("starting", total=None, left=""), time.monotonic()
    stage, failures, last_line = "", 0, start

    def show(progress: "StudyProgress") -> None:
        nonlocal stage, failures, last_line
        failed = progress.failures[failures:_FAILURES_SHOWN]
        news = [f"failed: {failure.line}, seed {failure.seed}: {failure.message}" for failure in failed]
        for line in news if stage else progress.notes:
            console.print(printable(line))
        now, failures = time.monotonic(), len(progress.failures)
        remaining = progress.total - progress.done - failures
        seconds = progress.done_now and (now - start) / progress.done_now * remaining
        left = f"about {duration(seconds)} left" if seconds else ""
        bar.update(row, description=progress.stage, total=progress.total, completed=progress.done, left=left)
        if not is_live and (progress.stage != stage or not remaining or now - last_line >= _SECONDS_BETWEEN_LINES):
            console.print(f"{progress.stage}: {progress.done} of {progress.total} runs done{left and ', '}{left}")
            last_line = now
        stage = progress.stage

    with bar if is_live else nullcontext():
        yield show
