"""Tasks: an MDP behind an observation model, with its logs and its Gymnasium environments."""

from gengap.tasks.auditing.auditing import audit
from gengap.tasks.auditing.report import AuditReport
from gengap.tasks.entry_points import TaskEnv, TaskVectorEnv
from gengap.tasks.logs.log import Log
from gengap.tasks.making import make_task
from gengap.tasks.packing import pack_task, unpack_task
from gengap.tasks.task import Task
from gengap.tasks.visits import Visits

__all__ = [
    "AuditReport",
    "Log",
    "Task",
    "TaskEnv",
    "TaskVectorEnv",
    "Visits",
    "audit",
    "make_task",
    "pack_task",
    "unpack_task",
]
