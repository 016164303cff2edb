"""A policy as arrows on a grid or on one level: the optimal one, or an agent's with its wrong turns marked."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Circle
from numpy.typing import NDArray

from gengap.errors import check_count
from gengap.levels.drawing import DOOR, KEY, TILES, WALL
from gengap.plot.intervals import gaps
from gengap.plot.maps import FLOOR, MAX_WRITTEN_SIDE, StateMap, draw_grid, draw_states
from gengap.plot.maps import WALL as GREY
from gengap.plot.measures import GAPS, TRAINING_ACCURACY, held_out, meaning_of
from gengap.plot.sources import evaluation_of, lines_of
from gengap.plot.style import BLUE, HELD_OUT, INK, axes_or_new
from gengap.tasks import Task

# The letter and the colour of each kind of tile that has them.
MARKS = {
    "goal": ("G", "#9bdcbf"),
    "key": ("K", "#f5e58c"),
    "door": ("D", "#d9b98a"),
    "open door": ("", "#efe0c8"),
    "hazard": ("X", "#c9a3c9"),
    "object": ("B", "#bcd9ee"),
}
STEPS = np.array([(-1, 0), (1, 0), (0, -1), (0, 1), (0, 0)])  # Up, down, left and right; and last, no move.
_WRONG, WRONG_ARROW = "#ffab7d", "#b83200"
_MAX_STAGES = 3
_WORDS = {"hazard": "a hazard", "object": "an object"}
_EVENTS = {KEY: "key taken", DOOR: "door open"}


@dataclass(frozen=True)
class Sheet:
    """A grid's states, or one level's, laid out on cells. A level's stages stand side by side."""

    tiles: NDArray[np.uint8]  # [rows, columns]
    states: NDArray[np.intp]  # [n]: those of the task that are drawn.
    cells: NDArray[np.intp]  # [n, 2]: the row and the column of each.
    arrows: NDArray[np.int8]  # [n, A]
    facing: NDArray[np.int8] | None  # [n]

    @classmethod
    def of(cls, task: Task, level: int | None = None) -> Self | None:
        """None where there is nothing to lay out."""
        states = states_of(task, level)
        drawing = task.levels.drawings[level or 0]
        if drawing is None:
            return None
        if not task.levels.is_family:  # A plain MDP does not say which of its terminal states are goals.
            drawing = replace(drawing, stages=np.where(drawing.stages == WALL, WALL, 0).astype(np.uint8))
        stage, row, column = drawing.places.T
        stages = [0]
        if len(drawing.stages) > 1:
            stages = list(dict.fromkeys(stage[_best_path(task, states) - states[0]].tolist()))[:_MAX_STAGES]
        is_wall = drawing.stages[stage, row, column] == WALL
        kept = np.isin(stage, stages) & ~task.mdp.terminal[states] & (~is_wall | task.holdout.held_out_states[states])
        left = np.argmax(stage[:, None] == stages, axis=1) * (drawing.stages.shape[2] + 1)
        apart = np.pad(drawing.stages[stages], ((0, 0), (0, 0), (0, 1)), constant_values=len(TILES))
        facing = None if drawing.facing is None else drawing.facing[kept]
        cells = np.column_stack([row, column + left])[kept]
        return cls(np.hstack(list(apart))[:, :-1], states[kept], cells, drawing.arrows[kept], facing)

    def marked(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """[cells]: those that hold a state of `mask` [S]."""
        found = np.zeros(self.tiles.shape, bool)
        found[tuple(self.cells[mask[self.states]].T)] = True
        return found.ravel()

    def start(self, task: Task) -> NDArray[np.bool_]:
        """[cells]: where episodes begin, if that is in just a few."""
        start = self.marked((task.levels.level_start > 0) & ~task.holdout.held_out_states)
        return start & (start.sum() <= 4)


def states_of(task: Task, level: int | None) -> NDArray[np.intp]:
    """The states of one level, by default the first."""
    return np.arange(*task.levels.offsets[level or 0 :][:2])


def _best_path(task: Task, states: NDArray[np.intp]) -> NDArray[np.intp]:
    """The likeliest states of an optimal episode in a level, from the start with the lowest value."""
    starts = states[task.levels.level_start[states] > 0]
    path = [starts[task.truth.v_star[starts].argmin()]]
    for _ in range(min(len(states), task.horizon)):
        following = task.mdp.transitions[
            [path[-1] * task.mdp.n_actions + task.truth.optimal[path[-1]].argmax()]
        ].argmax()
        if task.mdp.terminal[following]:
            break
        path.append(following)
    return np.array(path)


def errors(
    source: Any, ax: Axes | None = None, *, split: str = "test", level: int | None = None, shift: str | None = None
) -> Axes:
    """Where an agent errs on images of `split`: the map with its commonest choices as arrows, wrong ones in orange.

    Where the agent faces four ways, as in MiniGrid, only the states that its episodes visit are drawn.
    `level` is a place in `task.levels`, by default that of the split's worst level. A task with no grid gets each
    state's accuracy as a bar. A study stores no policy, so its frame gives the accuracy on each kind of state.
    """
    if (result := evaluation_of(source)) is None:
        lines = lines_of(source)
        scores = [held_out(gap) for gap in GAPS if meaning_of(gap).criterion == "accuracy"]
        return gaps(lines, ax, measure=[x for x in (TRAINING_ACCURACY, *scores) if any(y.estimate(x) for y in lines)])
    task, policy = result.task, result.policy(split, shift)
    if level is None and len(task.levels.seeds) > 1:
        level = int(result.level_scores(split if task.levels.has_own(split) else "train", shift)["level"].iloc[0])
    level = check_count("level", level or 0, 0, len(task.levels.seeds) - 1)
    ax = axes_or_new(ax)
    if sheet := Sheet.of(task, level):
        if sheet.facing is not None:  # A cell holds four states, and in nearly every cell some unvisited one is wrong.
            visited = result.steps(split, str(task.levels.splits[level]), shift, level=level)["state"]
            policy = np.where(np.isin(np.arange(len(policy)), visited)[:, None], policy, np.nan)
        draw_policy(ax, task, sheet, policy)
    else:
        draw_bars(ax, task, level, (policy * task.truth.optimal).sum(axis=1), "accuracy")
    return ax


def draw_bars(ax: Axes, task: Task, level: int | None, values: NDArray[np.float64], label: str) -> None:
    """`values` [S] of the states of a level, or of a task, that has no grid."""
    states = states_of(task, level)
    shown = np.where(task.mdp.terminal, np.nan, values)[states]
    state_map = StateMap(
        None, *(mask[states] for mask in (task.holdout.start > 0, task.mdp.terminal, task.holdout.held_out_states))
    )
    limits = (min(np.nanmin(shown), 0.0), max(np.nanmax(shown), float(label == "accuracy"), 1e-9))
    draw_states(ax, state_map, shown, label, limits)


def draw_policy(ax: Axes, task: Task, sheet: Sheet, policy: NDArray[np.float64] | None = None) -> None:
    """The optimal actions; or the commonest picks of `policy` [S, A], on cells tinted by how often it is wrong."""
    optimal, side = task.truth.optimal[sheet.states], max(sheet.tiles.shape)
    colours = _colours(sheet.tiles)
    picks = optimal & (optimal.cumsum(axis=1) == 1) if sheet.facing is not None or np.all(sheet.arrows < 0) else optimal
    if policy is not None:
        own = policy[sheet.states]
        picks = (np.arange(own.shape[1]) == own.argmax(axis=1)[:, None]) & (own > 0)
        wrong = np.zeros(sheet.tiles.shape)
        np.maximum.at(wrong, tuple(sheet.cells.T), np.nan_to_num(1 - (own * optimal).sum(axis=1)))
        plain = np.where(sheet.tiles[..., None] == WALL, to_rgba(GREY), to_rgba(FLOOR))
        tint = plain + wrong[..., None] * (to_rgba(_WRONG) - plain)
        colours = np.where(wrong[..., None] > 0.005, tint, colours)
    start = sheet.start(task)
    held = sheet.marked(task.holdout.held_out_states)
    state_map = StateMap(
        sheet.tiles == WALL, start, np.zeros_like(start) if task.levels.is_family else task.mdp.terminal, held
    )
    draw_grid(ax, state_map, colours.reshape(-1, 4))
    _write_tiles(ax, sheet.tiles)
    for cell in np.argwhere(start.reshape(sheet.tiles.shape)):
        ax.add_patch(
            Circle((cell[1], cell[0]), 0.46, fill=False, edgecolor=INK, linewidth=min(1.2, 12 / side), zorder=3)
        )
    for right, colour in ((True, BLUE), (False, WRONG_ARROW)):
        _draw_arrows(ax, sheet, picks & (optimal == right), picks.sum(axis=1) == 1, colour, 1.0 if right else 1.5)
    states, actions = np.nonzero(task.holdout.held_out_actions[sheet.states])
    steps = STEPS[sheet.arrows[states, actions]]
    rows, columns = (sheet.cells[states] + np.where(steps.any(axis=1, keepdims=True), 0.36 * steps, 0.3)).T
    ax.plot(
        columns,
        rows,
        "x",
        color=HELD_OUT,
        ms=min(4.0, 36 / side),
        mew=min(1.1, 10 / side),
        rasterized=side > 30,
    )
    if task.levels.is_family:  # A plain grid keeps its numbered rows and columns, by which users name its states.
        ax.set_yticks([])
        ax.set_xticks(*stage_labels(sheet.tiles), color=INK)


def draw_tiles(ax: Axes, tiles: NDArray[np.uint8]) -> None:
    """A level's walls, floor and objects, with nothing on them."""
    nowhere = np.zeros(tiles.size, bool)
    draw_grid(ax, StateMap(tiles == WALL, nowhere, nowhere, nowhere), _colours(tiles).reshape(-1, 4))
    _write_tiles(ax, tiles)


def _colours(tiles: NDArray[np.uint8]) -> NDArray[np.float64]:
    palette = [to_rgba(MARKS[tile][1]) if tile in MARKS else (0.0,) * 4 for tile in TILES]
    return np.asarray(np.array([*palette, to_rgba("white")])[tiles])


def _write_tiles(ax: Axes, tiles: NDArray[np.uint8]) -> None:
    size = min(9, 130 / max(tiles.shape))
    for tile, (letter, _) in MARKS.items():
        for row, column in np.argwhere(tiles == TILES.index(tile))[:50]:
            ax.text(column, row, letter, ha="center", va="center_baseline", size=size, weight="bold", c=INK)


def tiles_key(tiles: NDArray[np.uint8]) -> str:
    """`Grey is wall, G the goal`."""
    named = [
        f"{letter} {_WORDS.get(tile, f'the {tile}')}"
        for tile, (letter, _) in MARKS.items()
        if letter and TILES.index(tile) in tiles
    ]
    return ", ".join(["Grey is wall", *named])


def stage_labels(tiles: NDArray[np.uint8]) -> tuple[list[float], list[str]]:
    """Where each stage of a level is, and what has happened by then. A lone stage needs no label."""
    stages = np.hsplit(np.pad(tiles, ((0, 0), (0, 1))), np.count_nonzero(tiles[0] == len(TILES)) + 1)
    labels = ["at first"] * (len(stages) > 1)
    for before, after in pairwise(stages):
        gone = [words for tile, words in _EVENTS.items() if np.sum(after == tile) < np.sum(before == tile)]
        labels.append(f"then, {' and '.join(gone)}" if gone else "later")
    return [(place + 0.5) * stages[0].shape[1] - 1 for place in range(len(labels))], labels


def _draw_arrows(
    ax: Axes, sheet: Sheet, picks: NDArray[np.bool_], alone: NDArray[np.bool_], colour: str, weight: float
) -> None:
    """`picks` is [n, A]. An action that moves nowhere is written as its number, or is a dot where there is no room."""
    states, actions = np.nonzero(picks)
    steps, centres, size = STEPS[sheet.arrows[states, actions]], sheet.cells[states].astype(float), 1.0
    if sheet.facing is not None:  # Each state stands at the side of its cell that it faces.
        centres, size = centres + 0.28 * STEPS[sheet.facing[states]], 0.6
    # A lone arrow is centred; tied ones fan out from the middle.
    tails = centres - 0.26 * size * steps * alone[states, None]
    lengths = size * steps * np.where(alone[states, None], 0.52, 0.42)
    moves, side = steps.any(axis=1), max(sheet.tiles.shape)
    units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1}
    shape: dict[str, Any] = {"width": 0.06 * size * weight, "headwidth": 4, "headlength": 3.6, "headaxislength": 3.2}
    if moves.any():
        ax.quiver(*tails[moves].T[::-1], *lengths[moves].T[::-1], color=colour, rasterized=side > 30, **units, **shape)
    if sheet.facing is None and side <= 2 * MAX_WRITTEN_SIDE:
        for (row, column), action in zip(centres[~moves], actions[~moves], strict=True):
            ax.text(column, row, str(action), ha="center", va="center", size=min(9, 90 / side), c=colour)
    else:
        ax.plot(*centres[~moves].T[::-1], ".", color=colour, ms=min(5, 60 / side), rasterized=side > 30)


