"""`gengap report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A result folder, such as runs/quickstart.")],
    out: Annotated[Path | None, typer.Option(help="Where to write the page.", show_default="DIR/report.html")] = None,
    export: Annotated[
        bool,
        typer.Option(
            "--export", help="Also write figures as PDF and PNG, and tables as LaTeX, in figures/ beside the page."
        ),
    ] = False,
) -> None:
    """Write a study's report from its stored results. Nothing is trained.

    The report is one HTML file that needs no network: the findings, each line's gaps with their intervals, paired
    differences, learning curves and maps. An unfinished study gets a report of the runs that it has.
    """
    from gengap.report.document.blocks import Note
    from gengap.report.document.export import export_page
    from gengap.report.document.html import check_page_path, write_page
    from gengap.report.writing import REPORT_FILE, report_page

    path = check_page_path(out or folder / REPORT_FILE)
    page = report_page(folder)
    for note in (block for block in page.blocks() if isinstance(block, Note)):
        print(f"note: {note.text}")
    print(f"Report: {write_page(page, path)}")
    if export:
        figures = path.parent / "figures"
        print(f"Figures and tables: {len(export_page(page, figures))} files in {figures}")
