"""An agent's results in each level."""

from typing import TYPE_CHECKING

import numpy as np

from gengap.evaluation.scores.table import NotMeasuredError, ScoreTable
from gengap.mdps.arrays import Floats

if TYPE_CHECKING:
    import pandas as pd


def level_scores(table: ScoreTable, accuracies: Floats, column: str, split: str) -> "pd.DataFrame":
    """A row for each level of `split`, by falling shortfall in return. `accuracies` are by state, or NaN."""
    import pandas as pd

    if not (levels := table.task.levels).is_family:
        raise NotMeasuredError('Not measured: this task has no levels. Use a family, as in make_task("mazes").')

    def means(values: Floats, weights: Floats) -> Floats:
        return np.bincount(levels.level_of, weights * values)[kept] / np.bincount(levels.level_of, weights)[kept]

    kept, start = np.flatnonzero(levels.splits == split), levels.level_start
    with np.errstate(invalid="ignore"):  # A hold-out can leave a training level with no scored state.
        accuracy = means(np.nan_to_num(accuracies), 1.0 - np.isnan(accuracies))
    own, optimal = means(table.values(column), start), means(table.plan.returns.optimal_values, start)
    success = np.nan if levels.goal is None else means(table.values(column, levels.goal), start)
    columns = {
        "level": kept,
        "seed": levels.seeds[kept],
        "accuracy": accuracy,
        "return": own,
        "optimal_return": optimal,
    }
    frame = pd.DataFrame(columns | {"success": success})
    return frame.iloc[np.lexsort((accuracy, (own - optimal).round(9)))].reset_index(drop=True)
