"""Tasks: an MDP behind an observation model, with its logs and its Gymnasium environments."""

from importlib import import_module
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

__all__ = ["Log", "Task", "TaskEnv", "TaskVectorEnv", "Visits", "make_task", "pack_task", "shown_mask", "unpack_task"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
