"""`gengap show`."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from gengap.cli.task_options import TASK_HELP, build_task, with_task_options


@with_task_options
def show(
    task: Annotated[str, typer.Argument(help=TASK_HELP)],
    out: Annotated[Path | None, typer.Option(help="Also draw it: .html for a page, or .png, .pdf or .svg.")] = None,
    seed: Annotated[int, typer.Option(help="Picks the training images, and a hold-out given as a share.")] = 0,
    **options: Any,
) -> None:
    """Show a task: its map, what is held out, the optimal policy and values, and what the agent sees.

    Try `gengap show four-rooms`, or `gengap show gymnasium:FrozenLake-v1 --out lake.png`.
    """
    from gengap.report.pages.task import write_task
    from gengap.report.pages.task_text import task_text

    built = build_task(task, seed, options)
    written = write_task(built, out) if out else None
    width = max(shutil.get_terminal_size().columns, 40)
    print(task_text(built, width))
    for note in built.holdout.notes:
        print(f"\n{textwrap.fill(f'Note: {note}', width)}")
    if written:
        print(f"\nDrawing: {written}")
