"""Runs as a table, with a row for each run and checkpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.evaluation import diverged_gaps
from gengap.studies.spec.identity import canonical
from gengap.studies.spec.manifest import CURVE_COLUMNS, RUN_COLUMNS, Manifest, Slot
from gengap.studies.store.notes import NOTES
from gengap.studies.store.parquet import stack_measures
from gengap.studies.store.record import Record

RunEntry = tuple[dict[str, Any], Record]  # A run's own columns, and its checkpoints.


def entries_of(manifest: Manifest, slots: Sequence[Slot], records: Mapping[str, Record], stage: str) -> list[RunEntry]:
    finished = [(slot, records[slot.run_id]) for slot in slots if slot.run_id in records]
    by_length = sorted(finished, key=lambda pair: pair[1].step[-1])
    longest = {slot.candidate.id: record for slot, record in by_length}
    entries = []
    for slot, record in finished:
        columns = run_columns(record, slot.line.block, slot.line.label, stage, manifest.settings(slot))
        entries.append((columns, _carried_on(record, longest[slot.candidate.id].step)))
    return entries


def _carried_on(record: Record, steps: NDArray[np.int64]) -> Record:
    """A user's agent may stop once it has diverged. Its last row stands at the later `steps`, to be in their means."""
    if not record.diverged[-1] or not len(later := steps[steps > record.step[-1]]):
        return record
    rows = np.minimum(np.arange(len(record.step) + len(later)), len(record.step) - 1)
    repeated = {name: getattr(record, name)[rows] for name in ("updates", "diverged", "measures")}
    return replace(record, step=np.concatenate([record.step, later]), **repeated)


def run_columns(record: Record, block: str, line: str, stage: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    about = {name: record.about[name] for name in ("seed", "fingerprint", "method_version", "sound")}
    # Lists become JSON text, so that every column can be grouped by and exported.
    cells = {name: canonical(value) if isinstance(value, list | dict) else value for name, value in settings.items()}
    if "weights" in record.about:
        cells["weights_file"] = record.about["weights"]
    if "notes" in record.about:
        cells[NOTES] = "\n".join(record.about["notes"])
    return {"run_id": record.run_id, "block": block, "line": line, "stage": stage, **about, **cells}


def to_frame(entries: Sequence[RunEntry]) -> pd.DataFrame:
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
    if curve["diverged"].any() and (gaps := diverged_gaps(names)):
        stored = measures.loc[curve["diverged"], list(gaps)]
        measures.loc[curve["diverged"], list(gaps)] = stored.mask(stored.notna(), pd.Series(gaps), axis=1)
    return pd.concat([runs.reset_index(drop=True), pd.DataFrame({"final": final, **curve}), measures], axis=1)
