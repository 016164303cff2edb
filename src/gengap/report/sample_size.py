"""The observation gap against the number of training images, where a study sweeps it."""

from dataclasses import dataclass

import numpy as np

from gengap.report.blocks import Block, Cell, Figure, Finding, Section, Table
from gengap.report.captions import means_caption, tuning_caption, warnings_caption
from gengap.report.curves import Curve, curve_panels
from gengap.report.gaps import OBSERVATION, TRAINING_ACCURACY
from gengap.report.lines import Line, TaskLines, line_names
from gengap.report.numbers import counted, estimate_cell, number
from gengap.report.style import MAX_CURVES, LineStyle, line_style
from gengap.report.tables import NO_RUNS, gap_cell, with_detail

_SIZE = "images_per_class"


@dataclass(frozen=True)
class Sweep:
    """Finished lines that differ in the number of images alone, by that number, in order."""

    name: str
    style: LineStyle
    lines: dict[int, Line]

    def curve(self, measure: str) -> Curve:
        samples = {size: values for size, line in self.lines.items() if (values := line.values(measure)) is not None}
        return Curve.of_samples(list(samples), [np.asarray(values) for values in samples.values()], self.style)


def find_sweeps(tasks: list[TaskLines]) -> list[Sweep]:
    """Every set of two or more finished lines of a block whose grid values differ only in `images_per_class`."""
    families: dict[str, dict[int, Line]] = {}
    unsound = {line for task in tasks if not task.sound for line in task.lines}
    for line in (line for task in tasks for line in task.finished if _SIZE in line.results.point):
        rest = {key: value for key, value in line.results.point.items() if key != _SIZE}
        families.setdefault(repr((line.results.block, rest)), {})[line.results.task_summary[_SIZE]] = line
    swept = [dict(sorted(family.items())) for family in families.values() if len(family) > 1]
    names = line_names([next(iter(family.values())).results for family in swept], ignore=[_SIZE])
    return [
        Sweep(name + " (unsound hold-out)" * bool(unsound & set(family.values())), line_style(index), family)
        for index, (name, family) in enumerate(zip(names, swept, strict=True))
    ]


def sweep_finding(sweep: Sweep) -> Finding:
    """The two ends of a sweep."""
    ends = [min(sweep.lines), max(sweep.lines)]
    gaps, scores = (
        [estimate_cell(sweep.lines[size].mean(measure)) for size in ends]
        for measure in (OBSERVATION.measure, OBSERVATION.held_out)
    )
    first, last = (gap.text + " †" * (not sweep.lines[size].learned) for gap, size in zip(gaps, ends, strict=True))
    headline = (
        f"{sweep.name}: the observation gap goes from {first} with {counted(ends[0], 'training image')} a class "
        f"to {last} with {ends[1]:,}."
    )
    training = [number(found.value) for size in ends if (found := sweep.lines[size].mean(TRAINING_ACCURACY))]
    evidence = (
        f"Test accuracy goes from {scores[0]} to {scores[1]}, and training accuracy from {' to '.join(training)}."
    )
    return Finding(headline, evidence + warnings_caption([sweep.lines[size] for size in ends]))


def sweep_section(sweeps: list[Sweep]) -> Section:
    """The figure and its table."""
    lines = [line for sweep in sweeps for line in sweep.lines.values()]
    named = {f"{sweep.name} at {size}": line.results for sweep in sweeps for size, line in sweep.lines.items()}
    caption = f"{means_caption(lines)} {tuning_caption(named)}"
    drawn, x_label = sweeps[:MAX_CURVES], "training images a class"
    accuracies = {"Test images": OBSERVATION.held_out, "Training images": TRAINING_ACCURACY}
    gap = {"Observation gap": [sweep.curve(OBSERVATION.measure) for sweep in drawn]}
    scores = {title: [sweep.curve(measure) for sweep in drawn] for title, measure in accuracies.items()}
    panels = [
        *curve_panels(gap, x_label, "gap in accuracy", references=[0.0], log_x=True),
        *curve_panels(scores, x_label, "accuracy", limits=(0, 1), log_x=True),
    ]
    cut = f" The first {len(drawn)} of {len(sweeps):,} lines are drawn." if len(drawn) < len(sweeps) else ""
    title, legend = "The observation gap against the number of training images", [(s.name, s.style) for s in drawn]
    caption += warnings_caption(lines)
    sizes = sorted({size for sweep in sweeps for size in sweep.lines})
    rows = [[Cell(sweep.name), *(_cell(sweep.lines.get(size)) for size in sizes)] for sweep in sweeps]
    columns = [Cell("Line"), *(Cell(f"{size:,}", "a class") for size in sizes)]
    table_caption = f"Below each gap is the accuracy on test images. {means_caption(lines)}{warnings_caption(lines)}"
    blocks: list[Block] = [
        Figure("sample size", title, panels, caption + cut, legend),
        Table("sample size table", "The observation gap at each size", columns, rows, table_caption),
    ]
    return Section("Sample size", blocks)


def _cell(line: Line | None) -> Cell:
    if line is None:
        return NO_RUNS
    cell = gap_cell(line, OBSERVATION)
    cell = Cell(cell.text if line.learned else f"{cell.text} †", cell.detail, cell.tone)
    return with_detail(cell, f"{line.diverged} diverged") if line.diverged else cell
