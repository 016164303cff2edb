"""Reading a gridworld that someone drew in a text editor or a spreadsheet."""

import difflib
import re
import unicodedata

import numpy as np

from gengap.errors import InputError, unknown_name
from gengap.mdps import graphs
from gengap.mdps.sources.gridworld import GOAL, OPEN, SETTINGS, SYMBOLS, WALL, gridworld
from gengap.mdps.sources.problem import Problem
from gengap.text import decode

MAP_VERSION = 1
MAX_MAP_BYTES = 4 * 2**20
_LONGEST_TEXT_LINE = 500

_NAMES = (*SETTINGS, "version")
# Either case, Gymnasium's F for frozen, X for a hazard, and real arrows.
_SPELLINGS = str.maketrans("sghxXfFV↑↓←→", "SGHHH..v^v<>")
_DELIMITER = re.compile(r"[,;\t|]")
_WRAPPING = re.compile(r"sep=|```\w*")  # Excel's hint, and Markdown's fence.
_SETTING = re.compile(r"([A-Za-z][A-Za-z_ -]{1,30}?) *([=:,;\t| ])[=:,;\t| ]*([-+]?[.,]?\d.*)")
_FOREIGN_SETTINGS = ("gamma", "noise", "cost", "step_cost", "penalty")
_LEGEND = "# wall, . open, S start, G goal, H hazard, ? held-out cell, % held-out wall, ^ v < > held-out action"

_Line = tuple[int, str]  # Its number in the file, and its text.


def read_map(name: str, content: bytes) -> Problem:
    """The problem that a map file draws. Settings, a title and comments may stand above or below the drawing."""
    settings: dict[str, float] = {}
    drawing: list[_Line] = []
    prose: list[_Line] = []
    for number, raw in enumerate(_plain_text(content).splitlines(), start=1):
        line = raw.partition("//")[0].replace('"', "").rstrip(" ")
        text = line.strip(" ,;\t|")
        if not text or _WRAPPING.fullmatch(text):
            continue
        if _is_row(text):
            drawing.append((number, line))
            continue
        prose.append((number, text))
        if setting := _setting(number, text):
            if setting[0] in settings:
                raise InputError(f"Line {number} sets {setting[0]} a second time. Keep one of the two.")
            settings[setting[0]] = setting[1]
    if (version := settings.pop("version", MAP_VERSION)) != MAP_VERSION:
        raise InputError(f"The map has version {version:g}, but this gengap reads version {MAP_VERSION}. Upgrade it.")
    drawing = _without_numbering(drawing)
    if not drawing:
        raise InputError(f"The file holds no map. Draw one row a line, with these symbols and no words: {_LEGEND}.")
    rows = _rows(drawing)
    for number, text in prose:
        # Skipping a row because a note stands beside it would silently change the map.
        begins_with_row = len(rows[0]) > 2 and all(mark in SYMBOLS for mark in _marks(text)[: len(rows[0])])
        if begins_with_row or drawing[0][0] < number < drawing[-1][0]:
            raise InputError(
                f"Line {number} is text, but it stands among the rows of the map. Move the text, or start it with // "
                "to make it a comment."
            )
    problem = gridworld(name, rows, **settings)
    _refuse_sealed_cells(problem, rows)
    return problem


def _refuse_sealed_cells(problem: Problem, rows: list[str]) -> None:
    """Refuse a map that would grade an agent in a cell where no action leads anywhere."""
    mdp = problem.mdp
    if not mdp.in_reach()[np.array(list("".join(rows))) == GOAL].any():
        raise InputError("No goal can be reached from a start. Open a way between them; moves are never diagonal.")
    steps = graphs.steps_to_end(mdp, graphs.EVERY)
    for state in (*np.flatnonzero(mdp.start).tolist(), *problem.held_out_states):
        if np.isinf(steps[state]):
            raise InputError(
                f"The cell {divmod(state, len(rows[0]))} (row and column, from 0) is walled in, so every action there "
                f"would count as optimal. Open a way out of it, or make it a plain wall, {WALL}."
            )


def _plain_text(content: bytes) -> str:
    text = decode(content, "The file")
    if "\0" in text:
        raise InputError("The file is not plain text. Save the map as UTF-8 text.")
    if re.match(r"\W*(!doctype|html|rtf)", text[:100], flags=re.IGNORECASE):
        raise InputError("The file is a web page or rich text, not a map. Save the map itself as plain text.")
    # Word processors swap in ellipses, non-breaking spaces and long minus signs, and add marks of no width.
    text = unicodedata.normalize("NFKC", text)
    return re.sub("[\u2212\u2013]", "-", re.sub("[\ufeff\u200b\x1a]", "", text))


def _marks(text: str) -> str:
    return _DELIMITER.sub("", text).replace(" ", "").translate(_SPELLINGS)


def _is_row(text: str) -> bool:
    """Whether a line is meant as a row of the map. A row with a slip of the pen must not pass for a title."""
    marks = _marks(text)
    foreign_letters = sum(mark.isalpha() and mark not in SYMBOLS for mark in marks)
    walls_and_floor = marks.count(WALL) + marks.count(OPEN)
    # A word has three different letters: WWWW is a row of walls in another notation.
    has_word = any(len(set(word)) >= 3 for word in re.findall(r"[^\W\d_]+", text.lower()))
    return len(text) > _LONGEST_TEXT_LINE or not has_word or foreign_letters < max(2, walls_and_floor)


