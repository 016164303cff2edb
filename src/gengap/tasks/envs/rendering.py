"""A picture or a line of text for one moment of an episode: what the agent sees, and where it really is."""

import math

import numpy as np
from numpy.typing import NDArray

from gengap.tasks.base import BaseTask

_PANEL = 224  # Pictures are enlarged to about this many pixels a side.
_MARGIN = 8
_SYMBOLS = ".#?G@"  # Open, wall, held out, terminal, the agent.
_COLOURS = np.array([(235, 235, 235), (70, 70, 70), (230, 159, 0), (0, 158, 115), (0, 114, 178)], dtype=np.uint8)
_OPEN, _WALL, _HELD_OUT, _TERMINAL, _AGENT = range(5)


def render(task: BaseTask, split: str, state: int, rows: list[int], mode: str | None) -> str | NDArray[np.uint8] | None:
    """The frame for `state`, which shows these rows of `split`."""
    if mode is None:
        return None
    model, cells = task.observation_model, _cells(task, state)
    if mode == "ansi":
        caption = "is terminal" if task.mdp.terminal[state] else f"shows {model.caption(state)}"
        lines = ["".join(_SYMBOLS[cell] for cell in line) for line in cells.tolist()]
        return "\n".join([f"State {state} {caption}", *lines, ""])
    if task.mdp.terminal[state]:
        pictures = 0 * model.pictures(task.grading_rows(int(task.mdp.start.argmax()), split)[:1], split)[0]
    else:
        pictures = model.pictures(np.array([rows]), split)[0]
    panels = [_enlarged(picture) for picture in np.rint(255 * pictures).astype(np.uint8)]
    panels += [_enlarged(_COLOURS[cells], ruled=True)]
    height = max(len(panel) for panel in panels) + 2 * _MARGIN
    padded = []
    for panel in panels:
        above = (height - len(panel)) // 2
        padding = ((above, height - len(panel) - above), (_MARGIN, _MARGIN), (0, 0))
        padded.append(np.pad(panel, padding, constant_values=255))
    frame = np.hstack(padded)
    # Video encoders want even sides.
    return np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), constant_values=255)


def _cells(task: BaseTask, state: int) -> NDArray[np.int64]:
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


def _enlarged(picture: NDArray[np.uint8], ruled: bool = False) -> NDArray[np.uint8]:
    scale = max(_PANEL // max(picture.shape[:2]), 1)
    picture = picture.repeat(scale, axis=0).repeat(scale, axis=1)
    if ruled and scale >= 8:
        picture[::scale] = picture[:, ::scale] = 255
    return picture
