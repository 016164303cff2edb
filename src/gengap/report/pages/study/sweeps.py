"""A gap against the amount of training data, where a study sweeps it."""

from dataclasses import dataclass, replace
from functools import partial

from gengap.plot.amounts import AMOUNTS, levels
from gengap.plot.measures import TRAINING_ACCURACY, held_out, label
from gengap.plot.numbers import capital
from gengap.plot.style import N_COLOURS, Style, line_style, printable
from gengap.report.document.blocks import Entry, Figure, Finding, Panel, Table
from gengap.report.lines import ReportLine, TaskLines, line_names
from gengap.report.parts.captions import ACCURACY, GAP, basis, joined, marks, tuning
from gengap.report.parts.tables import HELD_OUT_BELOW, entry, score_entry


@dataclass(frozen=True)
class Sweep:
    """Finished lines that differ in one amount alone, by that amount, in order."""

    name: str
    style: Style
    lines: dict[int, ReportLine]


def find_sweeps(tasks: list[TaskLines], option: str) -> list[Sweep]:
    """Every set of two or more finished lines of a block whose grid values differ only in `option`."""
    families: dict[str, dict[int, ReportLine]] = {}
    unsound = {line for task in tasks if not task.sound for line in task.lines}
    for line in (line for task in tasks for line in task.finished if isinstance(line.results.point.get(option), int)):
        rest = {key: value for key, value in line.results.point.items() if key != option}
        families.setdefault(repr((line.results.block, rest)), {})[line.results.point[option]] = line
    gap = AMOUNTS[option][0].measure()
    swept = [
        dict(sorted(own.items())) for own in families.values() if sum(bool(x.estimate(gap)) for x in own.values()) > 1
    ]
    names = line_names([next(iter(family.values())).results for family in swept], ignore=[option])
    return [
        Sweep(printable(name) + " (unsound hold-out)" * bool(unsound & set(own.values())), line_style(index), own)
        for index, (name, own) in enumerate(zip(names, swept, strict=True))
    ]


def sweep_finding(sweep: Sweep, option: str) -> Finding:
    """The two ends of a sweep."""
    axis, counts = AMOUNTS[option]
    gap, least, most = axis.measure(), min(sweep.lines), max(sweep.lines)
    ends = [sweep.lines[least], sweep.lines[most]]
    first, last = (entry(line.estimate(gap)).text + " †" * line.unfitted for line in ends)
    new, known = (" to ".join(str(entry(x.estimate(m))) for x in ends) for m in (held_out(gap), TRAINING_ACCURACY))
    return Finding(
        f"{sweep.name}: the {label(gap)} is {last} with {most:,} {counts}, against {first} with {least:,}.",
        joined(f"Accuracy goes from {new} on {axis.held_out_words}, and from {known} in training.", marks(ends)),
    )


def sweep_evidence(sweeps: list[Sweep], option: str) -> tuple[Figure, Table]:
    axis, counts = AMOUNTS[option]
    gap, drawn = axis.measure(), sweeps[:N_COLOURS]
    points = [
        replace(line, name=sweep.name, style=sweep.style, frame=line.frame.assign(**{option: size}))
        for sweep in drawn
        for size, line in sweep.lines.items()
    ]
    draw = partial(levels, points, amount=option, legend=False)
    panels = [Panel("Accuracy", draw, 2.6), Panel(capital(axis.label), partial(draw, measures=[gap]), 2.6)]
    if option == "levels":
        panels.append(
            Panel("Chance of reaching the goal", partial(draw, measures=["success_test", "success_train"]), 2.6)
        )
    lines = [replace(line, name=f"{sweep.name} at {n}") for sweep in sweeps for n, line in sweep.lines.items()]
    cut = f"The first {len(drawn)} of {len(sweeps):,} agents are drawn." * (len(drawn) < len(sweeps))
    sizes = sorted({size for sweep in sweeps for size in sweep.lines})
    rows = [[Entry(sweep.name), *(_entry(sweep.lines.get(size), gap) for size in sizes)] for sweep in sweeps]
    title, legend = (
        f"The {label(gap)} against the number of {counts}",
        [(x.name, replace(x.style, dashes=())) for x in drawn],
    )
    columns = [Entry("Agent"), *(Entry(f"{size:,}") for size in sizes)]
    return (
        Figure(f"{option} sweep", title, panels, joined(GAP, ACCURACY, basis(lines), cut), legend),
        Table(f"{option} sweep table", title, columns, rows, joined(HELD_OUT_BELOW, basis(lines), tuning(lines))),
    )


def _entry(line: ReportLine | None, gap: str) -> Entry:
    if line is None:
        return Entry("no run yet", tone="muted")
    found = score_entry(line, gap).above(f"{line.n_diverged} diverged" * bool(line.n_diverged))
    return replace(found, text=found.text + " †" * line.unfitted)
