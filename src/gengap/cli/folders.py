"""`gengap template`, `gengap pack` and `gengap merge`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from gengap.cli.progress import stopping_politely
from gengap.errors import check_choice


def template(
    name: Annotated[str, typer.Argument(help="own-agent, or any built-in study, such as paper.")] = "quickstart",
) -> None:
    """Print a study file to start from.

    `gengap template > my-study.toml`, edit it, then `gengap run my-study.toml`. `gengap template own-agent` puts
    an agent of yours against DQN on all three axes.
    """
    from gengap.studies.spec.study_file import builtin_studies

    studies, name = builtin_studies(), name.lower()
    text = studies[check_choice("study", name, studies)].read_text(encoding="utf-8")
    # A copy is named after its own file. With this line, every copy would share the built-in study's result folder.
    print(text.removeprefix(f'name = "{name}"\n'), end="")


def pack(
    folder: Annotated[Path, typer.Argument(help="A result folder.")],
    rewrite: Annotated[bool, typer.Option("--rewrite", help="Join the earlier packs too.")] = False,
) -> None:
    """Pack a study's many small files into a few Parquet files, fit to commit or send.

    A packed folder can be reported on and resumed like any other, and packing is safe while the study runs. Each
    call adds one file and leaves the earlier ones alone, so version control never stores a run twice.
    """
    from gengap.studies.store import packing

    with stopping_politely():
        packed = packing.pack(folder, rewrite=rewrite)
    megabytes = sum(path.stat().st_size for path in packed.written) / 1e6
    print(f"Packed {packed.runs} runs into {megabytes:.2f} MB." if packed.runs else "There was nothing to pack.")
    _name_damage(packed.damaged)


def merge(
    folders: Annotated[list[Path], typer.Argument(help="Result folders of one study. They are only read.")],
    out: Annotated[Path, typer.Option(help="The folder to add their runs to. It may be new.")],
) -> None:
    """Join the result folders of one study, such as those of `gengap run --shard`."""
    from gengap.studies.store import packing
    from gengap.studies.store.folder import Store
    from gengap.studies.store.schedule import schedule

    with stopping_politely():
        merged = packing.merge(folders, out)
        runs = schedule(Store(out).read_manifest(), Store(out).read().records)
    print(f"Added {merged.runs} runs. {out} has {runs.done} of the study's {len(runs.slots)}.")
    print("`gengap report` writes its report." if runs.done == len(runs.slots) else "`gengap run --out` does the rest.")
    _name_damage(merged.damaged)


def _name_damage(paths: list[Path]) -> None:
    for path in paths:
        print(f"{path} is damaged, and was left out. Running the study again redoes what it held.", file=sys.stderr)
    if paths:
        raise typer.Exit(1)
