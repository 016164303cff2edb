"""Running what a study lacks: first the tuning, then the winners. Each result is stored as it arrives."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gengap.errors import InputError
from gengap.executors import DaskExecutor, Executor, Failure, LocalExecutor, usable_cores
from gengap.references import is_reference
from gengap.studies.running import batching
from gengap.studies.running.job import Job, find_objection, make_job, run_jobs
from gengap.studies.running.resuming import prepare_folder
from gengap.studies.spec.manifest import Line
from gengap.studies.spec.planning import Plan
from gengap.studies.store.folder import Store
from gengap.studies.store.record import Record
from gengap.studies.store.results import FailedRun
from gengap.studies.store.schedule import WHOLE, Schedule, Shard, schedule


@dataclass
class Progress:
    """How far a command has come. `done` counts the runs of earlier commands too."""

    total: int = 0
    done: int = 0
    done_now: int = 0
    stage: str = ""  # "tuning" or "training".
    failures: list[FailedRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What the user should know about the folder.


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
    store, manifest = Store(folder), plan.manifest
    store.earlier_manifest(manifest.name)
    refusal = f"Another `gengap run` is working in {store.folder}. Wait for it, or give this one another --out."
    with (
        _executor(plan, workers, scheduler) as (executor, batched),
        store.lock(f"run-{shard.index + 1}-of-{shard.count}", refusal),
    ):
        contents = store.read()
        records = contents.records
        _check_with_trainer(plan, schedule(manifest, records, shard), executor)
        progress = Progress(notes=prepare_folder(plan, store, contents))
        for stage in ("tuning", "training"):
            runs = schedule(manifest, records, shard)
            slots = {
                slot.run_id: slot
                for slot in (runs.tuning if stage == "tuning" else runs.final)
                if slot.run_id not in records
            }
            if stage == "tuning" and not slots:
                continue
            progress.stage, progress.total, progress.done = stage, len(runs.slots), runs.done
            on_progress(progress)
            for job, result in _results(executor, (make_job(plan, slot) for slot in slots.values()), batched):
                if isinstance(result, Failure):
                    store.add_failure(job.run_id, _without_paths(result.message), _without_paths(result.traceback))
                    progress.failures.append(FailedRun.of(slots[job.run_id], result.message, result.traceback))
                else:
                    store.add(result)
                    records[job.run_id] = result
                    progress.done += 1
                    progress.done_now += 1
                on_progress(progress)
    return progress


@contextmanager
def _executor(plan: Plan, workers: int | None, scheduler: str | None) -> Iterator[tuple[Executor, bool]]:
    """The executor, and whether it has an accelerator for built-in runs."""
    agents = {candidate.settings["agent"] for line in plan.manifest.lines for candidate in line.candidates}
    any_builtin = not all(map(is_reference, agents))
    if scheduler is not None:
        if workers is not None:
            raise InputError("--workers sizes the local pool, but --scheduler uses the cluster's workers. Drop one.")
        with DaskExecutor(scheduler, plan.inputs.install) as cluster:
            yield cluster, any_builtin and batching.has_accelerator(cluster)
        return
    with LocalExecutor(1) as scout:
        batched = any_builtin and batching.may_have_accelerator() and batching.has_accelerator(scout)
    default = 1 if batched else usable_cores()
    with LocalExecutor(default if workers is None else workers, plan.inputs.install) as local:
        yield local, batched


def _check_with_trainer(plan: Plan, runs: Schedule, executor: Executor) -> None:
    """Some settings only the trainer can judge, such as a user's loss. Ask it now, not hours into the study."""
    jobs: dict[object, tuple[Job, Line]] = {}
    for slot in [*runs.missing, *runs.undecided]:
        if (job := make_job(plan, slot)).parts:
            jobs.setdefault((slot.line.task, job.parts), (job, slot.line))
    lines = {job.run_id: line for job, line in jobs.values()}
    for job, objection in executor.map_unordered(find_objection, [job for job, _ in jobs.values()]):
        if isinstance(objection, str):
            raise InputError(f"In block {lines[job.run_id].block!r}, line {lines[job.run_id].label!r}: {objection}")


def _results(executor: Executor, jobs: Iterable[Job], batched: bool) -> Iterator[tuple[Job, Record | Failure]]:
    work = batching.batches(jobs) if batched else ([job] for job in jobs)
    for batch, outcome in executor.map_unordered(run_jobs, work):
        yield from zip(batch, [outcome] * len(batch) if isinstance(outcome, Failure) else outcome, strict=True)


def _without_paths(text: str) -> str:
    """Results get shared, so absolute paths keep only their last part, and the home folder not even that."""
    text = re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}(?![\w/\\.-])", "~", text)
    quoted, bare = (
        r"""(["'])(?:[A-Za-z]:\\|/)[^"'\n]*[/\\]""",
        r"""(?<![\w:/.)\]])(?:[A-Za-z]:\\|/)([^\s/\\"']+[/\\])+""",
    )
    return re.sub(bare, "", re.sub(quoted, r"\1", text))
