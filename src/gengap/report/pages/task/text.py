"""A task as plain text, for the terminal."""

import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from gengap import nested
from gengap.levels.drawing import TILES
from gengap.observations import caption, is_picture
from gengap.plot.gallery import Picture, pictures, sample_rows, state_name
from gengap.plot.maps import StateMap
from gengap.plot.numbers import listed
from gengap.plot.policies import MARKS, Sheet, stage_labels
from gengap.plot.style import printable
from gengap.report.pages.task.page import level_title, picture_key, task_title, views
from gengap.report.parts.captions import UNSOUND, task_sentence
from gengap.tasks import Task
from gengap.text import counted

_ARROWS = {"up": "^", "down": "v", "left": "<", "right": ">"}
_SHADES = " .:-=+*#%@"
_MAX_STATES = 30
_IMAGE_WIDTH = 24


def task_text(task: Task, width: int = 80, shifts: Any = None) -> str:
    """The map, the optimal policy and values, and sample observations, in lines of about `width` characters."""
    mdp = task.mdp
    facts = f"{task_sentence(task.summary())} The discount is {mdp.discount:g}"
    facts += f", and the optimal value at the start is {mdp.start @ task.truth.v_star:.6g}."
    if not task.holdout.sound:
        facts += f" This hold-out {UNSOUND}"
    grids = _grids(task, width)
    parts = [task_title(task), textwrap.fill(facts, width), *grids]
    if task.levels.is_family:
        parts += _level(task, width)
    elif len(grids) < 2:
        parts.append(_state_list(task))
    elif pairs := np.argwhere(task.holdout.held_out_actions).tolist():
        names = [f"{printable(mdp.action_names[action])} in {state_name(task, state)}" for state, action in pairs]
        parts.append(textwrap.fill(f"Held-out actions: {listed(names, 12)}.", width))
    return "\n\n".join([*parts, *_samples(task, width, shifts)])


def _grids(task: Task, width: int) -> list[str]:
    """The policy and the values on the grid, as far as they fit."""
    state_map, truth = StateMap.from_summary(task.summary()), task.truth
    if state_map.walls is None:
        return []
    rows, columns = state_map.walls.shape
    walls, graded = state_map.walls.ravel(), state_map.playable
    names = [_ARROWS.get(name.lower(), str(action)) for action, name in enumerate(task.mdp.action_names)]

    def grid(title: str, content: Callable[[int], str]) -> list[str]:
        cells = []
        for state in range(rows * columns):
            text = content(state) if graded[state] else "#" if walls[state] else "T"
            cells.append(
                f"({text})" if state_map.held_out[state] else f"[{text}]" if state_map.start[state] else f"{text} "
            )
        size = max(*map(len, cells), len(str(columns - 1)) + 2)
        size += size > 3
        if 3 + size * columns > width or rows > 60:
            return []
        lines = ["   " + "".join(f"{column} ".rjust(size) for column in range(columns))]
        for row in range(rows):
            lines.append(f"{row:>2} " + "".join(cell.rjust(size) for cell in cells[row * columns :][:columns]))
        return ["\n".join([textwrap.fill(title, width), *(line.rstrip() for line in lines)])]

    key = "# wall, T terminal, [ ] start" + ", ( ) held-out state" * bool(state_map.held_out.any())
    tied = "; where several actions are optimal, the first" * bool((truth.optimal[graded].sum(axis=1) > 1).any())
    decimals = 1 if np.abs(truth.v_star[graded]).max() >= 10 else 2
    values = grid("Optimal values", lambda state: f"{truth.v_star[state]:.{decimals}f}")
    if not values and decimals == 1:
        values = grid("Optimal values", lambda state: f"{truth.v_star[state]:.0f}")
    return [*grid(f"Optimal policy ({key}{tied})", lambda state: names[truth.optimal[state].argmax()]), *values]


def _level(task: Task, width: int) -> list[str]:
    """The first training level with its optimal moves, if it can be drawn."""
    if not (sheet := Sheet.of(task, 0)) or 2 * sheet.tiles.shape[1] > width:
        return []
    signs = {"wall": "#", "floor": ".", "open door": "/"} | {tile: x for tile, (x, _) in MARKS.items() if x}
    cells = np.array([*(signs.get(tile, ".") for tile in TILES), " "])[sheet.tiles]
    key = ", ".join(f"{sign} {tile}" for tile, sign in signs.items() if sign in cells and tile != "floor")
    if sheet.facing is None:
        moves = sheet.arrows[np.arange(len(sheet.states)), task.truth.optimal[sheet.states].argmax(axis=1)]
        places = tuple(sheet.cells.T)
        cells[places] = np.where(cells[places] == ".", np.array([*_ARROWS.values(), "."])[moves], cells[places])
    stages = stage_labels(sheet.tiles)[1]
    about = ["Arrows are optimal moves."] * (sheet.facing is None)
    about += [
        f"The maps show the level's stages, from left to right: {', '.join(f'({each})' for each in stages)}."
    ] * bool(stages)
    heading = [f"{level_title(task.levels, 0)} ({key})", *textwrap.wrap(" ".join(about), width)]
    return ["\n".join([*heading, *(" ".join(row) for row in cells)])]


