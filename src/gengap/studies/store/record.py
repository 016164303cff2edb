"""The result of one run, and its two forms on disk: a small file of its own, or rows of a Parquet pack.

Both forms hold measures as float32 in the order of their names, so they give the very same numbers.
"""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.studies.spec.manifest import CURVE_COLUMNS

FORMAT_VERSION = 1
_FLOAT = np.dtype("<f4")


def check_format(version: object, source: str) -> None:
    """Refuse what a later release wrote. Anything else but our version is damage, and raises a plain ValueError."""
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{source} has result format {version}, but this gengap reads only up to {FORMAT_VERSION}. "
            "Nothing was changed. Upgrade gengap, or use another folder."
        )
    if version != FORMAT_VERSION:
        raise ValueError(f"unknown format {version!r}")


@dataclass(frozen=True, eq=False)
class Record:
    """One finished run.

    `about` is plain data: seed, fingerprint, method_version, sound, settings, yardsticks, versions, device, seconds,
    state_accuracy, which is encoded by `encode_floats`, and the final evaluation's notes, which older runs lack.
    """

    run_id: str
    about: dict[str, Any]
    step: NDArray[np.int64]  # [checkpoints]
    updates: NDArray[np.int64]  # [checkpoints]
    diverged: NDArray[np.bool_]  # [checkpoints]
    names: tuple[str, ...]  # Sorted.
    measures: NDArray[np.float32]  # [checkpoints, names]

    @classmethod
    def from_rows(cls, run_id: str, about: dict[str, Any], rows: Sequence[Mapping[Any, Any]]) -> Self:
        """A record from one mapping a checkpoint: the curve's columns and whatever was measured there."""
        measured = {name for row in rows for name, value in row.items() if not np.isnan(value)}
        names = tuple(sorted(measured - set(CURVE_COLUMNS)))
        with np.errstate(over="ignore"):  # An error past float32's range is as good as infinite.
            measures = np.array([[row.get(name, np.nan) for name in names] for row in rows]).astype(np.float32)
        curve = {name: [row[name] for row in rows] for name in CURVE_COLUMNS}
        return cls._build(run_id, about, curve, names, measures)

    @classmethod
    def _build(
        cls, run_id: str, about: dict[str, Any], curve: Mapping[str, Any], names: tuple[str, ...], measures: Any
    ) -> Self:
        step, updates = (np.asarray(curve[name], np.int64) for name in ("step", "updates"))
        diverged = np.asarray(curve["diverged"], bool)
        return cls(run_id, about, step, updates, diverged, names, measures.reshape(len(step), len(names)))

    def final(self, measure: str) -> float:
        """A measure at the last checkpoint; NaN if it was not measured."""
        return float(self.measures[-1, self.names.index(measure)]) if measure in self.names else float("nan")

    def to_bytes(self) -> bytes:
        """Gzipped JSON. Gzip's CRC is the checksum."""
        data = {
            "format": FORMAT_VERSION,
            "run_id": self.run_id,
            "about": self.about,
            **{name: getattr(self, name).tolist() for name in CURVE_COLUMNS},
            "names": self.names,
            "measures": encode_floats(self.measures),
        }
        return gzip.compress(json.dumps(data).encode(), compresslevel=6, mtime=0)

    @classmethod
    def from_bytes(cls, content: bytes, source: str) -> Self:
        """The record that `to_bytes` wrote."""
        data = json.loads(gzip.decompress(content))
        check_format(data["format"], source)
        return cls._build(data["run_id"], data["about"], data, tuple(data["names"]), decode_floats(data["measures"]))


def encode_floats(values: Any) -> str:
    """An array as base64 of little-endian float32, flattened."""
    return base64.b64encode(np.asarray(values).astype(_FLOAT).tobytes()).decode()


def decode_floats(text: str) -> NDArray[np.float32]:
    """The flat array that `encode_floats` wrote."""
    return np.frombuffer(base64.b64decode(text), _FLOAT)


def stack_measures(records: Sequence[Record]) -> tuple[list[str], NDArray[np.float32]]:
    """The names of all measures, and their values [checkpoints of all records, names]; NaN where a run lacks one."""
    layouts = {record.names for record in records}
    names = sorted(set().union(*layouts))
    columns = {layout: np.searchsorted(names, layout) for layout in layouts}
    values = np.full((sum(len(record.step) for record in records), len(names)), np.nan, np.float32)
    row = 0
    for record in records:
        values[row : row + len(record.step), columns[record.names]] = record.measures
        row += len(record.step)
    return names, values


def to_parquet(records: Sequence[Record]) -> bytes:
    """A row for each run and checkpoint. A run's first row also holds its `about`, as JSON."""
    names, values = stack_measures(records)
    about = [None if row else json.dumps(record.about) for record in records for row in range(len(record.step))]
    columns = {
        "run_id": pa.array([record.run_id for record in records for _ in record.step]),
        "about": pa.array(about, pa.string()),
        **{name: np.concatenate([getattr(record, name) for record in records]) for name in CURVE_COLUMNS},
        **{
            name: pa.array(column, mask=np.isnan(column))
            for name, column in zip(names, np.ascontiguousarray(values.T), strict=True)
        },
    }
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, metadata={"gengap_format": str(FORMAT_VERSION)}),
        sink,
        compression="zstd",
        compression_level=12,
        use_dictionary=["run_id"],
        write_statistics=False,
    )
    return bytes(sink.getvalue())


def from_parquet(content: bytes, source: str) -> list[Record]:
    """The records that `to_parquet` wrote."""
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    check_format(int(table.schema.metadata[b"gengap_format"]), source)
    names = [name for name in table.column_names if name not in ("run_id", "about", *CURVE_COLUMNS)]
    values = np.column_stack([table[name].to_numpy() for name in names])
    curve = {name: table[name].to_numpy() for name in CURVE_COLUMNS}
    run_ids, about = table["run_id"].to_pylist(), table["about"].to_pylist()
    starts = [row for row, text in enumerate(about) if text is not None]
    layouts: dict[bytes, tuple[str, ...]] = {}
    records = []
    for start, stop in zip(starts, [*starts[1:], len(about)], strict=True):
        measured = ~np.isnan(values[start:stop]).all(axis=0)
        if (layout := measured.tobytes()) not in layouts:
            layouts[layout] = tuple(names[column] for column in np.flatnonzero(measured))
        records.append(
            Record._build(
                run_ids[start],
                json.loads(about[start]),
                {name: column[start:stop] for name, column in curve.items()},
                layouts[layout],
                values[start:stop, measured],
            )
        )
    return records
