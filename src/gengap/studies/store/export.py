"""A study's results as one file for other tools: CSV, Parquet, or arrays in the shape that rliable takes."""

import codecs
import io
import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from gengap.errors import InputError, unknown_name
from gengap.evaluation import describe_measure
from gengap.files import write_file
from gengap.studies.spec.manifest import CURVE_COLUMNS, Manifest
from gengap.studies.store.notes import summarize_notes
from gengap.studies.store.results import Reading

SUFFIXES = (".csv", ".parquet", ".npz")
EXPORT_FORMAT = 1
RLIABLE_MEASURE = "accuracy_seen_test"  # From 0 to 1 with higher better, as rliable expects of a score.

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")  # How a cell starts if a spreadsheet would run it.
_BUDGETS = ("gradient_steps", "online_episodes", "env_steps")  # Table 1 sets these by the task, not by the algorithm.


@dataclass(frozen=True)
class Export:
    """What was written, and what a reader of the file needs to be told."""

    path: Path
    summary: str
    notes: list[str] = field(default_factory=list)


def export_results(
    folder: str | os.PathLike[str],
    file: str | os.PathLike[str],
    *,
    measures: Sequence[str] = (),
    where: Mapping[str, Sequence[str]] | None = None,
    final: bool = False,
    tuning: bool = False,
) -> Export:
    """Write the rows of `load_results` in the format that `file`'s suffix names.

    `measures` keeps only those columns of measures. `where` keeps the runs whose settings have one of the values
    given, which are spelt as on a command line. An .npz file holds one measure, at the final checkpoint.
    """
    path = Path(file).expanduser()
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell the format of {path}. End its name with one of {', '.join(SUFFIXES)}.")
    reading = Reading(folder)
    if path.resolve().parent == (reading.folder / "packs").resolve():
        raise InputError(f"{path} is among the study's own packs, where it would pass for a damaged one. Name another.")
    if suffix == ".npz" and (len(measures) > 1 or tuning):
        raise InputError("An .npz file holds one measure of the study's own runs. Use .csv or .parquet for more.")
    frame = reading.table(tuning=tuning)
    if frame.empty:
        raise InputError(f"{reading.folder} has no finished run to export. Run the study first.")
    for name, values in (where or {}).items():
        frame = _matching(frame, name, values)
    graded = summarize_notes(frame)
    if suffix == ".npz":
        measure = measures[0] if measures else RLIABLE_MEASURE
        content, summary, notes = _rliable(frame[frame["final"]], measure, reading.manifest, graded)
    else:
        frame = _with_measures(frame[frame["final"]] if final else frame, measures)
        content = _csv(frame) if suffix == ".csv" else _parquet(frame)
        summary, notes = f"{len(frame):,} rows from {frame['run_id'].nunique():,} runs", []
        if shared := frame["run_id"][frame.duplicated(["run_id", "step"])].nunique():
            notes.append(f"{shared:,} runs belong to more than one block, and appear once for each. Count run_id.")
    write_file(content, path)
    return Export(path, summary, [*notes, *graded, *reading.damage(), *reading.shortfall()])


def _described(frame: pd.DataFrame) -> list[str]:
    """The columns that say which run a row belongs to. They come first, and end with `final`."""
    return list(frame.columns[: frame.columns.get_loc("final") + 1])


def _matching(frame: pd.DataFrame, name: str, values: Sequence[str]) -> pd.DataFrame:
    if name not in _described(frame):
        raise unknown_name("setting", name, _described(frame))
    column = frame[name]
    kept = pd.Series(False, index=frame.index)
    for value in values:
        matches = column.map(str).str.lower() == value.lower()
        if pd.api.types.is_numeric_dtype(column):
            matches |= column == pd.to_numeric(value, errors="coerce")
        if not matches.any():
            known = ", ".join(map(repr, column.drop_duplicates().tolist()[:12]))
            raise InputError(f"No run has {name}={value}. Here {name} is one of: {known}.")
        kept |= matches
    return frame[kept]


def _with_measures(frame: pd.DataFrame, measures: Sequence[str]) -> pd.DataFrame:
    for name in measures:
        if name not in frame.loc[:, CURVE_COLUMNS[-1] :].columns[1:] or frame[name].isna().all():
            describe_measure(name)  # A misspelt name gets its nearest match.
            raise InputError(f"{name} is not measured in these runs. Their task or their agent cannot give it.")
    return frame[[*_described(frame), *CURVE_COLUMNS, *dict.fromkeys(measures)]] if measures else frame


def _table(frame: pd.DataFrame) -> pa.Table:
    columns = {}
    for name in frame:
        try:
            columns[name] = pa.array(frame[name], from_pandas=True)
        except (pa.ArrowException, OverflowError):  # A setting that is a number in one block and a word in another.
            columns[name] = pa.array([None if pd.isna(value) else str(value) for value in frame[name]], pa.string())
    return pa.table(columns, metadata={"gengap_export_format": str(EXPORT_FORMAT)})


