"""From a CSV file to a table of cells: its delimiter, its header, and where its data begin."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gengap.datasets.limits import check_size
from gengap.datasets.readers.contents import LABEL_NAMES
from gengap.datasets.readers.streams import read_whole
from gengap.errors import InputError
from gengap.text import decode

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
SAMPLE_ROWS = 60  # The layout is inferred from the later half of this many rows, and then holds for all of them.
SURE_COUNT = 8  # So many cells that count 0, 1, 2, ... are no coincidence.
BLOCK_CELLS = 2**20

is_number = re.compile(r"\s*[-+−]?[.,]?[0-9][0-9.,\xa0\u202f'’]*(?<!,)(?:[eE][-+]?[0-9]+)?\s*").fullmatch
_is_missing = re.compile(r"nan?|null|none|n/a|[-+]?inf(?:inity)?|[-?]|#.+[!?a]", re.IGNORECASE).fullmatch

CsvRow = tuple[int, list[str]]  # A line number, from 1, and that line's cells.


@dataclass
class CsvTable:
    path: Path
    delimiter: str
    names: list[str | None]  # Of each column, in lower case. None where there is no header.
    lines: list[int]  # The line on which each row starts.
    columns: list[pa.ChunkedArray]  # Of text.

    def describe(self, column: int) -> str:
        return f"column {name[:40]!r}" if (name := self.names[column]) else f"column {column} (counting from 0)"


def read_table(path: Path, delimiter: str | None, header: bool | None, notes: list[str]) -> CsvTable:
    """The rows of data in a CSV file. `delimiter` and `header` overrule what would be inferred."""
    if delimiter is not None and (not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f'delimiter is {delimiter!r}, but it must be one character, such as ";" or "\\t".')
    if header is not None and not isinstance(header, bool):
        raise InputError(f"header is {header!r}, but it must be true or false: whether the columns have names.")
    content = decode(read_whole(path), path).rstrip("\x1a").encode()  # Old Windows programs end a file with \x1a.
    lines = [
        line.decode(errors="ignore") for line in islice(filter(bytes.strip, content[: 2**24].splitlines()), SAMPLE_ROWS)
    ]
    # "1;0,5;0,2" has three numbers if split at semicolons, and one if split at commas.
    delimiter = delimiter or max(
        DELIMITERS,
        key=lambda each: sum(_numbers(line.replace('"', "").split(each)) for line in lines[len(lines) // 2 :][:10]),
    )
    rows = _split(content, delimiter, path)
    sample = list(islice(rows, SAMPLE_ROWS))
    if len(sample) < 2:
        raise InputError(f"{path} has fewer than two rows. Give a row for each image.")
    body = [_filled(cells) for _, cells in sample[len(sample) // 2 :]]
    width = mode(map(len, body))
    numeric = [2 * _numbers([cells[at] for cells in body if at < len(cells)]) >= len(body) for at in range(width)]
    start = next((at for at, (_, cells) in enumerate(sample) if not _is_heading(cells, numeric)), None)
    if width < 2 or start is None or re.search(rb"[\0-\x08]", content[:4096]):
        raise InputError(
            f"{path} is in no form that gengap reads. Give a CSV file with a row for each image, of its label and its "
            "values; an .npz or Parquet file; or a folder of IDX files or of images."
        )

    wide = [at for at in range(start) if sum(map(bool, _filled(sample[at][1]))) >= max(width - 1, 2)]
    if header is None:
        header = bool(wide) or _is_header_of_numbers(sample[start], path)
    first = wide[-1] if wide else start
    names = _names(sample[first][1], width) if header else []
    start = max(start, first + 1) if header else first
    titles = [str(sample[at][0]) for at in range(start) if at != first]
    notes.append(
        f"{path.name}: cells are split at {DELIMITERS.get(delimiter, repr(delimiter))}, and "
        + (f"line {sample[first][0]} is the header" if header else "there is no header")
        + (f"; title lines passed over: {', '.join(titles)}." if titles else ".")
    )
    width = max(width, len(names))
    data = _data_rows(chain(sample[start:], rows), width, sample[first][1] if header else [], path)
    starts, blocks = [], []
    while block := list(islice(data, BLOCK_CELLS // width + 1)):
        starts += [line for line, _ in block]
        check_size(str(path), (len(starts), width), 4)
        cells = pc.utf8_trim_whitespace(pa.array([row for _, row in block], pa.list_(pa.string())).flatten())
        blocks.append([cells.take(places) for places in np.arange(len(cells)).reshape(-1, width).T])
    if not starts:
        raise InputError(f"{path} has no rows of data. Give a row for each image.")
    columns = [pa.chunked_array(pieces) for pieces in zip(*blocks, strict=True)]
    return CsvTable(path, delimiter, [*names] or [None] * width, starts, columns)


def _split(content: bytes, delimiter: str, path: Path) -> Iterator[CsvRow]:
    """Every row that is not blank."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line:,} of {path} cannot be read ({error}). Look for an unclosed quote.") from None


