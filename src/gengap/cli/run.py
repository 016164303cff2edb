"""`gengap run`."""

import re
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from gengap.cli.progress import ProgressDisplay, printable


def run(
    study: Annotated[str, typer.Argument(help="A built-in study, such as quickstart or paper, or a .toml file.")],
    out: Annotated[Path | None, typer.Option(help="The result folder.", show_default="runs/NAME")] = None,
    seeds: Annotated[int | None, typer.Option(help="How many seeds, in place of the file's.")] = None,
    workers: Annotated[int | None, typer.Option(help="One-thread processes.", show_default="one a core")] = None,
    full_grid: Annotated[bool, typer.Option("--full-grid", help="Give every tuning candidate all the seeds.")] = False,
) -> None:
    """Train and grade every run of a study, then write its report."""
    from gengap.studies.planning import plan_study
    from gengap.studies.runner import run_study
    from gengap.studies.study_file import read_study

    plan = plan_study(read_study(study), seeds=seeds, full_grid=full_grid)
    folder = out or Path("runs", re.sub(r"[^\w-]+", "-", plan.manifest.name))
    with ProgressDisplay() as display:
        progress = run_study(plan, folder, workers=workers, on_progress=display)
    print(f"{progress.done} of {progress.total} runs are in {folder}.")
    if write_report := getattr(import_module("gengap.report"), "write_report", None):
        print(f"Report: {write_report(folder)}")
    if progress.failures:
        print(printable(progress.failures[0].traceback), file=sys.stderr)
        raise typer.Exit(1)
