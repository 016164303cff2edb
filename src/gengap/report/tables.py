"""A task's tables of means: the gaps, the held-out scores, the paper's own gaps, and the other criteria."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gengap.report.blocks import Cell, Table
from gengap.report.captions import means_caption, tuning_caption, warnings_caption
from gengap.report.gaps import GAPS, TRAINING_ACCURACY, YARDSTICK_NAMES, Gap
from gengap.report.lines import Line, TaskLines
from gengap.report.numbers import estimate_cell, number, number_cell
from gengap.report.runs import seeds_cell

NO_RUNS = Cell("no run yet", tone="muted")
Columns = Sequence[tuple[Cell, str]]  # A heading, and the measure below it.

_IQM = " Where a few runs dominate a mean error, the interquartile mean (IQM) is given too."
_PAPER_GAPS: Columns = (
    (Cell("Observation gap", "accuracy"), "observation_gap_accuracy"),
    (Cell("Paper's state gap", "accuracy"), "paper_state_gap_accuracy"),
    (Cell("Its state part", "accuracy"), "state_gap_accuracy"),
    (Cell("Its observation part", "accuracy"), "held_out_state_observation_gap_accuracy"),
    (Cell("Held-out actions", "q MSE"), "q_mse_held_out_actions_train"),
    (Cell("Paper's action gap", "q MSE"), "paper_action_gap_q_mse"),
)
_OTHER_CRITERIA: Columns = tuple(
    (Cell(f"{axis.capitalize()} gap", label), f"{axis}_gap_{criterion}")
    for axis in ("observation", "state")
    for criterion, label in (("regret", "regret"), ("value_mse", "value MSE"), ("q_mse", "q MSE"))
)
_RETURNS: Columns = (
    (Cell("Training images", "return"), "return_train"),
    (Cell("Test images", "return"), "return_test"),
    (Cell("Optimal policy", "return"), "optimal_return"),
)


def mean_cell(line: Line, measure: str) -> Cell:
    """A line's mean over its interval, and below them the interquartile mean if a few runs blew up."""
    if not line.runs:
        return NO_RUNS
    cell = estimate_cell(line.mean(measure))
    return with_detail(cell, middle) if (middle := middle_text(line, measure)) else cell


def middle_text(line: Line, measure: str) -> str:
    """`IQM 3.10` if a few runs dominate the mean; else nothing."""
    middle = line.middle(measure) if line.blows_up(measure) else None
    return f"IQM {number(middle.value)}" if middle and math.isfinite(middle.value) else ""


def with_detail(cell: Cell, detail: str) -> Cell:
    """`cell` with one more line of detail."""
    return replace(cell, detail=f"{cell.detail}\n{detail}".strip())


def gap_cell(line: Line, gap: Gap) -> Cell:
    """A gap with the held-out score below it."""
    cell, score = mean_cell(line, gap.measure), line.mean(gap.held_out)
    return with_detail(cell, f"held out {number(score.value)}") if score and line.mean(gap.measure) else cell


def single_gap_cell(measures: Mapping[str, float], gap: Gap) -> Cell:
    """The same for a single set of measures."""
    cell = number_cell(measures.get(gap.measure))
    return with_detail(cell, f"held out {number(measures[gap.held_out])}") if gap.measure in measures else cell


def shown_gaps(measured: Sequence[Gap]) -> list[Gap]:
    """All three axes, measured or not, and the action axis's second criterion where it was measured."""
    return [gap for gap in GAPS if gap in measured or gap in GAPS[:3]]


def line_cell(line: Line) -> Cell:
    """The first cell of a line's row."""
    return Cell(line.marked_name, "trained on ground truth" if line.is_yardstick else "")


def gaps_table(task: TaskLines) -> Table:
    """Each line's gap on each axis."""
    gaps = shown_gaps(task.gaps)
    rows = [
        [line_cell(line), *(gap_cell(line, gap) for gap in gaps), mean_cell(line, TRAINING_ACCURACY), seeds_cell(line)]
        for line in task.lines
    ]
    rows += [
        [
            Cell(YARDSTICK_NAMES[name], tone="muted"),
            *(single_gap_cell(measures, gap) for gap in gaps),
            number_cell(measures.get(TRAINING_ACCURACY)),
            Cell(""),
        ]
        for name, measures in task.yardsticks.items()
    ]
    caption = (
        f"{means_caption(task.lines)} A positive gap means worse on the held-out side, whose own score is below it. "
        f"{tuning_caption({line.name: line.results for line in task.lines})}{_notes(task, rows)}"
    )
    has_policies = any(line.values("q_mse_seen_train") is None for line in task.agents)
    if has_policies and len(task.gaps) > 1 and not task.lines[0].regraded:
        caption += " An agent that gives only a policy is graded on all actions in seen states, not only the seen ones."
    columns = [Cell("Line"), *(gap.heading for gap in gaps), Cell("Training", "accuracy"), Cell("Seeds")]
    return Table(f"{task.title} gaps", f"Gaps on {task.marked_title}", columns, rows, caption)


def further_tables(task: TaskLines) -> list[Table]:
    """The held-out scores with their intervals, the paper's gaps, the other criteria, and returns."""
    held_out = [(gap.held_out_heading, gap.held_out) for gap in task.gaps]
    weighted = any(line.mean(f"{TRAINING_ACCURACY}_experience") for line in task.finished)
    paper = [(heading, measure + "_experience" * weighted) for heading, measure in _PAPER_GAPS]
    paper_note = (
        " Seen states count by their share of the agent's experience, as in the paper."
        if weighted
        else " These agents recorded no experience, so all states count equally, where the paper weights them by it."
    )
    if task.summary["held_out_states"]:
        paper_note += (
            " The paper's state gap sets held-out states on test images against seen states on training images, so it "
            "is the sum of a state part and an observation part."
        )
    if task.summary["held_out_actions"]:
        paper_note += " Its action gap sets test images against training images, both on held-out actions."
    return_note = (
        " The exact undiscounted return over 100 steps of the greedy policy, or of the one that an agent gives. "
        "It is free to take any action."
    )
    tables = [
        _means(task, "Held-out scores", held_out, " Higher accuracy is better, and lower errors."),
        _means(task, "The paper's gaps", paper, paper_note),
        _means(task, "Gaps by other criteria", _OTHER_CRITERIA, ""),
        _means(task, "Returns", _RETURNS, return_note),
    ]
    return [table for table in tables if len(table.columns) > 1]


def _means(task: TaskLines, title: str, columns: Columns, note: str) -> Table:
    columns = [(heading, measure) for heading, measure in columns if any(line.mean(measure) for line in task.finished)]
    rows = [[line_cell(line), *(mean_cell(line, measure) for _, measure in columns)] for line in task.finished]
    rows += [
        [Cell(YARDSTICK_NAMES[name], tone="muted"), *(number_cell(measures.get(measure)) for _, measure in columns)]
        for name, measures in task.yardsticks.items()
        if any(measure in measures for _, measure in columns)
    ]
    headings = [Cell("Line"), *(heading for heading, _ in columns)]
    caption = means_caption(task.lines) + note + _notes(task, rows)
    return Table(f"{task.title} {title}", f"{title} on {task.marked_title}", headings, rows, caption)


def _notes(task: TaskLines, rows: Sequence[Sequence[Cell]]) -> str:
    blown_up = any("IQM" in cell.detail for row in rows for cell in row[1:])
    return warnings_caption(task.lines) + _IQM * blown_up
