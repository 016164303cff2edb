"""Estimates with their intervals, one to a row, for comparing lines at a glance."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from gengap.errors import InputError
from gengap.plot.bands import Scale
from gengap.plot.measures import GAPS, criterion, meaning_of, subject, unit
from gengap.plot.numbers import NOT_MEASURED, number
from gengap.plot.scores import Summarize, episode_gaps
from gengap.plot.sources import evaluation_of, lines_of, measured
from gengap.plot.style import FAINT, MUTED, REFERENCE, Style, axes_or_new, plain_ticks, wrapped
from gengap.statistics import Estimate

_REACH = 8  # Beyond this many times the middle row's size, a value would squeeze the others into a dot.


def gaps(
    source: Any,
    ax: Axes | None = None,
    *,
    measure: str | Sequence[str] | None = None,
    reference: float | None = None,
    scale: Scale | None = None,
    summarize: Summarize | None = None,
) -> Axes:
    """The gaps of one agent, or of each line of a study: the mean over seeds with its 95% interval.

    By default there is a row for each axis, in accuracy or, for actions, in the false-choice rate. One agent's gaps
    in success or return come before those. `measure` names one or several others, gaps or not.
    A dashed line marks `reference`, which for gaps is 0.
    """
    lines = lines_of(source)
    if measure is None:
        measure = [gap for gap in GAPS if not meaning_of(gap).is_error and any(line.estimate(gap) for line in lines)]
        measure = [*(episode_gaps(lines[0]) if evaluation_of(source) else []), *measure]
    if not (measures := [measured(lines, each) for each in ([measure] if isinstance(measure, str) else measure)]):
        raise InputError("No gap was measured, since nothing is held out or only one split was played. Name a measure.")
    several, meaning = len(measures) > 1, meaning_of(measures[0])
    reference = 0.0 if reference is None and meaning.is_gap else reference
    name = subject if len(set(map(subject, measures))) == len(measures) else lambda x: f"{subject(x)} in {criterion(x)}"
    rows = [
        IntervalRow(
            ", ".join([line.marked_name] * (len(lines) > 1 or not several) + [name(each)] * several),
            line.estimate(each, summarize),
            line.style,
        )
        for each in measures
        for line in lines
    ]
    scale = scale or interval_scale([row.estimate for row in rows], reference, log=meaning.is_error)
    units = " or ".join(dict.fromkeys(map(unit, measures))).replace(" or gap in ", " or ")
    direction = f" ({'higher' if meaning.higher_is_better else 'lower'} is better)" * bool(meaning.criterion)
    ax = axes_or_new(ax)
    draw_intervals(ax, rows, scale, units + direction, reference)
    return ax


class IntervalRow(NamedTuple):
    """A labelled estimate; None where it was not measured."""

    label: str
    estimate: Estimate | None
    style: Style


def row_label(name: str) -> str:
    return wrapped(name, 22, lines=4)


def interval_scale(found: Sequence[Estimate | None], reference: float | None = 0.0, *, log: bool = False) -> Scale:
    """A range for all but the estimates far beyond the rest. With `log`, it is logarithmic for values decades apart."""
    estimates = np.array([each[:3] for each in found if each and math.isfinite(each.value)])
    anchors = [] if reference is None else [reference]
    if not len(estimates):
        return Scale.around(anchors)
    points = np.ma.masked_invalid([*estimates.ravel(), *anchors])
    if log and 0 < 30 * points.min() < points.max():
        return Scale(points.min() / 1.6, points.max() * 1.6, log=True)
    sizes = np.abs(estimates[:, 0])
    reach = max(_REACH * np.quantile(sizes, 0.5, method="lower"), 1.5)
    return Scale.around([*estimates[sizes <= reach].clip(-reach, reach).ravel(), *anchors])


def draw_intervals(ax: Axes, rows: Sequence[IntervalRow], scale: Scale, x_label: str, reference: float | None) -> None:
    """A dot and a bar for each row. A bar that `scale` cuts ends in an arrow, and a value beyond it is written out."""
    if scale.log:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
    ax.set(xlim=(scale.low, scale.high), ylim=(len(rows) - 0.4, -0.6), xlabel=x_label)
    ax.set_yticks(
        range(len(rows)), [row_label(row.label) for row in rows], fontsize=8, linespacing=1.0, parse_math=False
    )
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.xaxis.set_major_locator(LogLocator(numticks=5) if scale.log else MaxNLocator(4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(plain_ticks())
    ax.grid(axis="both", color=FAINT)
    if reference is not None:
        ax.axvline(reference, **REFERENCE.keywords() | {"linewidth": 1.0})
    write = partial(ax.text, va="center", fontsize=8, backgroundcolor="white")
    for place, (_, estimate, style) in enumerate(rows):
        if estimate is None or math.isnan(estimate.value):
            write((scale.low + scale.high) / 2, place, NOT_MEASURED, ha="center", color=MUTED, style="italic")
        elif estimate.value > scale.high:
            write(scale.high, place, f"{number(estimate.value)} →", ha="right", weight="bold")
        elif estimate.value < scale.low:
            write(scale.low, place, f"← {number(estimate.value)}", ha="left", weight="bold")
        else:
            ends = np.clip([estimate.low, estimate.high], scale.low, scale.high)
            ax.plot(ends, [place, place], color=style.colour, linewidth=1.8, solid_capstyle="butt")
            ax.plot(estimate.value, place, style.marker or "o", color=style.colour, markersize=5)
            for is_cut, end, arrow in zip(
                (estimate.low < scale.low, estimate.high > scale.high), ends, "<>", strict=True
            ):
                if is_cut:
                    ax.plot(end, place, arrow, color=style.colour, markersize=6, clip_on=False)
                    ax.set_xlabel(f"{x_label}\nan arrow: the interval goes on")
