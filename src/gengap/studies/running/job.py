"""What a worker does: build a task, train on it, and hand back the record."""

import copy
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from gengap.errors import InputError
from gengap.evaluation import Evaluation, yardsticks
from gengap.executors import Failure
from gengap.references import is_reference
from gengap.studies.running.user_agent import train_users_agent
from gengap.studies.spec import user_code
from gengap.studies.spec.inputs import installed
from gengap.studies.spec.manifest import Slot
from gengap.studies.spec.planning import Plan
from gengap.studies.store.record import Record, encode_floats
from gengap.tasks import Task
from gengap.tasks.streams import SPLITS
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

# Each is recorded if the run imported it.
_LIBRARIES = ("gengap", "numpy", "scipy", "jax", "jaxlib", "optax", "gymnasium", "torch", "stable_baselines3", "d3rlpy")


@dataclass(frozen=True)
class Job:
    """One run, as small plain data."""

    run_id: str
    task_arguments: dict[str, Any]
    task_settings: dict[str, Any]  # The same, as results show them.
    seed: int
    fingerprint: str
    method_version: int
    settings: dict[str, Any]

    @property
    def is_builtin(self) -> bool:
        """Whether gengap's own trainer does the work."""
        return not is_reference(self.settings["agent"])

    @property
    def parts(self) -> tuple[str | None, ...]:
        """A built-in run's agent, network, transform and loss, if they are not of the kind that suits every task."""
        parts = tuple(self.settings.get(name) for name in ("agent", "network", "transform", "loss"))
        is_plain = parts[0] in ("dqn", "qr-dqn") and parts[1:] == ("mlp", "none", None)
        return parts if self.is_builtin and not is_plain else ()


def make_job(plan: Plan, slot: Slot) -> Job:
    """The job that fills `slot`."""
    task, arguments = plan.manifest.tasks[slot.line.task], plan.task_arguments[slot.line.task]
    fingerprint, version = task.fingerprint(slot.seed), plan.manifest.method_version
    return Job(slot.run_id, arguments, task.settings, slot.seed, fingerprint, version, slot.candidate.settings)


def find_objection(job: Job) -> str | None:
    """What the trainer has against a built-in run's settings, if anything. Nothing is trained."""
    from gengap.training.trainer import Training

    try:
        Training(_build_task(job), TrainSettings(**job.settings))
    except InputError as error:
        return str(error)
    return None


def run_jobs(jobs: Sequence[Job]) -> list[Record | Failure]:
    """The result of each job. Several jobs are built-in runs of one shape, to be trained side by side."""
    try:
        return list(_train_builtin(jobs)) if jobs[0].is_builtin else [_train_users(job) for job in jobs]
    except Exception as error:
        if len(jobs) == 1:
            return [Failure.from_exception(error)]
    # One bad run, or too little memory for them all, must not cost the others.
    return [*run_jobs(jobs[: len(jobs) // 2]), *run_jobs(jobs[len(jobs) // 2 :])]


def _build_task(job: Job) -> Task:
    task = installed().make_task(job.task_arguments, job.seed)
    if (task.fingerprint, METHOD_VERSION) != (job.fingerprint, job.method_version):
        raise RuntimeError(
            "This worker would not train what was planned: its task or its method version differs. "
            "Install the same gengap and NumPy on every machine."
        )
    return task


def _train_builtin(jobs: Sequence[Job]) -> list[Record]:
    from gengap.training import runtime, train_many

    start = time.perf_counter()
    tasks = [_build_task(job) for job in jobs]
    runs = train_many(tasks, [TrainSettings(**job.settings) for job in jobs])
    seconds = (time.perf_counter() - start) / len(jobs)
    return [
        _record(job, task, run.curves.to_dict("records"), run.evaluation, seconds, runtime.device_name())
        for job, task, run in zip(jobs, tasks, runs, strict=True)
    ]


def _train_users(job: Job) -> Record:
    start = time.perf_counter()
    task, keywords = _build_task(job), copy.deepcopy(job.settings)
    recorder = train_users_agent(keywords.pop("agent"), task, keywords)
    torch = sys.modules.get("torch")
    device = torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else "cpu"
    seconds, rows = time.perf_counter() - start, list(recorder.rows.values())
    return _record(job, task, rows, recorder.evaluation, seconds, device, recorder.ranks_actions)


def _record(
    job: Job,
    task: Task,
    rows: Sequence[Mapping[Any, Any]],
    final: Evaluation | None,
    seconds: float,
    device: str,
    ranks_actions: bool = True,
) -> Record:
    if any(map(is_reference, job.settings.values())):
        user_code.refuse_unhashed(installed().folder)
    graded = (task.holdout.seen_states | task.holdout.held_out_states) & ~task.mdp.terminal
    diverged = np.where(graded, 0.0, np.nan)
    about = {
        "seed": job.seed,
        "fingerprint": job.fingerprint,
        "method_version": job.method_version,
        "sound": bool(task.holdout.sound),
        "settings": job.task_settings | job.settings,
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
    return Record.from_rows(job.run_id, about, rows)


@cache
def _version(library: str) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "unknown"
