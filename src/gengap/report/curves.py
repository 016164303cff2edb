"""Learning curves: the mean over seeds with its 95% t band, on a scale that no single run can stretch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from gengap.report.blocks import Panel
from gengap.report.numbers import NOT_MEASURED, counted, listed
from gengap.report.style import MUTED, REFERENCE, LineStyle, plain_ticks
from gengap.statistics import mean_band, mean_interval

Array = NDArray[np.float64]

_REACH = 3  # A mean this many times the largest median is the work of a few runs, and sets no limit of the plot.
_MAX_POINTS = 200
DIVERGED_SCORES = "accuracy 0, accuracy gaps of 0, the worst return and infinite errors"


@dataclass(frozen=True)
class Curve:
    """One measure along `x`: its mean over runs, the band, and the median. Each is [points]."""

    x: Array
    mean: Array
    low: Array
    high: Array
    median: Array
    style: LineStyle

    @classmethod
    def of_runs(cls, frame: pd.DataFrame, measure: str, style: LineStyle) -> "Curve":
        """The curve of `measure` against `step`, from one line's rows. It is empty if the measure was never taken."""
        if measure not in frame or frame[measure].isna().all():
            return cls.of_samples([], [], style)
        table = frame.pivot(index="step", columns="run_id", values=measure).dropna(axis="columns", how="all")
        # A user's agent may record at other steps in each run. Holding a run's last figure keeps every run in every
        # mean, where a mean over those that happen to have the step would jump about.
        table = table.sort_index().ffill().dropna()
        if len(table) > _MAX_POINTS:
            table = table.iloc[np.linspace(0, len(table) - 1, _MAX_POINTS).round().astype(int)]
        values = table.to_numpy(float).T
        return cls(table.index.to_numpy(float), *mean_band(values), np.median(values, axis=0), style)

    @classmethod
    def of_samples(cls, x: Sequence[float], samples: Sequence[Array], style: LineStyle) -> "Curve":
        """The curve through the mean of each sample."""
        estimates = [mean_interval(sample) for sample in samples]
        mean, low, high = np.array([[e.value, e.low, e.high] for e in estimates], float).reshape(-1, 3).T
        median = np.array([np.median(sample) for sample in samples], float)
        return cls(np.array(x, float), mean, low, high, median, style)


@dataclass(frozen=True)
class Scale:
    """The range of a value axis."""

    low: float
    high: float
    log: bool = False


def robust_scale(
    estimates: Sequence[Array], medians: Array, anchors: Sequence[float] = (), *, allow_log: bool = False
) -> Scale:
    """A range that holds the `anchors`, the medians over runs, and every estimate that is not far beyond them."""
    typical = np.concatenate([medians, anchors])
    typical = typical[np.isfinite(typical)]
    if not len(typical):
        return Scale(0.0, 1.0)
    values = np.concatenate([typical, *estimates])
    values = values[np.abs(values) <= max(_REACH * np.abs(typical).max(), 1.0)]
    positive = typical[typical > 0]
    if allow_log and len(positive) == len(typical) and positive.max() > 30 * positive.min():
        return Scale(float(positive.min()) / 2, float(values.max()) * 2, log=True)
    low, high = float(values.min()), float(values.max())
    if allow_log and typical.min() >= 0:
        low = 0.0
    margin = 0.05 * (high - low) or 0.05 * max(abs(high), 1.0)
    return Scale(low - margin, high + margin)


def curve_panels(
    panels: Mapping[str, Sequence[Curve]],
    x_label: str,
    y_label: str,
    *,
    limits: tuple[float, float] | None = None,
    errors: bool = False,
    rates: bool = False,
    references: Sequence[float] = (),
    log_x: bool = False,
) -> list[Panel]:
    """A panel for each title, all on one scale.

    `limits` fixes the scale, as (0, 1) for accuracies. `errors` allows a logarithmic one, and `rates` keeps it
    inside 0 to 1. `references` are levels, such as 0 or the optimal return, drawn in the style `REFERENCE`.
    """
    curves = [curve for group in panels.values() for curve in group]
    if limits:
        margin = 0.03 * (limits[1] - limits[0])
        scale = Scale(limits[0] - margin, limits[1] + margin)
    else:
        medians = np.concatenate([np.empty(0), *(curve.median for curve in curves)])
        estimates = [part for curve in curves for part in (curve.mean, curve.low, curve.high)]
        if rates:
            estimates = [np.clip(part, 0, 1) for part in estimates]
        scale = robust_scale(estimates, medians, references, allow_log=errors)
    draw = partial(_draw, scale=scale, labels=(x_label, y_label), references=references, log_x=log_x)
    return [Panel(title, partial(draw, curves=group)) for title, group in panels.items()]