def _state_list(task: Task) -> str:
    mdp, holdout = task.mdp, task.holdout

    def actions(mask: np.ndarray) -> str:
        return listed([printable(mdp.action_names[action])[:20] for action in np.flatnonzero(mask)], 3)

    rows = [["state", "shows", "optimal", "leads to", "value", ""]]
    for state in range(min(mdp.n_states, _MAX_STATES)):
        if mdp.terminal[state]:
            rows.append([str(state), "", "", "", "0", "terminal"])
            continue
        following = mdp.transitions[[state * mdp.n_actions + task.truth.optimal[state].argmax()]].nonzero()[1]
        notes = ["start"] * bool(holdout.start[state]) + ["held out"] * bool(holdout.held_out_states[state])
        if holdout.held_out_actions[state].any():
            notes.append(f"held-out action: {actions(holdout.held_out_actions[state])}")
        rows.append(
            [
                str(state),
                printable(caption(task.observation_model, state))[:40],
                actions(task.truth.optimal[state]),
                listed([str(each) for each in sorted(following)], 3),
                f"{task.truth.v_star[state]:.3f}",
                ", ".join(notes),
            ]
        )
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([*map(str.rjust, row[:-1], sizes), row[-1]]).rstrip() for row in rows]
    if mdp.n_states > _MAX_STATES:
        lines.append(f"and {counted(mdp.n_states - _MAX_STATES, 'more state')}; --out draws them all")
    return "\n".join(["Optimal policy and values", *lines])


def _on_one_line(observation: nested.Observation) -> str:
    """The parts of an observation in turn, with a dictionary's keys, and with each array flattened."""
    if isinstance(observation, dict):
        return ", ".join(f"{printable(str(name))}={_on_one_line(part)}" for name, part in observation.items())
    if isinstance(observation, tuple):
        return ", ".join(map(_on_one_line, observation))
    return printable(repr(observation)) if isinstance(observation, str) else str(np.ravel(observation))


def _samples(task: Task, width: int, shifts: Any) -> list[str]:
    if is_picture(task.observation_model) and picture_key(task):  # Its colours are codes, which shades cannot show.
        return [textwrap.fill("To see what the agent sees, draw the task with --out task.html.", width)]
    per_observation = 1 if task.format.is_raw else task.observation_model.shape[0]
    size = max(4, min(_IMAGE_WIDTH, (width - 2) // per_observation)) * per_observation
    parts = []
    for title, (shown, split) in views(task, shifts).items():
        states, rows = (each[1:] if len(each) > 1 else each for each in sample_rows(shown, 5, split))
        if not is_picture(task.observation_model):
            with np.printoptions(precision=3, threshold=8, linewidth=10**6, suppress=True):
                batch = shown.observe(rows, split)
                values = [_on_one_line(nested.item(batch, index)) for index in range(len(rows))]
                lines = [f"{state_name(task, state)}: {each}" for state, each in zip(states, values, strict=True)]
        else:
            count = max(1, width // (size + 2))
            blocks = [
                [state_name(task, state).center(size), *_shaded(picture, size)]
                for state, picture in zip(states[:count], pictures(shown, rows[:count], split), strict=True)
            ]
            lines = ["  ".join(row).rstrip() for row in zip(*blocks, strict=True)]
        parts.append("\n".join([title, *filter(None, lines)]))
    return parts


def _shaded(picture: Picture, width: int) -> list[str]:
    # A character is about twice as tall as it is wide.
    height = int(np.clip(round(width * picture.shape[0] / picture.shape[1] / 2), 1, _IMAGE_WIDTH))
    grey = Image.fromarray(picture.mean(axis=2).astype(np.float32)).resize((width, height), Image.Resampling.BOX)
    levels = np.clip(np.asarray(grey) * len(_SHADES), 0, len(_SHADES) - 1).astype(int)
    return ["".join(_SHADES[level] for level in row) for row in levels]
