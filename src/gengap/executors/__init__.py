"""Where jobs run: one-thread worker processes, on this machine or on a Dask cluster. They know nothing of studies."""

from gengap.executors.cluster import DaskExecutor
from gengap.executors.cores import usable_cores
from gengap.executors.local import LocalExecutor
from gengap.executors.protocol import Executor, Failure

__all__ = ["DaskExecutor", "Executor", "Failure", "LocalExecutor", "usable_cores"]
