"""The value of each stored measure."""

import math
from collections.abc import Container
from contextlib import suppress

from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.diagnosis import diagnose
from gengap.evaluation.returns.performance import optimal_outcomes
from gengap.evaluation.returns.policies import EPISODES
from gengap.evaluation.scores.axes import AXES, GROUPS, SHIFTED, ScoreCell, shifted
from gengap.evaluation.scores.ceiling import ceiling
from gengap.evaluation.scores.measure_names import Measure, all_measures
from gengap.evaluation.scores.table import ScoreTable

_BY_SHIFT = ("accuracy", "return", "success")  # There may be dozens of shifts, so each stores only these.


def measures_of(table: ScoreTable, without: Container[str] = ()) -> dict[str, float]:
    """Every measure that this task and this agent can give, except for the kinds in `without`."""
    task, values = table.task, {}
    groups = {None, *(name for name in table.plan.groups if not ((repeats := GROUPS[name].repeats) and repeats(task)))}
    for measure in all_measures().values():
        if measure.group not in groups or measure.kind in without:
            continue
        with suppress(NotMeasuredError):
            if not measure.is_of_shifts:
                values[measure.name] = value_of(table, measure)
            elif table.shifts and measure.criterion in _BY_SHIFT and measure.weights == "uniform":
                each = {one.name: value_of(table, one) for one in map(measure.under, table.shifts)}
                values |= {measure.name: math.fsum(each.values()) / len(each), **each}
    return values


def value_of(table: ScoreTable, measure: Measure) -> float:
    """One measure. A measure of shifts that names none is the mean over all."""
    task, plan, kind = table.task, table.plan, measure.kind
    if measure.is_of_shifts and measure.shift is None:
        return math.fsum(value_of(table, measure.under(shift)) for shift in table.shifts) / len(table.shifts)
    if measure.axis is not None:
        axis = AXES[measure.axis]
        return table.gap(measure.criterion, axis.under(measure.shift) if measure.shift else axis, measure.weights)
    split = "test" if measure.split in (None, SHIFTED) else str(measure.split)
    trial = Trial(shifted(measure.shift) if measure.shift else split, plan.levels_of[split], measure.start)
    if measure.group is not None:
        arguments = measure.criterion, ScoreCell(measure.group, trial.column), measure.weights
        if kind == "score":
            return table.score(*arguments)
        table.check_was_asked("a ceiling")
        if (key := (measure.name, table.ranks_actions)) not in plan.ceilings:
            plan.ceilings[key] = ceiling(table, *arguments)
        return plan.ceilings[key]
    if kind == "loss" and measure.cause in (losses := diagnose(table, measure.shift, measure.start).losses):
        return losses[measure.cause]
    if task.levels.home == "test" and not task.levels.has_own(split):  # The test's numbers would pass for training's.
        raise NotMeasuredError
    if kind in ("return", "success"):
        return table.episode_score(kind, trial)
    # Where all splits play the same levels, one optimal return serves them all.
    shares_levels = len(plan.starts) == 1
    if kind == "optimal_return" and (measure.split is None or not shares_levels):
        return optimal_outcomes(task, trial).mean
    if kind == "mc_return" and shares_levels:  # The paper's sampled return, for the paper's kind of task.
        return float(table.rollout_returns(trial, EPISODES, task.seed).mean())
    raise NotMeasuredError
