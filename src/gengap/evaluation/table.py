"""The score table: per-state scores, their weighted means, and the gaps between its cells."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.behaviour import Behaviour, Floats, state_scores
from gengap.evaluation.layout import layout_of
from gengap.evaluation.measures import ACTION_CRITERIA, VALUE_CRITERIA, Cell, NotMeasuredError

if TYPE_CHECKING:
    from gengap.tasks import Task

Weights = str | Floats  # "uniform", "experience", or a checked [S] array.


class ScoreTable:
    """Reads scores and gaps from an agent's behaviour. Its arguments have been checked already."""

    def __init__(self, task: "Task", behaviours: dict[str, Behaviour], visits: NDArray[np.int64] | None) -> None:
        self.layout = layout_of(task)
        self.behaviours = behaviours
        self.visits = visits
        self.has_values = behaviours["train"].q_errors is not None
        self._truth = task.truth
        self._cells: dict[tuple[str, Cell], tuple[Floats, NDArray[np.bool_]]] = {}

    def state_scores(self, criterion: str, cell: Cell) -> tuple[Floats, NDArray[np.bool_]]:
        """The [S] scores of a cell, and the [S] mask of the states that have one."""
        if (criterion, cell) not in self._cells:
            self._check_measurable(criterion, cell.row)
            scores = state_scores(self.behaviours[cell.split], criterion, cell.row, self.layout, self._truth)
            self._cells[criterion, cell] = scores, ~np.isnan(scores)
        return self._cells[criterion, cell]

    def score(self, criterion: str, cell: Cell, weights: Weights, among: NDArray[np.bool_] | None = None) -> float:
        """The weighted mean over the cell's states, or over those of them that are `among`."""
        scores, graded = self.state_scores(criterion, cell)
        states = graded if among is None else among
        scores = scores[states]
        if not len(scores):
            kind = "a non-optimal action" if criterion == "false_choice" else "an action"
            raise NotMeasuredError(f"Not measured: {criterion} needs a state with {kind} in this row of the table.")
        if isinstance(weights, str):
            if weights == "experience" and self.visits is None:
                raise NotMeasuredError('Not measured: weights="experience" needs evaluate(..., experience=log).')
            # Held-out states have no share of any experience, so they always count equally.
            if weights == "uniform" or cell.row == "held_out_states":
                return float(scores.sum() / len(scores))
            assert self.visits is not None
            shares = self.visits[states].sum(axis=1)
        else:
            shares = weights[states]
        total = shares.sum()
        if total == 0:
            raise NotMeasuredError("Not measured: every state of this row has weight 0. Use uniform weights.")
        return float((scores * shares).sum() / total)

    def gap(self, criterion: str, held_out: Cell, familiar: Cell, weights: Weights) -> float:
        """How much worse the held-out cell is than the familiar one."""
        among = None
        if held_out.row == "held_out_actions":
            # Both sides take the same states, or a change of states would pass for a change of actions.
            among = self.state_scores(criterion, held_out)[1] & self.state_scores(criterion, familiar)[1]
        new, known = self.score(criterion, held_out, weights, among), self.score(criterion, familiar, weights, among)
        return known - new if criterion == "accuracy" else new - known

    def _check_measurable(self, criterion: str, row: str) -> None:
        if row == "held_out_states" and not self.layout.row_states[row].any():
            raise NotMeasuredError(
                'Not measured: this task holds out no state. Use "four-rooms", or make_task(..., held_out_states=...).'
            )
        if row == "held_out_actions" and not self.layout.row_states[row].any():
            raise NotMeasuredError(
                "Not measured: this task holds out no action of a seen state. "
                'Use "corridor-actions", or make_task(..., held_out_actions=...).'
            )
        if row == "held_out_actions" and criterion not in ACTION_CRITERIA:
            raise NotMeasuredError(
                f"Not measured: {criterion} grades one choice among actions, not each held-out action. "
                'Use "q_mse" or "false_choice".'
            )
        if criterion in VALUE_CRITERIA and not self.has_values:
            raise NotMeasuredError(
                f"Not measured: {criterion} needs action values, and this agent has none. "
                'Use "accuracy", "regret" or, for actions, "false_choice".'
            )
