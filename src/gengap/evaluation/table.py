"""The score table: per-state scores, their weighted means, and the gaps between its cells."""

from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.axes import AXES, ROWS, VALUE_CRITERIA, Axis, Mask, Row, ScoreCell
from gengap.evaluation.behaviour import Behaviour, Floats
from gengap.evaluation.measures import Measure, all_measures
from gengap.evaluation.plan import plan_of
from gengap.evaluation.returns import EPISODES
from gengap.tasks import Task
from gengap.tasks.streams import stream


class NotMeasuredError(InputError):
    """A score or a gap that this task or this agent cannot give."""


class ScoreTable:
    """Reads scores, gaps and returns from an agent's behaviour. Its arguments have been checked already.

    `weights` is "uniform", "experience" or an [S] array. `visits` is [S, A], or None without experience.
    """

    def __init__(self, task: Task, behaviours: dict[str, Behaviour], visits: NDArray[np.int64] | None) -> None:
        self.task = task
        self.plan = plan_of(task)
        self.behaviours = behaviours
        self.visits = visits
        self.has_values = behaviours["train"].q_errors is not None
        self._cells: dict[tuple[str, ScoreCell], Floats] = {}

    def state_scores(self, criterion: str, cell: ScoreCell) -> Floats:
        """[S]: the score of each state of a cell, and NaN elsewhere."""
        if (criterion, cell) not in self._cells:
            row = ROWS[cell.row]
            self._check_measurable(criterion, row)
            scores = self._scores(criterion, row, self.behaviours[cell.split])
            self._cells[criterion, cell] = np.where(self.plan.row_states[row.name], scores, np.nan)
        return self._cells[criterion, cell]

    def score(self, criterion: str, cell: ScoreCell, weights: str | Floats, among: Mask | None = None) -> float:
        """The weighted mean over the cell's states, or over those of them that are `among`."""
        scores = self.state_scores(criterion, cell)
        states = ~np.isnan(scores) if among is None else among
        scores = scores[states]
        if not len(scores):
            kind = "a non-optimal action" if criterion == "false_choice" else "an action"
            raise NotMeasuredError(f"Not measured: {criterion} needs a state with {kind} in this row of the table.")
        if isinstance(weights, str):
            if weights == "experience" and self.visits is None:
                raise NotMeasuredError('Not measured: weights="experience" needs evaluate(..., experience=log).')
            if weights == "uniform" or not ROWS[cell.row].experienced:
                return float(scores.sum() / len(scores))
            weights = self._state_visits
        shares = weights[states]
        total = shares.sum()
        if total == 0:
            raise NotMeasuredError("Not measured: every state of this row has weight 0. Use uniform weights.")
        return float((scores * shares).sum() / total)

    def sides(self, criterion: str, axis: Axis, weights: str | Floats) -> tuple[float, float]:
        """The held-out score of `axis` and the familiar one."""
        among = None
        if axis.same_states:
            among = ~np.isnan(self.state_scores(criterion, axis.held_out) + self.state_scores(criterion, axis.familiar))
        new, known = (self.score(criterion, cell, weights, among) for cell in (axis.held_out, axis.familiar))
        return new, known

    def gap(self, criterion: str, axis: Axis, weights: str | Floats) -> float:
        """How much worse the held-out side is than the familiar one."""
        new, known = self.sides(criterion, axis, weights)
        return known - new if criterion == "accuracy" else new - known

    def expected_return(self, split: str) -> float:
        return self.plan.returns.expected_return(self.behaviours[split].policy)

    def rollout_returns(self, split: str, episodes: int, seed: int) -> Floats:
        return self.plan.returns.rollouts(self.behaviours[split].policy, episodes, stream(seed, f"rollouts-{split}"))

    @cached_property
    def measures(self) -> dict[str, float]:
        """Every stored measure that this task and this agent can give."""
        repeated = {row.name for row in ROWS.values() if row.repeats and row.repeats(self.task)}
        values = {}
        for measure in all_measures().values():
            if measure.row not in repeated:
                with suppress(NotMeasuredError):
                    values[measure.name] = self._measure(measure)
        return values

    def _measure(self, measure: Measure) -> float:
        if measure.axis is not None:
            return self.gap(measure.criterion, AXES[measure.axis], measure.weights)
        if measure.split is None:
            return self.plan.returns.optimal_return
        if measure.row is not None:
            return self.score(measure.criterion, ScoreCell(measure.row, measure.split), measure.weights)
        if measure.kind == "mc_return":
            return float(self.rollout_returns(measure.split, EPISODES, self.task.seed).mean())
        return self.expected_return(measure.split)

    @cached_property
    def _state_visits(self) -> Floats:
        assert self.visits is not None
        return self.visits.sum(axis=1, dtype=np.float64)

    def _scores(self, criterion: str, row: Row, behaviour: Behaviour) -> Floats:
        """[S]: g_acc, g_mse and g_act of the paper's section 3."""
        optimal, pairs = self.task.truth.optimal, self.plan.row_pairs[row.name]
        policy = behaviour.seen_policy if row.restricted else behaviour.policy
        if criterion == "accuracy":
            return np.minimum((policy * optimal).sum(axis=1), 1.0)  # Tied shares can sum to just over 1.
        if criterion == "regret":
            return (policy * self.plan.regrets).sum(axis=1)
        if criterion == "false_choice":
            return _action_means(behaviour.policy, pairs & ~optimal)
        if criterion == "q_mse":
            assert behaviour.q_errors is not None
            return _action_means(behaviour.q_errors, pairs)
        errors = behaviour.seen_value_errors if row.restricted else behaviour.value_errors
        assert errors is not None
        return errors

    def _check_measurable(self, criterion: str, row: Row) -> None:
        if not self.plan.row_states[row.name].any():
            raise NotMeasuredError(f"Not measured: {row.missing}")
        if criterion not in row.criteria:
            choices = " or ".join(f'"{each}"' for each in row.criteria)
            raise NotMeasuredError(
                f"Not measured: {criterion} grades one choice among actions, not each of the {row.label}. "
                f"Use {choices}."
            )
        if criterion in VALUE_CRITERIA and not self.has_values:
            raise NotMeasuredError(
                f"Not measured: {criterion} needs action values, and this agent has none. "
                'Use "accuracy", "regret" or, for actions, "false_choice".'
            )


def _action_means(values: Floats, actions: Mask) -> Floats:
    """[S]: the mean over each state's `actions`, or NaN where it has none."""
    counts = actions.sum(axis=1)
    return np.divide((values * actions).sum(axis=1), counts, out=np.full(len(counts), np.nan), where=counts > 0)