def sheet_key(task: Task, sheet: Sheet) -> str:
    """How to read the marks of `draw_policy`, for its caption."""
    held, walls = sheet.marked(task.holdout.held_out_states), sheet.tiles.ravel() == WALL
    seen = task.levels.frames.shape[1:] if task.levels.tile_kinds else (0,)
    is_centred = seen[0] == 2 * len(sheet.tiles) - 1
    is_uneven = len(np.unique(task.mdp.rewards[sheet.states])) > 3  # More than a step's, a goal's and a hazard's.
    moves = np.diff(task.mdp.transitions.indptr).reshape(task.mdp.rewards.shape)[sheet.states]
    starts = task.levels.level_start[sheet.states] > 0
    parts = {
        f"{tiles_key(sheet.tiles)}.": True,
        "A ring with an S marks where episodes begin.": sheet.start(task).any(),
        "Episodes may begin in any free cell.": starts.all() and not sheet.start(task).any(),
        "Episodes begin in many cells, which are not marked.": not starts.all() and not sheet.start(task).any(),
        "The agent can face four ways, so a cell has a mark at each side for its action when it faces that side: an "
        "arrow to go or turn that way, or a dot for any other action, such as picking up.": sheet.facing is not None,
        "A number is an action that moves nowhere.": sheet.facing is None and (sheet.arrows < 0).any(),
        "A purple frame marks a state that is held out of training.": held.any(),
        "Framed walls are never entered, but the agent is asked what it would do there.": (held & walls).any(),
        "A purple cross marks an action that training never takes.": task.holdout.held_out_actions[sheet.states].any(),
        "Rewards differ from step to step, so the best way need not be the shortest.": is_uneven,
        "A move can slip, so the best one may point away from the goal.": (moves > 1).any(),
        f"The agent's view of the map is {' × '.join(map(str, seen))} tiles, centred on itself.": is_centred,
    }
    return " ".join(text for text, applies in parts.items() if applies)
