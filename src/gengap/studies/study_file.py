"""Moved to `gengap.studies.spec`."""

from gengap.studies.spec.study_file import read_study

__all__ = ["read_study"]
