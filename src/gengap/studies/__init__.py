"""Studies: many runs from one TOML file, stored so that nothing is lost, and read back as tables."""

from gengap.studies.results import FailedRun, LineResults, StudyResults, load_results, open_results
from gengap.studies.selection import select

__all__ = ["FailedRun", "LineResults", "StudyResults", "load_results", "open_results", "select"]
