"""Reading a CSV file of one image a row: which column is the label, and which are no part of the image."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from gengap.datasets.contents import PART_NAMES, Contents
from gengap.datasets.csv_numbers import NumberReader, is_number
from gengap.datasets.csv_text import LABEL_NAMES, SAMPLE_ROWS, SURE_COUNT, Table, open_table, plain_name
from gengap.datasets.labels import label_name, whole_number
from gengap.datasets.limits import check_size
from gengap.errors import InputError

CSV_OPTIONS = ("label_column", "ignore_columns", "header", "delimiter", "decimal")
# Columns that say which row this is, or something about it, and are no part of its image.
_INDEX_NAME = re.compile(r"|#|no\.?|nr\.?|row|idx|index|level_0|unnamed: [0-9.]+|(?:.*[_ ]|image|row)?id")
_REMARK_NAME = re.compile(r"file[_ ]?(?:name)?|path|url|notes?|remarks?|comments?|description")

Column = int | str  # A position from 0, "first", "last", or a name in the header.
Texts = dict[int, list[str]]  # The cells of some columns, by position.


def read_csv(
    path: Path,
    *,
    label_column: Column | None = None,
    ignore_columns: Sequence[Column] | None = None,
    header: bool | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
) -> Contents:
    """The images and labels of a table. Each option that is left out is inferred, or asked for if that is not safe."""
    notes: list[str] = []
    table = open_table(path, delimiter, header, notes)
    names = [plain_name(name) for name in table.header[1]] if table.header else None
    if ignore_columns is not None and not isinstance(ignore_columns, list | tuple):
        ignore_columns = [ignore_columns]  # type: ignore[list-item]
    everything = list(range(table.width))
    ignored = {_position("ignore_columns", column, everything, table) for column in ignore_columns or ()}
    if label_column in (None, "first", "last"):
        label = None
    else:
        label = _position("label_column", label_column, everything, table)

    # Columns that may turn out to be the label or an index stay text until that is settled.
    sample = [cells for _, cells in islice(table.rows(), SAMPLE_ROWS)]
    if not sample:
        raise InputError(f"{path} has no rows of data. Give a row for each image.")
    wordy = {c for c in everything if 2 * sum(is_number(cells[c]) for cells in sample) < len(sample)}
    named = {c for c, name in enumerate(names or ()) if name in LABEL_NAMES | {"y"} or _INDEX_NAME.fullmatch(name)}
    rest = [column for column in everything if column not in ignored | wordy | named]
    undecided = ({*rest[:2], *rest[-1:], *wordy, *named} - ignored) | ({label} if label is not None else set())
    numeric = [column for column in rest if column not in undecided]
    reader = NumberReader(path, table.delimiter, decimal)
    lines, texts, values = _read_rows(table, reader, numeric, sorted(undecided))

    blank = {column for column, cells in texts.items() if not any(cell.strip() for cell in cells)}
    ignored |= {column for column in blank if not (names and names[column])}
    if ignore_columns is None or ignore_columns:  # An empty list says that there is no index.
        candidates = {column: texts[column] for column in texts.keys() - ignored - {label}}
        ignored |= _index_columns(table, candidates, min(set(everything) - blank, default=0), values)
    columns = [column for column in everything if column not in ignored or column == label]
    if len(columns) < 2:
        raise InputError(f"{path} has no column left for the image. Give a label and one value or more in each row.")
    if label is None and label_column is not None:
        label = _position("label_column", label_column, columns, table)
    elif label is None:
        label = _infer_label(table, columns, texts, wordy)
    columns.remove(label)

    images = np.empty((len(lines), len(columns)), dtype=np.float32)
    images[:, np.searchsorted(columns, numeric)] = values
    for column in sorted(texts.keys() & set(columns)):
        images[:, columns.index(column)] = reader.read(
            texts[column],
            lambda row, column=column: _place(table, lines[row], column),  # type: ignore[misc]
        )
    reader.finish(notes)
    if (unlabelled := next((row for row, cell in enumerate(texts[label]) if not cell.strip()), None)) is not None:
        raise InputError(
            f"In {path}, {_place(table, lines[unlabelled], label)} has no label. Add one or remove the row."
        )
    if ignore_columns is None or ignore_columns:
        for column in sorted(texts.keys() & set(columns)):
            _refuse_giveaway(table, column, images[:, columns.index(column)].tolist(), texts[label])
    notes.append(f"{path.name}: the labels are in {_describe(table, label)}.")
    if left_out := sorted(ignored - {label}):
        notes.append(f"{path.name}: left out: {', '.join(_describe(table, column) for column in left_out[:12])}.")
    return Contents({"train": (images, texts[label])}, notes, columns=[names[c] for c in columns] if names else None)


def _read_rows(
    table: Table, reader: NumberReader, numeric: list[int], textual: list[int]
) -> tuple[list[int], Texts, np.ndarray]:
    """Each row's line number, the cells of the `textual` columns, and the values of the `numeric` ones."""
    lines: list[int] = []
    texts: Texts = {column: [] for column in textual}
    values = bytearray()
    for line, cells in table.rows():
        check_size(str(table.path), (len(lines) + 1, table.width), 4)
        lines.append(line)
        for column in textual:
            texts[column].append(cells[column])
        row = reader.read([cells[c] for c in numeric], lambda position: _place(table, lines[-1], numeric[position]))
        values += row.tobytes()
    return lines, texts, np.frombuffer(values, dtype=np.float32).reshape(len(lines), len(numeric))