def _is_heading(cells: list[str], numeric: list[bool]) -> bool:
    """Whether a row has mostly words in the `numeric` columns. A row with a bad cell must not pass, and be lost."""
    cells = _filled(cells)
    values = [cell for cell in compress(cells, numeric) if cell]
    numbers = _numbers(values)
    is_title = len(cells) < len(numeric) - 1 and numbers == 1 and not is_number(cells[0])  # "Exported,2024"
    return is_title or not numbers or 2 * numbers < len(values)


def _is_header_of_numbers(row: CsvRow, path: Path) -> bool:
    """Whether a row of numbers is a header all the same: pandas writes 0, 1, 2, ... for columns with no names."""
    names = [name.casefold().lstrip("# ") for name in _filled(row[1])]
    counted = max(sum(name == str(at) for at, name in enumerate(names, first)) for first in range(-2, 2))
    counted *= counted >= max(len(names) - 2, 2)
    if "label" in names or counted >= SURE_COUNT or (counted and (not names[0] or LABEL_NAMES & set(names))):
        return True
    if counted >= 3:
        raise InputError(
            f"Line {row[0]} of {path} counts upward ({', '.join(names[:5])}), so it could be a header or an image. "
            "Say which with header=true or header=false."
        )
    return False


def _names(header: list[str], width: int) -> list[str]:
    names = [name.casefold() for name in _filled(header)]
    names[0] = re.sub(r"^#\s+", "", names[0])  # As numpy.savetxt marks a header.
    if names[0] == "#" and len(names) > width:
        return names[1:]
    if len(header) == width - 1:  # R gives its column of row names no name.
        return ["", *names]
    return names + [""] * (width - len(names))


def _data_rows(rows: Iterator[CsvRow], width: int, header: list[str], path: Path) -> Iterator[CsvRow]:
    """The rows that are no comment, nor the header again, as in files that were joined end to end."""
    for line, cells in rows:
        is_comment = cells[0].startswith("#") and len(_filled(cells)) < width and _numbers(cells) < 2
        if is_comment or [cells[0].lstrip("\ufeff"), *cells[1:]] == header:
            continue
        if len(cells) < width or _filled(cells[width:]):
            raise InputError(
                f"Line {line:,} of {path} has {len(cells):,} cells, where the others have {width:,}. It starts "
                f"with {cells[0][:40]!r}. The file may be cut off; else mend or remove that line, or set delimiter."
            )
        yield line, cells[:width]


def _numbers(cells: list[str]) -> int:
    """How many cells are meant as numbers, as "NaN", "#DIV/0!", "(1.5)" and "50%" are too."""
    return sum(bool(is_number(cell.strip("()%$€£- ")) or _is_missing(cell.strip())) for cell in cells)


def _filled(cells: list[str]) -> list[str]:
    """The cells without their spaces, and without the empty ones that spreadsheets add on the right."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells
