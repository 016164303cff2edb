"""Accuracy against the strength of a shift, above a strip of what that strength looks like."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.offsetbox import AnnotationBbox, OffsetImage

from gengap.errors import InputError, check_choice
from gengap.evaluation import AXES
from gengap.observations import KINDS
from gengap.plot.bands import Curve, Scale, draw_curves
from gengap.plot.gallery import pictures, sample_rows
from gengap.plot.scores import Scores
from gengap.plot.sources import evaluation_of, lines_of
from gengap.plot.style import Style, add_legend, axes_or_new, line_style, wrapped
from gengap.tasks import Task

SHIFTED, SHIFT_GAP = AXES["shift"].held_out.measure("accuracy"), AXES["shift"].measure()
_UNSHIFTED = AXES["shift"].familiar.measure("accuracy")
_OWN = "own"
_UNITS = {"cue": "the colour", _OWN: "your own shifts"}
_CUES = {None: "as trained", "cue:chance": "random", "cue:0": "always wrong"}


def shifts(
    source: Any, ax: Axes | None = None, *, kind: str | None = None, task: Task | None = None, legend: bool = True
) -> Axes:
    """Accuracy on test images at each strength of one `kind` of shift, such as "blur", "cue" or "own".

    With no `kind`, one agent's kinds are drawn together. A result's own task, or else `task`, gives the pictures.
    """
    lines, result = lines_of(source), evaluation_of(source)
    if not (kinds := shifts_by_kind(lines)):
        raise InputError(
            'No shift was graded. Pass shifts="standard" to evaluate or train, or put it in the study file.'
        )
    if kind is None and len(kinds) > 1 and len(lines) == 1:
        styles = {each: line_style(place) for place, each in enumerate(kinds)}
        drawn = [_curve(lines[0], [None, *filter(None, kinds[each])], styles[each]) for each in kinds]
        ax = axes_or_new(ax)
        draw_curves(ax, drawn, Scale.around([0, 1]), "strengths in order, from none", "accuracy")
    else:
        names = kinds[check_choice("kind", next(iter(kinds)) if kind is None and len(kinds) == 1 else kind, kinds)]
        kind, styles = kind or next(iter(kinds)), {line.marked_name: line.style for line in lines}
        unit, ax = KINDS[kind].unit if kind in KINDS else _UNITS[kind], axes_or_new(ax)
        drawn = [_curve(line, names, line.style) for line in lines]
        if kind == _OWN:  # They have no order, so no line joins them.
            drawn = [_curve(line, names, line.style, only=name) for line in lines for name in [*names[1:], ""]]
        draw_curves(ax, drawn, Scale.around([0, 1]), unit, "accuracy")
        ticks = [wrapped(name.removeprefix(f"{kind}:"), 10) if name else "none" for name in names]
        if kind == "cue":
            ticks = [_CUES.get(name) or f"{float(tick):.0%} right" for name, tick in zip(names, ticks, strict=True)]
        ax.set_xticks(range(len(names)), ticks, parse_math=False)
        ax.set_xlim(-0.5, len(names) - 0.5)
        if task := task or (result.task if result else None):
            _strip(ax, task, names, result.shift_objects if result else {}, kind)
    if legend and len(styles) > 1:
        add_legend(ax, styles)
    return ax


def shift_names(lines: Iterable[Scores]) -> list[str]:
    """The shifts that some line was graded under."""
    columns = (str(column) for line in lines for column in line.frame if str(column).startswith(f"{SHIFTED}@"))
    return list(dict.fromkeys(column.partition("@")[2] for column in columns))


def shifts_by_kind(lines: Sequence[Scores]) -> dict[str, list[str | None]]:
    """For each kind, its shifts in order of strength. None stands for no shift."""
    kinds: dict[str, list[str | None]] = {}
    for name in shift_names(lines):
        kind, colon, _ = name.partition(":")
        kinds.setdefault(kind if colon and kind in (*KINDS, "cue") else _OWN, [None]).append(name)
    for kind in kinds.keys() & KINDS:
        kinds[kind].sort(key=lambda name: float(name.partition(":")[2]) if name else 0.0)
    return kinds


def _curve(line: Scores, names: Sequence[str | None], style: Style, only: str | None = None) -> Curve:
    if line.regraded and SHIFTED in line.frame:  # Shifts keep the agent's own rule, so their familiar side must too.
        line = replace(line, frame=line.frame.assign(**{_UNSHIFTED: line.frame[SHIFTED] + line.frame[SHIFT_GAP]}))
    measures = {
        x: f"{SHIFTED}@{name}" if name else _UNSHIFTED for x, name in enumerate(names) if only in (None, name or "")
    }
    return Curve.through({x: found for x, each in measures.items() if (found := line.estimate(each))}, style)


def _strip(ax: Axes, task: Task, names: Sequence[str | None], known: Mapping[str, Any], kind: str) -> None:
    """One observation under each shift. A shift of the user's can be shown only while the result still holds it."""
    side = min(36.0, 190 / len(names))  # In points.
    options = {}
    for place, name in enumerate(names):
        if name is None or name in known or kind != _OWN:
            shown = task if name is None else task.shifted(known.get(name, name))
            rows = sample_rows(shown, 12, "test")[1] if kind == "cue" else sample_rows(shown, 4, "test")[1][-2:][:1]
            options[place] = pictures(shown, rows, "test")
    # Cues share their draws, so two often give an image the same colour. Show one that tells them apart.
    strip = max(zip(*options.values(), strict=True), key=lambda each: len({picture.tobytes() for picture in each}))
    for place, picture in zip(options, strip, strict=True):
        image = OffsetImage(picture, zoom=side / np.max(picture.shape[:2]), interpolation="nearest")
        where: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "boxcoords": "offset points"}
        ax.add_artist(AnnotationBbox(image, (place, 0), (0, -20 - side / 2), frameon=False, **where))
    ax.xaxis.labelpad = side + 8
