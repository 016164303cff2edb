"""Moved to `gengap.studies.running`."""

from gengap.studies.running.runner import make_job

__all__ = ["make_job"]
