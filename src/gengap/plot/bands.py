"""Curves: the mean over seeds with its 95% t band, on a scale that no single run can stretch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError
from gengap.evaluation import Evaluation
from gengap.evaluation.scores.uncertainty import ERROR_PREFIX
from gengap.plot.measures import TRAINING_ACCURACY, held_out, label, meaning_of, unit
from gengap.plot.numbers import NOT_MEASURED
from gengap.plot.scores import REACH, Scores, common_gaps
from gengap.plot.sources import lines_of, measured
from gengap.plot.style import FAINT, MUTED, REFERENCE, Style, add_legend, axes_or_new, plain_ticks
from gengap.statistics import Estimate, mean_band, measure_bounds

Array = NDArray[np.float64]

_REACH = 3  # A mean this many times the largest median is the work of a few runs, and sets no limit of the plot.
_MAX_POINTS = 200


@dataclass(frozen=True)
class Curve:
    """One measure along `x`: its mean over runs, the band, and the median. Each is [points]."""

    x: Array
    mean: Array
    low: Array
    high: Array
    median: Array
    style: Style

    @classmethod
    def of_runs(cls, frame: pd.DataFrame, measure: str, style: Style) -> "Curve":
        """The curve of `measure` against `step`, from one line's rows. It is empty if the measure was never taken."""
        if measure not in frame or frame[measure].isna().all():
            return cls.through({}, style)
        table = frame.pivot(index="step", columns="run_id", values=measure).dropna(axis="columns", how="all")
        # A user's agent may record at other steps in each run. Holding a run's last figure keeps every run in every
        # mean, where a mean over those that happen to have the step would jump about.
        table = table.sort_index().ffill().dropna()
        if len(table) > _MAX_POINTS:
            table = table.iloc[np.linspace(0, len(table) - 1, _MAX_POINTS).round().astype(int)]
        values = table.to_numpy(float).T
        band = mean_band(values, measure_bounds(measure))
        if len(values) == 1 and (column := ERROR_PREFIX + measure) in frame:  # A lone run's band is over its episodes.
            reach = REACH * frame.set_index("step")[column].reindex(table.index).to_numpy(float)
            band = (values[0], *np.clip([values[0] - reach, values[0] + reach], *measure_bounds(measure)))
        return cls(table.index.to_numpy(float), *band, np.median(values, axis=0), style)

    @classmethod
    def through(cls, points: Mapping[float, Estimate], style: Style) -> "Curve":
        """The curve through the estimate at each x."""
        value, low, high = np.array([each[:3] for each in points.values()], float).reshape(-1, 3).T
        return cls(np.array(list(points), float), value, low, high, value, style)


class Scale(NamedTuple):
    """The range of a value axis."""

    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, values: ArrayLike) -> "Scale":
        """A linear range that holds the finite `values`, with a margin."""
        finite = np.ma.masked_invalid(values).compressed()
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        margin = 0.05 * (high - low or max(abs(high), 1.0))
        return cls(low - margin, high + margin)


def curves(
    source: Any,
    ax: Axes | None = None,
    *,
    measure: str | None = None,
    scale: Scale | None = None,
    legend: bool = True,
) -> Axes:
    """A measure during training, for a run or each line of a study: the mean over seeds with its 95% band.

    By default it is the held-out score of the first gap that was measured, such as accuracy on test images.
    """
    if isinstance(source, Evaluation):
        raise InputError("An Evaluation is one checkpoint, so it has no curves. Give the run, or a study's results.")
    lines = lines_of(source)
    measure = measured(lines, measure or held_out([*common_gaps(lines), TRAINING_ACCURACY][0]))
    steps = " or ".join(dict.fromkeys(line.steps for line in lines))
    drawn, references = learning_curves(lines, measure)
    # The errors of a line that did not fit would flatten all the others.
    fitted = [curve for curve, line in zip(drawn, lines, strict=True) if not line.unfitted]
    scale = scale or curve_scale((meaning_of(measure).is_error and fitted) or drawn, measure, references)
    ax = axes_or_new(ax)
    draw_curves(ax, drawn, scale, steps, label(measure) if legend else unit(measure), references)
    if legend and len(lines) > 1:
        add_legend(ax, {line.marked_name: line.style for line in lines})
    return ax


