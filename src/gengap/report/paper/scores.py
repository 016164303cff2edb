"""Final scores line by line: the tables under the figures, the overview, and the parts of the paper's state gap."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from gengap.evaluation import describe_measure
from gengap.report.blocks import Cell, Figure, Panel, Table
from gengap.report.curves import diverged_caption, seed_span
from gengap.report.intervals import IntervalRow, interval_panel
from gengap.report.maps import StateMap, state_panel
from gengap.report.numbers import estimate_cell, number_cell
from gengap.report.paper import wording
from gengap.report.paper.claims import Experiment
from gengap.report.paper.figures import style_of
from gengap.report.paper.lines import ACTIONS, CORRIDOR, ROOMS, PaperLine, PaperLines

STATE_GAP_PARTS = ("paper_state_gap_accuracy", "state_gap_accuracy", "held_out_state_observation_gap_accuracy")

_YARDSTICKS = {"random": "random policy", "constant": "best constant"}
_ROOMS = (ROOMS, ROOMS._replace(regime="online"))
# An experiment, its gap, the score on the gap's held-out side, that side's name, and the unit of both.
_HEADLINES = (
    (CORRIDOR, "observation_gap_accuracy", "accuracy_seen_test", "Test images", "accuracy"),
    (ROOMS, "state_gap_accuracy", "accuracy_held_out_states_train", "Held-out states", "accuracy"),
    (ACTIONS, "action_gap_q_mse", "q_mse_held_out_actions_train", "Held-out actions", "squared error"),
)


def score_table(
    name: str,
    lines: PaperLines,
    experiments: Sequence[Experiment],
    measures: Sequence[str],
    title: str,
) -> Table:
    """Each line's final `measures`, above those of agents that learned nothing."""
    has_gaps = any(describe_measure(measure).is_gap for measure in measures)
    shown = [line for experiment in experiments for line in lines.of(experiment)]
    returns = describe_measure(measures[0]).criterion == "return"
    rows: list[list[str | Cell]] = []
    for experiment in experiments:
        place = f"{experiment.task}, {experiment.regime}" if len(experiments) > 1 else ""
        for line in lines.of(experiment):
            scores = [estimate_cell(line.summary(measure)) for measure in measures]
            rows.append([Cell(wording.marked(line) if has_gaps else line.label, place), *scores, _seeds(line)])
    for task, line in {line.experiment.task: line for line in shown}.items():
        place = task if len(experiments) > 1 else ""
        if returns:
            optimum = number_cell(line.summary("optimal_return").value)
            rows.append([Cell("optimal policy", place, "muted"), *[optimum] * len(measures), ""])
        for key, label in _YARDSTICKS.items():
            yardstick = line.results.yardsticks.get(key, {})
            rows.append([Cell(label, place, "muted"), *(number_cell(yardstick.get(each)) for each in measures), ""])
    errors = any(describe_measure(measure).is_error for measure in measures)
    caption = wording.joined(
        "Means over seeds with 95% t intervals" + ("; errors are medians, with 95% intervals." if errors else "."),
        "" if returns else wording.WEIGHTS,
        "The random policy and the best constant ignore their observations"
        + ("." if returns else ", and count all states equally."),
        wording.guard_caption(shown) if has_gaps else "",
    )
    columns: list[str | Cell] = ["Line", *map(_heading, measures), Cell("Seeds", "diverged")]
    where = str(experiments[0]) if len(experiments) == 1 else "corrupted labels"
    return Table(name, f"{title}: {where}", columns, rows, caption)


def overview_figure(lines: PaperLines) -> Figure:
    """The three gaps, offline, each above its held-out score."""
    columns = [each for each in _HEADLINES if lines.of(each[0])]
    gaps, scores = [], []
    for experiment, gap, score, held_out, unit in columns:
        title = f"{wording.capital(wording.MEASURES[gap])} ({experiment.task})"
        gaps.append(_interval_panel(title, lines, experiment, gap, f"gap in {unit}", 0.0))
        constants = (line.results.yardsticks.get("constant", {}).get(score) for line in lines.of(experiment))
        constant = next((value for value in constants if value is not None), None)
        scores.append(_interval_panel(f"{held_out} ({experiment.task})", lines, experiment, score, unit, constant))
    caption = (
        "Offline, at the final checkpoint. A gap is how much worse a line does on what was held out. The held-out "
        "score itself follows; its dashed line is the best constant action or value, which learns nothing and counts "
        "all states equally. Dots are means for accuracy and medians for errors, and bars their 95% intervals."
    )
    caption += _evidence([line for experiment, *_ in columns for line in lines.of(experiment)])
    return Figure("overview", "The three gaps", [*gaps, *scores], caption, columns=max(2, len(columns)))