def _draw(
    axes: Axes,
    curves: Sequence[Curve],
    scale: Scale,
    labels: tuple[str, str],
    references: Sequence[float],
    log_x: bool,
) -> None:
    curves = [curve for curve in curves if len(curve.x)]
    if not curves:
        axes.text(0.5, 0.5, NOT_MEASURED, ha="center", va="center", color=MUTED, style="italic")
        axes.set_axis_off()
        return
    if scale.log:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(numticks=7))
        axes.yaxis.set_minor_locator(NullLocator())
    if log_x:
        axes.set_xscale("log")
        axes.set_xticks(np.unique(np.concatenate([curve.x for curve in curves])))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(plain_ticks())
    axes.yaxis.set_major_formatter(plain_ticks())
    axes.set(ylim=(scale.low, scale.high), xlabel=labels[0], ylabel=labels[1])
    axes.grid(axis="y")
    for level in references:
        axes.axhline(level, **REFERENCE.keywords() | {"linewidth": 1.0})
    for curve in curves:
        _draw_curve(axes, curve, scale)


def _draw_curve(axes: Axes, curve: Curve, scale: Scale) -> None:
    colour = curve.style.colour
    inside = (curve.mean >= scale.low) & (curve.mean <= scale.high)
    low, high = (np.where(inside, np.clip(edge, scale.low, scale.high), np.nan) for edge in (curve.low, curve.high))
    if len(curve.x) == 1:
        axes.vlines(curve.x, low, high, color=colour, alpha=0.35, linewidth=4)
    else:
        axes.fill_between(curve.x, low, high, color=colour, alpha=0.15, linewidth=0)
    keywords = curve.style.keywords()
    axes.plot(curve.x, np.where(inside, curve.mean, np.nan), markevery=max(1, len(curve.x) // 10), **keywords)
    if inside.all():
        return
    for beyond, edge, marker in ((curve.mean > scale.high, scale.high, "^"), (curve.mean < scale.low, scale.low, "v")):
        if beyond.any():  # An empty line that is not clipped claims the figure's corner, and wrecks the layout.
            axes.plot(curve.x[beyond], np.full(beyond.sum(), edge), marker, color=colour, mfc="white", clip_on=False)
    median = np.where(np.isfinite(curve.median), curve.median, np.nan)
    axes.plot(curve.x, median, color=colour, linestyle=keywords["linestyle"], linewidth=0.7)


def step_label(regime: object) -> str:
    """What `step` counts."""
    return {"offline": "gradient steps", "online": "episodes"}.get(str(regime), "step")


def band_caption(frames: Mapping[str, pd.DataFrame], *, unbounded: bool = False) -> str:
    """What the lines and bands mean, with the count of seeds and of diverged runs, from each line's rows by label.

    `unbounded` says that some panel shows a measure, such as an error, whose mean can leave the plot.
    """
    counts = [frame["run_id"].nunique() for frame in frames.values() if len(frame)]
    if not counts:
        return "No run has finished."
    if max(counts) == 1:
        text = "Each line is one seed, so there are no bands."
    else:
        text = f"Lines are means over {seed_span(counts)}, and bands their 95% t intervals."
    if unbounded:
        text += " A hollow triangle at the edge marks a mean beyond the plot; a thin line then gives the median."
    return f"{text} {diverged_caption(frames)}"


def diverged_caption(frames: Mapping[str, pd.DataFrame]) -> str:
    """How many runs of each line diverged."""
    lost = [
        f"{count} of {frame['run_id'].nunique()} for {label}"
        for label, frame in frames.items()
        if "diverged" in frame and (count := frame["run_id"][frame["diverged"].astype(bool)].nunique())
    ]
    if not lost:
        return "No run diverged."
    return f"Diverged runs stay in, with {DIVERGED_SCORES}: {listed(lost, 12)}."


def seed_span(counts: Sequence[int]) -> str:
    """`30 seeds`, or `12 to 30 seeds`."""
    least, most = min(counts), max(counts)
    return counted(most, "seed") if least == most else f"{least} to {most} seeds"
