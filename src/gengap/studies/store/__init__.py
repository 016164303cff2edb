"""What a study has found: its result folder, and everything that is read from one."""

from gengap.studies.store.folder import Store

__all__ = ["Store"]
