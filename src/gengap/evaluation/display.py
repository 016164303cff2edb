"""An evaluation as text, as HTML for a notebook, and as a data frame."""

import textwrap
from collections.abc import Mapping
from html import escape
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.scores.axes import AXES, CRITERION_LABELS, EPISODE_CRITERIA, GROUPS, MAIN_AXES, ScoreCell
from gengap.evaluation.scores.measure_names import describe_measure
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import Measurements
from gengap.evaluation.test_sets.grades import TestSetGrades
from gengap.observations import SPLITS
from gengap.tasks import Task

if TYPE_CHECKING:
    import pandas as pd

_NOT_MEASURED = "not measured"
_NOTICEABLE = 0.02  # A gap in success.
_TEXT_COLUMNS = 2  # Labels; the columns after them hold numbers.
_LEGEND = (
    "States count equally. A positive gap means worse on the held-out side. "
    "Random and constant are agents that ignore their observations."
)
_SHIFT_COLUMNS = {
    "accuracy_seen_shifted": "accuracy",
    "shift_gap_accuracy": "gap",
    "accuracy_test_levels_shifted": "in test levels",
    "return_shifted": "return",
    "success_shifted": "success",
}

_TEST_SET_COLUMNS = {
    "success_test_set": "success",
    "distribution_gap_success": "gap",
    "accuracy_test_set": "accuracy",
    "return_test_set": "return",
    "optimal_return_test_set": "optimal",
}


class _Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


class Summary(NamedTuple):
    """What is displayed of an evaluation."""

    table: ScoreTable
    findings: list[str]  # The diagnosis and the probe, where there is one.
    measures: Measurements
    yardsticks: dict[str, dict[str, float]]
    notes: list[str]
    test_sets: Mapping[str, TestSetGrades]

    @property
    def task(self) -> Task:
        return self.table.task

    def own(self, name: str, sign: str = "") -> str:
        """The agent's measure with its standard error, or nothing if it has none."""
        return _number(self.measures[name], sign) + self.measures.margin(name) if name in self.measures else ""

    def beside(self, name: str, sign: str = "") -> list[str]:
        """The same measure of each yardstick."""
        measured = name in self.measures
        return [_number(each[name], sign) if measured and name in each else "" for each in self.yardsticks.values()]


def to_frame(summary: Summary) -> "pd.DataFrame":
    """The measures in long form, indexed by name."""
    import pandas as pd

    columns = ("kind", "criterion", "axis", "group", "split", "weights", "cause", "shift", "test_set")
    records = {
        name: {
            **{column: getattr(describe_measure(name), column) for column in columns},
            "value": value,
            "standard_error": summary.measures.standard_error(name),
            **{agent: measures.get(name, float("nan")) for agent, measures in summary.yardsticks.items()},
            "sound": summary.task.holdout.sound,
        }
        for name, value in summary.measures.items()
    }
    return pd.DataFrame.from_dict(records, orient="index").rename_axis("measure").rename(columns={"group": "row"})


def to_text(summary: Summary) -> str:
    """The diagnosis, then the tables in aligned columns, then the notes."""
    parts = [_title(summary), *(textwrap.fill(finding, 80) for finding in _findings(summary))]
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
    parts += [f"<p>{escape(finding)}</p>" for finding in _findings(summary)]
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


def _findings(summary: Summary) -> list[str]:
    """The largest clear gap in success comes first. Accuracy can hide it, as one wrong step may lose an episode."""
    measures = summary.measures
    gaps = {name: axis for axis in MAIN_AXES if (name := axis.measure("success")) in measures}
    clear = [name for name in gaps if measures[name] >= _NOTICEABLE + 2 * measures.standard_error(name)]
    if not clear:
        return summary.findings
    axis = gaps[name := max(clear, key=measures.__getitem__)]
    lead = f"Success is {summary.own(name)} lower on {axis.held_out_words} than on {axis.familiar_words}."
    return [lead, *summary.findings]


def _legend(summary: Summary) -> str:
    task, sentences = summary.task, [_LEGEND]
    if not summary.table.performance.was_asked:
        shares = {
            split: summary.table.visited_share(Trial(split, summary.table.plan.levels_of[split])) for split in SPLITS
        }
        covered = ", ".join(f"{share:.0%} in {split}" for split, share in shares.items() if share)
        sentences.append(f"The agent's scores cover the states that it visited{covered and ': '}{covered}.")
    if summary.test_sets:
        sentences.append("A test set's gap is against the task's own test.")
    if not summary.table.performance.exact or any(each.errors for each in summary.test_sets.values()):
        sentences.append("Episodes were sampled, and ± gives a standard error.")
    if any(value < 1 for name, value in summary.measures.items() if name.startswith("ceiling_")):
        sentences.append("A ceiling is the best accuracy that any function of the observation can have.")
    if task.overlap is not None:
        sentences.append(f"Training levels show {task.overlap:.1%} of the test levels' states too.")
    if summary.table.shown_share is not None and task.has_observation_gap:
        sentences.append(f"The experience showed {summary.table.shown_share:.1%} of the training images.")
    return " ".join(sentences)


