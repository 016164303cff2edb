"""From the bytes of a CSV file to rows of cells: its encoding, its delimiter, and where its data begin."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from gengap.datasets import limits
from gengap.datasets.csv_numbers import is_flawed_number, is_number
from gengap.datasets.streams import open_data, read_up_to
from gengap.errors import InputError

DELIMITERS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
LABEL_NAMES = {"label", "labels", "class", "classes", "target", "targets", "category", "digit", "class_id", "label_id"}
SAMPLE_ROWS = 60  # The layout is inferred from this many rows, and then holds for all of them.
SURE_COUNT = 8  # So many cells that count 0, 1, 2, ... are no coincidence.

Row = tuple[int, list[str]]  # A line number, from 1, and that line's cells.


@dataclass(frozen=True)
class Table:
    """A CSV file whose layout is known."""

    path: Path
    content: bytes  # In UTF-8.
    delimiter: str
    width: int
    header: Row | None
    first_line: int  # Of the data.

    def rows(self) -> Iterator[Row]:
        """The rows of data, each of `width` cells."""
        for line, cells in _split(self.content, self.delimiter, self.path):
            if line < self.first_line or self._repeats_header(cells):
                continue
            if cells[0].startswith("#") and _filled_width(cells) < self.width and sum(map(is_number, cells)) < 2:
                continue  # A comment.
            if len(cells) < self.width or any(cell.strip() for cell in cells[self.width :]):
                raise InputError(
                    f"Line {line:,} of {self.path} has {len(cells):,} cells, where the others have {self.width:,} "
                    f"(split at {DELIMITERS.get(self.delimiter, repr(self.delimiter))}). It starts with "
                    f"{cells[0][:40]!r}. The file may be cut off; else mend or remove that line, or set delimiter."
                )
            yield line, cells[: self.width]

    def _repeats_header(self, cells: list[str]) -> bool:
        """Files that were joined end to end have their header more than once."""
        if not self.header:
            return False
        first, *others = self.header[1]
        return cells[0].strip("\ufeff# ") == first.strip("# ") and cells[1 : self.width] == others


def open_table(path: Path, delimiter: str | None, header: bool | None, notes: list[str]) -> Table:
    """Work out the layout of a CSV file. `delimiter` and `header` overrule what would be inferred."""
    if delimiter is not None and (not isinstance(delimiter, str) or len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f'delimiter is {delimiter!r}, but it must be one character, such as ";" or "\\t".')
    if header is not None and not isinstance(header, bool):
        raise InputError(f"header is {header!r}, but it must be true or false: whether the columns have names.")
    content = _read_as_utf8(path)
    delimiter = delimiter or _infer_delimiter(content, path)
    sample = list(islice(_split(content, delimiter, path), SAMPLE_ROWS))
    if len(sample) < 2:
        raise InputError(f"{path} has fewer than two rows. Give a row for each image.")
    body = [cells for _, cells in sample[len(sample) // 2 :]]
    width = Counter(map(_filled_width, body)).most_common(1)[0][0]
    numeric = [
        2 * sum(column < len(cells) and is_flawed_number(cells[column]) for cells in body) >= len(body)
        for column in range(width)
    ]
    if width < 2 or not any(numeric):
        raise _not_a_table(path)

    start = next((index for index, (_, cells) in enumerate(sample) if not _is_heading(cells, numeric)), len(sample))
    names = next((row for row in reversed(sample[:start]) if _could_name_columns(row[1], width)), None)
    if start < len(sample) and names is None and header is not False and (header or _has_names(sample[start], path)):
        names, start = sample[start], start + 1
    if header is False and names:  # The user says that it is data, so its cells get the errors of data.
        start, names = sample.index(names), None
    if start >= len(sample):
        raise _not_a_table(path)

    notes.append(f"{path.name}: cells are split at {DELIMITERS.get(delimiter, repr(delimiter))}.")
    if passed_over := [line for line, _ in sample[:start] if not names or line != names[0]]:
        notes.append(f"{path.name}: title lines passed over: {', '.join(map(str, passed_over))}.")
    notes.append(f"{path.name}: " + (f"line {names[0]} is the header." if names else "there is no header."))
    if names and width < _filled_width(names[1]) <= Counter(map(len, body)).most_common(1)[0][0]:
        width = _filled_width(names[1])  # The last columns have names, and are mostly empty.
    header_row = _fit_header(names, width, path) if names else None
    return Table(path, content, delimiter, width, header_row, first_line=sample[start][0])


def plain_name(cell: str) -> str:
    """A column's name without its case and the spaces around it."""
    return cell.strip().casefold()


