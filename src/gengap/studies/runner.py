"""Running what a study lacks: first the tuning, then the winners. Each result is stored as it arrives."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gengap.errors import InputError
from gengap.executors import DaskExecutor, Executor, Failure, LocalExecutor, usable_cores
from gengap.references import is_reference
from gengap.studies import batching
from gengap.studies.job import Job, find_objection, run_jobs
from gengap.studies.manifest import FIRST_TUNING_SEED, Manifest, Slot
from gengap.studies.planning import Plan
from gengap.studies.results import FailedRun
from gengap.studies.schedule import WHOLE, Shard, schedule
from gengap.studies.store import MANIFEST, DamagedManifestError, Store


@dataclass
class Progress:
    """How far a command has come. `total` counts finished runs of earlier commands too."""

    total: int = 0
    done_before: int = 0
    done_now: int = 0
    stage: str = ""  # "tuning" or "training".
    failures: list[FailedRun] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # What the user should know about the folder.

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
    executor, batched = _start_executor(plan, workers, scheduler)
    refusal = f"Another `gengap run` is working in {store.folder}. Wait for it, or give this one another --out."
    with executor, store.lock(f"run-{shard.index + 1}-of-{shard.count}", refusal):
        return _Runner(plan, store, shard, executor, batched, on_progress).run()


def check_folder(store: Store, manifest: Manifest) -> Manifest | None:
    """Refuse a folder of another study or of a newer format. Return its manifest, if it has a whole one."""
    try:
        earlier = store.read_manifest() if store.has_manifest() else None
    except DamagedManifestError:
        return None
    if earlier and earlier.name != manifest.name:
        raise InputError(
            f"{store.folder} holds the study {earlier.name!r}, not {manifest.name!r}. "
            f"Give another --out or, to continue that study from this file, set name = {earlier.name!r} in it."
        )
    return earlier


def _start_executor(plan: Plan, workers: int | None, scheduler: str | None) -> tuple[Executor, bool]:
    """The executor, and whether it has an accelerator for built-in runs."""
    agents = {candidate.settings["agent"] for line in plan.manifest.lines for candidate in line.candidates}
    any_builtin = not all(map(is_reference, agents))
    if scheduler is not None:
        if workers is not None:
            raise InputError("--workers sizes the local pool, but --scheduler uses the cluster's workers. Drop one.")
        cluster = DaskExecutor(scheduler, plan.inputs.install)
        try:
            return cluster, any_builtin and batching.has_accelerator(cluster)
        except BaseException:
            cluster.close()
            raise
    batched = False
    if any_builtin and batching.may_have_accelerator():
        with LocalExecutor(1) as scout:
            batched = batching.has_accelerator(scout)
    default = 1 if batched else usable_cores()
    return LocalExecutor(default if workers is None else workers, plan.inputs.install), batched


class _Runner:
    def __init__(
        self,
        plan: Plan,
        store: Store,
        shard: Shard,
        executor: Executor,
        batched: bool,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.plan, self.store, self.shard = plan, store, shard
        self.executor, self.batched, self.on_progress = executor, batched, on_progress
        contents = store.read()
        self.records, self.damaged = contents.records, contents.damaged
        self.progress = Progress()

    def run(self) -> Progress:
        self._check_with_trainer()
        self._prepare_folder()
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
        return self.progress

    def _check_with_trainer(self) -> None:
        """Some settings only the trainer can judge, such as a user's loss. Ask it now, not hours into the study."""
        slots: dict[object, Slot] = {}
        for slot in schedule(self.plan.manifest, self.records, self.shard).slots:
            if slot.run_id not in self.records and (job := self._job(slot)).parts:
                slots.setdefault((slot.line.task, job.parts), slot)
        lines = {slot.run_id: slot.line for slot in slots.values()}
        for job, objection in self.executor.map_unordered(find_objection, map(self._job, slots.values())):
            if isinstance(objection, str):
                raise InputError(f"In block {lines[job.run_id].block!r}, line {lines[job.run_id].label!r}: {objection}")

    def _prepare_folder(self) -> None:
        store, manifest, notes = self.store, self._manifest_to_store(), self.progress.notes
        existed, earlier = store.has_manifest(), check_folder(store, manifest)
        for path in [*self.damaged, *([store.folder / MANIFEST] if existed and earlier is None else [])]:
            store.set_aside(path)
            notes.append(f"{path} is damaged. It was moved to damaged/, and what it held is redone.")
        if manifest.seeds > self.plan.manifest.seeds:
            notes.append(
                f"The folder has finished runs of {manifest.seeds} seeds, and goes on reporting them all. "
                f"This command works on the first {self.plan.manifest.seeds}."
            )
        if earlier and earlier.full_grid and not manifest.full_grid:
            notes.append("The folder was run with --full-grid. Its winners are now chosen anew, on separate seeds.")
        if earlier and (stale := self._finished(earlier).keys() - self._finished(manifest).keys()):
            notes.append(
                f"The study has changed in its settings, code, data or method, so {len(stale)} of the folder's runs "
                "are now stale. They are kept but not reported, and count again if you undo the change."
            )
        store.remove_leftovers()
        store.write_manifest(manifest)

    def _manifest_to_store(self) -> Manifest:
        """The plan's, with as many more seeds as it takes to hide no finished run of the study."""
        plan, found = self.plan, (record.about["seed"] for record in self.records.values())
        widest = plan.widened(max([plan.manifest.seeds, *(seed + 1 for seed in found if seed < FIRST_TUNING_SEED)]))
        needed = (seed + 1 for seed in self._finished(widest).values() if seed < FIRST_TUNING_SEED)
        seeds = max([plan.manifest.seeds, *needed])
        return widest if seeds == widest.seeds else plan.widened(seeds)

    def _finished(self, manifest: Manifest) -> dict[str, int]:
        """The seed of each stored run that is of one of the manifest's candidates, by run."""
        slots = (
            manifest.slot(line, candidate, seed)
            for line in manifest.lines
            for candidate in line.candidates
            for seed in {*range(manifest.seeds), *line.tuning_seeds}
        )
        return {slot.run_id: slot.seed for slot in slots if slot.run_id in self.records} if self.records else {}

    def _run_stage(self, slots: dict[str, Slot]) -> None:
        jobs = map(self._job, slots.values())
        work = batching.batches(jobs) if self.batched else ([job] for job in jobs)
        for batch, outcome in self.executor.map_unordered(run_jobs, work):
            results = [outcome] * len(batch) if isinstance(outcome, Failure) else outcome
            for job, result in zip(batch, results, strict=True):
                if isinstance(result, Failure):
                    self._note_failure(slots[job.run_id], result)
                else:
                    self.store.add(result)
                    self.records[job.run_id] = result
                    self.progress.done_now += 1
                self.on_progress(self.progress)

    def _job(self, slot: Slot) -> Job:
        return make_job(self.plan, slot)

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
        task_arguments=plan.task_arguments[slot.line.task],
        task_settings=task.settings,
        seed=slot.seed,
        fingerprint=task.fingerprint(slot.seed),
        method_version=plan.manifest.method_version,
        settings=slot.candidate.settings,
    )


def _without_paths(text: str) -> str:
    """Results get shared, so absolute paths keep only their last part, and the home folder not even that."""
    text = re.sub(rf"(?<![\w/]){re.escape(str(Path.home()))}(?![\w/\\.-])", "~", text)
    quoted, bare = (
        r"""(["'])(?:[A-Za-z]:\\|/)[^"'\n]*[/\\]""",
        r"""(?<![\w:/.)\]])(?:[A-Za-z]:\\|/)([^\s/\\"']+[/\\])+""",
    )
    return re.sub(bare, "", re.sub(quoted, r"\1", text))
