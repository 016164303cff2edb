"""Running what a study lacks: first the tuning, then the winners. Each result is stored as it arrives."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gengap.cores import usable_cores
from gengap.errors import InputError
from gengap.executors import DaskExecutor, Executor, Failure, LocalExecutor
from gengap.studies.running import batching, job
from gengap.studies.running.resuming import prepare_folder
from gengap.studies.spec.identity import canonical
from gengap.studies.spec.planning import Plan
from gengap.studies.store.folder import Store
from gengap.studies.store.results import FailedRun
from gengap.studies.store.schedule import WHOLE, Schedule, Shard, schedule


@dataclass
class StudyProgress:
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
    on_progress: Callable[[StudyProgress], None] = lambda progress: None,
) -> StudyProgress:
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
        _check_with_trainer(schedule(manifest, records, shard), executor)
        progress = StudyProgress(notes=prepare_folder(plan, store, contents))
        for stage in ("tuning", "training"):
            runs = schedule(manifest, records, shard)
            slots = [slot for slot in (runs.tuning if stage == "tuning" else runs.final) if slot.run_id not in records]
            if stage == "tuning" and not slots:
                continue
            progress.stage, progress.total, progress.done = stage, len(runs.slots), runs.done
            on_progress(progress)
            work = batching.batches(slots) if batched else ([slot] for slot in slots)
            jobs = ([replace(slot, kept=store.read_weights(slot.training_id)) for slot in batch] for batch in work)
            for batch, outcome in executor.map_unordered(job.run_jobs, jobs):
                results = [outcome] * len(batch) if isinstance(outcome, Failure) else outcome
                for slot, result in zip(batch, results, strict=True):
                    if isinstance(result, Failure):
                        store.add_failure(slot.run_id, _without_paths(result.message), _without_paths(result.traceback))
                        progress.failures.append(FailedRun.of(slot, result.message, result.traceback))
                    else:
                        store.add(*result)
                        records[slot.run_id] = result[0]
                        progress.done += 1
                        progress.done_now += 1
                    on_progress(progress)
    return progress


@contextmanager
def _executor(plan: Plan, workers: int | None, scheduler: str | None) -> Iterator[tuple[Executor, bool]]:
    """The executor, and whether it has an accelerator for built-in runs."""
    any_builtin = any(candidate.is_builtin for line in plan.manifest.lines for candidate in line.candidates)
    if scheduler is not None:
        if workers is not None:
            raise InputError("--workers sizes the local pool, but --scheduler uses the cluster's workers. Drop one.")
        with DaskExecutor(scheduler, partial(job.install, plan)) as cluster:
            yield cluster, any_builtin and batching.has_accelerator(cluster)
        return
    with LocalExecutor(1) as scout:
        batched = any_builtin and batching.may_have_accelerator() and batching.has_accelerator(scout)
    default = 1 if batched else usable_cores()
    with LocalExecutor(default if workers is None else workers, partial(job.install, plan)) as local:
        yield local, batched


def _check_with_trainer(runs: Schedule, executor: Executor) -> None:
    """Some settings only a worker can judge, such as a user's loss or a log. Ask now, not hours into the study."""
    unusual = {}
    for slot in [*runs.missing, *runs.undecided]:
        call = slot.candidate.call
        named = {key: value for key, value in call.keywords.items() if isinstance(value, str) and not call.function}
        if call.log or not set(named.values()) <= {"qr-dqn", "online"}:
            unusual[canonical([slot.line.task, named, call.log, call.arguments])] = slot
    for slot, objection in executor.map_unordered(job.find_objection, unusual.values()):
        if isinstance(objection, str):
            raise InputError(f"In block {slot.line.block!r}, line {slot.line.label!r}: {objection}")


def _without_paths(text: str) -> str:
    """Results get shared, so absolute paths keep only their last part, and the home folder not even that."""
    text = re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}(?![\w/\\.-])", "~", text)
    quoted, bare = (
        r"""(["'])(?:[A-Za-z]:\\|/)[^"'\n]*[/\\]""",
        r"""(?<![\w:/.)\]])(?:[A-Za-z]:\\|/)([^\s/\\"']+[/\\])+""",
    )
    return re.sub(bare, "", re.sub(quoted, r"\1", text))
