"""A picture or a line of text for one moment of an episode: what the agent sees, and where it really is."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.tasks.task import Task
from gengap.tasks.world import World

_PANEL = 224  # Pictures are enlarged to about this many pixels a side.
_MARGIN = 8
_SYMBOLS = ".#?G@"  # Open, wall, held out, terminal, the agent.
_COLOURS = np.array([(235, 235, 235), (70, 70, 70), (230, 159, 0), (0, 158, 115), (0, 114, 178)], dtype=np.uint8)
_OPEN, _WALL, _HELD_OUT, _TERMINAL, _AGENT = range(5)


def render(world: World, state: int, rows: list[int], mode: str | None) -> str | NDArray[np.uint8] | None:
    """The frame for `state`, which shows these rows of the world's split."""
    if mode is None:
        return None
    task = world.task
    cells = _cells(task, state)
    if mode == "ansi":
        classes = " ".join(task.dataset.classes[label] for label in task.labels[state])
        caption = "is terminal" if task.mdp.terminal[state] else f"shows {classes}"
        lines = ["".join(_SYMBOLS[cell] for cell in line) for line in cells.tolist()]
        return "\n".join([f"State {state} {caption}", *lines, ""])
    panels = [_enlarged(_picture(world, row)) for row in rows] + [_enlarged(_COLOURS[cells], ruled=True)]
    height = max(len(panel) for panel in panels) + 2 * _MARGIN
    padded = []
    for panel in panels:
        above = (height - len(panel)) // 2
        padding = ((above, height - len(panel) - above), (_MARGIN, _MARGIN), (0, 0))
        padded.append(np.pad(panel, padding, constant_values=255))
    frame = np.hstack(padded)
    # Video encoders want even sides.
    return np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), constant_values=255)


def _cells(task: Task, state: int) -> NDArray[np.int64]:
    """What each state is, laid out as the grid; with no grid, in reading order with walls to fill the last row."""
    mdp = task.mdp
    if mdp.grid is not None:
        cells = np.where(mdp.grid.walls, _WALL, _OPEN)
    else:
        columns = mdp.n_states if mdp.n_states <= 16 else math.ceil(math.sqrt(mdp.n_states))
        cells = np.full((math.ceil(mdp.n_states / columns), columns), _WALL)
        cells.flat[: mdp.n_states] = _OPEN
    cells.flat[np.flatnonzero(task.holdout.held_out_states)] = _HELD_OUT
    cells.flat[np.flatnonzero(mdp.terminal)] = _TERMINAL
    cells.flat[state] = _AGENT
    return cells


def _picture(world: World, row: int) -> NDArray[np.uint8]:
    """One image as RGB. Features that are not pixels are drawn in grey, from their least value to their greatest."""
    image: NDArray[Any] = world.split.raw_images(np.array([max(row, 0)]))[0]
    if row < 0:
        image = np.zeros(image.shape, dtype=np.uint8)
    elif image.dtype != np.uint8:
        spread = image.astype(np.float64) - image.min()
        image = np.rint(255 * spread / (spread.max() or 1)).astype(np.uint8)
    if image.ndim == 3 and image.shape[0] in (1, 3) and image.shape[2] > 4:
        image = np.moveaxis(image, 0, -1)
    if image.ndim == 3 and image.shape[2] <= 4:
        if image.shape[2] >= 3:
            return image[..., :3]
        image = image[..., 0]
    if image.ndim != 2:
        side = math.ceil(math.sqrt(image.size))
        image = np.pad(image.ravel(), (0, -image.size % side)).reshape(-1, side)
    return np.repeat(image[..., None], 3, axis=2)


def _enlarged(picture: NDArray[np.uint8], ruled: bool = False) -> NDArray[np.uint8]:
    scale = max(_PANEL // max(picture.shape[:2]), 1)
    picture = picture.repeat(scale, axis=0).repeat(scale, axis=1)
    if ruled and scale >= 8:
        picture[::scale] = picture[:, ::scale] = 255
    return picture