def state_gap_figure(lines: PaperLines) -> Figure:
    """The paper's state gap, and the two parts that add up to it."""
    titles = ("Paper's state gap", "Its state part", "Its observation part")
    panels = [
        _interval_panel(f"{title}: {experiment.regime}", lines, experiment, measure, "gap in accuracy", 0.0)
        for experiment in _ROOMS
        if lines.of(experiment)
        for title, measure in zip(titles, STATE_GAP_PARTS, strict=True)
    ]
    shown = [line for experiment in _ROOMS for line in lines.of(experiment)]
    ends = [0.0, *(end for line in shown for measure in STATE_GAP_PARTS for end in line.summary(measure)[:3])]
    low, high = max(-1.0, np.nanmin(ends)), min(1.0, np.nanmax(ends))
    panels = [replace(panel, draw=partial(_draw_within, panel, (low - 0.04, high + 0.04))) for panel in panels]
    caption = (
        "The paper compares held-out states on test images with seen states on training images, which changes two "
        "things at once. The state part changes only the states, on training images: it is our state gap. The "
        "observation part changes only the images, in the held-out states. In every run the two add up to the paper's "
        "gap. Dots are means at the final checkpoint, and bars their 95% t intervals."
    )
    caption += _evidence(shown)
    return Figure("state-gap-parts", "The paper's state gap in two parts: four-rooms", panels, caption)


def state_maps(lines: PaperLines) -> Figure | None:
    """Where in four-rooms the plain agents go wrong."""
    shown = [line for experiment in _ROOMS for line in lines.agents(experiment) if line.results.state_accuracy]
    if not shown:
        return None
    layout = StateMap.from_summary(shown[0].results.task_summary)
    panels = [
        state_panel(
            f"{line.label}, {line.experiment.regime}",
            layout,
            line.results.state_accuracy["train"].mean(axis=0),
            "accuracy",
        )
        for line in shown
    ]
    seeds = seed_span([line.seeds for line in shown])
    caption = f"Final accuracy on training images, the mean over {seeds}. {layout.key()}"
    return Figure("state-accuracy", "Accuracy state by state: four-rooms", panels, caption, columns=2)


def _interval_panel(
    title: str, lines: PaperLines, experiment: Experiment, measure: str, unit: str, reference: float | None
) -> Panel:
    rows = [IntervalRow(wording.marked(line), line.summary(measure), style_of(line)) for line in lines.of(experiment)]
    return interval_panel(title, rows, unit, reference, log=describe_measure(measure).is_error)


def _draw_within(panel: Panel, limits: tuple[float, float], axes: Axes) -> None:
    """Parts of one sum are compared by eye, so their panels share a scale."""
    panel.draw(axes)
    axes.set_xlim(*limits)


def _heading(measure: str) -> Cell:
    """A measure's name on several lines, to keep its column narrow."""
    first, _, rest = wording.capital(wording.MEASURES[measure]).partition(" ")
    return Cell(first, rest.replace(", ", ",\n"))


def _seeds(line: PaperLine) -> Cell:
    return Cell(str(line.seeds), str(line.diverged))


def _evidence(shown: Sequence[PaperLine]) -> str:
    if not shown:
        return " No run has finished."
    frames = {f"{line.label} ({line.experiment})": line.results.frame for line in shown}
    seeds = seed_span([line.seeds for line in shown])
    settings = "Its learning rate is in the captions of the numbered figures."
    return " " + wording.joined(
        wording.WEIGHTS, f"Each line has {seeds}.", settings, wording.guard_caption(shown), diverged_caption(frames)
    )
