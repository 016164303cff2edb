"""Moved to `gengap.studies.running`."""

from gengap.studies.running.job import run_jobs

__all__ = ["run_jobs"]