def _tables(summary: Summary) -> list[_Table]:
    tables = [_gaps(summary), _scores(summary), _episodes(summary), _shifts(summary), _test_sets(summary)]
    return [table for table in tables if table.rows]


def _gaps(summary: Summary) -> _Table:
    table = _Table(["Gap", "criterion", "agent", *summary.yardsticks], [])
    for criterion, axis in product(EPISODE_CRITERIA, MAIN_AXES):
        if (name := axis.measure(criterion)) in summary.measures:
            table.rows.append(
                [axis.label.removesuffix(" gap"), criterion, summary.own(name, "+"), *summary.beside(name, "+")]
            )
    for axis in AXES.values():
        for criterion in axis.headlines:
            name = axis.measure(criterion)
            if axis.kind == "main" or (axis.kind == "paper" and name in summary.measures):
                labels = [axis.label.removesuffix(" gap"), CRITERION_LABELS[criterion]]
                table.rows.append([*labels, summary.own(name, "+") or _NOT_MEASURED, *summary.beside(name, "+")])
    return table


def _scores(summary: Summary) -> _Table:
    by_split = summary.task.has_observation_gap
    table = _Table(["Score", "criterion", *(SPLITS if by_split else ["agent"]), *summary.yardsticks], [])
    for group in GROUPS.values():
        cells = [ScoreCell(group.name, split) for split in (SPLITS if by_split else group.splits[:1])]
        label = group.label
        for criterion in group.criteria:
            names = [cell.measure(criterion) for cell in cells]
            if first := next((name for name in names if name in summary.measures), None):
                table.rows.append(
                    [label, CRITERION_LABELS[criterion], *map(summary.own, names), *summary.beside(first)]
                )
                label, ceilings = "", [f"ceiling_{name}" for name in names]
                if any(summary.measures.get(name, 1) < 1 for name in ceilings):
                    table.rows.append(["", "its ceiling", *map(summary.own, ceilings), *summary.beside("")])
    return table


def _episodes(summary: Summary) -> _Table:
    table, own = _Table(["Episodes", "", *SPLITS, *summary.yardsticks], []), summary.own
    for name in ("return", "success"):
        if any(f"{name}_{split}" in summary.measures for split in SPLITS):
            table.rows.append(
                [name, "", *(own(f"{name}_{split}") for split in SPLITS), *summary.beside(f"{name}_test")]
            )
    optimal = [own(f"optimal_return_{split}") or own("optimal_return") for split in SPLITS]
    table.rows.insert(1, ["optimal return", "", *optimal, *summary.beside("")])
    return table


def _shifts(summary: Summary) -> _Table:
    columns = {name: heading for name, heading in _SHIFT_COLUMNS.items() if name in summary.measures}
    rows = [
        [shift, "", *(summary.own(f"{name}@{shift}", "+" * ("gap" in name)) for name in columns)]
        for shift in summary.table.shifts
    ]
    return _Table(["Shift", "", *columns.values()], rows)


def columns_of(test_sets: Mapping[str, TestSetGrades]) -> dict[str, str]:
    """The measures that a table of test sets shows, with their headings."""
    measured = dict.fromkeys(name for each in test_sets.values() for name in each.values)
    follows = {name: name.replace("_", " ", 1) for name in measured if name.startswith("follows_")}
    return {name: heading for name, heading in _TEST_SET_COLUMNS.items() if name in measured} | follows


def _test_sets(summary: Summary) -> _Table:
    columns = columns_of(summary.test_sets)
    rows = [
        [test_set, "", *(summary.own(f"{name}@{test_set}", "+" * ("_gap_" in name)) for name in columns)]
        for test_set in summary.test_sets
    ]
    return _Table(["Test set", "", *columns.values()], rows)


def _number(value: float, sign: str = "") -> str:
    size = abs(value)
    digits = ".2e" if size >= 1e5 or 1e-12 < size < 1e-3 else ".1f" if round(size, 3) >= 100 else ".3f"
    return format(value, f"{sign}z{digits}")
