"""Running what a study lacks: first the tuning, then the winners. Each result is stored as it arrives."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gengap.errors import InputError
from gengap.executors import DaskExecutor, Executor, Failure, LocalExecutor, usable_cores
from gengap.studies.job import Job, run_jobs
from gengap.studies.manifest import Manifest, Slot
from gengap.studies.planning import Plan
from gengap.studies.results import FailedRun
from gengap.studies.schedule import Shard, schedule
from gengap.studies.store import MANIFEST, DamagedManifestError, Store

WHOLE = Shard()


@dataclass
class Progress:
    """How far a command has come. `total` counts finished runs of earlier commands too."""

    total: int = 0
    done_before: int = 0
    done_now: int = 0
    stage: str = ""  # "tuning" or "training".
    failures: list[FailedRun] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)  # Files that were set aside; their runs are redone.

    @property
    def done(self) -> int:
        """The runs that are finished."""
        return self.done_before + self.done_now


def run_study(
    plan: Plan,
    folder: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    shard: Shard = WHOLE,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Progress:
    """Do the runs of `plan` that `folder` lacks, on local workers or through a Dask scheduler."""
    store = Store(folder)
    check_folder(store, plan.manifest)
    executor = _executor(plan, workers, scheduler)
    refusal = f"Another `gengap run` is working in {store.folder}. Wait for it, or give this one another --out."
    with store.lock(f"run-{shard.index + 1}-of-{shard.count}", refusal), executor:
        runner = _Runner(plan, store, shard, executor, on_progress)
        runner.run()
    return runner.progress


def check_folder(store: Store, manifest: Manifest) -> bool:
    """Refuse a folder of another study or a newer format. Return whether its manifest, if it has one, is whole."""
    try:
        name = store.read_manifest().name if store.has_manifest() else manifest.name
    except DamagedManifestError:
        return False
    if name != manifest.name:
        raise InputError(
            f"{store.folder} holds the study {name!r}, not {manifest.name!r}. "
            f"Give another --out or, to continue that study from this file, set name = {name!r} in it."
        )
    return True


def _executor(plan: Plan, workers: int | None, scheduler: str | None) -> Executor:
    if scheduler is None:
        return LocalExecutor(usable_cores() if workers is None else workers, plan.inputs.install)
    if workers is not None:
        raise InputError(
            "--workers sizes the local pool, but with --scheduler the cluster's workers are used. Drop one."
        )
    return DaskExecutor(scheduler, plan.inputs.install)


class _Runner:
    def __init__(
        self, plan: Plan, store: Store, shard: Shard, executor: Executor, on_progress: Callable[[Progress], None]
    ) -> None:
        self.plan, self.store, self.shard, self.executor, self.on_progress = plan, store, shard, executor, on_progress
        contents = store.read()
        damaged = (
            contents.damaged if check_folder(store, plan.manifest) else [store.folder / MANIFEST, *contents.damaged]
        )
        for path in damaged:
            store.set_aside(path)
        store.write_manifest(plan.manifest)
        self.records = contents.records
        self.progress = Progress(damaged=[path.relative_to(store.folder).as_posix() for path in damaged])

    def run(self) -> None:
        for stage in ("tuning", "training"):
            runs = schedule(self.plan.manifest, self.records, self.shard)
            finished = sum(slot.run_id in self.records for slot in [*runs.tuning, *runs.final])
            self.progress.total, self.progress.done_before = len(runs.slots), finished - self.progress.done_now
            slots = runs.tuning if stage == "tuning" else runs.final
            missing = {slot.run_id: slot for slot in slots if slot.run_id not in self.records}
            if missing or stage == "training":
                self.progress.stage = stage
                self.on_progress(self.progress)
            if missing:
                self._run_stage(missing)

    def _run_stage(self, slots: dict[str, Slot]) -> None:
        for jobs, results in self.executor.map_unordered(run_jobs, self._batches(slots.values())):
            for job, result in zip(
                jobs, [results] * len(jobs) if isinstance(results, Failure) else results, strict=True
            ):
                if isinstance(result, Failure):
                    self._note_failure(slots[job.run_id], result)
                else:
                    self.store.add(result)
                    self.records[job.run_id] = result
                    self.progress.done_now += 1
                self.on_progress(self.progress)

    def _batches(self, slots: Iterable[Slot]) -> Iterator[list[Job]]:
        return ([make_job(self.plan, slot)] for slot in slots)

    def _note_failure(self, slot: Slot, failure: Failure) -> None:
        self.store.add_failure(slot.run_id, _without_paths(failure.message), _without_paths(failure.traceback))
        line = slot.line
        self.progress.failures.append(
            FailedRun(slot.run_id, line.block, line.label, slot.seed, failure.message, failure.traceback)
        )


def make_job(plan: Plan, slot: Slot) -> Job:
    """The job that fills `slot`."""
    task = plan.manifest.tasks[slot.line.task]
    return Job(
        run_id=slot.run_id,
        inputs=plan.inputs.token,
        task_arguments=plan.task_arguments[slot.line.task],
        task_settings=task.settings,
        seed=slot.seed,
        fingerprint=task.fingerprint(slot.seed),
        method_version=plan.manifest.method_version,
        settings=slot.candidate.settings,
    )


def _without_paths(text: str) -> str:
    """Results get shared, so absolute paths keep only their last part."""
    text = re.sub(r"""(["'])(?:[A-Za-z]:)?[/\\][^"'\n]*[/\\]""", r"\1", text.replace(f"{Path.home()}'", "~'"))
    return re.sub(r"""(?<![\w:/.)\]])(?:[A-Za-z]:)?[/\\](?:[^\s/\\"']+[/\\])+""", "", text)
