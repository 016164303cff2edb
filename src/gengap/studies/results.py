"""Moved to `gengap.studies.store`."""

from gengap.studies.store.results import FailedRun, LineResults, StudyResults

__all__ = ["FailedRun", "LineResults", "StudyResults"]
