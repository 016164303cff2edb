"""The score table: per-state scores, their weighted means, and the gaps between its cells."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.axes import AXES, ROWS, SHOWN, TRAINING, VALUE_CRITERIA, Axis, Mask, Row, ScoreCell
from gengap.evaluation.behaviour import Behaviour, Floats, greedy_behaviour, policy_behaviour
from gengap.evaluation.measures import Measure, all_measures
from gengap.evaluation.plan import GradedObservations, observations_of, plan_of
from gengap.evaluation.returns import EPISODES
from gengap.streams import stream
from gengap.tasks import Task


class NotMeasuredError(InputError):
    """A score or a gap that this task or this agent cannot give."""


class ScoreTable:
    """Reads scores, gaps and returns from an agent's behaviour. Its arguments have been checked already.

    `weights` is "uniform", "experience" or an [S] array. `visits` is [S, A], and `shown` marks the training images that
    the experience showed. Either is None where it is not known.
    """

    def __init__(
        self, task: Task, behaviours: dict[str, Behaviour], visits: NDArray[np.int64] | None, shown: Mask | None = None
    ) -> None:
        self.task = task
        self.plan = plan_of(task)
        self.behaviours = behaviours
        self.visits = visits
        self.shown = shown
        self.has_values = behaviours["train"].q_errors is not None
        self._cells: dict[tuple[str, ScoreCell], Floats] = {}

    def state_scores(self, criterion: str, cell: ScoreCell) -> Floats:
        """[S]: the score of each state of a cell, and NaN elsewhere."""
        if (criterion, cell) not in self._cells:
            row = ROWS[cell.row]
            self._check_measurable(criterion, row)
            states = self.plan.row_states[row.name]
            if cell.split == SHOWN:
                states = self._shown_among(states, row)
            scores = self._scores(criterion, row, self.behaviours[cell.split])
            self._cells[criterion, cell] = np.where(states, scores, np.nan)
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
    def shown_share(self) -> float | None:
        """Of the training images that seen states are graded on, the share that the experience showed."""
        if self.shown is None:
            return None
        graded = observations_of(self.task, "train")
        used = np.zeros_like(self.shown)
        used[graded.rows[self.plan.row_states[TRAINING.row][graded.states]]] = True
        return float(self.shown[used].mean())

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

    def _shown_among(self, states: Mask, row: Row) -> Mask:
        """[S]: those of `states` that have a graded observation made wholly of shown images."""
        if self.shown is None:
            raise NotMeasuredError(
                'Not measured: observations="shown" needs to know which images the agent met. '
                "Grade it with evaluate(..., experience=log)."
            )
        graded = observations_of(self.task, "train")
        states = states & (np.bincount(graded.states[graded.made_of(self.shown)], minlength=len(states)) > 0)
        if not states.any():
            raise NotMeasuredError(
                f'Not measured: the experience showed no graded observation of the {row.label}. Use "train".'
            )
        return states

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


def score_table(
    task: Task,
    outputs: Mapping[str, Floats],
    ranks_actions: bool,
    has_values: bool,
    visits: NDArray[np.int64] | None,
    shown: Mask | None,
) -> ScoreTable:
    """The table of an agent with `outputs`, [n, A], on each split's graded observations.

    They are probabilities unless it `ranks_actions`, and then they are action values if it `has_values`.
    """
    plan = plan_of(task)

    def behaviour(values: Floats, graded: GradedObservations) -> Behaviour:
        if ranks_actions:
            return greedy_behaviour(values, graded, plan, task.truth, has_values)
        return policy_behaviour(values, graded, plan, task.truth)

    behaviours = {split: behaviour(values, observations_of(task, split)) for split, values in outputs.items()}
    if shown is not None:
        graded = observations_of(task, "train")
        kept = graded.made_of(shown)
        behaviours[SHOWN] = behaviours["train"]
        if kept.any() and not kept.all():
            behaviours[SHOWN] = behaviour(
                outputs["train"][kept], GradedObservations(graded.rows[kept], graded.states[kept])
            )
    return ScoreTable(task, behaviours, visits, shown)


def _action_means(values: Floats, actions: Mask) -> Floats:
    """[S]: the mean over each state's `actions`, or NaN where it has none."""
    counts = actions.sum(axis=1)
    return np.divide((values * actions).sum(axis=1), counts, out=np.full(len(counts), np.nan), where=counts > 0)
