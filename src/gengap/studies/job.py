"""What a worker does: build a task, train on it, and hand back the record."""

import random
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from gengap.errors import InputError, check_count
from gengap.evaluation import Evaluation, evaluate, yardsticks
from gengap.executors import Failure
from gengap.references import is_reference, resolve
from gengap.studies.inputs import installed
from gengap.studies.record import Record, encode_floats
from gengap.tasks import Task
from gengap.tasks.streams import SPLITS
from gengap.version import METHOD_VERSION

# Each is recorded if the run imported it.
_LIBRARIES = ("gengap", "numpy", "scipy", "jax", "jaxlib", "optax", "gymnasium", "torch", "stable_baselines3", "d3rlpy")


@dataclass(frozen=True)
class Job:
    """One run, as small plain data."""

    run_id: str
    inputs: str  # The token of the study's `Inputs`.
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
    task = installed(job.inputs).make_task(job.task_arguments, job.seed)
    if (task.fingerprint, METHOD_VERSION) != (job.fingerprint, job.method_version):
        raise RuntimeError(
            "This worker would not train what was planned: its task or its method version differs. "
            "Install the same gengap and NumPy on every machine."
        )
    return task


def _train_builtin(jobs: Sequence[Job]) -> list[Record]:
    from gengap.training import runtime, train_many
    from gengap.training.settings import TrainSettings

    start = time.perf_counter()
    tasks = [_build_task(job) for job in jobs]
    runs = train_many(tasks, [TrainSettings(**job.settings) for job in jobs])
    seconds = (time.perf_counter() - start) / len(jobs)
    return [
        _record(job, task, run.curves.to_dict("records"), run.evaluation, seconds, runtime.device_name())
        for job, task, run in zip(jobs, tasks, runs, strict=True)
    ]


class _Recorder:
    """The `record` that a user's agent calls at each checkpoint."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.rows: dict[int, dict[str, float]] = {}
        self.evaluation: Evaluation | None = None
        self.ranks_actions = True

    def __call__(self, step: int, q: Any = None, policy: Any = None, experience: Any = None, **options: Any) -> Any:
        step = check_count("record's step", step, 0, 2**62)
        if step < max(self.rows, default=0):
            raise InputError(f"record got step {step} after step {max(self.rows)}, but steps must not go back.")
        self.evaluation = evaluate(self.task, q, policy, experience, **options)
        self.ranks_actions = q is not None
        self.rows[step] = {"step": step, "updates": step, "diverged": False, **self.evaluation.measures()}
        return self.evaluation


def _train_users(job: Job) -> Record:
    start = time.perf_counter()
    task, keywords = _build_task(job), dict(job.settings)
    reference = keywords.pop("agent")
    function, recorder = resolve(reference), _Recorder(task)
    # An agent that draws from a global generator would otherwise depend on which runs its worker did before.
    random.seed(job.seed)
    np.random.seed(job.seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(job.seed)
    function(task, recorder, **keywords)
    if not recorder.rows:
        raise InputError(f"{reference} returned without calling record(step, q=...), so there is nothing to grade.")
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
