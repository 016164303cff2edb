"""Estimates with their intervals, one to a row, for comparing lines at a glance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gengap.report.blocks import Panel
from gengap.report.curves import Scale
from gengap.report.numbers import NOT_MEASURED, number
from gengap.report.style import MUTED, REFERENCE, LineStyle, plain_ticks, wrapped
from gengap.statistics import Estimate

_REACH = 8  # Beyond this many times the middle row's size, a value would squeeze the others into a dot.


@dataclass(frozen=True)
class IntervalRow:
    """A labelled estimate; None where it was not measured."""

    label: str
    estimate: Estimate | None
    style: LineStyle


def interval_panel(
    title: str, rows: Sequence[IntervalRow], x_label: str, reference: float | None = 0.0, *, log: bool = False
) -> Panel:
    """A dot and a bar for each row, top to bottom. A value far beyond the rest is written at the edge.

    With `log`, positive values that span decades get a logarithmic axis.
    """
    labels = [wrapped(row.label, 22, lines=4) for row in rows]
    row_height = 0.23 + 0.1 * max((label.count("\n") for label in labels), default=0)
    draw = partial(_draw, rows=rows, labels=labels, x_label=x_label, reference=reference, log=log)
    return Panel(title, draw, height=0.7 + row_height * max(len(rows), 2))


def _scale(estimates: Sequence[Estimate], reference: float | None, log: bool) -> Scale:
    points = np.array([*(end for e in estimates for end in e[:3]), *([] if reference is None else [reference])])
    points = points[np.isfinite(points)]
    if log and len(points) and 0 < 30 * points.min() < points.max():
        return Scale(points.min() / 1.6, points.max() * 1.6, log=True)
    sizes = np.array([abs(estimate.value) for estimate in estimates if math.isfinite(estimate.value)])
    reach = max(_REACH * np.quantile(sizes, 0.5, method="lower"), 1.5) if len(sizes) else 1.0
    ends = [end for e in estimates if abs(e.value) <= reach for end in (e.value, e.low, e.high) if abs(end) <= reach]
    shown = np.array([*ends, *([] if reference is None else [reference])] or [0.0])
    margin = 0.07 * np.ptp(shown) or 0.05
    return Scale(shown.min() - margin, shown.max() + margin)


def _draw(
    axes: Axes, rows: Sequence[IntervalRow], labels: list[str], x_label: str, reference: float | None, log: bool
) -> None:
    scale = _scale([row.estimate for row in rows if row.estimate], reference, log)
    if scale.log:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(scale.low, scale.high), ylim=(len(rows) - 0.4, -0.6), xlabel=x_label)
    axes.set_yticks(range(len(rows)), labels, fontsize=8, linespacing=1.0)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.xaxis.set_major_locator(LogLocator(numticks=5) if scale.log else MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(plain_ticks())
    axes.grid(axis="both")
    if reference is not None:
        axes.axvline(reference, **REFERENCE.keywords() | {"linewidth": 1.0})
    write = partial(axes.text, va="center", fontsize=8, backgroundcolor="white")
    for place, row in enumerate(rows):
        estimate, colour = row.estimate, row.style.colour
        if estimate is None or math.isnan(estimate.value):
            write((scale.low + scale.high) / 2, place, NOT_MEASURED, ha="center", color=MUTED, style="italic")
        elif estimate.value > scale.high:
            write(scale.high, place, f"{number(estimate.value)} →", ha="right", color=colour)
        elif estimate.value < scale.low:
            write(scale.low, place, f"← {number(estimate.value)}", ha="left", color=colour)
        else:
            ends = np.clip([estimate.low, estimate.high], scale.low, scale.high)
            axes.plot(ends, [place, place], color=colour, linewidth=1.8, solid_capstyle="butt")
            axes.plot(estimate.value, place, row.style.marker or "o", color=colour, markersize=5)
