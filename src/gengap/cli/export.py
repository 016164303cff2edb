"""`gengap export`."""

from pathlib import Path
from typing import Annotated

import typer

from gengap.cli.progress import printable
from gengap.errors import InputError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `gengap run` wrote.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Its suffix sets the format: .csv, .parquet or .npz.")],
    measure: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Keep only this measure; may be repeated. An .npz holds one: by default, accuracy_seen_test.",
        ),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Keep only runs with this setting, such as regime=offline. Repeat a key to allow several values.",
        ),
    ] = None,
    final: Annotated[bool, typer.Option("--final", help="Keep only each run's last checkpoint.")] = False,
    tuning: Annotated[bool, typer.Option("--tuning", help="Add the runs that only chose settings.")] = False,
) -> None:
    """Write a study's results as one file, for a spreadsheet, a data frame or rliable.

    **.csv** and **.parquet** have a row for each run and checkpoint, as `gengap.load_results` gives.
    **.npz** has an array of shape [runs, tasks] for each algorithm: `dict(numpy.load(FILE))` is what rliable takes.
    """
    from gengap.studies.store.export import export_results

    conditions: dict[str, list[str]] = {}
    for condition in where or []:
        key, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"--where is {condition!r}, but it must have the form KEY=VALUE, such as agent=dqn.")
        conditions.setdefault(key.strip(), []).append(value.strip())
    written = export_results(folder, file, measures=measure or (), where=conditions, final=final, tuning=tuning)
    print(printable("\n".join([f"Wrote {written.summary} to {written.path}", *written.notes])))
