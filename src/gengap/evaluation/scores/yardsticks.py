"""The scores of agents that learned nothing, and those given to a run that diverged."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.returns.diagnosis import start_of
from gengap.evaluation.returns.policies import mean_from
from gengap.evaluation.scores.axes import shifted
from gengap.evaluation.scores.measure_names import Measure, describe_measure
from gengap.evaluation.scores.measure_values import measures_of
from gengap.evaluation.scores.plan import plan_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.observations import SPLITS
from gengap.tasks import Task, Visits


def yardsticks(task: Task, *, ranks_actions: bool = True) -> dict[str, dict[str, float]]:
    """The measures, with uniform weights, of two agents that ignore their observations.

    "random" picks actions uniformly. "constant" has the one action and the one value that do best in seen states.
    Like an agent with values, both keep to seen actions in the first group of the table; with
    `ranks_actions=False` they are graded on all actions, as a bare policy is.
    """
    result = {}
    for name, behaviour in (("random", _random(task)), ("constant", _constant(task))):
        if not ranks_actions:
            behaviour = Behaviour(behaviour.policy, behaviour.policy)
        table = ScoreTable(task, dict.fromkeys(SPLITS, behaviour), ranks_actions)
        result[name] = measures_of(table, without=("ceiling", "loss"))
    return result


def diverged_measures(
    task: Task, experience_given: bool = True, has_values: bool = True, *, shifts: Any = None, critic: bool = False
) -> dict[str, float]:
    """The measures of a diverged run: the same names as a healthy run's with these `shifts`, each at its worst.

    Accuracy is 0 on both sides of a gap, so those gaps are 0; errors and their gaps are infinite. The return is the
    lowest possible, and all of it is lost to `fit`.
    """
    behaviour = _constant(task) if has_values else _random(task)
    behaviour = replace(behaviour, critic_errors=np.zeros(task.mdp.n_states) if critic else None)
    visits = Visits(task.fingerprint, task.holdout.seen_actions.astype(np.int64)) if experience_given else None
    named = task.parse_shifts(shifts)
    table = ScoreTable(task, dict.fromkeys((*SPLITS, *map(shifted, named)), behaviour), True, visits, named)
    return {name: _at_worst(table, describe_measure(name), value) for name, value in measures_of(table).items()}


def _at_worst(table: ScoreTable, measure: Measure, value: float) -> float:
    if measure.kind in ("optimal_return", "ceiling"):
        return value
    if measure.criterion != "return":
        return {"accuracy": 0.0, "success": 0.0, "false_choice": 1.0}.get(measure.criterion, math.inf)
    levels_of, returns = table.plan.levels_of, table.plan.returns
    start = start_of(table, levels_of.get(str(measure.split), levels_of["test"]), measure.start)
    if measure.kind != "loss":
        return mean_from(start, returns.worst_values)
    return mean_from(start, returns.optimal_values - returns.worst_values) if measure.cause == "fit" else 0.0


def _random(task: Task) -> Behaviour:
    choices = plan_of(task).choices
    return Behaviour(np.full(choices.shape, 1 / choices.shape[1]), choices / choices.sum(axis=1, keepdims=True))


def _constant(task: Task) -> Behaviour:
    plan, truth = plan_of(task), task.truth
    seen, seen_actions = task.holdout.seen_states, task.holdout.seen_actions
    # The action that is optimal in the most seen states; among those, the one of least regret.
    action = np.lexsort((plan.regrets[seen].sum(axis=0).round(9), -truth.optimal[seen].sum(axis=0)))[0]
    policy = np.zeros(seen_actions.shape)
    policy[:, action] = 1.0
    # A mean minimizes a squared error, and each of the two errors gets the mean that suits it.
    value_errors = (truth.v_star[seen].mean() - truth.v_star) ** 2
    shares = seen_actions / plan.choices.sum(axis=1, keepdims=True)
    mean_q = (shares * truth.q_star).sum() / seen.sum()
    random = _random(task)
    return replace(
        random,
        policy=policy,
        seen_policy=np.where(plan.choices[:, [action]], policy, random.seen_policy),
        value_errors=value_errors,
        seen_value_errors=value_errors,
        q_errors=(mean_q - truth.q_star) ** 2,
    )
