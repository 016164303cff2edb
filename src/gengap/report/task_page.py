"""A task as a page or a picture: its map, its optimal policy and values, and some of its observations."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.report.blocks import Block, Figure, Notice, Page, Section
from gengap.report.captions import UNSOUND, task_sentence
from gengap.report.drawings import mdp_panel, playable, state_map
from gengap.report.gallery import gallery_panel, is_picture, pictures, state_name
from gengap.report.html import write_file, write_page
from gengap.report.maps import state_panel
from gengap.report.pictures import FORMATS, figure_files
from gengap.report.style import printable
from gengap.version import __version__

if TYPE_CHECKING:
    from gengap.tasks import Task

_SAMPLES = 12


def write_task(task: "Task", path: str | os.PathLike[str]) -> Path:
    """Write the task as a page (.html) or a picture (.png, .pdf or .svg)."""
    path = Path(path)
    format = path.suffix.lower().removeprefix(".")
    if format not in ("html", *FORMATS):
        raise InputError(f"The file {path} has no known ending. Use .html for a page, or .png, .pdf or .svg.")
    figures = _figures(task)
    if format == "html":
        blocks: list[Block] = [*([] if task.holdout.sound else [Notice(f"This hold-out {UNSOUND}")]), figures[0]]
        sections = [Section("What is hidden", blocks), Section("What the agent sees", [figures[1]])]
        footer = f"Drawn by gengap {__version__} from the task with fingerprint {task.fingerprint}."
        return write_page(Page(task_title(task), task_sentence(task.summary()), sections, footer), path)
    joined = Figure("task", "", [panel for figure in figures for panel in figure.panels], columns=2)
    return write_file(figure_files(joined, (format,))[format], path)


def task_title(task: "Task") -> str:
    """The task's name and seed."""
    return f"{printable(task.name)}, seed {task.seed}" + ("" if task.holdout.sound else " (unsound hold-out)")


def sample_rows(task: "Task", count: int, split: str) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Up to `count` seen states, evenly spread, and the rows [n, K] of one graded observation of each."""
    seen = np.flatnonzero(task.holdout.seen_states)
    states = seen[np.unique(np.linspace(0, len(seen) - 1, count).round().astype(int))]
    graded = [task.grading_rows(int(state), split) for state in states]
    # Each state takes another place in its list, so that states with a class in common show different images.
    return states, np.array([rows[(11 * index + 1) % len(rows)] for index, rows in enumerate(graded)])


def _figures(task: "Task") -> tuple[Figure, Figure]:
    layout = state_map(task.mdp, task.holdout)
    title = "Optimal policy" + ("" if task.holdout.sound else " (unsound hold-out)")
    policy, key = mdp_panel(title, task.mdp, task.truth, task.holdout)
    values = np.where(playable(layout), task.truth.v_star, np.nan)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if layout.walls is None or low == high:
        low, high = min(low, 0.0), max(high, 0.0)  # Bars stand on 0.
    worth = state_panel("Optimal values", layout, values, "v*", (low, high if high > low else low + 1))
    caption = f"{key} Values are discounted by {task.mdp.discount:g}."
    galleries = []
    for split, name in (("train", "Training images"), ("test", "Test images")):
        states, rows = sample_rows(task, _SAMPLES, split)
        galleries.append(gallery_panel(name, pictures(task, rows, split), [[state_name(task, s)] for s in states]))
    note = "Every step draws a fresh observation of the hidden state. The agent trains on training images alone."
    note += " Each square is one feature; brighter is larger." * (not is_picture(task))
    return (
        Figure("mdp", "The MDP and its exact solution", [policy, worth], caption, columns=2),
        Figure("observations", "Sample observations", galleries, note, columns=2),
    )
