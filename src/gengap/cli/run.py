"""`gengap run`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gengap.cli.progress import duration, printable, progress_display, stopping_politely
from gengap.errors import check_count
from gengap.text import counted

if TYPE_CHECKING:
    from gengap.studies.running.runner import StudyProgress
    from gengap.studies.spec.manifest import Manifest
    from gengap.studies.store.schedule import Shard

_CLUSTER = "On a cluster"


def run(
    study: Annotated[str, typer.Argument(help="A built-in study, such as quickstart or paper, or a .toml file.")],
    out: Annotated[Path | None, typer.Option(help="The result folder.", show_default="runs/NAME")] = None,
    seeds: Annotated[int | None, typer.Option(help="How many seeds.", show_default="the file's")] = None,
    workers: Annotated[int | None, typer.Option(help="One-thread processes.", show_default="one a core")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count the runs and estimate the time.")] = False,
    full_grid: Annotated[
        bool, typer.Option("--full-grid", help="Give every tuning candidate all the seeds, and select on those.")
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.", rich_help_panel=_CLUSTER)
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Do part I of N, from 1/N to N/N.", rich_help_panel=_CLUSTER)
    ] = None,
) -> None:
    """Train and grade every run of a study, then write its report.

    Start with `gengap run quickstart`. `gengap template` prints a study file to make your own.

    Stop it whenever you like: the same command does only what is missing, and a higher `--seeds` adds only the new
    runs. It exits with 1 if any run failed, and with 2 if the study file is wrong.
    """
    from gengap.cores import usable_cores
    from gengap.studies import plan_study, read_study, run_study
    from gengap.studies.store.schedule import WHOLE, Shard

    part = WHOLE if shard is None else Shard.parse(shard)
    workers = None if workers is None else check_count("--workers", workers)
    plan = plan_study(read_study(study), seeds=seeds, full_grid=full_grid)
    folder = out.expanduser() if out else Path("runs", re.sub(r"[^\w-]+", "-", plan.manifest.name)[:60])
    for note in plan.notes:
        print(printable(f"note: {note}"), file=sys.stderr)
    with stopping_politely():
        if dry_run:
            _print_forecast(plan.manifest, folder, part, workers or usable_cores())
            return
        with progress_display() as display:
            progress = run_study(plan, folder, workers=workers, scheduler=scheduler, shard=part, on_progress=display)
        print(f"{progress.done} of {progress.total} runs are in {folder} ({progress.done_now} new).")
        if part == WHOLE:
            _report(folder)
        else:
            print("Once every shard has ended, `gengap merge` joins their folders.")
    if progress.failures:
        _print_failures(progress, folder)
        raise typer.Exit(1)


def _print_forecast(manifest: "Manifest", folder: Path, shard: "Shard", workers: int) -> None:
    from gengap.studies import Store
    from gengap.studies.running.estimate import seconds_left
    from gengap.studies.store.schedule import schedule

    store = Store(folder)
    store.earlier_manifest(manifest.name)
    contents = store.read()
    runs = schedule(manifest, contents.records, shard)
    left = seconds_left(runs, contents.records)
    size = f"{counted(len(manifest.lines), 'line')}, {counted(manifest.seeds, 'seed')}"
    print(printable(f"{manifest.name}: {size}, in {folder}"))
    tuning = f" ({len(runs.tuning)} for tuning)" if runs.tuning else ""
    print(f"{counted(len(runs.slots), 'run')}{tuning}: {runs.done} done, {len(left)} to do.")
    for path in contents.damaged:
        print(f"{path} is damaged, and would be redone.")
    if timed := [seconds for seconds in left if seconds is not None]:
        workers = min(workers, len(left))
        basis = "a rough guess for any line that has no finished run"
        print(f"Estimated time: about {duration(sum(timed) / workers)} on {counted(workers, 'worker')}, {basis}.")
    if None in left:
        print(f"No time is estimated for the {left.count(None)} runs of your own agent. Try --seeds 1 first.")


def _report(folder: Path) -> None:
    from rich.console import Console

    from gengap.report import gap_table, write_report
    from gengap.studies import open_results

    results = open_results(folder)
    Console().print(gap_table(results))
    for note in results.notes:
        print(printable(f"note: {note}"))
    print(f"Report: {write_report(folder)}")


def _print_failures(progress: "StudyProgress", folder: Path) -> None:
    first, failed = progress.failures[0], len(progress.failures)
    waiting = progress.total - progress.done - failed
    lines = [
        f"\nThe first failure, of {first.line} with seed {first.seed}:",
        first.traceback.rstrip() or first.message,
        f"{failed} of {progress.total} runs failed; {folder / 'failures'} says why. The same command tries them again.",
        *([f"{waiting} runs wait for a tuning run that failed."] if waiting > 0 else []),
    ]
    print(printable("\n".join(lines)), file=sys.stderr)
