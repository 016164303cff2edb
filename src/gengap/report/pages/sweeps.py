"""A gap against the amount of training data, where a study sweeps it."""

from dataclasses import dataclass, replace
from functools import partial

from gengap.evaluation import AXES
from gengap.plot.bands import Curve, curve_scale, draw_curves
from gengap.plot.measures import TRAINING_ACCURACY, held_out, label, subject, unit
from gengap.plot.numbers import capital
from gengap.plot.style import N_COLOURS, Style, line_style, printable
from gengap.report.lines import ReportLine, TaskLines
from gengap.report.pages.blocks import Entry, Figure, Finding, Panel, Table
from gengap.report.pages.captions import basis, joined, marks, tuning
from gengap.report.pages.tables import HELD_OUT_BELOW, entry, score_entry
from gengap.statistics.names import line_names

# Each option that sets an amount: the axis whose gap it should close, and what it counts.
AMOUNTS = {"images_per_class": ("observation", "training images a class")}


@dataclass(frozen=True)
class Sweep:
    """Finished lines that differ in one amount alone, by that amount, in order."""

    name: str
    style: Style
    lines: dict[int, ReportLine]

    def curve(self, measure: str) -> Curve:
        return Curve.through({n: found for n, x in self.lines.items() if (found := x.estimate(measure))}, self.style)


def find_sweeps(tasks: list[TaskLines], option: str) -> list[Sweep]:
    """Every set of two or more finished lines of a block whose grid values differ only in `option`."""
    families: dict[str, dict[int, ReportLine]] = {}
    unsound = {line for task in tasks if not task.sound for line in task.lines}
    for line in (line for task in tasks for line in task.finished if isinstance(line.results.point.get(option), int)):
        rest = {key: value for key, value in line.results.point.items() if key != option}
        families.setdefault(repr((line.results.block, rest)), {})[line.results.point[option]] = line
    swept = [dict(sorted(family.items())) for family in families.values() if len(family) > 1]
    names = line_names([next(iter(family.values())).results for family in swept], ignore=[option])
    return [
        Sweep(printable(name) + " (unsound hold-out)" * bool(unsound & set(own.values())), line_style(index), own)
        for index, (name, own) in enumerate(zip(names, swept, strict=True))
    ]


def sweep_finding(sweep: Sweep, option: str) -> Finding:
    """The two ends of a sweep."""
    axis, counts = AMOUNTS[option]
    gap, least, most = AXES[axis].measure(), min(sweep.lines), max(sweep.lines)
    ends = [sweep.lines[least], sweep.lines[most]]
    first, last = (entry(line.estimate(gap)).text + " †" * line.unfitted for line in ends)
    new, known = (" to ".join(str(entry(x.estimate(m))) for x in ends) for m in (held_out(gap), TRAINING_ACCURACY))
    return Finding(
        f"{sweep.name}: the {label(gap)} goes from {first} to {last} as {counts} go from {least:,} to {most:,}.",
        joined(f"Accuracy goes from {new} on {AXES[axis].held_out_words}, and from {known} in training.", marks(ends)),
    )


def sweep_evidence(sweeps: list[Sweep], option: str) -> tuple[Figure, Table]:
    axis, counts = AMOUNTS[option]
    gap, drawn, panels = AXES[axis].measure(), sweeps[:N_COLOURS], []
    for measure in (gap, held_out(gap), TRAINING_ACCURACY):
        curves, zero = [sweep.curve(measure) for sweep in drawn], [0.0] * (measure == gap)
        scale = curve_scale(curves, measure, zero)
        draw = partial(draw_curves, drawn=curves, scale=scale, x_label=counts, y_label=unit(measure), references=zero)
        panels.append(Panel(capital(subject(measure)), partial(draw, log_x=True)))
    lines = [replace(line, name=f"{sweep.name} at {n}") for sweep in sweeps for n, line in sweep.lines.items()]
    cut = f"The first {len(drawn)} of {len(sweeps):,} agents are drawn." * (len(drawn) < len(sweeps))
    sizes = sorted({size for sweep in sweeps for size in sweep.lines})
    rows = [[Entry(sweep.name), *(_entry(sweep.lines.get(size), gap) for size in sizes)] for sweep in sweeps]
    title, legend = f"The {label(gap)} against the number of {counts}", [(each.name, each.style) for each in drawn]
    columns = [Entry("Agent"), *(Entry(f"{size:,}") for size in sizes)]
    return (
        Figure(f"{option} sweep", title, panels, joined(basis(lines), cut), legend),
        Table(f"{option} sweep table", title, columns, rows, joined(HELD_OUT_BELOW, basis(lines), tuning(lines))),
    )


def _entry(line: ReportLine | None, gap: str) -> Entry:
    if line is None:
        return Entry("no run yet", tone="muted")
    found = score_entry(line, gap).above(f"{line.n_diverged} diverged" * bool(line.n_diverged))
    return replace(found, text=found.text + " †" * line.unfitted)
