"""A task as a page or a picture: its map, its optimal policy and values, and some of its observations."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from gengap.errors import InputError
from gengap.levels import Levels
from gengap.levels.loading import BUILT_IN
from gengap.observations import action_colours, is_picture
from gengap.observations.fixed import OneHotTiles
from gengap.observations.pictures import is_all_text
from gengap.plot.gallery import draw_observation, draw_picture, sample_rows, state_name
from gengap.plot.maps import StateMap
from gengap.plot.mdp import mdp_key
from gengap.plot.numbers import listed, percent
from gengap.plot.policies import Sheet, draw_policy, sheet_key, states_of
from gengap.plot.style import patch, printable
from gengap.report.document.blocks import Figure, Finding, Note, Page
from gengap.report.document.html import write_file, write_page
from gengap.report.document.pictures import FORMATS, figure_files
from gengap.report.parts.captions import UNSOUND, joined, task_sentence
from gengap.report.parts.figures import abreast, gallery_panel, mdp_panel, sheet_panel, state_panel
from gengap.tasks import Task
from gengap.version import __version__

_SAMPLES = 12
_LEVELS = 3
_MOSTLY = 0.5


def write_task(task: Task, path: str | os.PathLike[str], shifts: Any = None) -> Path:
    """Write the task as a page (.html) or a picture (.png, .pdf or .svg). `shifts` is as in `evaluate`."""
    path = Path(path)
    format = path.suffix.lower().removeprefix(".")
    if format not in ("html", *FORMATS):
        raise InputError(f"The file {path} has no known ending. Use .html for a page, or .png, .pdf or .svg.")
    figures = [_levels(task, task.levels) if task.levels.is_family else _solution(task), _samples(task, shifts)]
    if format != "html":
        whole = Figure("task", "", [panel for figure in figures for panel in figure.panels], columns=figures[0].columns)
        return write_file(figure_files(whole, (format,))[format], path)
    new: dict[str, object] = {"levels": task.levels.has_own("test"), observation_noun(task): task.has_observation_gap}
    new |= {"states": task.holdout.held_out_states.any(), "actions": task.holdout.held_out_actions.any()}
    tested = f", and is tested on {listed([what for what in new if new[what]])} held out of training" * any(
        new.values()
    )
    if (task.overlap or 0) > _MOSTLY:
        tested += f". But {percent(task.overlap or 0)} of the test levels' states look identical to a training state"
    if (cue := task.summary().get("cue")) is not None:
        tested += f". A colour gives that action away {percent(cue)} of the time"
    lead = Finding(
        f"The agent must pick the best action from how a state looks{tested}.", task_sentence(task.summary())
    )
    notes = [*task.notes, *[f"This hold-out {UNSOUND}"] * (not task.holdout.sound)]
    footer = f"Drawn by gengap {__version__} from the task with fingerprint {task.fingerprint}."
    return write_page(Page(task_title(task), "", [lead, *map(Note, notes), *figures], footer), path)


def task_title(task: Task) -> str:
    """The task's name and seed."""
    return f"{printable(task.name)}, seed {task.seed}" + " (unsound hold-out)" * (not task.holdout.sound)


def _solution(task: Task) -> Figure:
    state_map = StateMap.from_summary(task.summary())
    policy = mdp_panel("Optimal policy" + " (unsound hold-out)" * (not task.holdout.sound), task)
    values = np.where(state_map.playable, task.truth.v_star, np.nan)
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    if state_map.walls is None or low == high:
        low, high = min(low, 0.0), max(high, 0.0)  # Bars stand on 0.
    worth = state_panel("Optimal values", state_map, values, "v*", limits=(low, high if high > low else low + 1))
    caption = f"{mdp_key(task)} Values are discounted by {task.mdp.discount:g}."
    return Figure("mdp", "The world and its exact solution", [policy, worth], caption, columns=2)


