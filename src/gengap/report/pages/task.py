"""A task as a page or a picture: its map, its optimal policy and values, and some of its observations."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.plot.gallery import state_name
from gengap.plot.maps import StateMap
from gengap.plot.mdp import mdp_key
from gengap.plot.style import printable
from gengap.report.pages.blocks import Figure, Finding, Note, Page
from gengap.report.pages.captions import UNSOUND, joined, task_sentence
from gengap.report.pages.figures import gallery_panel, mdp_panel, state_panel
from gengap.report.pages.html import write_file, write_page
from gengap.report.pages.pictures import FORMATS, figure_files
from gengap.tasks import Task
from gengap.version import __version__

FEATURES = "Each square is one feature; brighter is larger."
_SAMPLES = 12


def write_task(task: Task, path: str | os.PathLike[str]) -> Path:
    """Write the task as a page (.html) or a picture (.png, .pdf or .svg)."""
    path = Path(path)
    format = path.suffix.lower().removeprefix(".")
    if format not in ("html", *FORMATS):
        raise InputError(f"The file {path} has no known ending. Use .html for a page, or .png, .pdf or .svg.")
    figures = [_solution(task), _samples(task)]
    if format != "html":
        whole = Figure("task", "", [panel for figure in figures for panel in figure.panels], columns=2)
        return write_file(figure_files(whole, (format,))[format], path)
    lead = Finding(
        "The agent must find the best action of a hidden state from its looks.", task_sentence(task.summary())
    )
    notes = [*task.holdout.notes, *[f"This hold-out {UNSOUND}"] * (not task.holdout.sound)]
    footer = f"Drawn by gengap {__version__} from the task with fingerprint {task.fingerprint}."
    return write_page(Page(task_title(task), "", [lead, *figures, *map(Note, notes)], footer), path)


def task_title(task: Task) -> str:
    """The task's name and seed."""
    return f"{printable(task.name)}, seed {task.seed}" + " (unsound hold-out)" * (not task.holdout.sound)


def sample_rows(task: Task, count: int, split: str) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """Up to `count` seen states, evenly spread, and the rows [n, K] of one graded observation of each."""
    seen = np.flatnonzero(task.holdout.seen_states)
    states = seen[np.unique(np.linspace(0, len(seen) - 1, count).round().astype(int))]
    graded = [task.grading_rows(int(state), split) for state in states]
    # Each state takes another place in its list, so that states with a class in common show different images.
    return states, np.array([rows[(11 * index + 1) % len(rows)] for index, rows in enumerate(graded)])


def _solution(task: Task) -> Figure:
    layout = StateMap.from_summary(task.summary())
    policy = mdp_panel("Optimal policy" + " (unsound hold-out)" * (not task.holdout.sound), task)
    values = np.where(layout.playable, task.truth.v_star, np.nan)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if layout.walls is None or low == high:
        low, high = min(low, 0.0), max(high, 0.0)  # Bars stand on 0.
    worth = state_panel("Optimal values", layout, values, "v*", limits=(low, high if high > low else low + 1))
    caption = f"{mdp_key(task)} Values are discounted by {task.mdp.discount:g}."
    return Figure("mdp", "What is hidden: the world and its exact solution", [policy, worth], caption, columns=2)


def _samples(task: Task) -> Figure:
    panels = []
    for split, name in (("train", "Training images"), ("test", "Test images")):
        states, rows = sample_rows(task, _SAMPLES, split)
        panels.append(gallery_panel(name, task, rows, split, [[state_name(task, state)] for state in states]))
    note = "Every step draws a fresh observation of the hidden state. The agent trains on training images alone."
    caption = joined(note, FEATURES * (not task.observation_model.is_picture))
    return Figure("observations", "What the agent sees", panels, caption, columns=2)
