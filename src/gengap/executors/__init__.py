"""Where jobs run: one-thread worker processes, on this machine or on a Dask cluster. They know nothing of studies."""

from gengap.executors.base import Executor, Failure
from gengap.executors.cluster import DaskExecutor
from gengap.executors.local import LocalExecutor

__all__ = ["DaskExecutor", "Executor", "Failure", "LocalExecutor"]
