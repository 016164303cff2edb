"""An evaluation as text, as HTML for a notebook, and as a data frame."""

import textwrap
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from gengap.evaluation.measures import AXES, CRITERION_LABELS, ROW_CRITERIA, ROW_LABELS, describe_measure
from gengap.tasks.streams import SPLITS

if TYPE_CHECKING:
    import pandas as pd

    from gengap.evaluation.result import Evaluation

_NOT_MEASURED = "not measured"
_TEXT_COLUMNS = 2  # Labels; the columns after them hold numbers.
_GAPS = (("observation", "accuracy"), ("state", "accuracy"), ("action", "q_mse"), ("action", "false_choice"))
_PAPER_GAPS = (("paper_state", "accuracy"), ("paper_action", "q_mse"))
_LEGEND = (
    "States count equally. A positive gap means worse on the held-out side. "
    "Random and constant are agents that ignore their observations."
)


class _Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def notes(result: "Evaluation", mixes_axes: bool, repeatable: bool) -> list[str]:
    """The caveats that apply to `result`."""
    found = list(result.task.holdout.notes)
    if not result.task.holdout.sound:
        found.append("The hold-out is unsound: even a perfect learner would not find q*, so gaps include that error.")
    if not repeatable:
        found.append(
            "q gave different values for the same observations. If dropout is on, pass the module itself "
            "or put it in evaluation mode."
        )
    if mixes_axes:
        found.append(
            "A policy is graded on all actions, so choosing one it never took also lowers its scores in seen states. "
            "Pass values or logits as q to keep the axes apart."
        )
    if result.missed_states:
        found.append(f"The experience misses {_listed(result.missed_states, 'seen state')}.")
    if result.missed_actions:
        found.append(
            f"The experience misses {_listed(result.missed_actions, 'seen (state, action) pair')}. "
            "What it misses is still graded as seen."
        )
    return found


def to_frame(result: "Evaluation") -> "pd.DataFrame":
    """The measures in long form, indexed by name."""
    import pandas as pd

    yardsticks = result.yardsticks()
    columns = ("kind", "criterion", "axis", "row", "split", "weights")
    records = {
        name: {
            **{column: getattr(describe_measure(name), column) for column in columns},
            "value": value,
            **{agent: measures.get(name, float("nan")) for agent, measures in yardsticks.items()},
            "sound": result.task.holdout.sound,
        }
        for name, value in result.measures().items()
    }
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("measure")


def to_text(result: "Evaluation") -> str:
    """The gaps, the score table and the notes, in aligned columns."""
    parts = [_title(result)]
    for header, rows in _tables(result):
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = (
            "  ".join(
                cell.ljust(width) if index < _TEXT_COLUMNS else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in (header, *rows)
        )
        parts.append("\n".join(lines))
    paragraphs = (_LEGEND, *(f"Note: {note}" for note in result.notes))
    parts.append("\n".join(textwrap.fill(paragraph, 80) for paragraph in paragraphs))
    return "\n\n".join(parts)


def to_html(result: "Evaluation") -> str:
    """The same as `to_text`, in tables that take the notebook's own style."""

    def html_row(cells: list[str], tag: str) -> str:
        aligned = (("left" if index < _TEXT_COLUMNS else "right", cell) for index, cell in enumerate(cells))
        return "".join(f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>' for side, cell in aligned)

    parts = [f"<p><strong>{escape(_title(result))}</strong></p>"]
    for header, rows in _tables(result):
        body = "".join(f"<tr>{html_row(row, 'td')}</tr>" for row in rows)
        parts.append(f"<table><thead><tr>{html_row(header, 'th')}</tr></thead><tbody>{body}</tbody></table>")
    parts.append(f"<p>{escape(_LEGEND)}</p>")
    parts += [f"<p><strong>Note:</strong> {escape(note)}</p>" for note in result.notes]
    return "<div>" + "\n".join(parts) + "</div>"


def _title(result: "Evaluation") -> str:
    task = result.task
    corruption = f", corruption {task.corruption:g}" if task.corruption else ""
    unsound = "" if task.holdout.sound else " (unsound hold-out)"
    return f"{task.name} on {task.dataset.name}, seed {task.seed}{corruption}{unsound}"


def _tables(result: "Evaluation") -> list[_Table]:
    measures, yardsticks = result.measures(), result.yardsticks()

    def beside(name: str, sign: str = "") -> list[str]:
        return [
            _number(other[name], sign) if name in other and name in measures else "" for other in yardsticks.values()
        ]

    def own(name: str, sign: str = "") -> str:
        return _number(measures[name], sign) if name in measures else _NOT_MEASURED

    gaps = _Table(["Gap", "criterion", "agent", *yardsticks], [])
    for axis, criterion in (*_GAPS, *_PAPER_GAPS):
        name = f"{axis}_gap_{criterion}"
        if name in measures or (axis, criterion) in _GAPS:
            label = AXES[axis].label.removesuffix(" gap")
            gaps.rows.append([label, CRITERION_LABELS[criterion], own(name, "+"), *beside(name, "+")])

    scores = _Table(["Score", "criterion", *SPLITS, *yardsticks], [])
    for row, criteria in ROW_CRITERIA.items():
        measured = [criterion for criterion in criteria if f"{criterion}_{row}_train" in measures]
        for index, criterion in enumerate(measured):
            cells = [own(f"{criterion}_{row}_{split}") for split in SPLITS]
            labels = ["" if index else ROW_LABELS[row], CRITERION_LABELS[criterion]]
            scores.rows.append([*labels, *cells, *beside(f"{criterion}_{row}_train")])
    labels = ["return", f"optimal: {_number(result.optimal_return)}"]
    scores.rows.append([*labels, *(own(f"return_{split}") for split in SPLITS), *beside("return_train")])
    return [gaps, scores]


def _number(value: float, sign: str = "") -> str:
    size = abs(value)
    digits = ".2e" if size >= 1e5 or 1e-12 < size < 1e-3 else ".1f" if round(size, 3) >= 100 else ".3f"
    return format(value, f"{sign}z{digits}")


def _listed(items: Sequence[object], noun: str) -> str:
    more = f" and {len(items) - 6:,} more" if len(items) > 6 else ""
    return f"{len(items):,} {noun}{'s' * (len(items) > 1)}: {', '.join(map(str, items[:6]))}{more}"
