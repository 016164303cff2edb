"""The value of each stored measure."""

import math
from collections.abc import Container
from contextlib import suppress

from gengap.evaluation.returns.diagnosis import STARTS, diagnose, start_of, steps_of
from gengap.evaluation.returns.policies import EPISODES, mean_from
from gengap.evaluation.scores.axes import AXES, GROUPS, SHIFTED, ScoreCell, shifted
from gengap.evaluation.scores.ceiling import ceiling
from gengap.evaluation.scores.measure_names import Measure, all_measures
from gengap.evaluation.scores.table import NotMeasuredError, ScoreTable

_BY_SHIFT = ("accuracy", "return", "success")  # There may be dozens of shifts, so each stores only these.


def measures_of(table: ScoreTable, without: Container[str] = ()) -> dict[str, float]:
    """Every measure that this task and this agent can give, but for the kinds in `without`."""
    task, values = table.task, {}
    groups = {None, *(name for name in table.plan.groups if not ((repeats := GROUPS[name].repeats) and repeats(task)))}
    losses = {} if "loss" in without else _losses(table)
    for measure in all_measures().values():
        if measure.group not in groups or measure.kind in without:
            continue
        with suppress(NotMeasuredError):
            if not measure.is_of_shifts:
                values[measure.name] = _value(table, measure, losses)
            elif table.shifts and measure.criterion in _BY_SHIFT and measure.weights == "uniform":
                each = {one.name: _value(table, one, losses) for one in map(measure.under, table.shifts)}
                values |= {measure.name: math.fsum(each.values()) / len(each), **each}
    return values


def _losses(table: ScoreTable) -> dict[tuple[str | None, str, str | None], float]:
    """By cause, start and shift."""
    steps = steps_of(table)
    return {
        (cause, start, shift): loss
        for start in STARTS
        for shift in (None, *table.shifts)
        for cause, loss in diagnose(table, steps, shift, start).losses.items()
    }


def _value(table: ScoreTable, measure: Measure, losses: dict[tuple[str | None, str, str | None], float]) -> float:
    task, plan, kind = table.task, table.plan, measure.kind
    if measure.axis is not None:
        axis = AXES[measure.axis]
        return table.gap(measure.criterion, axis.under(measure.shift) if measure.shift else axis, measure.weights)
    split = "test" if measure.split in (None, SHIFTED) else str(measure.split)
    column, levels = shifted(measure.shift) if measure.shift else split, plan.levels_of[split]
    if measure.group is not None:
        arguments = measure.criterion, ScoreCell(measure.group, column), measure.weights
        if kind == "score":
            return table.score(*arguments)
        if (key := (measure.name, table.ranks_actions)) not in plan.ceilings:
            plan.ceilings[key] = ceiling(table, *arguments)
        return plan.ceilings[key]
    if kind == "loss" and (part := (measure.cause, measure.start, measure.shift)) in losses:
        return losses[part]
    if kind == "return":
        return table.expected_return(column, levels)
    if kind == "optimal_return" and (measure.split is None or task.levels.is_family):
        return mean_from(start_of(table, levels, measure.start), plan.returns.optimal_values)
    # The paper's sampled return is for the paper's kind of task, and only a level says which endings are goals.
    if kind == "mc_return" and not task.levels.is_family:
        return float(table.rollout_returns(column, levels, EPISODES, task.seed).mean())
    if kind == "success" and task.levels.is_family and task.goal is not None:
        return table.success(column, levels, task.goal)
    raise NotMeasuredError
