"""Reports. The modules here and in `claims` compute, `gengap.plot` draws, and `pages` lays out and writes."""

from gengap.report.pages.scorecard import scorecard
from gengap.report.pages.terminal import gap_table
from gengap.report.writing import write_report

__all__ = ["gap_table", "scorecard", "write_report"]