def _setting(number: int, text: str) -> tuple[str, float] | None:
    """The name and value that a line of text sets; None for a title or a comment."""
    if text.startswith("#"):
        return None
    if match := _SETTING.fullmatch(text):
        name = re.sub(r"[ -]+", "_", match[1].lower())
        if name in _NAMES:
            return name, _number(number, name, match[3])
        # "Maze 2" is a title, but "wind 0.2" was meant to change the MDP.
        no_title = match[2] in "=:" or name in _FOREIGN_SETTINGS or re.fullmatch(r"-[\d.,]+|0?[.,]\d+", match[3])
        if no_title or difflib.get_close_matches(name, _NAMES, cutoff=0.6):
            raise InputError(f"Line {number}: {unknown_name('setting', match[1], _NAMES)} Start a comment with //.")
    first_word = re.split(r"[^a-z]", text.lower())[0]
    if "=" in text or any(first_word == name.split("_")[0] for name in _NAMES):
        raise InputError(
            f"Line {number}, {text[:40]!r}, looks like a setting, but a setting is one name and one number, such as "
            "slip = 0.1. Start a comment with //."
        )
    return None


def _number(number: int, name: str, value: str) -> float:
    text = value.partition("#")[0].strip()
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"Line {number}: {name} is {text}, where the comma could mark thousands or decimals. "
            f"Write {text.replace(',', '')} or {text.replace(',', '.')}."
        )
    numerator, slash, denominator = text.replace(",", ".").partition("/")
    try:
        if text.endswith("%") and not slash:
            return float(numerator[:-1]) / 100
        return float(numerator) / float(denominator) if slash else float(numerator)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"Line {number}: {name} is {text[:40]!r}, but it must be a number, such as 0.1.") from None


def _without_numbering(drawing: list[_Line]) -> list[_Line]:
    """The rows, less the numbers of the columns above them and their own on the left, as pandas writes both."""
    if drawing and _counts_up(re.split(r"[,;\t| ]+", drawing[0][1].strip(" ,;\t|"))):
        drawing = drawing[1:]
    split = [re.split(r"[,;\t| ]", line.lstrip(" "), maxsplit=1) for _, line in drawing]
    if all(len(parts) == 2 for parts in split) and _counts_up([parts[0] for parts in split]):
        return [(number, parts[1]) for (number, _), parts in zip(drawing, split, strict=True)]
    return drawing


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + step) for step in range(len(cells))] for first in (0, 1))


def _rows(drawing: list[_Line]) -> list[str]:
    """Rows of `SYMBOLS`, all of one length."""
    lines = [line.translate(_SPELLINGS) for _, line in drawing]
    if any(_DELIMITER.search(line.strip(" ,;\t|")) for line in lines):
        rows = _from_cells([[cell.strip() for cell in _DELIMITER.split(line)] for line in lines], drawing)
    else:
        rows = _without_spaces([line.strip(" ,;\t|") for line in lines], drawing)
    for (number, _), row in zip(drawing, rows, strict=True):
        if foreign := re.search(f"[^{re.escape(SYMBOLS)}]", row):
            raise InputError(
                f"Line {number} has {foreign[0]!r} in cell {foreign.start() + 1}, which is not a map symbol. "
                f"Use {_LEGEND}. Start a comment with //."
            )
        if len(row) != len(rows[0]):
            raise InputError(
                f"Line {number} has {len(row)} cells, but line {drawing[0][0]} has {len(rows[0])}. "
                "Give every row the same length."
            )
    return rows


def _from_cells(table: list[list[str]], drawing: list[_Line]) -> list[str]:
    """Rows saved from a spreadsheet, less the empty columns on either side."""
    margin = min(next((index for index, cell in enumerate(cells) if cell), 0) for cells in table)
    rows = []
    for (number, _), cells in zip(drawing, table, strict=True):
        while cells and not cells[-1]:
            cells.pop()
        for index, cell in enumerate(cells[margin:], start=1):
            if len(cell) != 1:
                raise InputError(
                    f"Line {number} has {cell[:20]!r} in cell {index}, but each cell of a table holds one symbol. "
                    "Write . for an open cell."
                )
        rows.append("".join(cells[margin:]))
    return rows


def _without_spaces(lines: list[str], drawing: list[_Line]) -> list[str]:
    """People put spaces between cells, or draw open cells with them. Tell which, or refuse."""
    spaced = next((number for (number, _), line in zip(drawing, lines, strict=True) if " " in line), None)
    if spaced is None:
        return lines
    has_dots = any(OPEN in line for line in lines)
    symbols_touch = any(re.search(r"\S\S", line) for line in lines)
    if has_dots and not symbols_touch:
        return [line.replace(" ", "") for line in lines]
    if symbols_touch and not has_dots and all(line[0] == line[-1] == WALL for line in lines):
        return [line.replace(" ", OPEN) for line in lines]
    raise InputError(
        f"Line {spaced} has a space, which could be an open cell or a gap between cells. "
        "Write . for every open cell, with no spaces between cells."
    )
