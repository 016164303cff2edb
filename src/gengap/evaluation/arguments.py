"""Checks the arguments of an evaluation's methods, and turns them into the terms of the score table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gengap.errors import InputError, check_choice, check_count
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.scores.axes import (
    AXES,
    CRITERION_LABELS,
    EPISODE_CRITERIA,
    GROUPS,
    SHOWN,
    Axis,
    ScoreCell,
    shifted,
)
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.test_sets.grades import TestSetGrades
from gengap.mdps.arrays import Floats
from gengap.observations import SPLITS, shift_name
from gengap.tasks import Task

COLUMNS = (*SPLITS, SHOWN)
# The values that may go with `test_set=`: the defaults, and those that say what a test set is graded on anyway.
_WHOLE_TEST_SET = {
    "split": ("test",),
    "observations": ("test",),
    "levels": ("train", "test"),
    "states": ("seen",),
    "actions": ("seen", "all"),
    "weights": ("uniform",),
    "start": ("task",),
}


def score_of(
    table: ScoreTable, criterion: str, group: str, observations: str, weights: str | ArrayLike, shift: str | None
) -> tuple[str, ScoreCell, str | Floats]:
    """The arguments of `score`, as the table takes them."""
    cell = ScoreCell(group, column_of(table, observations, shift, COLUMNS))
    return check_choice("criterion", criterion, CRITERION_LABELS), cell, _weights(table.task, weights)


def gap_of(
    table: ScoreTable,
    name: str,
    criterion: str | None,
    weights: str | ArrayLike,
    actions: str,
    observations: str,
    shift: str | None,
) -> tuple[str, Axis, str | Floats]:
    """The arguments of `gap`, as the table takes them."""
    axis = AXES[check_choice("axis", name, AXES)]
    if shift is not None:
        if name != "shift":
            raise InputError(f'The {name} gap takes no shift. Use gap("shift", shift={shift!r}), or two scores.')
        axis = axis.under(shift_of(table, shift))
    criterion = axis.headlines[0] if criterion is None else criterion
    if check_choice("criterion", criterion, (*CRITERION_LABELS, *EPISODE_CRITERIA)) in EPISODE_CRITERIA:
        if not axis.episode_criteria:
            raise NotMeasuredError(
                f"Not measured: no episode stays within {axis.held_out_words}, so the {axis.label} has no {criterion}. "
                "result.diagnose() gives the return that they cost."
            )
        if not isinstance(weights, str) or (weights, actions, observations) != ("uniform", "seen", "train"):
            raise InputError(
                f"A gap in {criterion} is over whole episodes. Leave out weights, actions and observations."
            )
    if check_choice("actions", actions, ("seen", "all")) == "all":
        axis = axis.on_all_actions()
        if "all" not in GROUPS[axis.held_out.group].actions:
            raise InputError(f'The {name} gap sets its own actions on each side. Leave out actions="all".')
    if check_choice("observations", observations, ("train", SHOWN)) == SHOWN:
        axis = axis.on_shown_images()
    return criterion, axis, _weights(table.task, weights)


def is_of_test_set(axis: str, test_set: str | None) -> bool:
    """Whether these arguments of `gap` ask for the distribution gap."""
    if check_choice("axis", axis, (*AXES, "distribution")) != "distribution" and test_set is not None:
        raise InputError(f'The {axis} gap takes no test set. Use gap("distribution", test_set={test_set!r}).')
    return axis == "distribution"


def pick(graded: Mapping[str, TestSetGrades], name: str | None, **others: Any) -> TestSetGrades:
    """The grades that `test_set=name` asks for. The `others`, the method's further arguments, must not narrow them."""
    for argument, value in others.items():
        if value is not None and not (isinstance(value, str) and value in _WHOLE_TEST_SET.get(argument, ())):
            raise InputError(f"A test set is graded whole, on test images and all actions. Leave out {argument}.")
    if not graded:
        raise NotMeasuredError("Not measured: no test set was graded. Name some in evaluate(..., test_sets=).")
    if name is None and len(graded) > 1:
        raise InputError(f"Say which test set, with test_set=. Choose from: {', '.join(graded)}.")
    return graded[check_choice("test set", next(iter(graded)) if name is None else name, graded)]


def group_of(states: str, actions: str, levels: str = "train") -> str:
    """The name of the group that these arguments of `score` pick."""
    check_choice("actions", actions, dict.fromkeys(each for group in GROUPS.values() for each in group.actions))
    check_choice("states", states, dict.fromkeys(group.states for group in GROUPS.values()))
    check_choice("levels", levels, SPLITS)
    groups = [group for group in GROUPS.values() if (group.states, group.levels) == (states, levels)]
    if not groups:
        raise InputError(f'Only training levels hold out states; {levels} levels are new. Leave out states="{states}".')
    for group in groups:
        if actions in group.actions:
            return group.name
    raise InputError(f'{groups[0].label.capitalize()} are graded on all their actions. Leave out actions="{actions}".')


def column_of(table: ScoreTable, split: str, shift: str | None, choices: tuple[str, ...] = SPLITS) -> str:
    """The column for the images of `split`, under `shift` if there is one."""
    check_choice("split", split, choices)
    if shift is None:
        return split
    if split != "test":
        raise InputError(f'Shifts are graded on test images, not on {split!r}. Use "test", with levels= if need be.')
    return shifted(shift_of(table, shift))


def shift_of(table: ScoreTable, shift: str) -> str:
    """The name under which `shift` was graded, however it is spelt."""
    name = getattr(shift, "name", shift)
    if not isinstance(name, str):
        raise InputError(f"shift is a {type(shift).__name__}, but it must be the name of one in result.shifts.")
    if name in table.shifts or (name := shift_name(name)) in table.shifts:
        return name
    raise NotMeasuredError(
        f"Not measured: the shift {name!r} was not graded (these were: {', '.join(table.shifts) or 'none'}). "
        "List it in evaluate(..., shifts=)."
    )


def levels_of(table: ScoreTable, split: str, levels: str | None) -> str:
    """The levels that are asked for, or else those that stand for `split`."""
    if "train" in (split, levels) and not table.task.levels.has_own("train"):
        raise NotMeasuredError(f"Not measured: {GROUPS['seen'].missing}")
    if levels is None:
        return table.plan.levels_of[split]
    if table.plan.levels_of[check_choice("levels", levels, SPLITS)] != levels:
        raise NotMeasuredError(f"Not measured: {GROUPS[f'{levels}_levels'].missing}")
    return levels


def _weights(task: Task, weights: str | ArrayLike) -> str | Floats:
    if isinstance(weights, str):
        return check_choice("weights", weights, ("uniform", "experience"))
    n_states = task.mdp.n_states
    rule = f'it must be "uniform", "experience", or {n_states} finite numbers of 0 or more, one for each state'
    try:
        array = np.asarray(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"weights is a {type(weights).__name__}, but {rule}.") from None
    if array.shape != (n_states,):
        raise InputError(f"weights has shape {array.shape}, but {rule}.")
    valid = np.isfinite(array) & (array >= 0)
    if not valid.all():
        raise InputError(f"weights holds {array[~valid][0]}, but {rule}.")
    return array / (array.max() or 1.0)


def level_in(task: Task, level: int, split: str) -> int:
    """`level`, if it is the place in `task.levels` of one of the split's levels."""
    level = check_count("level", level, 0, len(task.levels.seeds) - 1)
    if (own := task.levels.splits[level]) != split:
        raise InputError(f'Level {level} is a {own} level, but the episodes are in {split} levels. Add levels="{own}".')
    return level
