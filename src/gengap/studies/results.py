"""Reading a result folder, as one table or line by line. No task is built and nothing is trained."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.studies.identity import canonical
from gengap.studies.manifest import Line, Manifest, Slot
from gengap.studies.notes import notes_column, summarize_notes
from gengap.studies.record import CURVE_COLUMNS, Record, decode_floats, stack_measures
from gengap.studies.schedule import WHOLE, schedule
from gengap.studies.selection import Score, Selection, select_for_line
from gengap.studies.store import Store

RUN_COLUMNS = ("run_id", "block", "line", "stage", "seed", "fingerprint", "method_version", "sound", "final")
_Entry = tuple[dict[str, Any], Record]  # A run's own columns, and its checkpoints.


@dataclass(frozen=True)
class FailedRun:
    """A run that raised, and has not succeeded since."""

    run_id: str
    block: str
    line: str
    seed: int
    message: str
    traceback: str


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
    frame, caveats = read_table(folder, tuning=tuning, stale=stale)
    for caveat in caveats:
        warnings.warn(caveat, stacklevel=2)
    return frame


def read_table(
    folder: str | os.PathLike[str], *, tuning: bool = False, stale: bool = False
) -> tuple[pd.DataFrame, list[str]]:
    """The table of `load_results`, and its warnings as text."""
    store = Store(folder)
    manifest, records, damaged = _read(store)
    entries, current = [], set()
    for line in manifest.lines:
        selection = select_for_line(manifest, line, records)
        reported = manifest.final_slots(line, selection.winner) if selection else []
        reported_ids = {slot.run_id for slot in reported}
        tried = [slot for slot in manifest.tuning_slots(line) if slot.run_id not in reported_ids]
        current |= reported_ids | {slot.run_id for slot in tried}
        entries += _entries(manifest, reported, records, "study")
        if tuning:
            entries += _entries(manifest, tried, records, "tuning")
    if stale:
        old = [records[run_id] for run_id in sorted(records.keys() - current)]
        entries += [(_columns(record, "", "", "stale", record.about["settings"]), record) for record in old]
    return _frame(entries), [*_damage(store, damaged), *_shortfall(store, manifest, records)]


def open_results(folder: str | os.PathLike[str]) -> StudyResults:
    """A study's results, arranged for a report."""
    store = Store(folder)
    manifest, records, damaged = _read(store)
    for caveat in _damage(store, damaged):
        warnings.warn(caveat, stacklevel=2)
    notes = store.read_failures()
    lines, failures, used = [], {}, {}
    for line in manifest.lines:
        selection = select_for_line(manifest, line, records)
        reported = manifest.final_slots(line, selection.winner) if selection else []
        tried = manifest.tuning_slots(line)
        lines.append(_line_results(manifest, line, selection, reported, tried, records))
        for slot in [*tried, *reported]:
            if slot.run_id in records:
                used[slot.run_id] = records[slot.run_id]
            elif slot.run_id in notes:
                failures[slot.run_id] = FailedRun(slot.run_id, line.block, line.label, slot.seed, *notes[slot.run_id])
    return StudyResults(
        name=manifest.name,
        title=manifest.title,
        description=manifest.description,
        report=manifest.report,
        seeds=manifest.seeds,
        full_grid=manifest.full_grid,
        failures=list(failures.values()),
        damaged=damaged,
        provenance=_provenance(manifest, list(used.values())),
        lines=lines,
    )


def _read(store: Store) -> tuple[Manifest, dict[str, Record], list[str]]:
    manifest, contents = store.read_manifest(), store.read()
    return manifest, contents.records, [path.relative_to(store.folder).as_posix() for path in contents.damaged]


def _damage(store: Store, damaged: Sequence[str]) -> list[str]:
    message = f"{store.folder} has damaged results, which are left out: {', '.join(damaged)}. Run the study again."
    return [message] if damaged else []


