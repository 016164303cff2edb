"""An evaluation as text, as HTML for a notebook, and as a data frame."""

import textwrap
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from gengap.evaluation.axes import AXES, CRITERION_LABELS, ROWS, ScoreCell
from gengap.evaluation.measures import describe_measure
from gengap.observations import SPLITS
from gengap.tasks import Task

if TYPE_CHECKING:
    import pandas as pd

_NOT_MEASURED = "not measured"
_TEXT_COLUMNS = 2  # Labels; the columns after them hold numbers.
_LEGEND = (
    "States count equally. A positive gap means worse on the held-out side. "
    "Random and constant are agents that ignore their observations."
)


class _Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


class Summary(NamedTuple):
    """What is displayed of an evaluation."""

    task: Task
    measures: dict[str, float]
    yardsticks: dict[str, dict[str, float]]
    shown_share: float | None
    notes: list[str]


def to_frame(summary: Summary) -> "pd.DataFrame":
    """The measures in long form, indexed by name."""
    import pandas as pd

    columns = ("kind", "criterion", "axis", "row", "split", "weights")
    records = {
        name: {
            **{column: getattr(describe_measure(name), column) for column in columns},
            "value": value,
            **{agent: measures.get(name, float("nan")) for agent, measures in summary.yardsticks.items()},
            "sound": summary.task.holdout.sound,
        }
        for name, value in summary.measures.items()
    }
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("measure")


def to_text(summary: Summary) -> str:
    """The gaps, the score table and the notes, in aligned columns."""
    parts = [_title(summary)]
    for header, rows in _tables(summary):
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = (
            "  ".join(
                cell.ljust(width) if index < _TEXT_COLUMNS else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in (header, *rows)
        )
        parts.append("\n".join(lines))
    paragraphs = (_legend(summary), *(f"Note: {note}" for note in summary.notes))
    parts.append("\n".join(textwrap.fill(paragraph, 80) for paragraph in paragraphs))
    return "\n\n".join(parts)


def to_html(summary: Summary) -> str:
    """The same as `to_text`, in tables that take the notebook's own style."""

    def html_row(cells: list[str], tag: str) -> str:
        aligned = (("left" if index < _TEXT_COLUMNS else "right", cell) for index, cell in enumerate(cells))
        return "".join(f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>' for side, cell in aligned)

    parts = [f"<p><strong>{escape(_title(summary))}</strong></p>"]
    for header, rows in _tables(summary):
        body = "".join(f"<tr>{html_row(row, 'td')}</tr>" for row in rows)
        parts.append(f"<table><thead><tr>{html_row(header, 'th')}</tr></thead><tbody>{body}</tbody></table>")
    parts.append(f"<p>{escape(_legend(summary))}</p>")
    parts += [f"<p><strong>Note:</strong> {escape(note)}</p>" for note in summary.notes]
    return "<div>" + "\n".join(parts) + "</div>"


def _title(summary: Summary) -> str:
    task = summary.task
    corruption = f", corruption {task.corruption:g}" if task.corruption else ""
    unsound = "" if task.holdout.sound else " (unsound hold-out)"
    return f"{task.name} on {task.observation_model.name}, seed {task.seed}{corruption}{unsound}"


def _legend(summary: Summary) -> str:
    if summary.shown_share is None:
        return _LEGEND
    return f"{_LEGEND} The experience showed {summary.shown_share:.1%} of the training images."


def _tables(summary: Summary) -> list[_Table]:
    measures, yardsticks = summary.measures, summary.yardsticks

    def beside(name: str, sign: str = "") -> list[str]:
        return [
            _number(other[name], sign) if name in other and name in measures else "" for other in yardsticks.values()
        ]

    def own(name: str, sign: str = "") -> str:
        return _number(measures[name], sign) if name in measures else _NOT_MEASURED

    gaps = _Table(["Gap", "criterion", "agent", *yardsticks], [])
    for axis in AXES.values():
        for criterion in axis.headlines:
            name = axis.measure(criterion)
            if axis.kind == "main" or (axis.kind == "paper" and name in measures):
                labels = [axis.label.removesuffix(" gap"), CRITERION_LABELS[criterion]]
                gaps.rows.append([*labels, own(name, "+"), *beside(name, "+")])

    scores = _Table(["Score", "criterion", *SPLITS, *yardsticks], [])
    for row in ROWS.values():
        cells = [ScoreCell(row.name, split) for split in SPLITS]
        measured = [criterion for criterion in row.criteria if cells[0].measure(criterion) in measures]
        for index, criterion in enumerate(measured):
            names = [cell.measure(criterion) for cell in cells]
            labels = ["" if index else row.label, CRITERION_LABELS[criterion]]
            scores.rows.append([*labels, *map(own, names), *beside(names[0])])
    labels = ["return", f"optimal: {_number(measures['optimal_return'])}"]
    scores.rows.append([*labels, *(own(f"return_{split}") for split in SPLITS), *beside("return_train")])
    return [gaps, scores]


def _number(value: float, sign: str = "") -> str:
    size = abs(value)
    digits = ".2e" if size >= 1e5 or 1e-12 < size < 1e-3 else ".1f" if round(size, 3) >= 100 else ".3f"
    return format(value, f"{sign}z{digits}")