def _levels(task: Task, levels: Levels) -> Figure:
    """A row of levels for training, and one for the test."""
    panels, keys = [], []
    for split in ("train", "test"):
        row = []
        for level in np.flatnonzero(levels.splits == split)[:_LEVELS]:
            draw, key = _level_drawn(task, level)
            keys.append(key)
            row.append(sheet_panel(level_title(levels, level), draw, task, level))
        panels += row and row[: abreast(row)]
    title = "Some levels and their exact solutions" if Sheet.of(task, 0) else "Some levels"
    return Figure("levels", title, panels, max(keys, key=len), (), abreast(panels))


def _level_drawn(task: Task, level: int) -> tuple[Callable[[Axes], object], str]:
    """How to draw a level, and its key: by its drawing, else the environment's own picture, else an observation."""
    if sheet := Sheet.of(task, level):
        return partial(draw_policy, task=task, sheet=sheet), f"Arrows are optimal actions. {sheet_key(task, sheet)}"
    if (picture := task.levels.picture(level)) is not None:
        return partial(draw_picture, picture=picture), "The start of each level, as the environment renders it."
    states, split = states_of(task, level), str(task.levels.splits[level])
    rows = task.grading_rows(int(states[task.levels.level_start[states].argmax()]), split)[:1]
    return partial(draw_observation, task=task, rows=rows, split=split), "The first observation of each level."


def level_title(levels: Levels, level: int) -> str:
    return f"{levels.splits[level].replace('train', 'training').capitalize()} level, seed {levels.seeds[level]}"


def observation_noun(task: Task) -> str:
    """What this task's observations are called where splits or shifts are compared."""
    return "wordings" if task.format.is_text else "images" if is_picture(task.observation_model) else "observations"


def side_name(task: Task, split: str) -> str:
    """`Training images`, `Test levels`, or `Observations` where the splits are alike."""
    what = ["levels"] * task.levels.has_own("test") + [observation_noun(task)] * task.has_observation_gap
    return f"{split.replace('train', 'training').capitalize()} {' and '.join(what)}" if what else "Observations"


def views(task: Task, shifts: Any) -> dict[str, tuple[Task, str]]:
    """What is worth showing of a task, by title: a task and a split. The shifts of a cue come unasked."""
    shown = {side_name(task, split): (task, split) for split in ("train", "test")}
    for name, shift in task.parse_shifts(shifts).items():
        shown[f"Under {printable(name)}"] = (task.shifted(shift), "test")
    return shown


def picture_key(task: Task) -> str:
    """How to read a picture of an observation that is no image."""
    if is_all_text(task.observation_model):
        return ""
    if task.format.is_raw and task.levels.drawings[0] and task.levels.drawings[0].facing is not None:
        return "The observation holds codes and not pixels, so the colours drawn here are not the objects' own."
    if isinstance(task.observation_model, OneHotTiles) and task.levels.name.partition(":")[0] in BUILT_IN:
        return "Each kind of tile has a colour: the agent is blue, a goal green and a wall dark grey."
    if not is_picture(task.observation_model):
        return "Each square is one feature; brighter is larger."
    if not task.levels.is_family or task.has_observation_gap:
        return ""
    if task.levels.name.startswith("MiniGrid"):
        return "The colours are false: MiniGrid's codes for a cell's object, colour and state set red, green and blue."
    return "Each colour stands for one kind of tile, or one value, in the observation."


def _samples(task: Task, shifts: Any) -> Figure:
    panels, shown = [], views(task, shifts)
    for title, (own, split) in shown.items():
        states, rows = sample_rows(own, _SAMPLES if len(shown) <= 6 else 4, split)
        panels.append(gallery_panel(title, own, rows, split, [[state_name(task, state)] for state in states]))
    has_cue = task.summary().get("cue") is not None
    caption = joined(
        "Every step draws a fresh observation of the hidden state." * task.has_observation_gap,
        "Training shows only observations like those in the first panel." * (len(shown) > 1),
        "Each colour names an action. Under cue:chance it is random, and under cue:0 always wrong." * has_cue,
        picture_key(task),
    )
    colours = zip(task.mdp.action_names, action_colours(task.mdp.n_actions), strict=True) if has_cue else ()
    legend = [(f"action {printable(name)}", patch(to_hex(colour))) for name, colour in colours]
    return Figure("observations", "What the agent sees", panels, caption, legend)
