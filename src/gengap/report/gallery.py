"""Observations as pictures, whatever the dataset holds: grey or colour images, or rows of features."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gengap.report.blocks import PANEL_WIDTH, Panel
from gengap.report.style import wrapped
from gengap.tasks.formats import channels_first

if TYPE_CHECKING:
    from gengap.tasks import Task

Picture = NDArray[np.float64]  # [height, width, 3], from 0 to 1.

_MAX_SIDE = 96


def pictures(task: "Task", rows: NDArray[np.integer], split: str) -> list[Picture]:
    """The observations at `rows` [n, K] of a split, each with its K images side by side."""
    shape = task.image_shape
    raw = task.split(split).raw_images(rows.ravel())
    values = task.dataset.features(raw).astype(np.float64).reshape(len(raw), *shape)
    if not task.dataset.is_pixels:
        # Features have no natural range, and may each have their own. The training images give one.
        known = task.split("train").images
        span = np.ptp(known, axis=0).reshape(shape)
        values = np.clip((values - known.min(axis=0).reshape(shape)) / np.where(span > 0, span, 1), 0, 1)
    images = [_rgb(image) for image in values]
    return [np.hstack(images[first : first + rows.shape[1]]) for first in range(0, len(images), rows.shape[1])]


def is_picture(task: "Task") -> bool:
    """Whether an item of the dataset has a height and a width, so that its drawing is more than a pattern."""
    return task.dataset.is_pixels and len(task.image_shape) in (2, 3)


def _rgb(image: NDArray[np.float64]) -> Picture:
    if image.ndim not in (2, 3):
        width = math.ceil(math.sqrt(image.size))
        image = np.pad(image.ravel(), (0, -image.size % width)).reshape(-1, width)
    if image.ndim == 2:
        image = image[:, :, None]
    elif channels_first(image.shape):
        image = np.moveaxis(image, 0, 2)
    colours = image[:, :, :3] if image.shape[2] in (3, 4) else image.mean(axis=2, keepdims=True).repeat(3, axis=2)
    stride = math.ceil(max(image.shape[:2]) / _MAX_SIDE)
    return colours[::stride, ::stride]


def gallery_panel(title: str, shown: Sequence[Picture], labels: Sequence[Sequence[str]]) -> Panel:
    """Pictures in rows, each over its few lines of label."""
    aspect = float(np.clip(shown[0].shape[0] / shown[0].shape[1], 0.15, 2.0))
    columns = 4 if aspect > 0.75 else 3 if aspect > 0.3 else 2
    width = PANEL_WIDTH / columns
    pitch = 0.86 * width * aspect + 0.14 * max(map(len, labels)) + 0.14
    height = pitch * math.ceil(len(shown) / columns)
    draw = partial(_draw, shown=shown, labels=labels, columns=columns, aspect=aspect, pitch=pitch, height=height)
    return Panel(title, draw, height + 0.05)


def _draw(
    axes: Axes,
    shown: Sequence[Picture],
    labels: Sequence[Sequence[str]],
    columns: int,
    aspect: float,
    pitch: float,
    height: float,
) -> None:
    cell = PANEL_WIDTH / columns
    for index, (picture, lines) in enumerate(zip(shown, labels, strict=True)):
        left, top, width = (index % columns + 0.07) * cell, index // columns * pitch, 0.86 * cell
        axes.imshow(picture, extent=(left, left + width, top + width * aspect, top), interpolation="none")
        text = "\n".join(_shortened(line, int(17 * cell)) for line in lines)
        axes.text(left + width / 2, top + width * aspect + 0.04, text, ha="center", va="top", size=7.5)
    axes.set(xlim=(0, PANEL_WIDTH), ylim=(height, 0))
    axes.set_axis_off()


def _shortened(line: str, width: int) -> str:
    """`line` in `width` characters. Its first word, such as "chose", says what the rest is, so that stays."""
    first, _, rest = line.partition(" ")
    return f"{first} {wrapped(rest, width - len(first) - 1, lines=1)}".strip()


def state_name(task: "Task", state: int) -> str:
    """`state 3`, or `cell (1, 4)` on a grid."""
    return f"state {state}" if task.mdp.grid is None else f"cell {divmod(int(state), task.mdp.grid.shape[1])}"
