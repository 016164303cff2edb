"""What a worker does: build a task, train on it, and hand back the record."""

import copy
import os
import sys
import time
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from gengap.errors import InputError
from gengap.evaluation import Evaluation, yardsticks
from gengap.executors import Failure
from gengap.observations import SPLITS
from gengap.studies.running.user_agent import train_users_agent
from gengap.studies.spec.manifest import Slot
from gengap.studies.spec.planning import Plan
from gengap.studies.store.record import Record, encode_floats
from gengap.tasks import Task
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

# Each is recorded if the run imported it.
_LIBRARIES = ("gengap", "numpy", "scipy", "jax", "jaxlib", "optax", "gymnasium", "torch", "stable_baselines3", "d3rlpy")
_version = cache(lambda library: next((each.version for each in metadata.distributions(name=library)), "unknown"))
_plan: Plan  # A worker serves one study.


def install(plan: Plan) -> None:
    """Make this process a worker for `plan`."""
    global _plan
    # JAX would otherwise claim most of a GPU's memory, and leave none for a second worker or for PyTorch.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    plan.inputs.code.activate()
    _plan = plan


def find_objection(slot: Slot) -> str | None:
    """What the trainer has against a built-in run's settings, if anything. Nothing is trained."""
    from gengap.training.trainer import Training

    try:
        Training(_build_task(slot), TrainSettings(**slot.candidate.settings))
    except InputError as error:
        return str(error)
    return None


def run_jobs(slots: Sequence[Slot]) -> list[Record | Failure]:
    """The result of each run. Several are built-in runs of one shape, to be trained side by side."""
    try:
        return list(_train_builtin(slots)) if slots[0].candidate.is_builtin else [_train_users(slots[0])]
    except Exception as error:
        if len(slots) == 1:
            return [Failure.from_exception(error)]
    # One bad run, or too little memory for them all, must not cost the others.
    return [*run_jobs(slots[: len(slots) // 2]), *run_jobs(slots[len(slots) // 2 :])]


def _build_task(slot: Slot) -> Task:
    task, manifest = _plan.inputs.make_task(slot.line.task, slot.seed), _plan.manifest
    planned = manifest.tasks[slot.line.task].fingerprint(slot.seed), manifest.method_version
    if (task.fingerprint, METHOD_VERSION) != planned:
        raise RuntimeError(
            "This worker would not train what was planned: its task or its method version differs. "
            "Install the same gengap and NumPy on every machine."
        )
    return task


def _train_builtin(slots: Sequence[Slot]) -> list[Record]:
    from gengap.training import runtime, train_many

    start = time.perf_counter()
    runs = train_many(list(map(_build_task, slots)), [TrainSettings(**slot.candidate.settings) for slot in slots])
    seconds = (time.perf_counter() - start) / len(slots)
    return [
        _record(slot, run.task, run.curves.to_dict("records"), run.evaluation, seconds, runtime.device_name())
        for slot, run in zip(slots, runs, strict=True)
    ]


def _train_users(slot: Slot) -> Record:
    start = time.perf_counter()
    task, keywords = _build_task(slot), copy.deepcopy(slot.candidate.settings)
    recorder = train_users_agent(_plan.inputs.code, keywords.pop("agent"), task, keywords)
    torch = sys.modules.get("torch")
    device = torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else "cpu"
    seconds, rows = time.perf_counter() - start, list(recorder.rows.values())
    return _record(slot, task, rows, recorder.evaluation, seconds, device, recorder.ranks_actions)


def _record(
    slot: Slot,
    task: Task,
    rows: Sequence[Mapping[Any, Any]],
    final: Evaluation | None,
    seconds: float,
    device: str,
    ranks_actions: bool = True,
) -> Record:
    if _plan.inputs.code.hashes:
        _plan.inputs.code.refuse_unhashed()
    graded = (task.holdout.seen_states | task.holdout.held_out_states) & ~task.mdp.terminal
    diverged = np.where(graded, 0.0, np.nan)
    about = {
        "seed": slot.seed,
        "fingerprint": task.fingerprint,
        "method_version": METHOD_VERSION,
        "sound": bool(task.holdout.sound),
        "settings": _plan.manifest.settings(slot),
        "state_accuracy": {
            split: encode_floats(diverged if final is None else final.state_scores("accuracy", split))
            for split in SPLITS
            if f"accuracy_seen_{split}" in rows[-1]
        },
        "notes": list(task.holdout.notes) if final is None else final.notes,
        "yardsticks": yardsticks(task, ranks_actions=ranks_actions),
        "versions": {name: _version(name) for name in _LIBRARIES if name in sys.modules},
        "device": device,
        "seconds": round(seconds, 3),
    }
    return Record.from_rows(slot.run_id, about, rows)