def _index_columns(table: Table, texts: Texts, first: int, other_values: np.ndarray) -> set[int]:
    """The columns that only number or name the rows. Left in, they would give away the label of sorted rows."""
    found = set()
    for column, cells in texts.items():
        name = plain_name(table.header[1][column]) if table.header else None
        numbers = [whole_number(cell) for cell in cells]
        fractions = any(number is None and is_number(cell) for number, cell in zip(numbers, cells, strict=True))
        if fractions or name in LABEL_NAMES:
            continue
        distinct = len(set(cells)) == len(cells)
        if name is not None and _REMARK_NAME.fullmatch(name) and not all(map(is_number, cells)):
            found.add(column)
        elif name is not None and _INDEX_NAME.fullmatch(name):
            # The index of joined frames repeats itself; an ID that does so may be the label.
            if (name.endswith("id") or (not name and column > 0)) and 3 * len(set(cells)) <= len(cells):
                raise InputError(
                    f"In {table.path}, {_describe(table, column)} could be an index, the labels or a part of the "
                    f"image. Say which with ignore_columns=[{column}], label_column={column} or ignore_columns=[]."
                )
            found.add(column)
        elif column == first and distinct and len(cells) >= SURE_COUNT:
            whole = [number for number in numbers if number is not None]
            if not whole or (len(whole) == len(cells) and max(whole) - min(whole) == len(whole) - 1):
                found.add(column)
            elif len(whole) == len(cells) and _may_be_index(whole, other_values):
                raise InputError(
                    f"In {table.path}, {_describe(table, column)} has a different whole number in every row, so it "
                    f"could be an index or a part of the image. Say which with ignore_columns=[{column}] or "
                    "ignore_columns=[]."
                )
    return found


def _refuse_giveaway(table: Table, column: int, values: list[float], labels: list[str]) -> None:
    """A second label or an index inside the image would tell the agent the state, and close the observation gap."""
    distinct, classes = set(values), set(labels)
    sure = len(values) >= SURE_COUNT
    if table.header and plain_name(table.header[1][column]) in LABEL_NAMES:
        sign = "is named like a second label"
    elif sure and len(set(zip(values, labels, strict=True))) == len(distinct) == len(classes) <= len(labels) / 2:
        sign = "has one value for each class, as a second label would"
    elif sure and distinct == set(range(round(min(values)), round(min(values)) + len(values))):
        sign = "numbers the rows, as an index would"
    else:
        return
    raise InputError(
        f"In {table.path}, {_describe(table, column)} {sign}. As a part of the image it could give the class away. "
        f"Leave it out with ignore_columns=[{column}], or keep every column with ignore_columns=[]."
    )


def _may_be_index(numbers: list[int], other_values: np.ndarray) -> bool:
    """Whether distinct numbers with gaps could be the index of a filtered or sampled table."""
    rising = all(earlier < later for earlier, later in pairwise(numbers))
    return rising or len(numbers) >= 50 or max(numbers) > max(255, np.abs(other_values).max(initial=0))


def _infer_label(table: Table, columns: list[int], texts: Texts, wordy: set[int]) -> int:
    """The label's column by its name, else the one column of words, else the only end that could hold labels."""
    names = {column: plain_name(table.header[1][column]) for column in columns} if table.header else {}
    ends = [columns[0], columns[-1]]
    stems = {column: re.sub(r"[0-9]+", "", name) for column, name in names.items()}
    stem_counts = Counter(stems.values())
    plausible = [column for column in columns if column in texts and _could_be_labels(texts[column])]
    for candidates in (
        [column for column, name in names.items() if name in LABEL_NAMES],
        [column for column in plausible if column in wordy],
        [column for column in plausible if names.get(column) == "y" and "x" not in names.values()],
        # One odd name among pixel0, pixel1, ...
        [c for c in plausible if len(stem_counts) == 2 and len(columns) > 2 and stem_counts[stems[c]] == 1],
        [column for column in plausible if column in ends],
    ):
        if len(candidates) == 1:
            return candidates[0]
        if candidates:
            problem = f"both {_describe(table, candidates[0])} and {_describe(table, candidates[1])} could hold"
            break
    else:
        problem = "no column is named label, and neither the first nor the last looks like"
    raise InputError(
        f'In {table.path}, {problem} the labels. Say which does with label_column="first", "last", a name in the '
        "header, or a position from 0."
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


def _position(option: str, column: object, among: list[int], table: Table) -> int:
    """Where the column is that an option names. "first" and "last" count only the columns `among`."""
    if column in ("first", "last"):
        return among[0 if column == "first" else -1]
    if isinstance(column, int) and not isinstance(column, bool) and -table.width <= column < table.width:
        return column % table.width
    header = table.header[1] if table.header else []
    matches = [c for c, name in enumerate(header) if isinstance(column, str) and plain_name(name) == plain_name(column)]
    if len(matches) == 1:
        return matches[0]
    known = f"a name that occurs once in the header ({', '.join(header[:6])}, ...), " if header else ""
    raise InputError(
        f'{option} names {column!r}, which is no column of {table.path}. Give {known}"first", "last", or a position '
        f"from 0 to {table.width - 1:,}."
    )


def _describe(table: Table, column: int) -> str:
    name = table.header[1][column].strip() if table.header else ""
    return f"column {name[:40]!r}" if name else f"column {column} (counting from 0)"


def _place(table: Table, line: int, column: int) -> str:
    return f"line {line:,}, {_describe(table, column)}"
