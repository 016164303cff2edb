"""Training and held-out scores against the amount of training data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gengap.errors import InputError, check_choice
from gengap.evaluation import AXES, Evaluation
from gengap.plot.bands import Curve, Scale, curve_scale, draw_curves
from gengap.plot.measures import meaning_of, unit
from gengap.plot.scores import Scores
from gengap.plot.sources import evaluation_of, graded_splits, lines_of, measured
from gengap.plot.style import INK, Style, add_legend, axes_or_new, line_style
from gengap.statistics import Estimate

# Each setting that is an amount: the axis whose gap it should close, and what it counts.
AMOUNTS = {
    "levels": (AXES["level"], "training levels"),
    "images_per_class": (AXES["observation"], "training images a class"),
}
_FAMILIAR = (1.0, 1.6)


def levels(
    source: Any,
    ax: Axes | None = None,
    *,
    measures: Sequence[str] | None = None,
    amount: str = "levels",
    legend: bool = True,
) -> Axes:
    """A study's scores against its number of training levels; or one agent's accuracy level by level, worst first.

    `measures` is a held-out score, drawn solid, and if wanted its familiar one, dotted: by default, accuracy on test
    levels and on training levels. `amount` may also be "images_per_class".
    """
    axis, counts = AMOUNTS[check_choice("amount", amount, AMOUNTS)]
    if result := evaluation_of(source):
        return _level_by_level(result, ax)
    families: dict[str, dict[int, Scores]] = {}
    for line in (lines := lines_of(source, merge=amount)):
        sizes = pd.to_numeric(line.frame.get(amount, pd.Series()), errors="coerce").dropna()
        if len(sizes) and families.setdefault(line.name, {}).setdefault(int(sizes.iloc[0]), line) is not line:
            raise InputError(f"Two lines are called {line.name!r} at one value of {amount}. Keep one.")
    if not families:
        raise InputError(f"These runs give no count of {amount}. Put {amount} = [10, 100] in the study's grid.")
    measures = measures or [cell.measure("accuracy") for cell in (axis.held_out, axis.familiar)]
    measures = [measured(lines, each) for each in ([measures] if isinstance(measures, str) else measures)]
    styles = {name: replace(next(iter(own.values())).style, dashes=()) for name, own in families.items()}
    drawn = [
        Curve.through(
            {size: found for size in sorted(own) if (found := own[size].estimate(measure))},
            replace(styles[name], dashes=_FAMILIAR, marker="") if place else styles[name],
        )
        for name, own in families.items()
        for place, measure in enumerate(measures)
    ]
    ax, zero = axes_or_new(ax), [0.0] * meaning_of(measures[0]).is_gap
    scale = curve_scale(drawn, measures[0], zero)
    draw_curves(ax, drawn, scale, f"number of {counts}", unit(measures[0]), zero, log_x=True)
    sides = {f"on {axis.held_out_words}": Style(INK), f"on {axis.familiar_words}": Style(INK, _FAMILIAR)}
    if key := (styles if legend and len(styles) > 1 else {}) | (sides if measures[1:] else {}):
        add_legend(ax, key)
    return ax


def _level_by_level(result: Evaluation, ax: Axes | None) -> Axes:
    if not result.task.levels.is_family:
        raise InputError(f'{result.task.name} is one MDP, with no levels. Use a family, such as make_task("mazes").')
    styles, drawn = {}, []
    for place, (split, words) in enumerate(
        {"test": "test levels", "train": "training levels", "validation": "validation levels"}.items()
    ):
        if split in graded_splits(result):
            scores = result.level_scores(split)["accuracy"].dropna()
            if scores.empty:  # In the states that it visited, every action is as good as any other.
                continue
            points = {float(x): Estimate(np.quantile(scores, x / 100), np.nan, np.nan, 1) for x in range(101)}
            styles[words] = replace(line_style(place), marker="")
            drawn.append(Curve.through(points, styles[words]))
    ax = axes_or_new(ax)
    draw_curves(ax, drawn, Scale.around([0, 1]), "% of levels, worst first", "accuracy")
    add_legend(ax, styles)
    return ax
