"""Advice for one agent: the remedies that were tried on it, and the next step against its largest cause."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gengap.evaluation.checks.score_notes import has_fitted
from gengap.evaluation.returns.causes import CAUSES
from gengap.evaluation.returns.diagnosis import Diagnosis, Remedy
from gengap.evaluation.returns.next_steps import Situation, TrainedBy
from gengap.evaluation.scores.axes import TRAINING
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import Measurements

_NEGLIGIBLE = 0.002  # As a share of the optimal return. So small a loss calls for no advice.
# The steps against these add data to fit, which makes matters worse for an agent that does not fit what it has.
_AFTER_A_FIT = ("action", "state", "observation")


def advised(
    found: Diagnosis,
    table: ScoreTable,
    measures: Measurements,
    trained_by: TrainedBy,
    shift: str | None,
    try_remedies: Callable[[], dict[str, Remedy]],
) -> Diagnosis:
    """`found` with its next step, and with what `try_remedies` gives. That is called only if there is a loss."""
    lost = found.optimal_return - found.expected_return
    if found.largest is None or lost <= _NEGLIGIBLE * abs(found.optimal_return):
        return found
    case, cause = _situation(table, measures, trained_by, shift), found.largest
    fits = case.accuracy is None or has_fitted(case.accuracy, case.ceiling)
    if cause in _AFTER_A_FIT and not fits and found.losses.get("fit", 0) > 0:
        cause = "fit"
    step = CAUSES[cause].next_step(case)
    return replace(found, remedy=step, tried=try_remedies())


def _situation(table: ScoreTable, measures: Measurements, trained_by: TrainedBy, shift: str | None) -> Situation:
    seen, name = table.task.holdout.seen_states, TRAINING.measure("accuracy")
    missed = seen & (False if table.visits is None else ~table.visits.any(axis=1))
    wrong = np.nan_to_num(1 - table.state_scores("accuracy", TRAINING)) if missed.any() else np.zeros(len(seen))
    return Situation(
        table.task,
        trained_by,
        shift,
        accuracy=measures.get(name),
        margin=measures.margin(name) if name in measures else "",
        ceiling=measures.get(f"ceiling_{name}", 1.0),
        missed_states=int(missed.sum()),
        missed_share=float(wrong[missed].sum() / (wrong.sum() or 1)),
        shown_share=table.shown_share,
    )