def _shortfall(store: Store, manifest: Manifest, records: Mapping[str, Record]) -> list[str]:
    """What to say of the study's runs that have no rows, if there are any."""
    runs, notes = schedule(manifest, records, WHOLE), store.read_failures()
    missing = [slot for slot in [*runs.tuning, *runs.final] if slot.run_id not in records]
    if not (lacking := len(missing) + len(runs.undecided)):
        return []
    message = f"{store.folder} lacks {lacking} of its {len(runs.slots)} runs, so a mean is over the others alone."
    if failed := [slot for slot in missing if slot.run_id in notes]:
        first = failed[0]
        message += f" {len(failed)} failed, first {first.line.label} with seed {first.seed} ({notes[first.run_id][0]})."
    return [f"{message} Run the study again to finish it."]


def _line_results(
    manifest: Manifest,
    line: Line,
    selection: Selection | None,
    reported: Sequence[Slot],
    tried: Sequence[Slot],
    records: Mapping[str, Record],
) -> LineResults:
    task = manifest.tasks[line.task]
    entries = _entries(manifest, reported, records, "study")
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
        frame=_frame(entries),
        tuning=_frame(_entries(manifest, tried, records, "tuning")),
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


def _entries(manifest: Manifest, slots: Sequence[Slot], records: Mapping[str, Record], stage: str) -> list[_Entry]:
    finished = [(slot, records[slot.run_id]) for slot in slots if slot.run_id in records]
    by_length = sorted(finished, key=lambda pair: pair[1].step[-1])
    longest = {slot.candidate.recipe: record for slot, record in by_length}
    entries = []
    for slot, record in finished:
        settings = {**manifest.tasks[slot.line.task].settings, **slot.candidate.settings}
        columns = _columns(record, slot.line.block, slot.line.label, stage, settings)
        entries.append((columns, _carried_on(record, longest[slot.candidate.recipe].step)))
    return entries


def _carried_on(record: Record, steps: NDArray[np.int64]) -> Record:
    """A user's agent may stop once it has diverged. Its last row stands at the later `steps`, to be in their means."""
    if not record.diverged[-1] or not len(later := steps[steps > record.step[-1]]):
        return record
    rows = np.minimum(np.arange(len(record.step) + len(later)), len(record.step) - 1)
    repeated = {name: getattr(record, name)[rows] for name in ("updates", "diverged", "measures")}
    return replace(record, step=np.concatenate([record.step, later]), **repeated)


def _columns(record: Record, block: str, line: str, stage: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    about = {name: record.about[name] for name in ("seed", "fingerprint", "method_version", "sound")}
    # Lists become JSON text, so that every column can be grouped by and exported.
    cells = {name: canonical(value) if isinstance(value, list | dict) else value for name, value in settings.items()}
    if "notes" in record.about:
        cells[notes_column(settings)] = "\n".join(record.about["notes"])
    return {"run_id": record.run_id, "block": block, "line": line, "stage": stage, **about, **cells}


def _frame(entries: Sequence[_Entry]) -> pd.DataFrame:
    if not entries:
        kinds = dict.fromkeys(("sound", "final", "diverged"), bool) | dict.fromkeys(("seed", "step", "updates"), int)
        return pd.DataFrame({name: pd.Series(dtype=kinds.get(name, object)) for name in RUN_COLUMNS + CURVE_COLUMNS})
    records = [record for _, record in entries]
    lengths = np.array([len(record.step) for record in records])
    runs = pd.DataFrame([columns for columns, _ in entries]).take(np.repeat(np.arange(len(records)), lengths))
    final = np.zeros(lengths.sum(), bool)
    final[lengths.cumsum() - 1] = True
    curve = {name: np.concatenate([getattr(record, name) for record in records]) for name in CURVE_COLUMNS}
    names, values = stack_measures(records)
    measures = pd.DataFrame(values.astype(np.float64), columns=names, copy=False)
    return pd.concat([runs.reset_index(drop=True), pd.DataFrame({"final": final, **curve}), measures], axis=1)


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
