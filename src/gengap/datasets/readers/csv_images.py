"""Reading a CSV file of one image a row: which column is the label, and which are no part of the image."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gengap.datasets.labels import label_name, whole_number
from gengap.datasets.readers.contents import LABEL_NAMES, PART_NAMES, Contents
from gengap.datasets.readers.csv_table import SAMPLE_ROWS, SURE_COUNT, CsvTable, is_number, read_table
from gengap.datasets.values import LARGEST_VALUE
from gengap.errors import InputError

_INDEX_NAME = re.compile(r"|#|no\.?|nr\.?|row|idx|index|level_0|unnamed: [0-9.]+|(?P<id>(?:.*[_ ]|image|row)?id)")
_REMARK_NAME = re.compile(r"file[_ ]?(?:name)?|path|url|notes?|remarks?|comments?|description")

Column = int | str  # A position from 0, "first", "last", or a name in the header.


def read_csv(
    path: Path,
    training: Contents | None = None,
    *,
    label_column: Column | None = None,
    ignore_columns: Sequence[Column] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
) -> Contents:
    """The images and labels of a table, which may be a further part of `training`.

    Each option that is left out is inferred, or asked for if that is not safe.
    """
    notes: list[str] = []
    table = read_table(path, delimiter, header, notes)
    columns = everything = list(range(len(table.names)))
    listed = ignore_columns if isinstance(ignore_columns, list | tuple | None) else [ignore_columns]
    watchful = listed is None or bool(listed)  # An empty list says that there is no index.
    left_out = {_position("ignore_columns", column, everything, table) for column in listed or ()}
    blank = {c for c in columns if not table.names[c] and not pc.any(pc.not_equal(table.columns[c], "")).as_py()}
    first = min(set(columns) - blank)
    left_out |= blank | {c for c in columns if watchful and _is_index(table, c, c == first)}
    if label_column not in (None, "first", "last"):
        left_out.discard(_position("label_column", label_column, everything, table))
    columns = [column for column in columns if column not in left_out]
    if training and len(columns) == np.size(training.parts["train"][0][0]):
        raise InputError(
            f"{path} has no label column: its {len(columns):,} columns are just the values of one training image. "
            "Add the labels, or give the training file alone, and a test part is set aside from it."
        )
    if len(columns) < 2:
        raise InputError(f"{path} has no column left for the image. Give a label and one value or more in each row.")
    label = _infer_label(table, columns) if label_column is None else None
    label = _position("label_column", label_column, columns, table) if label is None else label
    columns.remove(label)

    images, labels = _read_numbers(table, columns, decimal, notes), table.columns[label].to_pylist()
    if "" in labels:
        line = table.lines[labels.index("")]
        raise InputError(f"In {path}, line {line:,}, {table.describe(label)} has no label. Add one or remove the row.")
    for at, column in enumerate(columns if watchful else ()):
        if sign := _giveaway(table.names[column], images, at, labels):
            raise InputError(
                f"In {path}, {table.describe(column)} {sign}. As a part of the image it could give the class away. "
                f"Leave it out with ignore_columns=[{column}], or keep every column with ignore_columns=[]."
            )
    omitted = f"; left out: {', '.join(map(table.describe, sorted(left_out)[:12]))}" if left_out else ""
    notes.append(f"{path.name}: the labels are in {table.describe(label)}{omitted}.")
    return Contents({"train": (images, labels)}, notes, columns=[table.names[column] for column in columns])


def _position(option: str, column: object, among: list[int], table: CsvTable) -> int:
    """Where the column is that an option names. "first" and "last" count only the columns `among`."""
    width = len(table.names)
    if column in ("first", "last"):
        return among[0 if column == "first" else -1]
    if isinstance(column, int) and not isinstance(column, bool) and -width <= column < width:
        return column % width
    if isinstance(column, str) and table.names.count(column.strip().casefold()) == 1:
        return table.names.index(column.strip().casefold())
    raise InputError(
        f'{option} names {column!r}, which is no column of {table.path}. Give "first", "last", a position from 0 to '
        f"{width - 1:,}, or a name that occurs once in the header."
    )


def _is_index(table: CsvTable, column: int, is_first: bool) -> bool:
    """Whether a column plainly just numbers or names the rows, or remarks on them."""
    name = table.names[column]
    named, remark = (name is not None and pattern.fullmatch(name) for pattern in (_INDEX_NAME, _REMARK_NAME))
    if name in LABEL_NAMES or not (named or remark or is_first):
        return False
    cells = table.columns[column].to_pylist()
    numbers = [whole_number(cell) for cell in cells if is_number(cell)]
    if None in numbers or remark:
        return None not in numbers and len(numbers) < len(cells)
    if named:  # The index of joined frames repeats itself; an ID that does so may be the label.
        return 3 * len(set(cells)) > len(cells) or not (named["id"] or (not name and column > 0))
    return len(set(cells)) == len(cells) >= SURE_COUNT and (not numbers or _counts_rows(np.array(numbers), len(cells)))


def _counts_rows(values: np.ndarray, n_rows: int) -> bool:
    return len(values) == n_rows and bool((np.diff(np.sort(values)) == 1).all())


def _giveaway(name: str | None, images: NDArray[np.float32], at: int, labels: list[str]) -> str | None:
    """Why a value of the images looks like a second label or an index, which would close the observation gap."""
    if name in LABEL_NAMES:
        return "is named like a second label"
    values, n_rows = images[:, at], len(images)
    if name is not None and _INDEX_NAME.fullmatch(name) and (values % 1 == 0).all():
        return "is named like an index"
    if n_rows < SURE_COUNT or 1 < at < images.shape[1] - 1:
        return None
    distinct = len(np.unique(values))
    if len(set(zip(values.tolist(), labels, strict=True))) == distinct == len(set(labels)) <= n_rows / 2:
        return "has one value for each class, as a second label would"
    if distinct < n_rows or (values % 1).any():
        return None
    # A filtered table's index has gaps. In a few rows, values also differ by chance.
    telling = n_rows >= 50 or (np.diff(values) > 0).all() or values.max() > abs(images[:, 1:]).max(initial=255)
    return "numbers the rows, as an index would" if _counts_rows(values, n_rows) or (at == 0 and telling) else None


def _infer_label(table: CsvTable, columns: list[int]) -> int:
    """The label's column by its name, else the one column of words, else the only end that could hold labels."""
    names = {column: table.names[column] or "" for column in columns}
    stems = Counter(re.sub(r"[0-9]+", "", name) for name in names.values())
    sample = [cells[:SAMPLE_ROWS].to_pylist() for cells in table.columns]
    clues = (
        [c for c in columns if 2 * sum(bool(is_number(cell)) for cell in sample[c]) < len(sample[c])],
        [c for c in columns if names[c] == "y" and "x" not in stems],
        # One odd name among pixel0, pixel1, ...
        [c for c in columns if len(stems) == 2 < len(columns) and stems[re.sub(r"[0-9]+", "", names[c])] == 1],
        [columns[0], columns[-1]],
    )
    found = [column for column in columns if names[column] in LABEL_NAMES]
    for clue in clues:
        found = found or [column for column in clue if _could_be_labels(table.columns[column].to_pylist())]
    if len(found) == 1:
        return found[0]
    problem = "no column is named label, and neither the first nor the last looks like"
    if found:
        problem = f"both {table.describe(found[0])} and {table.describe(found[1])} could hold"
    raise InputError(
        f'In {table.path}, {problem} the labels. Say which does with label_column="first", "last", a name in the '
        "header, or a position from 0. A file with no label column cannot be used."
    )


