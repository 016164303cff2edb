"""Tasks: an MDP behind an observation model, with its logs and its Gymnasium environments."""

from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gengap.tasks.entry_points import TaskEnv, TaskVectorEnv
    from gengap.tasks.logs.log import Log
    from gengap.tasks.making import make_task
    from gengap.tasks.packing import pack_task, unpack_task
    from gengap.tasks.task import Task
    from gengap.tasks.visits import Visits, shown_mask

# Loaded on first use: `import gengap` passes through here to register the environments, and must stay light.
_HOMES = {
    "Log": "logs.log",
    "Task": "task",
    "TaskEnv": "entry_points",
    "TaskVectorEnv": "entry_points",
    "Visits": "visits",
    "make_task": "making",
    "pack_task": "packing",
    "shown_mask": "visits",
    "unpack_task": "packing",
}

# Names that the first release offered here, and where they are now.
_MOVED = {
    "Experience": "gengap.tasks:Log",
    "SPLITS": "gengap.observations:SPLITS",
    "Split": "gengap.observations.splits:Split",
    "stream": "gengap.streams:stream",
}

__all__ = ["Log", "Task", "TaskEnv", "TaskVectorEnv", "Visits", "make_task", "pack_task", "shown_mask", "unpack_task"]


def __getattr__(name: str) -> Any:
    if name in _MOVED:
        return resolve_name(_MOVED[name])
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
