"""Tables for the terminal. Every entry is Rich `Text`, so a name is never read as markup."""

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from gengap.plot.scores import common_gaps, episode_gaps
from gengap.plot.style import printable
from gengap.report.document.blocks import Entry
from gengap.report.lines import ReportLine, by_task
from gengap.report.parts.captions import basis, joined
from gengap.report.parts.tables import HELD_OUT_BELOW, heading, score_entry, seeds_entry
from gengap.studies import StudyResults
from gengap.text import counted

_MAX_ROWS = 24
_TYPED = str.maketrans({"−": "-", "∞": "inf"})  # Not every terminal has these two.


def gap_table(results: StudyResults) -> RenderableType:
    """Each line's gaps with their intervals and held-out scores, for `rich.print`."""
    tables, tasks = [], by_task(results)
    shown: list[ReportLine] = []
    for task in tasks:
        if not (lines := task.finished[: _MAX_ROWS - len(shown)]):
            continue
        shown += lines
        gaps = [*episode_gaps(task.finished[0]), *common_gaps(task.finished)] or ["return_test"]
        title = Text(task.marked_title, style="bold")
        table = RichTable(title=title, title_justify="left", box=box.HORIZONTALS, show_lines=True, pad_edge=False)
        table.add_column("Line", overflow="fold")
        for gap in gaps:
            table.add_column(_text(heading(gap)), justify="right", overflow="fold")
        for line in lines:
            name = Entry(line.marked_name, counted(line.runs, "seed")).above(seeds_entry(line).detail)
            table.add_row(_text(name), *(_text(score_entry(line, gap)) for gap in gaps))
        tables.append(table)
    left = sum(len(task.finished) for task in tasks) - len(shown)
    note = joined(
        basis(shown), HELD_OUT_BELOW * bool(shown), f"The report has {counted(left, 'more line')}." * bool(left)
    )
    return Group(*tables, Text(note, style="dim"))


def _text(entry: Entry) -> Text:
    text = Text(printable(entry.text).translate(_TYPED), style="dim" if entry.tone == "muted" else "")
    for detail in entry.detail.splitlines():
        text.append(f"\n{printable(detail).translate(_TYPED)}", style="dim not bold")
    return text
