"""Reading a result folder, as one table or line by line. No task is built and nothing is trained."""

import os
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.studies.spec.manifest import Line, Manifest, Slot
from gengap.studies.store.folder import Store
from gengap.studies.store.notes import summarize_notes
from gengap.studies.store.record import Record, decode_floats
from gengap.studies.store.schedule import schedule
from gengap.studies.store.selection import Score, Selection, select_for_line
from gengap.studies.store.table import entries_of, run_columns, to_frame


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
    selection_score: Score | None  # The winner's (accuracy, -value_mse) on `selected_on`; None with no result yet.
    selected_on: str
    frame: pd.DataFrame
    tuning: pd.DataFrame
    task_summary: dict[str, Any]
    yardsticks: dict[str, dict[str, float]]  # Means over the seeds of `frame`; empty with it.
    state_accuracy: dict[str, NDArray[np.float64]]  # By split: [runs, states], in seed order; empty with `frame`.
    devices: tuple[str, ...] = ()  # Those that trained the runs of `frame`.
    notes: dict[str, int] = field(default_factory=dict)  # How many runs of `frame` have each note, commonest first.


@dataclass(frozen=True, eq=False)
class StudyResults:
    """A result folder, line by line."""

    name: str
    title: str
    description: str
    report: str | None
    seeds: int  # As many as were asked for; a line may have fewer so far.
    full_grid: bool
    failures: list[FailedRun]
    damaged: list[str]  # Files, relative to the folder, whose runs are missing here.
    provenance: dict[str, Any]  # method_version, runs, seconds, devices, and versions: {library: [version, ...]}.
    lines: list[LineResults]

    @property
    def notes(self) -> list[str]:
        """What the grader noted of the reported runs, as sentences that say which lines each is about."""
        named = len({line.block for line in self.lines}) > 1
        return summarize_notes(
            (f"{line.block}: {line.label}" if named else line.label, int(line.frame["final"].sum()), line.notes)
            for line in self.lines
        )


def load_results(folder: str | os.PathLike[str], *, tuning: bool = False, stale: bool = False) -> pd.DataFrame:
    """A study's results, with a row for each run and checkpoint: settings, seed, step, scores and gaps.

    `final` marks each run's last checkpoint. By default the rows are those that the study reports, whose `stage` is
    "study". `tuning` adds the runs that only chose settings. `stale` adds whatever else the folder holds: runs of
    settings, code or a method version that the study no longer has. A run that two blocks share is in both.

    It warns if any run has failed, is damaged or has not been done: a mean would be over the others alone.
    """
    frame, problems = read_table(folder, tuning=tuning, stale=stale)
    for problem in problems:
        warnings.warn(problem, stacklevel=2)
    return frame


def read_table(
    folder: str | os.PathLike[str], *, tuning: bool = False, stale: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The table of `load_results`, and its warnings as text."""
    reading = _Reading(folder)
    manifest, records, entries = reading.manifest, reading.records, []
    for line in manifest.lines:
        reported = reading.reported(line)[1]
        entries += entries_of(manifest, reported, records, "study")
        if tuning:
            ids = {slot.run_id for slot in reported}
            tried = [slot for slot in manifest.tuning_slots(line) if slot.run_id not in ids]
            entries += entries_of(manifest, tried, records, "tuning")
    if stale:
        old = [records[run_id] for run_id in sorted(records.keys() - reading.current.keys())]
        entries += [(run_columns(record, "", "", "stale", record.about["settings"]), record) for record in old]
    return to_frame(entries), [*reading.damage(), *reading.shortfall()]


def open_results(folder: str | os.PathLike[str]) -> StudyResults:
    """A study's results, arranged for a report."""
    reading = _Reading(folder)
    for warning in reading.damage():
        warnings.warn(warning, stacklevel=2)
    manifest = reading.manifest
    return StudyResults(
        **{name: getattr(manifest, name) for name in ("name", "title", "description", "report", "seeds", "full_grid")},
        failures=reading.failures,
        damaged=reading.damaged,
        provenance=_provenance(manifest, list(reading.current.values())),
        lines=[_line_results(reading, line) for line in manifest.lines],
    )


class _Reading:
    """A result folder, set against the runs that its study should have."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        store = Store(folder)
        self.folder, self.manifest, contents, failed = (
            store.folder,
            store.read_manifest(),
            store.read(),
            store.read_failures(),
        )
        self.records, self.runs = contents.records, schedule(self.manifest, contents.records)
        ids = (slot.run_id for slot in [*self.runs.tuning, *self.runs.final])
        self.current = {run_id: self.records[run_id] for run_id in ids if run_id in self.records}
        self.damaged = [path.relative_to(store.folder).as_posix() for path in contents.damaged]
        self.failures = [
            FailedRun.of(slot, *failed[slot.run_id]) for slot in self.runs.missing if slot.run_id in failed
        ]

    def reported(self, line: Line) -> tuple[Selection | None, list[Slot]]:
        selection = select_for_line(self.manifest, line, self.records)
        return selection, self.manifest.final_slots(line, selection.winner) if selection else []

    def damage(self) -> list[str]:
        names = ", ".join(self.damaged)
        return (
            [f"{self.folder} has damaged results, which are left out: {names}. Run the study again."] if names else []
        )

    def shortfall(self) -> list[str]:
        total = len(self.runs.slots)
        if self.runs.done == total:
            return []
        message = (
            f"{self.folder} lacks {total - self.runs.done} of its {total} runs, so a mean is over the others alone."
        )
        for first in self.failures[:1]:
            message += f" {len(self.failures)} failed, first {first.line} with seed {first.seed} ({first.message})."
        return [f"{message} Run the study again to finish it."]


def _line_results(reading: _Reading, line: Line) -> LineResults:
    manifest, records, (selection, reported) = reading.manifest, reading.records, reading.reported(line)
    task = manifest.tasks[line.task]
    entries = entries_of(manifest, reported, records, "study")
    about = [record.about for _, record in entries]
    first, *others = [selection.winner] if selection else line.candidates
    shared = {
        name: value
        for name, value in first.settings.items()
        if all(other.settings.get(name) == value for other in others)
    }
    return LineResults(
        block=line.block,
        label=line.label,
        point=line.point,
        settings={**task.settings, **shared},
        chosen=selection.winner.choice if selection else {},
        selection_score=selection.score if selection else None,
        selected_on=line.selected_on,
        frame=to_frame(entries),
        tuning=to_frame(entries_of(manifest, manifest.tuning_slots(line), records, "tuning")),
        task_summary=task.summary,
        devices=tuple(sorted({run["device"] for run in about})),
        notes=dict(Counter(note for run in about for note in run.get("notes", ())).most_common()),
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
    versions: dict[str, set[str]] = {}
    for record in records:
        for library, version in record.about["versions"].items():
            versions.setdefault(library, set()).add(version)
    return {
        "method_version": manifest.method_version,
        "runs": len(records),
        "seconds": sum(record.about["seconds"] for record in records),
        "devices": sorted({record.about["device"] for record in records}),
        "versions": {library: sorted(found) for library, found in versions.items()},
    }
