"""A picture or a line of text for one moment of an episode: what the agent sees, and where it really is."""

import math

import numpy as np
from numpy.typing import NDArray

from gengap.levels.drawing import AGENT, FLOOR, GOAL, HAZARD, TILES, WALL
from gengap.observations import TILE_COLOURS, caption, pictures_of
from gengap.tasks.base import BaseTask

_PANEL = 224  # Pictures are enlarged to about this many pixels a side.
_MARGIN = 8
_SYMBOLS = ".#G@K+/!o?"  # For each of `TILES`, and then a held-out state.
_COLOURS = np.vstack([TILE_COLOURS, np.array([230, 159, 0], np.uint8)])
_HELD_OUT = len(TILES)


def render(task: BaseTask, split: str, state: int, rows: list[int], mode: str | None) -> str | NDArray[np.uint8] | None:
    """The frame for `state`, which shows these rows of `split`."""
    if mode is None:
        return None
    model, cells = task.observation_model, _cells(task, state)
    if mode == "ansi":
        words = "is terminal" if task.mdp.terminal[state] else f"shows {caption(model, state)}"
        lines = ["".join(_SYMBOLS[cell] for cell in line) for line in cells.tolist()]
        return "\n".join([f"State {state} {words}", *lines, ""])
    if task.mdp.terminal[state]:
        pictures = 0 * pictures_of(model, task.grading_rows(int(task.mdp.start.argmax()), split)[:1], split)[0]
    else:
        pictures = pictures_of(model, np.array([rows]), split)[0]
    panels = [_enlarged(picture) for picture in np.rint(255 * pictures).astype(np.uint8)]
    panels += [_enlarged(_COLOURS[cells], ruled=True)]
    if len(task.levels.seeds) > 1:  # Levels may differ in size, and the frames of a video may not.
        spare = [(0, max(_PANEL - side, 0)) for side in panels[-1].shape[:2]]
        panels[-1] = np.pad(panels[-1], (*spare, (0, 0)), constant_values=255)
    height = max(len(panel) for panel in panels) + 2 * _MARGIN
    padded = []
    for panel in panels:
        above = (height - len(panel)) // 2
        padding = ((above, height - len(panel) - above), (_MARGIN, _MARGIN), (0, 0))
        padded.append(np.pad(panel, padding, constant_values=255))
    frame = np.hstack(padded)
    # Video encoders want even sides.
    return np.pad(frame, ((0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)), constant_values=255)


def _cells(task: BaseTask, state: int) -> NDArray[np.integer]:
    """A map of the level of `state`. If it has no drawing, its states are laid out in reading order."""
    mdp, level = task.mdp, task.levels.level_of[state]
    own, drawing = slice(*task.levels.offsets[level : level + 2]), task.levels.drawings[level]
    held_out, terminal, here = task.holdout.held_out_states[own], mdp.terminal[own], state - own.start
    if drawing:
        stage, rows, columns = drawing.places.T
        cells, marked = drawing.stages[stage[here]].copy(), held_out & (stage == stage[here])
        cells[rows[marked], columns[marked]] = _HELD_OUT
        if not terminal[here]:
            cells[rows[here], columns[here]] = AGENT
        return cells
    width = len(terminal) if len(terminal) <= 16 else math.ceil(math.sqrt(len(terminal)))
    cells = np.full((math.ceil(len(terminal) / width), width), WALL)
    cells.flat[: len(terminal)] = FLOOR
    cells.flat[np.flatnonzero(held_out)] = _HELD_OUT
    cells.flat[np.flatnonzero(terminal)] = (
        GOAL if task.goal is None else np.where(task.goal[own][terminal], GOAL, HAZARD)
    )
    cells.flat[here] = AGENT
    return cells


def _enlarged(picture: NDArray[np.uint8], ruled: bool = False) -> NDArray[np.uint8]:
    scale = max(_PANEL // max(picture.shape[:2]), 1)
    picture = picture.repeat(scale, axis=0).repeat(scale, axis=1)
    if ruled and scale >= 8:
        picture[::scale] = picture[:, ::scale] = 255
    return picture
