"""Tables for the terminal. Every cell is Rich `Text`, so a name is never read as markup."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from gengap.report.blocks import Cell, Table
from gengap.report.captions import means_caption, warnings_caption
from gengap.report.gaps import ACTION, ACTION_CHOICE, OBSERVATION, STATE
from gengap.report.lines import Line, by_task
from gengap.report.numbers import counted
from gengap.report.style import printable
from gengap.report.tables import gap_cell

if TYPE_CHECKING:
    from gengap.studies import StudyResults

_MAX_ROWS = 24
_TYPED = str.maketrans({"−": "-", "∞": "inf"})  # Not every terminal has these two.


def gap_table(results: "StudyResults") -> RenderableType:
    """Each line's three gaps with their intervals and held-out scores, for `rich.print`."""
    parts: list[RenderableType] = []
    shown: list[Line] = []
    tasks = by_task(results)
    for task in tasks:
        lines = task.finished[: _MAX_ROWS - len(shown)]
        shown += lines
        # Where some agent has no values, the action axis takes the criterion that all of them have.
        valueless = ACTION_CHOICE in task.gaps and not all(line.mean(ACTION.measure) for line in task.agents)
        gaps = (OBSERVATION, STATE, ACTION_CHOICE if valueless else ACTION)
        rows = [
            [
                Cell(
                    line.marked_name, counted(line.runs, "seed") + f"\n{line.diverged} diverged" * bool(line.diverged)
                ),
                *(gap_cell(line, gap) for gap in gaps),
            ]
            for line in lines
        ]
        if rows:
            parts.append(rich_table(Table("", task.marked_title, ["Line", *(gap.heading for gap in gaps)], rows)))
    note = means_caption(shown)
    if shown:
        note += f" A positive gap means worse on the held-out side, whose score is below it.{warnings_caption(shown)}"
    if left := sum(len(task.finished) for task in tasks) - len(shown):
        note += f" The report has {counted(left, 'more line')}."
    return Group(*parts, Text(note, style="dim"))


def rich_table(table: Table) -> RichTable:
    """A page's table, without its caption."""
    title = Text(printable(table.title), style="bold")
    shown = RichTable(title=title, title_justify="left", box=box.HORIZONTALS, show_lines=True, pad_edge=False)
    for index, heading in enumerate(_texts(table.columns)):
        shown.add_column(heading, justify="left" if index < table.text_columns else "right", overflow="fold")
    for row in table.rows:
        shown.add_row(*_texts(row))
    return shown


def _texts(cells: Sequence[str | Cell]) -> list[Text]:
    texts = []
    for cell in (each if isinstance(each, Cell) else Cell(each) for each in cells):
        text = Text(printable(cell.text).translate(_TYPED), style="dim" if cell.tone == "muted" else "")
        for detail in cell.detail.splitlines():
            text.append(f"\n{printable(detail).translate(_TYPED)}", style="dim not bold")
        texts.append(text)
    return texts
