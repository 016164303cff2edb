"""A whole evaluation as text, as HTML for a notebook, and as a data frame."""

import textwrap
from collections.abc import Mapping
from html import escape
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.diagnosis import Diagnosis
from gengap.evaluation.scores.axes import AXES, CRITERION_LABELS, EPISODE_CRITERIA, GROUPS, MAIN_AXES, ScoreCell
from gengap.evaluation.scores.measure_names import describe_measure
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import Measurements
from gengap.evaluation.test_sets.grades import TestSetGrades
from gengap.observations import SPLITS
from gengap.tasks import Task
from gengap.text import number, percent

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 100
_NOTICEABLE = 0.02  # A gap in success.
_TEXT_COLUMNS = 2  # Labels; the columns after them hold numbers.
TEST_SET_GAP = "For a test set, the familiar side is the training task's test split."
_LEGEND = (
    "States count equally. A positive gap means worse on the held-out side. "
    "Random and constant are agents that ignore their observations."
)
_PLACES = {"train": "training", "test": "the test"}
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


class Rows(NamedTuple):
    """A table. One with no rows is not shown."""

    header: list[str]
    rows: list[list[str]]

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = (
            "  ".join(
                cell.ljust(width) if index < _TEXT_COLUMNS else cell.rjust(width)
                for index, (cell, width) in enumerate(zip(row, widths, strict=True))
            ).rstrip()
            for row in (self.header, *self.rows)
        )
        return "\n" + "\n".join(lines) + "\n"

    def html(self) -> str:
        def html_row(cells: list[str], tag: str) -> str:
            aligned = (("left" if index < _TEXT_COLUMNS else "right", cell) for index, cell in enumerate(cells))
            return "".join(f'<{tag} style="text-align: {side}">{escape(cell)}</{tag}>' for side, cell in aligned)

        body = "".join(f"<tr>{html_row(row, 'td')}</tr>" for row in self.rows)
        return f"<table><thead><tr>{html_row(self.header, 'th')}</tr></thead><tbody>{body}</tbody></table>"

    def __bool__(self) -> bool:
        return bool(self.rows)


class Paragraph(NamedTuple):
    """Sentences, after a `label` that a notebook shows in bold. An empty paragraph is not shown."""

    words: str = ""
    label: str = ""

    def text(self) -> str:
        whole = f"{self.label} {self.words}".strip()
        return textwrap.fill(whole, _WIDTH, subsequent_indent="  " * bool(self.label), break_on_hyphens=False)

    def html(self) -> str:
        return f"<p><strong>{escape(self.label)}</strong> {escape(self.words)}</p>"

    def __bool__(self) -> bool:
        return bool(self.words or self.label)


class Printout:
    """Paragraphs and tables: text in a terminal, and HTML that takes a notebook's own style."""

    def __init__(self, blocks: list[Paragraph | Rows]) -> None:
        self._blocks = [block for block in blocks if block]

    def __repr__(self) -> str:
        return "\n".join(block.text() for block in self._blocks).replace("\n\n\n", "\n\n")

    def _repr_html_(self) -> str:
        return "<div>" + "\n".join(block.html() for block in self._blocks) + "</div>"


class Summary(NamedTuple):
    """What is displayed of an evaluation."""

    table: ScoreTable
    diagnosis: Diagnosis | None
    findings: list[str]  # Short sentences that follow the diagnosis in both printouts, such as the probe's.
    measures: Measurements
    yardsticks: dict[str, dict[str, float]]
    notes: list[str]
    test_sets: Mapping[str, TestSetGrades]

    @property
    def task(self) -> Task:
        return self.table.task

    @property
    def is_sampled(self) -> bool:
        return not self.table.performance.exact or any(each.errors for each in self.test_sets.values())

    def own(self, name: str, signed: bool = False) -> str:
        """The agent's measure with its standard error, or nothing if it has none."""
        measures = self.measures
        return number(measures[name], signed=signed) + measures.margin(name) if name in measures else ""

    def beside(self, name: str, signed: bool = False) -> list[str]:
        """The same measure of each yardstick."""
        known = [each.get(name) if name in self.measures else None for each in self.yardsticks.values()]
        return ["" if value is None else number(value, signed=signed) for value in known]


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


def in_full(summary: Summary) -> Printout:
    """The diagnosis, then all the tables, then the notes."""
    findings = [_largest_gap(summary), str(summary.diagnosis or ""), *summary.findings]
    tables = [_gaps(summary), _scores(summary), _episodes(summary), _shifts(summary), _test_sets(summary)]
    notes = [Paragraph(note, "Note:") for note in summary.notes]
    return Printout(
        [Paragraph(label=title(summary)), *map(Paragraph, findings), *tables, Paragraph(_legend(summary)), *notes]
    )


def title(summary: Summary) -> str:
    task = summary.task
    corruption = f", corruption {task.corruption:g}" if task.corruption else ""
    unsound = "" if task.holdout.sound else " (unsound hold-out)"
    return f"{task.name} on {task.observation_model.name}, seed {task.seed}{corruption}{unsound}"


def _largest_gap(summary: Summary) -> str:
    """The largest clear gap in success, if any. Accuracy can hide it, as one wrong step may lose an episode."""
    measures = summary.measures
    gaps = {name: axis for axis in MAIN_AXES if (name := axis.measure("success")) in measures}
    clear = [name for name in gaps if measures[name] >= _NOTICEABLE + 2 * measures.standard_error(name)]
    if not clear:
        return ""
    axis = gaps[name := max(clear, key=measures.__getitem__)]
    return f"Success is {summary.own(name)} lower on {axis.held_out_words} than on {axis.familiar_words}."


