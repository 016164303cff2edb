"""Many runs as one Parquet file. It holds the very numbers that their loose files held."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from gengap.studies.spec.manifest import CURVE_COLUMNS
from gengap.studies.store.record import FORMAT_VERSION, Record, check_format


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
            Record.from_columns(
                run_ids[start],
                json.loads(about[start]),
                {name: column[start:stop] for name, column in curve.items()},
                layouts[layout],
                values[start:stop, measured],
            )
        )
    return records