def _could_be_labels(cells: list[str]) -> bool:
    """False only where that is plain: a constant, mostly fractions, mostly single values, or the names of parts.

    A column of labels with a flaw must stay a candidate, or a pixel at the other end would win in silence.
    """
    counts = Counter(map(label_name, cells))
    fractions = sum(count for label, count in counts.items() if is_number(label) and whole_number(label) is None)
    singles = sum(count == 1 for count in counts.values())
    names_parts = all(label.lower() in PART_NAMES for label in counts)
    return len(counts) > 1 and 2 * fractions < len(cells) and 2 * singles < len(cells) and not names_parts


def _read_numbers(table: CsvTable, columns: list[int], decimal: str | None, notes: list[str]) -> NDArray[np.float32]:
    """The values in `columns`, [rows, columns], under the decimal mark with which every cell is a number."""
    if decimal not in (None, ".", ","):
        raise InputError(f'decimal is {decimal!r}, but it must be "." or ",".')
    # Only the locales that split cells at semicolons write a thousand as 1.000.
    has_commas = (pc.any(pc.match_substring(table.columns[column], ",")).as_py() for column in columns)
    marks = decimal or (".," if table.delimiter == ";" or any(has_commas) else ".")
    readings = {mark: np.array([_parse(table.columns[column], mark) for column in columns]).T for mark in marks}
    mark = min(marks, key=lambda each: np.isnan(readings[each]).sum())
    values, other = readings[mark], readings[marks.replace(mark, "") or mark]
    if np.isnan(values).any():
        flawed, rule = np.isnan(values), f"but must be a finite number, with {mark!r} as its decimal mark"
    else:
        # Either mark fits the whole file, or a cell has just the other one, as 1.125 has among decimal commas.
        flawed = ((values != other) & ~np.isnan(other).any()) | (np.abs(values) > np.abs(other))
        rule = "and its mark may part decimals or thousands"
    if flawed.any():
        row, at = np.unravel_index(flawed.argmax(), flawed.shape)
        cell = table.columns[columns[at]][row].as_py()
        raise InputError(
            f"In {table.path}, line {table.lines[row]:,}, {table.describe(columns[at])} "
            f"{f'holds {cell[:40]!r}' if cell else 'is empty'} {rule}. State the decimal mark with "
            'decimal="." or decimal=",", mend the cell, or leave its column out with ignore_columns.'
        )
    if mark == ",":
        notes.append(f"{table.path.name}: numbers have decimal commas.")
    return values


def _parse(cells: pa.ChunkedArray, decimal: str) -> NDArray[np.float32]:
    """NaN where a cell is no number that float32 can hold."""
    values = None
    with suppress(pa.ArrowInvalid):
        values = cells.cast(pa.float64()) if decimal == "." else None
    if values is None:
        spacer = f"[\xa0\u202f'’{'.,'.replace(decimal, '')}]"
        number = rf"^[-+−]?((\d+|[1-9]\d?\d?({spacer}\d\d\d)+)([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"
        cells = pc.if_else(pc.match_substring_regex(cells, number), cells, "nan")
        cells = pc.replace_substring_regex(cells, rf"\+|{spacer}", "")
        values = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-").cast(pa.float64())
    return np.where(np.abs(values) <= LARGEST_VALUE, values, np.nan).astype(np.float32)
