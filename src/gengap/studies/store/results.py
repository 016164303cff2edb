"""Reading a result folder, as one table or line by line. No task is built and nothing is trained."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.studies.spec.claims.model import Claims, Registration
from gengap.studies.spec.claims.register import registrations
from gengap.studies.spec.manifest import LinePlan, Manifest, Slot
from gengap.studies.store.folder import Store
from gengap.studies.store.notes import NOTES, summarize_notes
from gengap.studies.store.record import Record, decode_floats
from gengap.studies.store.schedule import schedule
from gengap.studies.store.selection import Score, select_for_line, selection_measures
from gengap.studies.store.table import RunEntry, entries_of, run_columns, to_frame


@dataclass(frozen=True)
class FailedRun:
    """A run that raised, and has not succeeded since."""

    run_id: str
    block: str
    line: str
    seed: int
    message: str
    traceback: str

    @classmethod
    def of(cls, slot: Slot, message: str, traceback: str) -> Self:
        """The failure of the run in `slot`."""
        return cls(slot.run_id, slot.line.block, slot.line.label, slot.seed, message, traceback)


@dataclass(frozen=True, eq=False)
class LineResults:
    """One point of a study's grid."""

    block: str
    label: str
    point: dict[str, Any]
    settings: dict[str, Any]  # Until tuning has finished, only those that all candidates share.
    chosen: dict[str, Any]
    selection_score: Score | None  # The winner's (`selected_by`, -value_mse); None with no result yet.
    frame: pd.DataFrame
    tuning: pd.DataFrame
    task_summary: dict[str, Any]
    yardsticks: dict[str, dict[str, float]]  # Means over the seeds of `frame`; empty with it.
    state_accuracy: dict[str, NDArray[np.float64]]  # By split: [runs, states], in seed order; empty with `frame`.
    devices: tuple[str, ...] = ()  # Those that trained the runs of `frame`.
    selected_by: str = "accuracy_seen_validation"  # The measure that tuning went by.
    tuned: tuple[str, ...] = ()  # The settings in which its candidates differ.


@dataclass(frozen=True, eq=False)
class StudyResults:
    """A result folder, line by line."""

    name: str
    title: str
    description: str
    claims: Claims | None
    seeds: int  # As many as were asked for; a line may have fewer so far.
    failures: list[FailedRun]
    damaged: list[str]  # Files, relative to the folder, whose runs are missing here.
    provenance: dict[str, Any]  # method_version, runs, seconds, devices, and versions: {library: [version, ...]}.
    lines: list[LineResults]
    registrations: Sequence[Registration] = ()  # One for each claim.
    withdrawn: Sequence[Registration] = ()  # Claims that were reworded or removed after runs existed.

    @property
    def notes(self) -> list[str]:
        """What the grader noted of the reported runs, as sentences that say which lines each is about."""
        return summarize_notes(pd.concat(line.frame.filter(["block", "line", "final", NOTES]) for line in self.lines))


def load_results(folder: str | os.PathLike[str], *, tuning: bool = False, stale: bool = False) -> pd.DataFrame:
    """A study's results, with a row for each run and checkpoint: settings, seed, step, scores and gaps.

    `final` marks each run's last checkpoint. By default the rows are those that the study reports, whose `stage` is
    "study". `tuning` adds the runs that only chose settings. `stale` adds whatever else the folder holds: runs of
    settings, code or a method version that the study no longer has. A run that two blocks share is in both.

    It warns if any run has failed, is damaged or has not been done: a mean would be over the others alone.
    """
    reading = Reading(folder)
    for problem in [*reading.damage(), *reading.shortfall()]:
        warnings.warn(problem, stacklevel=2)
    return reading.table(tuning=tuning, stale=stale)


def open_results(folder: str | os.PathLike[str]) -> StudyResults:
    """A study's results, arranged for a report."""
    reading = Reading(folder)
    for warning in reading.damage():
        warnings.warn(warning, stacklevel=2)
    manifest = reading.manifest
    current, withdrawn = registrations(manifest)
    return StudyResults(
        **{name: getattr(manifest, name) for name in ("name", "title", "description", "claims", "seeds")},
        failures=reading.failures,
        damaged=reading.damaged,
        provenance=_provenance(manifest, list(reading.current.values())),
        lines=[_line_results(reading, line) for line in manifest.lines],
        registrations=current,
        withdrawn=withdrawn,
    )


