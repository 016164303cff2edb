"""`gengap show`."""

import shutil
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from gengap.cli import task_options as options


def show(
    task: Annotated[str, typer.Argument(help=options.TASK_HELP)],
    out: Annotated[Path | None, typer.Option(help="Also draw it: .html for a page, or .png, .pdf or .svg.")] = None,
    seed: Annotated[int, typer.Option(help="Picks the training images, and a hold-out given as a share.")] = 0,
    dataset: options.Dataset = "mnist-small",
    images_per_class: options.ImagesPerClass = 10,
    corruption: options.Corruption = 0.0,
    held_out_states: options.HeldOutStates = None,
    held_out_actions: options.HeldOutActions = None,
    labels: options.Labels = None,
    allow_unsound: options.AllowUnsound = False,
    observation_format: options.ObservationFormat = "flat",
    observation_dtype: options.ObservationDtype = "float32",
) -> None:
    """Show a task: its map, what is held out, the optimal policy and values, and what the agent sees.

    Try `gengap show four-rooms`, or `gengap show gymnasium:FrozenLake-v1 --out lake.png`.
    """
    from gengap.report.task_page import write_task
    from gengap.report.task_text import task_text

    built = options.build_task(
        task,
        dataset,
        held_out_states,
        held_out_actions,
        labels,
        seed=seed,
        images_per_class=images_per_class,
        corruption=corruption,
        allow_unsound=allow_unsound,
        observation_format=observation_format,
        observation_dtype=observation_dtype,
    )
    written = write_task(built, out) if out else None
    width = max(shutil.get_terminal_size().columns, 40)
    print(task_text(built, width))
    for note in built.holdout.notes:
        print(f"\n{textwrap.fill(f'Note: {note}', width)}")
    if written:
        print(f"\nDrawing: {written}")
