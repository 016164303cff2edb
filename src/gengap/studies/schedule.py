"""Moved to `gengap.studies.store`."""

from gengap.studies.store.schedule import Shard, schedule

__all__ = ["Shard", "schedule"]
