"""Moved to `gengap.studies.spec`."""

from gengap.studies.spec.planning import plan_study

__all__ = ["plan_study"]