def learning_curves(lines: Sequence[Scores], measure: str) -> tuple[list[Curve], list[float]]:
    """A curve for each line, and the level to hold them against: 0 for a gap, and the optimum for a return."""
    meaning, references = meaning_of(measure), []
    if meaning.is_gap:
        references = [0.0]
    elif meaning.kind in ("return", "mc_return"):
        optima = (line.estimate(f"optimal_return_{meaning.split}") or line.estimate("optimal_return") for line in lines)
        references = list({round(found.value, 4) for found in optima if found})
    return [Curve.of_runs(line.frame, line.column(measure), line.style) for line in lines], references


def curve_scale(drawn: Sequence[Curve], measure: str, references: Sequence[float] = ()) -> Scale:
    """A range that holds `references` and the curves with their bands.

    For an error it may be logarithmic, and it leaves out whatever is far beyond the medians over runs.
    """
    meaning = meaning_of(measure)
    if meaning.criterion in ("accuracy", "success") and not meaning.is_gap:
        return Scale.around([0.0, 1.0])
    values = np.concatenate([references, *(part for each in drawn for part in (each.mean, each.low, each.high))])
    typical = np.ma.masked_invalid(np.concatenate([[], *(each.median for each in drawn)])).compressed()
    if not meaning.is_error or not len(typical):
        return Scale.around(values)
    values = np.concatenate([typical, values[np.abs(values) <= max(_REACH * np.abs(typical).max(), 1.0)]])
    if 0 < 30 * typical.min() < typical.max():
        return Scale(float(typical.min()) / 2, float(values.max()) * 2, log=True)
    return Scale.around(values.clip(min=0) if typical.min() >= 0 else values)


def draw_curves(
    ax: Axes,
    drawn: Sequence[Curve],
    scale: Scale,
    x_label: str,
    y_label: str,
    references: Sequence[float] = (),
    log_x: bool = False,
) -> None:
    """`drawn` within `scale`, and a dashed line at each of `references`, such as 0 or the optimal return."""
    drawn = [curve for curve in drawn if len(curve.x)]
    if not drawn:
        ax.text(0.5, 0.5, NOT_MEASURED, ha="center", va="center", color=MUTED, style="italic")
        ax.set_axis_off()
        return
    if scale.log:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(numticks=7))
        ax.yaxis.set_minor_locator(NullLocator())
    if log_x:
        ax.set_xscale("log")
        ax.set_xticks(np.unique(np.concatenate([curve.x for curve in drawn])))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(plain_ticks())
    ax.yaxis.set_major_formatter(plain_ticks())
    ax.set(ylim=(scale.low, scale.high), xlabel=x_label)
    ax.set_ylabel(y_label, parse_math=False)
    ax.grid(axis="y", color=FAINT)
    for level in references:
        ax.axhline(level, **REFERENCE.keywords() | {"linewidth": 1.0})
    for curve in drawn:
        _draw_curve(ax, curve, scale)


def _draw_curve(ax: Axes, curve: Curve, scale: Scale) -> None:
    colour = curve.style.colour
    inside = (curve.mean >= scale.low) & (curve.mean <= scale.high)
    low, high = (np.where(inside, np.clip(edge, scale.low, scale.high), np.nan) for edge in (curve.low, curve.high))
    if len(curve.x) == 1:
        ax.vlines(curve.x, low, high, color=colour, alpha=0.35, linewidth=4)
    else:
        ax.fill_between(curve.x, low, high, color=colour, alpha=0.15, linewidth=0)
    keywords = curve.style.keywords()
    ax.plot(curve.x, np.where(inside, curve.mean, np.nan), markevery=max(1, len(curve.x) // 10), **keywords)
    marks = (
        (curve.mean > scale.high, scale.high, "^"),
        (curve.mean < scale.low, scale.low, "v"),
        (inside & (curve.high > scale.high), scale.high, "2"),  # A band that is cut.
        (inside & (curve.low < scale.low), scale.low, "1"),
    )
    for beyond, edge, marker in marks:
        if beyond.any():  # An empty line that is not clipped claims the figure's corner, and wrecks the layout.
            ax.plot(curve.x[beyond], np.full(beyond.sum(), edge), marker, color=colour, mfc="white", clip_on=False)
    if not inside.all():
        median = np.where(np.isfinite(curve.median), curve.median, np.nan)
        ax.plot(curve.x, median, color=colour, linestyle=keywords["linestyle"], linewidth=0.7)
