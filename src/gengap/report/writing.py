"""From a result folder to its report."""

import os
from pathlib import Path

from gengap.report.document.blocks import Page
from gengap.report.document.html import write_page
from gengap.report.pages.study.page import study_page
from gengap.studies import open_results

REPORT_FILE = "report.html"


def report_page(folder: str | os.PathLike[str]) -> Page:
    """The page for the results in `folder`."""
    return study_page(open_results(folder))


def write_report(folder: str | os.PathLike[str]) -> Path:
    """Write report.html into a result folder, from what is stored there, and return its path."""
    return write_page(report_page(folder), Path(folder) / REPORT_FILE)
