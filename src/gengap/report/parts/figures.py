"""Plots as panels and figures: their sizes, titles and captions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gengap.evaluation import CAUSES
from gengap.plot import shifts, waterfall
from gengap.plot.bands import Scale, curve_scale, curves, learning_curves
from gengap.plot.causes import loss_measure, mean_diagnosis, shift_cost, worst_shift
from gengap.plot.gallery import Gallery, pictures
from gengap.plot.intervals import gaps, row_label
from gengap.plot.maps import StateMap, draw_states
from gengap.plot.mdp import CHAIN_SIZE, draw_mdp, mdp_shape
from gengap.plot.measures import TRAINING_ACCURACY, held_out, meaning_of, subject
from gengap.plot.numbers import capital
from gengap.plot.policies import Sheet
from gengap.plot.scores import Scores, common_gaps
from gengap.plot.sources import lines_of
from gengap.plot.strengths import shifts_by_kind
from gengap.plot.style import N_COLOURS, PANEL_WIDTH, patch
from gengap.report.differences import AgainstFirst, ranks
from gengap.report.document.blocks import Figure, Panel
from gengap.report.lines import ReportLine, TaskLines
from gengap.report.parts.captions import GAP, basis, joined, marks, seed_span, terms, tuning
from gengap.report.parts.tables import extras
from gengap.statistics import interquartile_mean
from gengap.tasks import Task, make_task

_MAX_GAP_ROWS = 14
_MAX_RANKED_ROWS = 24
_MAX_CURVE_FIGURES = 3
_MAX_MAPS = 3
_MAX_EXTRAS = 6
_MAX_DIAGNOSED = 4
WATERFALL = (
    "The return is the sum of an episode's rewards. Each bar is the test return that is lost to one cause. The causes "
    "are added one at a time from the top, so each bar is the extra loss once the causes above it are present."
)


def interval_panel(lines: Sequence[Scores], measure: str, title: str = "", **options: Any) -> Panel:
    """A row for each line. `options` are those of `plot.gaps`."""
    row_height = 0.2 + 0.11 * max((row_label(line.marked_name).count("\n") for line in lines), default=0)
    draw = partial(gaps, lines, measure=measure, **options)
    return Panel(title or capital(subject(measure)), draw, height=0.7 + row_height * max(len(lines), 2))


def curve_panels(panels: Mapping[str, tuple[Sequence[Scores], str]]) -> list[Panel]:
    """For each title, some lines and their measure. The panels share a scale, unless they show errors."""
    measure = next(iter(panels.values()))[1]

    @cache
    def scale() -> Scale | None:
        if meaning_of(measure).is_error:
            return None
        found = [learning_curves(*each) for each in panels.values()]
        return curve_scale([curve for drawn, _ in found for curve in drawn], measure, found[0][1])

    def draw(lines: Sequence[Scores], measure: str, ax: Axes) -> None:
        curves(lines, ax, measure=measure, scale=scale(), legend=False)

    return [Panel(title, partial(draw, *each)) for title, each in panels.items()]


def curves_caption(lines: Sequence[ReportLine], measures: Sequence[str]) -> str:
    counts = [line.runs for line in lines]
    return joined(
        f"Curves are means over {seed_span(counts)}, and bands their 95% t intervals." * (max(counts) > 1),
        "Each curve is one seed." * (max(counts) == 1),
        "Each panel of errors has its own scale. A hollow triangle at its edge marks a mean beyond it, and a thin line "
        "then gives the median; a three-pointed mark is a band that is cut."
        * any(meaning_of(measure).is_error for measure in measures),
        marks(lines),
        tuning(lines),
    )


def state_panel(title: str, state_map: StateMap, values: NDArray[np.float64], label: str, **options: Any) -> Panel:
    """`values` [states] on the map."""
    return Panel(
        title, partial(draw_states, state_map=state_map, values=values, label=label, **options), _height(state_map, 2.7)
    )


def mdp_panel(title: str, task: Task) -> Panel:
    draw, shape = partial(draw_mdp, task=task), mdp_shape(task)
    if shape == "chain":
        return Panel(title, draw, *CHAIN_SIZE)
    return Panel(title, draw, _height(StateMap.from_summary(task.summary()), 3.2) if shape == "grid" else 3.3)


def sheet_panel(title: str, draw: Callable[[Any], object], task: Task, level: int | None) -> Panel:
    """A panel for a map or a level. A level's stages need more width, and states that face four ways larger cells."""
    if (sheet := Sheet.of(task, level)) is None:
        return Panel(title, draw, 2.2)
    rows, columns = sheet.tiles.shape
    cell = 0.55 if sheet.facing is not None else 0.21 * task.levels.is_family
    width = float(np.clip(cell * columns, PANEL_WIDTH, 9.0))
    return Panel(title, draw, float(np.clip(width * rows / columns + 0.1, 1.2, max(2.4, min(cell * rows, 6)))), width)


