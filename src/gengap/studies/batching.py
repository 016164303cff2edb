"""Moved to `gengap.studies.running`."""

from gengap.studies.running.batching import SEEDS_PER_ROUND, has_accelerator

__all__ = ["SEEDS_PER_ROUND", "has_accelerator"]