class Reading:
    """A result folder, set against the runs that its study should have."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        store = Store(folder)
        self.folder, self.manifest = store.folder, store.read_manifest()
        contents, failed = store.read(), store.read_failures()
        self.records, self.runs = contents.records, schedule(self.manifest, contents.records)
        ids = (slot.run_id for slot in [*self.runs.tuning, *self.runs.final])
        self.current = {run_id: self.records[run_id] for run_id in ids if run_id in self.records}
        self.damaged = [path.relative_to(store.folder).as_posix() for path in contents.damaged]
        self.failures = [
            FailedRun.of(slot, *failed[slot.run_id]) for slot in self.runs.missing if slot.run_id in failed
        ]

    def entries(self, line: LinePlan) -> list[RunEntry]:
        """The finished runs that a line reports."""
        selection = select_for_line(self.manifest, line, self.records)
        slots = self.manifest.final_slots(line, selection.winner) if selection else []
        return entries_of(self.manifest, slots, self.records, "study")

    def table(self, *, tuning: bool = False, stale: bool = False) -> pd.DataFrame:
        """That of `load_results`."""
        entries = []
        for line in self.manifest.lines:
            entries += (reported := self.entries(line))
            ids = {record.run_id for _, record in reported}
            tried = [slot for slot in self.manifest.tuning_slots(line) if slot.run_id not in ids] if tuning else []
            entries += entries_of(self.manifest, tried, self.records, "tuning")
        old = [self.records[run_id] for run_id in sorted(self.records.keys() - self.current.keys())] if stale else []
        return to_frame(entries + [(run_columns(run, "", "", "stale", run.about["settings"]), run) for run in old])

    def damage(self) -> list[str]:
        """A warning, if any file is damaged."""
        message = f"{self.folder} has damaged results, which are left out: {', '.join(self.damaged)}."
        return [f"{message} Run the study again."] if self.damaged else []

    def shortfall(self) -> list[str]:
        """A warning, if any run is failed or unfinished."""
        total = len(self.runs.slots)
        if self.runs.done == total:
            return []
        message = (
            f"{self.folder} lacks {total - self.runs.done} of its {total} runs, so a mean is over the others alone."
        )
        for first in self.failures[:1]:
            message += f" {len(self.failures)} failed, first {first.line} with seed {first.seed} ({first.message})."
        return [f"{message} Run the study again to finish it."]


def _line_results(reading: Reading, line: LinePlan) -> LineResults:
    manifest, records, entries = reading.manifest, reading.records, reading.entries(line)
    task, selection = manifest.tasks[line.task], select_for_line(manifest, line, records)
    about = [record.about for _, record in entries]
    first, *others = [selection.winner] if selection else line.candidates
    shared = {key: value for key, value in first.settings.items() if all(o.settings.get(key) == value for o in others)}
    return LineResults(
        block=line.block,
        label=line.label,
        point=line.point,
        settings=manifest.settings(manifest.slot(line, replace(first, settings=shared), manifest.first_seed)),
        chosen=selection.winner.choice if selection else {},
        selection_score=selection.score if selection else None,
        tuned=line.tuned,
        selected_by=selection_measures(line.selected_on, line.measure)[0],
        frame=to_frame(entries),
        tuning=to_frame(entries_of(manifest, manifest.tuning_slots(line), records, "tuning")),
        task_summary=task.summary,
        devices=tuple(sorted({run["device"] for run in about})),
        yardsticks={
            name: pd.DataFrame([run["yardsticks"][name] for run in about]).mean().to_dict()
            for name in (about[0]["yardsticks"] if about else ())
        },
        state_accuracy={
            split: np.array([decode_floats(run["state_accuracy"][split]) for run in about], np.float64)
            for split in (about[0]["state_accuracy"] if about else ())
            if all(split in run["state_accuracy"] for run in about)
        },
    )


def _provenance(manifest: Manifest, records: Sequence[Record]) -> dict[str, Any]:
    versions = sorted({pair for record in records for pair in record.about["versions"].items()})
    return {
        "method_version": manifest.method_version,
        "runs": len(records),
        "seconds": sum(record.about["seconds"] for record in records),
        "devices": sorted({record.about["device"] for record in records}),
        "versions": {library: [found for name, found in versions if name == library] for library, _ in versions},
    }
