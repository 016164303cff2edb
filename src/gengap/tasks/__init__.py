"""Tasks: an MDP behind images, with its splits, its logs and its Gymnasium environments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gengap.tasks.environment import TaskEnv
    from gengap.tasks.experience import Experience, Visits
    from gengap.tasks.making import make_task
    from gengap.tasks.packing import pack_task, unpack_task
    from gengap.tasks.streams import SPLITS, stream
    from gengap.tasks.task import Task
    from gengap.tasks.vector import TaskVectorEnv

# Loaded on first use: `import gengap` passes through here to register the environments, and must stay light.
_HOMES = {
    "SPLITS": "streams",
    "Experience": "experience",
    "pack_task": "packing",
    "unpack_task": "packing",
    "Task": "task",
    "TaskEnv": "environment",
    "TaskVectorEnv": "vector",
    "Visits": "experience",
    "make_task": "making",
    "stream": "streams",
}

__all__ = [
    "SPLITS",
    "Experience",
    "Task",
    "TaskEnv",
    "TaskVectorEnv",
    "Visits",
    "make_task",
    "pack_task",
    "stream",
    "unpack_task",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
