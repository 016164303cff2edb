"""A failed episode on a scorecard: a picture, and one sentence on its decisive mistake."""

from functools import partial

import numpy as np

from gengap.evaluation import Evaluation
from gengap.evaluation.returns.episodes import WASTED
from gengap.evaluation.returns.information import information_of
from gengap.observations.pictures import is_all_text
from gengap.plot.failures import FailedEpisode, draw_failure
from gengap.plot.gallery import draw_observation, draw_picture, state_name
from gengap.plot.numbers import number
from gengap.plot.policies import tiles_key
from gengap.plot.style import PANEL_WIDTH, printable
from gengap.report.document.blocks import Block, Figure, Panel
from gengap.report.pages.task.page import level_title, picture_key, side_name
from gengap.report.parts.captions import joined
from gengap.tasks import Task
from gengap.text import counted

_FACING = ("up", "down", "left", "right")
_CELL, _LARGE = 0.3, 3.8  # Inches: of one cell, and of the first map.
_MOST_ACTIONS = 12  # Of a route that is given in words.
HIDDEN = (
    "The agent may not see the whole state, so a step that loses return need not be its fault: it may have had to "
    "look around, or to guess."
)


def failure_figure(result: Evaluation, failure: FailedEpisode, shift: str | None) -> Figure:
    """The episode on its level, or else the environment's own picture.

    The observation at the mistake follows, unless it would only repeat the map.
    """
    task, panels, keys = result.task, [], []
    where = level_title(task.levels, failure.level) if task.levels.is_family else side_name(task, failure.split)
    if failure.drawing is not None:
        panels.append(_map_panel(where, failure, _LARGE))
        keys.append(_key(failure))
    elif (picture := task.levels.picture(failure.level)) is not None:
        panels.append(Panel(f"{where}, at its start", partial(draw_picture, picture=picture), 1.8))
        if before := failure.actions[: failure.times[0]].tolist():
            later = task.levels.picture(failure.level, [action for action in before if action != WASTED])
            title = f"Just before step {len(before) + 1:,}"
            panels += [] if later is None else [Panel(title, partial(draw_picture, picture=later), 1.8)]
    adds_to_map = shift in result.shift_objects if shift else failure.drawing is None or task.has_observation_gap
    if adds_to_map and not result.has_replies:  # A prompt is shown in full with the replies.
        shown = task.shifted(result.shift_objects[shift]) if shift else task
        is_the_one = not shift and len(task.grading_rows(failure.state, failure.split)) == 1
        title = f"What it saw at step {failure.times[0] + 1:,}" if is_the_one else "One observation of that state"
        rows = shown.grading_rows(failure.state, "test")[:1] if shift else failure.rows(result)
        draw = partial(draw_observation, task=shown, rows=rows, split=failure.split)
        panels.append(Panel(title, draw, 1.8 if panels and not is_all_text(task.observation_model) else 1.3))
        keys.append(picture_key(task))
    title = "Its worst episode" + (f" under {printable(shift)}" if shift else "")
    lead = joined(_sentence(failure), _route(failure), HIDDEN * hides_state(task))
    return Figure("episode", title, panels, joined(*keys), lead=lead)


def hides_state(task: Task) -> bool:
    """Whether the optimal policy may know something that the agent cannot, so that a wrong step need be no fault."""
    found = information_of(task)
    return bool(found.note) or any(found.losses.values())


def more_failures(failures: list[FailedEpisode]) -> list[Block]:
    """Further failed episodes: drawn, with what happened in the caption, or else in words alone."""
    sentences = [f"{level_title(each.task.levels, each.level)}. {_sentence(each)}" for each in failures]
    sentences += [HIDDEN] * bool(failures and hides_state(failures[0].task))
    if not failures or any(each.drawing is None for each in failures):
        return [*sentences]
    panels = [_map_panel(level_title(each.task.levels, each.level), each) for each in failures]
    return [Figure("levels", "An episode in each of the next worst levels", panels, _key(failures[0])), *sentences]


def _sentence(failure: FailedEpisode) -> str:
    task, drawing, repeats = failure.task, failure.drawing, len(failure.times)
    where = f", in {state_name(task, failure.state)}" * (drawing is not None or not task.levels.is_family)
    if drawing is not None and drawing.facing is not None:
        where += f" and facing {_FACING[drawing.facing[failure.place(failure.state)]]}"
    chosen, better = (_action(task, action) for action in (failure.action, failure.better_action))
    share = f"{number(failure.cost)} of the {number(failure.lost)} of return that the episode lost"
    if np.isclose(failure.cost, failure.lost):
        share = f"{number(failure.cost)} of return, which is all that the episode lost"
    often = "twice" if repeats == 2 else f"{repeats:,} times"
    late = " before its time ran out" * failure.was_stuck
    cost = f"it did so {often}{late}, and that cost {share}" if repeats > 1 else f"that cost {share}"
    rival = f", where a player who saw the whole state would choose {better}" if hides_state(task) else ""
    choice = f"the agent chose {chosen}{rival or f' where {better} was better'}"
    others = failure.wrong_steps - repeats
    rest = f" The rest went to {counted(others, 'other step')}." * bool(others and failure.cost < failure.lost / 2)
    return f"At step {failure.times[0] + 1:,}{where}, {choice}; {cost}.{rest}"


def _route(failure: FailedEpisode) -> str:
    """Where no map shows the path: the actions that led to the mistake."""
    before = failure.actions[: failure.times[0]]
    if failure.drawing is not None or not failure.task.levels.is_family or not 0 < len(before) <= _MOST_ACTIONS:
        return ""
    return f"It got there from the start by {', then '.join(_action(failure.task, action) for action in before)}."


def _action(task: Task, action: int) -> str:
    if action == WASTED:
        return "no action"
    name = printable(task.mdp.action_names[action])
    if name.isdigit():
        return f"action {name}"
    drawing = task.levels.drawings[0]  # Beside "facing up", a bare "left" would be read as a direction on the map.
    is_turn = drawing is not None and drawing.facing is not None and name in ("left", "right")
    return f"“{'turn ' * is_turn}{name}”"


def _map_panel(title: str, failure: FailedEpisode, widest: float = PANEL_WIDTH) -> Panel:
    assert failure.drawing is not None
    rows, columns = failure.drawing.stages.shape[1:]
    width = float(np.clip(_CELL * columns, PANEL_WIDTH, widest))
    height = float(np.clip(min(width / columns, 1.5 * _CELL) * rows, 1.2, widest))
    return Panel(title, partial(draw_failure, failure=failure), height, width)


def _key(failure: FailedEpisode) -> str:
    assert failure.drawing is not None
    mark = "disc" if failure.drawing.facing is None else "triangle"
    return joined(
        f"The ring is the start, and the grey line is the path. The black {mark} is the agent at that step.",
        "A triangle points the way that the agent faces." * (mark == "triangle"),
        f"The red arrow shows where it chose to go{' or turn' * (mark == 'triangle')}, and the blue one the best way.",
        "An action that neither moves nor turns it has no arrow." * bool((failure.drawing.arrows < 0).any()),
        f"{tiles_key(failure.drawing.stages)}.",
    )