def _read_as_utf8(path: Path) -> bytes:
    with open_data(path) as file:
        too_large = path.stat().st_size > limits.MAX_BYTES
        content = b"" if too_large else bytes(read_up_to(file, limits.MAX_BYTES + 1))
    if too_large or len(content) > limits.MAX_BYTES:
        raise InputError(f"{path} is past the limit of {limits.MAX_BYTES / 2**30:g} GiB. Use a subset, or an .npz.")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in content[:2]:
        encoding = "utf-16-le" if content[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")  # What Excel on Windows writes unless told otherwise.
    if re.search(r"[\0-\x08]", text[:4096]):
        raise _not_a_table(path)
    return text.rstrip("\x1a").encode()


def _split(content: bytes, delimiter: str, path: Path) -> Iterator[Row]:
    """Every row that is not blank."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Line {line:,} of {path} cannot be read ({error}). Look for an unclosed quote.") from None


def _infer_delimiter(content: bytes, path: Path) -> str:
    """The delimiter that leaves the largest share of numbers: "1;0,5;0,2" has none but its last if split at commas."""
    shares = {}
    for delimiter in DELIMITERS:
        try:
            sample = [cells for _, cells in islice(_split(content, delimiter, path), SAMPLE_ROWS)]
        except InputError:
            continue
        body = sample[len(sample) // 2 :][:10]
        if 2 * sum(len(cells) > 1 for cells in body) > len(body):
            filled = [cell for cells in body for cell in cells[:200] if cell.strip()]
            shares[delimiter] = sum(map(is_number, filled)) / max(len(filled), 1)
    return max(shares, key=shares.__getitem__, default=",")


def _filled_width(cells: list[str]) -> int:
    """The number of cells, without the empty ones that spreadsheets add on the right."""
    return next((len(cells) - back for back, cell in enumerate(reversed(cells)) if cell.strip()), 0)


def _is_heading(cells: list[str], numeric: list[bool]) -> bool:
    """Whether a row is a title or a header: mostly words where the data have numbers.

    A row of data with a bad or a missing cell must not pass, or it would be lost in silence.
    """
    filled = [cell for cell, is_numeric in zip(cells, numeric, strict=False) if is_numeric and cell.strip()]
    numbers = sum(map(is_flawed_number, filled))
    if _filled_width(cells) < len(numeric) - 1 and not is_number(cells[0]) and numbers <= 1:
        return True  # "Exported,2024"
    return numbers == 0 or 2 * numbers < len(filled)


def _could_name_columns(cells: list[str], width: int) -> bool:
    filled = sum(bool(cell.strip()) for cell in cells)
    return filled >= max(width - 1, 2) and not cells[0].lower().startswith("sep=")


def _has_names(row: Row, path: Path) -> bool:
    """Whether a row of numbers is a header all the same, as pandas writes for columns that have no names."""
    line, cells = row
    names = [plain_name(cell).lstrip("# ") for cell in cells[: _filled_width(cells)]]
    counted = max(_counting_run(names, first) for first in range(min(3, len(names))))
    counts = counted >= max(len(names) - 2, 2)
    if "label" in names or (counts and (counted >= SURE_COUNT or not names[0] or LABEL_NAMES & set(names))):
        return True
    if counts and counted >= 3:
        raise InputError(
            f"Line {line} of {path} counts upward ({', '.join(cells[:5])}), so it could be a header or an image. "
            "Say which with header=true or header=false."
        )
    return False


def _counting_run(names: list[str], first: int) -> int:
    """How many cells from `first` on read 0, 1, 2, ... or 1, 2, 3, ..."""
    origin = 1 if names[first] == "1" else 0
    rest = names[first:]
    return next((step for step, name in enumerate(rest) if name != str(origin + step)), len(rest))


def _fit_header(names: Row, width: int, path: Path) -> Row:
    line, cells = names
    cells = [re.sub(r"^#\s+(?=\S)", "", cells[0]), *cells[1:]]  # As numpy.savetxt marks it.
    if cells[0] == "#" and _filled_width(cells) == width + 1:
        cells = cells[1:]
    if len(cells) == width - 1:  # R gives its column of row names no name.
        cells = ["", *cells]
    if len(cells) < width or _filled_width(cells) > width:
        raise InputError(
            f"The header on line {line} of {path} names {_filled_width(cells):,} columns, but the rows fill "
            f"{width:,}. Mend the header, or remove the columns that are empty."
        )
    return line, cells[:width]


def _not_a_table(path: Path) -> InputError:
    return InputError(
        f"{path} is in no form that gengap reads. Give a CSV file with a label and an image's values in each row, "
        "an .npz file, or a folder of IDX files or of images."
    )