def _parquet(frame: pd.DataFrame) -> bytes:
    file = io.BytesIO()
    pyarrow.parquet.write_table(_table(frame), file, compression="zstd")
    return file.getvalue()


def _csv(frame: pd.DataFrame) -> bytes:
    safe = frame.assign(
        **{name: frame[name].map(_as_text) for name in _described(frame) if frame[name].dtype.kind == "O"}
    )
    file = io.BytesIO()
    pyarrow.csv.write_csv(_table(safe.rename(columns=_as_text)), file)
    content = file.getvalue()
    # Excel takes a file for UTF-8 only if it is marked so; some other readers trip on the mark.
    return content if content.isascii() else codecs.BOM_UTF8 + content


def _as_text(value: Any) -> Any:
    """`value`, behind an apostrophe if it is text that a spreadsheet would take for a formula."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _rliable(finals: pd.DataFrame, measure: str, manifest: Manifest, graded: list[str]) -> tuple[bytes, str, list[str]]:
    """One array [runs, tasks] for each algorithm. The archive's comment records the measure, tasks and notes."""
    _with_measures(finals, [measure])
    notes = []
    if missing := finals[measure].isna().sum():
        notes.append(f"{missing:,} runs do not measure {measure}, and are left out.")
    runs = finals[finals[measure].notna()].reset_index(drop=True)
    algorithms, tasks = _algorithms_and_tasks(runs, manifest)
    if len({frozenset(group) for _, group in tasks.groupby(algorithms)}) > 1:
        # rliable would take a column to mean the same task in every array.
        notes.append("Not every algorithm has every task, so each pair has its own array. Narrow it with --where.")
        algorithms, tasks = tasks + ": " + algorithms, pd.Series("the task in the array's name", index=runs.index)
    columns = tasks.drop_duplicates().tolist()
    scores = pd.DataFrame({"algorithm": algorithms, "task": tasks, "seed": runs["seed"], "score": runs[measure]})
    arrays = {}
    for name, group in scores.drop_duplicates(["algorithm", "task", "seed"]).groupby("algorithm", sort=False):
        table = group.pivot(index="seed", columns="task", values="score")[columns]
        whole = table.dropna()
        if len(whole) < len(table):
            notes.append(f"{name}: {len(table) - len(whole)} seeds are left out until they have finished every task.")
        arrays[name] = whole.to_numpy(np.float64)
    notes.append(f"Columns: {'; '.join(columns)}.")
    if not measure.startswith("extra_") and not describe_measure(measure).higher_is_better:
        notes.append(f"Lower {measure} is better, but rliable takes higher to be better.")
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:  # What numpy.savez writes, but any name will do.
        about = {"format": EXPORT_FORMAT, "measure": measure, "tasks": columns} | ({"notes": graded} if graded else {})
        archive.comment = json.dumps(about).encode()[:65_535]
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.save(member, array, allow_pickle=False)
    return file.getvalue(), f"{measure} as {len(arrays)} arrays of [runs, {len(columns)}]", notes


def _algorithms_and_tasks(runs: pd.DataFrame, manifest: Manifest) -> tuple[pd.Series, pd.Series]:
    """Each run's algorithm and task, named by the settings that tell them apart. A tuned one has a single value."""
    of_task = {name for task in manifest.tasks.values() for name in task.settings}
    of_agent = {name for line in manifest.lines for candidate in line.candidates for name in candidate.settings}
    settings = [name for name in _described(runs) if name in of_task | of_agent]
    spelt = pd.DataFrame({name: runs[name].map(_spell) for name in settings})
    for line in manifest.lines:
        tuned = [name for name in line.candidates[0].choice if name in spelt] if len(line.candidates) > 1 else []
        spelt.loc[(runs["block"] == line.block) & (runs["line"] == line.label), tuned] = "tuned"

    def named(first: str, candidates: list[str]) -> pd.Series:
        names = [first, *(name for name in candidates if name != first and spelt[name].nunique() > 1)]
        rows = spelt[names].to_dict("records")
        return pd.Series([", ".join(f"{name}={value}" for name, value in row.items() if value) for row in rows])

    tasks = named("task", [name for name in settings if name in of_task])
    training = [name for name in settings if name not in of_task]
    for names in ([name for name in training if name not in _BUDGETS], training):
        algorithms = named("agent", names)
        if runs.groupby([algorithms, tasks, "seed"])["run_id"].nunique().max() == 1:
            return algorithms, tasks
    # What is left to tell lines apart is the lists they were tuned over.
    return runs["block"] + ": " + algorithms, tasks


def _spell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
