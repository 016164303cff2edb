"""An agent's results in each level."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.performance import Outcomes
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import unseen_error
from gengap.mdps.arrays import Floats


def level_columns(table: ScoreTable, accuracies: Floats, trial: Trial) -> dict[str, NDArray[Any]]:
    """The columns of a table with a row for each level that `trial` played, the furthest from its optimum first.

    `accuracies` [S] is NaN in the states that are not scored.
    """
    task, levels = table.task, table.task.levels
    returns = table.performance.outcomes(trial)
    played = np.unique(levels.level_of[returns.starts])

    def means(outcomes: Outcomes) -> Floats:
        level_of, count = levels.level_of[outcomes.starts], len(levels.seeds)
        sums = np.bincount(level_of, outcomes.weights * outcomes.values, count)
        with np.errstate(invalid="ignore"):  # A level may have no scored state.
            return np.asarray(sums[played] / np.bincount(level_of, outcomes.weights, count)[played])

    def errors(criterion: str, outcomes: Outcomes) -> Floats:
        """The standard error of each level's mean, from the spread of its episodes. NaN where there is only one."""
        import pandas as pd

        by_level = pd.Series(outcomes.values).groupby(levels.level_of[outcomes.starts])
        are_alike = (by_level.min() == by_level.max()) & (by_level.size() > 1)
        return np.where(are_alike, unseen_error(table, criterion) / by_level.size(), by_level.sem())

    scored = np.flatnonzero(~np.isnan(accuracies))
    accuracy = means(Outcomes(scored, np.ones(len(scored)), accuracies[scored]))
    optimal_values = table.plan.returns.optimal_values
    own, optimal = means(returns), means(returns._replace(values=optimal_values[returns.starts]))
    columns = {"level": played, "seed": levels.seeds[played], "accuracy": accuracy, "return": own}
    columns |= {"optimal_return": optimal, "success": own * np.nan, "regret": np.maximum(optimal - own, 0)}
    sampled = {"return": returns}
    if task.goal is not None:
        sampled["success"] = table.performance.outcomes(trial, task.goal)
        columns["success"] = means(sampled["success"])
    if not table.performance.is_exact(trial):
        columns |= {f"{name}_standard_error": errors(name, each) for name, each in sampled.items()}
    order = np.lexsort((accuracy, (own - optimal).round(9)))
    return {name: column[order] for name, column in columns.items()}
