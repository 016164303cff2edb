"""Handing an accelerator many runs at once. One small network at a time would leave it nearly idle."""

import importlib.util
import os
from collections.abc import Iterable

from gengap.executors import Executor
from gengap.studies.running.job import Job
from gengap.studies.spec.identity import canonical
from gengap.training import runtime

MAX_BATCH = 64
SEEDS_PER_ROUND = 32  # Every line finishes these seeds before any starts the next, which keeps a study balanced.
_SCALARS = ("learning_rate", "l2", "dropout", "weight_decay", "cql", "epsilon")  # They alter no array's shape.


def may_have_accelerator() -> bool:
    """Whether JAX has a plugin for one here. Finding out does not import JAX."""
    plugged_in = any(importlib.util.find_spec(name) for name in ("jax_plugins", "libtpu"))
    return plugged_in and os.environ.get("JAX_PLATFORMS") != "cpu"


def has_accelerator(executor: Executor) -> bool:
    """Ask one of the executor's workers, so that this process never takes hold of the device."""
    return any(answer is True for _, answer in executor.map_unordered(_on_accelerator, [None]))


def batches(jobs: Iterable[Job]) -> list[list[Job]]:
    """Built-in runs of one shape, together; users' agents, alone. Each batch takes the place of its first job."""
    result: list[list[Job]] = []
    filling: dict[str, list[Job]] = {}
    for job in jobs:
        shape = {name: value for name, value in job.settings.items() if name not in _SCALARS}
        key = canonical([job.seed // SEEDS_PER_ROUND, job.task_arguments, shape]) if job.is_builtin else job.run_id
        if key not in filling or len(filling[key]) == MAX_BATCH:
            filling[key] = []
            result.append(filling[key])
        filling[key].append(job)
    return result


def _on_accelerator(_: None) -> bool:
    return may_have_accelerator() and runtime.on_accelerator()
