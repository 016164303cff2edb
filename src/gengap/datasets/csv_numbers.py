"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gengap.datasets.values import LARGEST_VALUE
from gengap.errors import InputError

_NUMBER = re.compile(r"[-+−]?[.,]?[0-9][0-9.,\xa0\u202f'’]*(?:[eE][-+]?[0-9]+)?")
# Numbers in which the mark could separate thousands.
_GROUPED = {
    ",": re.compile(r"[-+−]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]*)?"),
    ".": re.compile(r"[-+−]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]*)?"),
}
# Numbers that settle their own reading: they have both marks, or a mark that only ever separates thousands.
_PLAINLY_GROUPED = re.compile(
    r"[-+−]?[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+\.[0-9]+|(?:\.[0-9]{3})+,[0-9]+|(?:[\xa0\u202f'’][0-9]{3})+(?:[.,][0-9]+)?)"
)
_NOT_A_VALUE = re.compile(r"nan?|null|none|n/a|[-+]?inf(?:inity)?|[-?]|#.+[!?a]", re.IGNORECASE)


def is_flawed_number(cell: str) -> bool:
    """Whether a cell is meant for a number, though it may not be one: "NaN", "#DIV/0!", "(1.5)" and "50%" are."""
    return is_number(cell.strip("()%$€£- ")) or _NOT_A_VALUE.fullmatch(cell.strip()) is not None


def _ungrouped(cell: str) -> str:
    text = cell.strip()
    if not _PLAINLY_GROUPED.fullmatch(text):
        return text
    return text.replace(next(mark for mark in text[1:] if not mark.isdigit()), "")


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return _NUMBER.fullmatch(cell.strip()) is not None


class NumberReader:
    """Reads one file's numbers. With no `decimal` it takes either mark, and `finish` checks that this was safe."""

    def __init__(self, path: Path, delimiter: str, decimal: str | None) -> None:
        if decimal not in (None, ".", ","):
            raise InputError(f'decimal is {decimal!r}, but it must be "." or ",".')
        self._path, self._delimiter, self._decimal = path, delimiter, decimal
        self._examples: dict[str, str] = {}  # For each mark, the first cell that has it.
        self._surely_decimal: set[str] = set()

    def read(self, cells: list[str], place: Callable[[int], str]) -> NDArray[np.float32]:
        """The value of each cell. `place` says where the cell at a position is, for messages."""
        joined = "".join(cells)
        for mark in _GROUPED:
            if mark in joined and mark not in self._surely_decimal:
                self._watch(mark, cells, place)
        plain = "," not in joined and "_" not in joined and joined.isascii() and self._decimal != ","
        try:
            values = np.array(cells if plain else [self._value(cell) for cell in cells], dtype=np.float64)
        except ValueError:
            values = np.array([self._value(cell) for cell in cells])
        if not (valid := np.abs(values) <= LARGEST_VALUE).all():
            position = int(valid.argmin())
            cell = cells[position].strip()
            found = f"holds {cell[:40]!r}" if cell else "is empty"
            way_out = "Mend it or remove its row; if the column is no part of the image, name it in ignore_columns."
            if is_number(cell) and ("," in cell or cell.count(".") > 1 or self._decimal):
                way_out = 'Check the decimal mark, and state it with decimal="." or decimal=",".'
            raise InputError(f"In {self._path}, {place(position)} {found}, but it must be a finite number. {way_out}")
        return values.astype(np.float32)

    def finish(self, notes: list[str]) -> None:
        """Refuse a file in which a mark may have separated thousands."""
        if self._decimal:
            return
        way_out = 'State the decimal mark with decimal="." or decimal=",".'
        if len(self._examples) == 2:
            raise InputError(f"In {self._path}, {self._examples['.']} but {self._examples[',']}. {way_out}")
        for mark, example in self._examples.items():
            # Semicolons go with the locales that write a thousand as 1.000.
            if mark not in self._surely_decimal and (mark == "," or self._delimiter == ";"):
                raise InputError(
                    f"In {self._path}, {example}, where {mark!r} may mark decimals or thousands. {way_out}"
                )
        if "," in self._examples:
            notes.append(f"{self._path.name}: numbers have decimal commas.")

    def _watch(self, mark: str, cells: list[str], place: Callable[[int], str]) -> None:
        for position, cell in enumerate(cells):
            if mark in cell and mark in _ungrouped(cell):
                self._examples.setdefault(mark, f"{place(position)} holds {cell.strip()[:40]!r}")
                if not _GROUPED[mark].fullmatch(cell.strip()):
                    self._surely_decimal.add(mark)
                    return

    def _value(self, cell: str) -> float:
        """NaN if the cell is no number."""
        text = _ungrouped(cell)
        if self._decimal and (thousands := "," if self._decimal == "." else ".") in text:
            if not _GROUPED[thousands].fullmatch(text):
                return np.nan
            text = text.replace(thousands, "")
        try:
            return float(text.replace(",", ".").replace("−", "-")) if is_number(text) else np.nan
        except ValueError:
            return np.nan