def abreast(panels: Sequence[Panel]) -> int:
    """How many of `panels` fit across a page."""
    widest = max(panel.width for panel in panels)
    return 3 if widest <= PANEL_WIDTH else 2 if widest <= 5 else 1


def _height(state_map: StateMap, width: float) -> float:
    """The height of a panel in which the grid, `width` inches across, has square cells."""
    if state_map.walls is None:
        return 2.2
    return float(np.clip(width * state_map.walls.shape[0] / state_map.walls.shape[1] + 0.3, 1.5, 4.5))


def gallery_panel(title: str, task: Task, rows: NDArray[np.integer], split: str, labels: list[list[str]]) -> Panel:
    gallery = Gallery(pictures(task, rows, split), labels)
    return Panel(title, gallery, gallery.height + 0.05)


def gaps_figure(tasks: Sequence[TaskLines], scores: bool = False) -> Figure:
    """A panel for each axis, across tasks: of the gaps, or of one task's held-out `scores`."""
    lines = []
    for task in tasks:
        for line in task.finished:
            name = line.name + f", {task.marked_title}" * (len(tasks) > 1)
            lines.append(replace(line, name=name if line in task.agents else f"({name})"))
    measures, panels = [held_out(gap) if scores else gap for gap in common_gaps(lines)], []
    shown = {measure: [line for line in lines if line.estimate(measure)] for measure in measures}
    for measure, own in shown.items():
        first = tasks[0].agents[0].estimate(measure) if scores else None
        level = first.value if first and np.isfinite(first.value) else None
        panels.append(interval_panel(own[:_MAX_GAP_ROWS], measure, reference=level))
    caption = joined(
        f"The dashed line is {tasks[0].agents[0].name}." if scores else GAP,
        terms(measures),
        "Grey agents, in brackets, were trained on the exact answers: they are no rivals."
        * any(task.finished != task.agents for task in tasks),
        basis(lines),
        f"The first {_MAX_GAP_ROWS} agents are drawn." * any(len(own) > _MAX_GAP_ROWS for own in shown.values()),
    )
    title = ("Held-out scores" if scores else "The gaps") + f" on {tasks[0].marked_title}" * (len(tasks) == 1)
    return Figure("scores" if scores else "gaps", title, panels, caption)


def waterfall_panel(title: str, lines: list[Scores], start: str = "task") -> Panel:
    """The return that each cause loses. Every line must store a diagnosis."""
    shift = worst_shift(lines)
    causes = sum(bool(lines[0].estimate(loss_measure(name, shift))) for name in CAUSES if shift or name != "shift")
    height = 0.6 + (causes + 1) * max(0.42, 0.19 * len(lines))
    return Panel(title, partial(waterfall, lines, shift=shift, start=start, legend=False), height)


def diagnosis_figure(tasks: Sequence[TaskLines]) -> Figure | None:
    """A waterfall for each task, of its first few agents. None if no run stores a diagnosis."""
    found: dict[str, list[Scores]] = {
        task.marked_title: [line for line in task.agents[:_MAX_DIAGNOSED] if mean_diagnosis(line)] for task in tasks
    }
    panels = [waterfall_panel(title, lines) for title, lines in found.items() if lines]
    shown = [line for lines in found.values() for line in lines]
    cut = f"The first {_MAX_DIAGNOSED} agents are drawn." * any(len(task.agents) > _MAX_DIAGNOSED for task in tasks)
    legend = [*{line.marked_name: patch(line.style.colour) for line in shown}.items()]
    caption = joined(WATERFALL, basis(shown, ["return_test"]), cut)
    return Figure("diagnosis", "Where the return went", panels, caption, legend) if panels else None


def shifts_figure(name: str, title: str, source: Any, note: str = "", **options: Any) -> Figure:
    """A panel for each kind of shift, the costliest first. `options` are those of `plot.shifts`."""
    lines = lines_of(source)
    kinds, cost = shifts_by_kind(lines), partial(shift_cost, lines[0])
    panels = [
        Panel(capital(kind), partial(shifts, source, kind=kind, legend=False, **options), 2.5)
        for kind in sorted(kinds, key=lambda kind: max(map(cost, filter(None, kinds[kind]))), reverse=True)
    ]
    caption = joined(
        "Accuracy in the states seen in training. The shifts are applied only in grading, and never in training.", note
    )
    legend = [(line.marked_name, line.style) for line in lines if len(lines) > 1]
    return Figure(name, title, panels, caption, legend)


