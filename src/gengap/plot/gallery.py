"""Observations as pictures, in rows."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gengap import nested
from gengap.observations import pictures_of
from gengap.observations.pictures import is_all_text
from gengap.plot.style import PANEL_WIDTH, printable, wrapped
from gengap.tasks import Task

Picture = NDArray[np.float64]  # [height, width, 3], from 0 to 1.

_MAX_SIDE = 96
_MOST_LINES = 16  # Of an observation that is text.


def pictures(task: Task, rows: NDArray[np.integer], split: str) -> list[Picture]:
    """The observations at `rows` [n, K] of a split, each with its images side by side."""
    drawn = pictures_of(task.observation_model, rows, split)
    # Letters are a pixel thin, so leaving pixels out would wipe them out.
    stride = 1 if is_all_text(task.observation_model) else math.ceil(max(drawn.shape[2:4]) / _MAX_SIDE)
    return [np.hstack(images) for images in drawn[:, :, ::stride, ::stride]]


def draw_observation(ax: Axes, task: Task, rows: NDArray[np.integer], split: str) -> None:
    """The observation at `rows` [1, K]."""
    if not is_all_text(task.observation_model):
        draw_picture(ax, pictures(task, rows, split)[0])
        return
    leaves = nested.leaves(nested.item(task.observe(rows, split), 0))
    text = "\n".join(x if isinstance(x, str) else np.array2string(np.asarray(x), precision=3) for x in leaves)
    lines = [printable(part) for line in text.splitlines() for part in textwrap.wrap(line, 60, drop_whitespace=False)]
    lines = lines if len(lines) <= _MOST_LINES else ["…", *lines[-_MOST_LINES:]]
    size = min(11, 330 / max([1, *map(len, lines)]), 75 / max(len(lines), 1) if lines[3:] else 11)
    style: dict[str, Any] = {"family": "monospace", "size": max(size, 5), "ma": "left", "parse_math": False}
    ax.text(0.5, 0.5, "\n".join(lines), ha="center", va="center", **style)
    ax.set_axis_off()


def draw_picture(ax: Axes, picture: NDArray[Any]) -> None:
    ax.imshow(picture, interpolation="none")
    ax.set_axis_off()


class Gallery:
    """Pictures of one shape, each over its few lines of label. Sizes are in inches."""

    def __init__(self, shown: Sequence[Picture], labels: Sequence[Sequence[str]]) -> None:
        self.shown, self.labels = shown, labels
        self.aspect = float(np.clip(shown[0].shape[0] / shown[0].shape[1], 0.15, 2.0))
        self.columns = 4 if self.aspect > 0.75 else 3 if self.aspect > 0.3 else 2
        self.pitch = 0.86 * PANEL_WIDTH / self.columns * self.aspect + 0.14 * max(map(len, labels)) + 0.14
        self.height = self.pitch * math.ceil(len(shown) / self.columns)

    def __call__(self, ax: Axes) -> None:
        cell = PANEL_WIDTH / self.columns
        for index, (picture, lines) in enumerate(zip(self.shown, self.labels, strict=True)):
            left, top, width = (index % self.columns + 0.07) * cell, index // self.columns * self.pitch, 0.86 * cell
            ax.imshow(picture, extent=(left, left + width, top + width * self.aspect, top), interpolation="none")
            text = "\n".join(_shortened(line, int(17 * cell)) for line in lines)
            ax.text(left + width / 2, top + width * self.aspect + 0.04, text, ha="center", va="top", size=7.5)
        ax.set(xlim=(0, PANEL_WIDTH), ylim=(self.height, 0))
        ax.set_axis_off()


def _shortened(line: str, width: int) -> str:
    """`line` in `width` characters. Its first word, such as "chose", says what the rest is, so that stays."""
    first, _, rest = line.partition(" ")
    return f"{first} {wrapped(rest, width - len(first) - 1, lines=1)}".strip()


def state_name(task: Task, state: int) -> str:
    """`state 3`, or `row 1, col 4` on a grid or in a level that is drawn."""
    level = task.levels.level_of[state]
    state, drawing = state - task.levels.offsets[level], task.levels.drawings[level]
    return "row {}, col {}".format(*drawing.places[state, 1:]) if drawing else f"state {state}"


def sample_rows(task: Task, count: int, split: str) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Up to `count` states of a split, evenly spread, and the rows [n, K] of one graded observation of each."""
    is_new = split != "train" and task.levels.has_own(split)
    among = np.flatnonzero(task.levels.states(split) if is_new else task.holdout.seen_states)
    states = among[np.unique(np.linspace(0, len(among) - 1, count).round().astype(int))]
    graded = [task.grading_rows(int(state), split) for state in states]
    # Each state takes another place in its list, so that states with a class in common show different images.
    return states, np.array([rows[(11 * index + 1) % len(rows)] for index, rows in enumerate(graded)])
