"""`gengap show`."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from gengap.cli.task_options import SHIFT_HELP, TASK_HELP, build_task, read_shifts, with_task_options


@with_task_options
def show(
    task: Annotated[str, typer.Argument(help=TASK_HELP)],
    out: Annotated[Path | None, typer.Option(help="Also draw it: .html for a page, or .png, .pdf or .svg.")] = None,
    seed: Annotated[int, typer.Option(help="Picks the levels, the training images and a hold-out's share.")] = 0,
    shift: Annotated[list[str] | None, typer.Option(help=SHIFT_HELP)] = None,
    **options: Any,
) -> None:
    """Show a task: its map, what is held out, the optimal policy and values, and what the agent sees.

    Try `gengap show four-rooms`, `gengap show mazes --view map`, `gengap show my_env:make --levels 10`, or
    `gengap show corridor --cue 0.9 --shift rotate:30 --out corridor.png`.
    """
    from gengap.report.pages.task.page import write_task
    from gengap.report.pages.task.text import task_text

    built = build_task(task, seed, options)
    shifts = read_shifts(shift or [])
    written = write_task(built, out, shifts) if out else None
    width = max(shutil.get_terminal_size().columns, 40)
    print(task_text(built, width, shifts))
    for note in built.notes:
        print(f"\n{textwrap.fill(f'Note: {note}', width)}")
    if written:
        print(f"\nDrawing: {written}")