def coverage(summary: Summary) -> str:
    """For an agent that played, a sentence on the share of the states that its scores cover."""
    table = summary.table
    if table.performance.was_asked:
        return ""
    splits = [split for split in _splits(summary) if split != "validation"]
    shares = {split: table.visited_share(Trial(split, table.plan.levels_of[split])) for split in splits}
    covered = " and ".join(f"{percent(share)} of those in {_PLACES[split]}" for split, share in shares.items() if share)
    return f"Accuracy and regret cover only the states that the agent visited{covered and ': '}{covered}."


def one_at_a_time(task: Task, has_shifts: bool) -> str:
    """Where the test changes two things at once, a sentence on why no gap has the test's own score on its side."""
    if not (task.levels.has_own("train") and task.levels.has_own("test")):
        return ""
    if task.has_observation_gap:
        return (
            "The observation gap is measured in training levels, and the level gap on training observations. The "
            "return lost to new observations is measured in test levels, so it can differ from the observation gap."
        )
    return "The shift gap is measured in the training levels." * has_shifts


def _splits(summary: Summary) -> list[str]:
    """Those that can have episodes. With no training levels, a split needs levels of its own."""
    levels = summary.task.levels
    return [split for split in SPLITS if levels.has_own("train") or levels.has_own(split)]


def _legend(summary: Summary) -> str:
    task, sentences = summary.task, [_LEGEND, *filter(None, [coverage(summary)])]
    if len(task.levels.seeds) > 1 and summary.table.plan.levels_of["validation"] == "train":
        sentences.append("There are no validation levels, so validation episodes are played in training levels.")
    if summary.test_sets:
        sentences.append(TEST_SET_GAP)
    if summary.is_sampled:
        sentences.append("Episodes were sampled, and ± gives a standard error.")
    if any(value < 1 for name, value in summary.measures.items() if name.startswith("ceiling_")):
        sentences.append("A ceiling is the best accuracy that any function of the observation can have.")
    if task.overlap is not None:
        sentences.append(f"Training levels show {task.overlap:.1%} of the test levels' states too.")
    if summary.table.shown_share is not None and task.has_observation_gap:
        sentences.append(f"The experience showed {summary.table.shown_share:.1%} of the training observations.")
    return " ".join(sentences)


def _gaps(summary: Summary) -> Rows:
    table = Rows(["Gap", "criterion", "agent", *summary.yardsticks], [])
    for criterion, axis in product(EPISODE_CRITERIA, MAIN_AXES):
        if (name := axis.measure(criterion)) in summary.measures:
            table.rows.append(
                [
                    axis.label.removesuffix(" gap"),
                    criterion,
                    summary.own(name, signed=True),
                    *summary.beside(name, signed=True),
                ]
            )
    for axis in AXES.values():
        for criterion in axis.headlines:
            name = axis.measure(criterion)
            if axis.kind != "part" and name in summary.measures:
                labels = [axis.label.removesuffix(" gap"), CRITERION_LABELS[criterion]]
                table.rows.append([*labels, summary.own(name, signed=True), *summary.beside(name, signed=True)])
    return table


def _scores(summary: Summary) -> Rows:
    by_split = summary.task.has_observation_gap
    table = Rows(["Score", "criterion", *(SPLITS if by_split else ["agent"]), *summary.yardsticks], [])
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


def _episodes(summary: Summary) -> Rows:
    table, own = Rows(["Episodes", "", *SPLITS, *summary.yardsticks], []), summary.own
    for name in ("return", "success"):
        if any(f"{name}_{split}" in summary.measures for split in SPLITS):
            table.rows.append(
                [name, "", *(own(f"{name}_{split}") for split in SPLITS), *summary.beside(f"{name}_test")]
            )
    optimal = [
        own(f"optimal_return_{split}") or own("optimal_return") * (split in _splits(summary)) for split in SPLITS
    ]
    table.rows.insert(1, ["optimal return", "", *optimal, *summary.beside("")])
    return table


def _shifts(summary: Summary) -> Rows:
    columns = {name: heading for name, heading in _SHIFT_COLUMNS.items() if name in summary.measures}
    rows = [
        [shift, "", *(summary.own(f"{name}@{shift}", signed="gap" in name) for name in columns)]
        for shift in summary.table.shifts
    ]
    return Rows(["Shift", "", *columns.values()], rows)


def columns_of(test_sets: Mapping[str, TestSetGrades]) -> dict[str, str]:
    """The measures that a table of test sets shows, with their headings."""
    measured = dict.fromkeys(name for each in test_sets.values() for name in each.values)
    follows = {name: name.replace("_", " ", 1) for name in measured if name.startswith("follows_")}
    return {name: heading for name, heading in _TEST_SET_COLUMNS.items() if name in measured} | follows


def _test_sets(summary: Summary) -> Rows:
    columns = columns_of(summary.test_sets)
    rows = [
        [test_set, "", *(summary.own(f"{name}@{test_set}", signed="_gap_" in name) for name in columns)]
        for test_set in summary.test_sets
    ]
    return Rows(["Test set", "", *columns.values()], rows)
