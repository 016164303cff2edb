"""Moved to `gengap.studies.store`."""

from gengap.studies.store.record import Record, encode_floats

__all__ = ["Record", "encode_floats"]
