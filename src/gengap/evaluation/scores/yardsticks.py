"""The scores of agents that learned nothing, and those given to a run that diverged."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.diagnosis import diagnose
from gengap.evaluation.returns.performance import Outcomes, SolvedPerformance, optimal_outcomes
from gengap.evaluation.scores.axes import AXES, GROUPS, shifted
from gengap.evaluation.scores.measure_names import Measure, all_measures, describe_measure
from gengap.evaluation.scores.measure_values import measures_of
from gengap.evaluation.scores.plan import plan_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.test_sets.measuring import diverged_on_test_sets
from gengap.observations import SPLITS
from gengap.tasks import Task, Visits
from gengap.tasks.test_sets import parse_test_sets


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
        table = ScoreTable(task, SolvedPerformance(task, dict.fromkeys(SPLITS, behaviour)), ranks_actions)
        result[name] = measures_of(table, without=("ceiling", "loss"))
    return result


def diverged_measures(
    task: Task,
    experience_given: bool = True,
    has_values: bool = True,
    *,
    shifts: Any = None,
    test_sets: Any = None,
    critic: bool = False,
    played: bool = False,
) -> dict[str, float]:
    """The measures of a diverged run: the same names as a healthy run's with these options, each at its worst.

    So a run that diverges can never improve a mean. Accuracy and success are 0 and their gaps are 1. Errors and their
    gaps are infinite. The return is the lowest possible, and all that it could have had is lost to `fit`. If the run
    `played`, it has none of the measures that need an agent to be asked.
    """

    def stand_in(task: Task) -> Behaviour:
        return _constant(task) if has_values else _random(task)

    behaviour = replace(stand_in(task), critic_errors=np.zeros(task.mdp.n_states) if critic else None)
    visits = Visits(task.fingerprint, task.holdout.seen_actions.astype(np.int64)) if experience_given else None
    named = task.parse_shifts(shifts)
    behaviours = dict.fromkeys((*SPLITS, *map(shifted, named)), behaviour)
    table = ScoreTable(task, SolvedPerformance(task, behaviours), True, visits, named)
    values = measures_of(table, without=("ceiling", "mc_return") if played else ())
    kept = [
        each for each in map(describe_measure, values) if not (played and each.kind == "loss" and each.start != "task")
    ]
    worst = {each.name: _at_worst(table, each, values[each.name]) for each in kept}
    return worst | diverged_on_test_sets(table, parse_test_sets(test_sets), stand_in)


def diverged_gaps(names: Iterable[str]) -> dict[str, float]:
    """The value that a diverged run has for each accuracy gap among `names`. Release 0.1 stored 0 there."""
    gaps = {name for name, measure in all_measures().items() if measure.is_gap and measure.criterion == "accuracy"}
    return {name: 1.0 for name in names if name.partition("@")[0] in gaps}


def _at_worst(table: ScoreTable, measure: Measure, value: float) -> float:
    if measure.is_of_task:
        return value
    if measure.is_error:
        return math.inf
    if measure.criterion != "return":
        return 0.0 if measure.higher_is_better else 1.0
    task, levels_of = table.task, table.plan.levels_of

    def best(levels: str) -> float:
        return optimal_outcomes(task, Trial(levels=levels, start=measure.start)).mean

    def worst(levels: str) -> float:
        trial = Trial(levels=levels, start=measure.start)
        return Outcomes.from_states(task, trial, table.plan.returns.worst_values).mean

    if measure.axis is not None:
        axis = AXES[measure.axis]
        return best(GROUPS[axis.familiar.group].levels) - worst(GROUPS[axis.held_out.group].levels)
    levels = levels_of.get(str(measure.split), levels_of["test"])
    if measure.kind != "loss":
        return worst(levels)
    hidden = diagnose(table, start=measure.start).losses.get("information", 0.0)
    return best(levels) - hidden - worst(levels) if measure.cause == "fit" else 0.0


def _random(task: Task) -> Behaviour:
    choices = plan_of(task).choices
    return Behaviour(np.full(choices.shape, 1 / choices.shape[1]), choices / choices.sum(axis=1, keepdims=True))


def _constant(task: Task) -> Behaviour:
    plan, truth = plan_of(task), task.truth
    seen, seen_actions = task.holdout.seen_states, task.holdout.seen_actions
    if not seen.any():  # With no training levels, it is chosen in the test levels.
        seen = task.levels.states("test")
        seen_actions = plan.choices & seen[:, None]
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
