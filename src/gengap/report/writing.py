"""From a result folder to its report."""

import os
from pathlib import Path

from gengap.errors import check_choice
from gengap.report.blocks import Page
from gengap.report.html import write_page
from gengap.report.study import study_page
from gengap.studies import open_results

REPORT_FILE = "report.html"


def report_page(folder: str | os.PathLike[str]) -> Page:
    """The page for the results in `folder`: the general one, or the special one that its study asked for."""
    results = open_results(folder)
    if results.report is None:
        return study_page(results)
    check_choice("report", results.report, ["paper"])
    from gengap.report.paper import paper_page  # It is built from this package's parts.

    return paper_page(results)


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write report.html into a result folder, from what is stored there, and return its path."""
    return write_page(report_page(folder), Path(folder) / REPORT_FILE)
