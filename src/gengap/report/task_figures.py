"""A task's figures: its gaps side by side, its learning curves, and its map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gengap.report.blocks import Figure, Panel
from gengap.report.captions import means_caption, tuning_caption, warnings_caption
from gengap.report.curves import Curve, band_caption, curve_panels, step_label
from gengap.report.gaps import ACTION, ACTION_CHOICE, GAPS, OBSERVATION, STATE, TRAINING_ACCURACY
from gengap.report.intervals import IntervalRow, interval_panel
from gengap.report.lines import Line, TaskLines
from gengap.report.maps import StateMap, state_panel
from gengap.report.style import MAX_CURVES

_MAX_GAP_ROWS = 12
_MAX_CURVE_FIGURES = 3
_MAX_MAPS = 3


def gaps_figure(tasks: Sequence[TaskLines]) -> Figure | None:
    """A panel for each axis, across tasks; None where there are too many lines to take in."""
    panels = []
    for gap in GAPS[:3]:
        measured = [(task, line) for task in tasks for line in task.finished if line.mean(gap.measure)]
        if gap == ACTION and any(ACTION_CHOICE in t.gaps and not x.mean(gap.measure) for t in tasks for x in t.agents):
            gap = ACTION_CHOICE  # The one criterion that every agent has.
            measured = [(task, line) for task in tasks for line in task.finished if line.mean(gap.measure)]
        if len(measured) > _MAX_GAP_ROWS:
            return None
        rows = [
            IntervalRow(
                f"{line.marked_name}, {task.marked_title}" if len(tasks) > 1 else line.marked_name,
                line.mean(gap.measure),
                line.style,
            )
            for task, line in measured
        ]
        if rows:
            panels.append(interval_panel(gap.heading.text, rows, f"gap in {gap.criterion_label}"))
    lines = [line for task in tasks for line in task.finished]
    caption = f"{means_caption(lines)} To the right of 0 is worse on the held-out side.{warnings_caption(lines)}"
    title = f"The gaps on {tasks[0].marked_title}" if len(tasks) == 1 else "The gaps"
    return Figure("gaps", title, panels, caption) if panels else None


def curve_figures(task: TaskLines) -> list[Figure]:
    """Learning curves, a few lines to a figure. Lines whose steps count different things never share one."""
    by_unit: dict[str, list[Line]] = {}
    for line in task.finished:
        by_unit.setdefault(step_label(line.results.settings.get("regime")), []).append(line)
    parts = [
        (unit, lines[first : first + MAX_CURVES])
        for unit, lines in by_unit.items()
        for first in range(0, len(lines), MAX_CURVES)
    ]
    drawn = parts[:_MAX_CURVE_FIGURES]
    shown = sum(len(lines) for _, lines in drawn)
    cut = f" Curves are drawn for {shown} of this task's {len(task.finished):,} lines." if drawn != parts else ""
    return [_curve_figure(task, lines, unit, cut) for unit, lines in drawn]


def _curve_figure(task: TaskLines, lines: list[Line], unit: str, note: str) -> Figure:
    def curves(measure: str) -> list[Curve]:
        return [Curve.of_runs(line.results.frame, measure, line.style) for line in lines]

    accuracies = {
        "Seen states, training images": curves(TRAINING_ACCURACY),
        "Seen states, test images": curves(OBSERVATION.held_out),
    }
    if STATE in task.gaps:
        accuracies["Held-out states, training images"] = curves(STATE.held_out)
    panels = curve_panels(accuracies, unit, "accuracy", limits=(0, 1))
    if len(task.gaps) == 1:
        gap = {"Observation gap": curves(OBSERVATION.measure)}
        panels += curve_panels(gap, unit, "gap in accuracy", references=[0.0])
    if ACTION in task.gaps:
        errors = {"Seen actions": curves("q_mse_seen_train"), "Held-out actions": curves(ACTION.held_out)}
        titled = {f"{title}, training images": each for title, each in errors.items()}
        panels += curve_panels(titled, unit, "q MSE", errors=True)
    if ACTION_CHOICE in task.gaps:
        choices = {"Held-out actions, training images": curves(ACTION_CHOICE.held_out)}
        panels += curve_panels(choices, unit, "false-choice rate", rates=True, references=[0.0])
    bands = band_caption({line.name: line.results.frame for line in lines}, unbounded=ACTION in task.gaps)
    caption = f"{bands} {tuning_caption({line.name: line.results for line in lines})}{note}"
    legend = [(line.name, line.style) for line in lines]
    return Figure(f"{task.title} curves", f"Learning curves on {task.marked_title}", panels, caption, legend)


def map_figure(task: TaskLines) -> Figure | None:
    """Each state's accuracy on training and on test images, for the first few lines."""
    layout = StateMap.from_summary(task.summary)
    redrawn = task.lines[0].holds_out_by_seed
    if redrawn:
        layout = replace(layout, held_out=np.zeros_like(layout.held_out))
    lines = [line for line in task.finished if line.results.state_accuracy][:_MAX_MAPS]
    panels: list[Panel] = [
        state_panel(f"{line.name}, {words}", layout, _graded_mean(line.results.state_accuracy[split]), "accuracy")
        for line in lines
        for split, words in (("train", "training images"), ("test", "test images"))
        if split in line.results.state_accuracy
    ]
    if not panels:
        return None
    cut = f" The first {len(lines)} lines are drawn." if len(lines) < len(task.finished) else ""
    caption = f"Each state's accuracy at the final checkpoint, averaged over seeds. {layout.key()}{cut}"
    caption += " Each seed draws its own hold-out, so a state may be seen in some and held out in others." * redrawn
    title = f"Accuracy in each state of {task.marked_title}"
    return Figure(f"{task.title} map", title, panels, caption.strip(), columns=2)


def _graded_mean(accuracy: NDArray[np.float64]) -> NDArray[np.float64]:
    """[runs, states] to each state's mean over the runs that graded it."""
    return np.ma.masked_invalid(accuracy).mean(axis=0).filled(np.nan)
