"""Reports. The modules here and in `claims` compute, `gengap.plot` draws, and `pages` lays out and writes."""

from gengap.report.pages.scorecard.page import scorecard
from gengap.report.pages.study.terminal import gap_table
from gengap.report.writing import write_report

__all__ = ["gap_table", "scorecard", "write_report"]
