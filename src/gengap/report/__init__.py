"""Pages, figures and tables drawn from stored results, from one agent's grades, or from a task."""

from gengap.report.agent_page import scorecard
from gengap.report.terminal import gap_table
from gengap.report.writing import write_report

__all__ = ["gap_table", "scorecard", "write_report"]