def task_shifts(task: TaskLines) -> Figure:
    """Accuracy under each shift. A study stores no images, so examples are shown only for the built-in digits."""
    lines, summary = task.finished[:N_COLOURS], task.summary
    is_digits = shifts_by_kind(lines) and summary["dataset"] == "mnist-small" and "levels" not in summary
    example = make_task("corridor", cue=summary.get("cue")) if is_digits else None
    note = joined("The small pictures show what each shift does to one digit." * bool(is_digits), basis(lines))
    return shifts_figure(f"{task.title} shifts", f"Shifts on {task.marked_title}", lines, note, task=example)


def ranking_figure(compared: AgainstFirst, what: str) -> Figure:
    """The agents in order, by each held-out score or by each gap."""
    task, first, panels = compared.task, compared.first, []
    for measure in compared.bases[what]:
        order = list(dict.fromkeys([*ranks(task.agents, measure), *task.agents]))
        shown = [
            replace(line, name=f"{line.name} ({compared.outcome(line, measure)})".removesuffix(" (neither)"))
            for place, line in enumerate(order)
            if place < _MAX_RANKED_ROWS or line is first
        ]
        level = first.typical(measure)
        reference = level.value if level and np.isfinite(level.value) else None
        summarize = interquartile_mean if meaning_of(measure).is_error else None
        panels.append(interval_panel(shown, measure, reference=reference, summarize=summarize))
    caption = joined(
        f"Best first; the dashed line is {first.name}. Better and worse are by the paired test with Holm's correction, "
        "so they can differ from what the bars' overlap suggests. Errors are interquartile means, with bootstrap "
        "intervals.",
        basis(task.agents),
        f"The best {_MAX_RANKED_ROWS} are drawn." * (len(task.agents) > _MAX_RANKED_ROWS),
    )
    return Figure(
        f"{task.title} ranking by {what}", f"Ranking by {what} on {task.marked_title}", panels, caption, (), 2
    )


def curve_figures(task: TaskLines) -> list[Figure]:
    """Learning curves, a few lines to a figure. Lines whose steps count different things never share one."""
    by_unit: dict[str, list[ReportLine]] = {}
    for line in task.finished:
        by_unit.setdefault(line.steps, []).append(line)
    parts = [own[first : first + N_COLOURS] for own in by_unit.values() for first in range(0, len(own), N_COLOURS)]
    shown = sum(map(len, parts[:_MAX_CURVE_FIGURES]))
    cut = f"Curves are drawn for {shown} of this task's {len(task.finished):,} agents." * (shown < len(task.finished))
    own = [gap for gap in task.gaps if not meaning_of(gap).is_of_shifts]  # Shifts are graded at the end alone.
    recorded = [name for name in extras(task.finished) if name.startswith("extra_")][:_MAX_EXTRAS]
    measures = [TRAINING_ACCURACY, *map(held_out, own), *(own if len(own) == 1 else []), *recorded]
    return [
        Figure(
            f"{task.title} curves",
            f"Learning curves on {task.marked_title}",
            [
                Panel(capital(subject(measure)), partial(curves, lines, measure=measure, legend=False))
                for measure in measures
                if any(measure in line.frame for line in lines)
            ],
            joined(curves_caption(lines, measures), cut),
            [(line.marked_name, line.style) for line in lines],
        )
        for lines in parts[:_MAX_CURVE_FIGURES]
    ]


def maps_figure(name: str, title: str, shown: Mapping[str, tuple[ReportLine, str]], note: str = "") -> Figure:
    """For each panel's title, a line's accuracy in each state on a split."""
    first = next(iter(shown.values()))[0]
    state_map = StateMap.from_summary(first.results.task_summary)
    if first.holds_out_by_seed:
        state_map = replace(state_map, held_out=np.zeros_like(state_map.held_out))
        note = joined(note, "Each seed draws its own hold-out, so a state may be seen in some and held out in others.")
    panels = [
        state_panel(words, state_map, np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan), "accuracy")
        for words, (line, split) in shown.items()
        if (scores := line.results.state_accuracy.get(split)) is not None
    ]
    return Figure(name, title, panels, joined("Final accuracy, averaged over seeds.", state_map.key(), note), columns=2)


def task_maps(task: TaskLines) -> Figure:
    """Each state's accuracy on training and on test observations, for the first few lines."""
    splits = {"train": "training", "test": "test"}
    shown = {
        f"{x.name}, {splits[split]} observations": (x, split) for x in task.finished[:_MAX_MAPS] for split in splits
    }
    cut = f"The first {_MAX_MAPS} agents are drawn." * (len(task.finished) > _MAX_MAPS)
    return maps_figure(f"{task.title} map", f"Accuracy in each state of {task.marked_title}", shown, cut)
