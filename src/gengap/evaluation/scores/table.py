"""The score table: per-state scores, their weighted means, the gaps between its cells, and returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.returns.policies import mean_from
from gengap.evaluation.scores.axes import (
    GROUPS,
    SHIFTED,
    SHOWN,
    TRAINING,
    VALUE_CRITERIA,
    Axis,
    Group,
    ScoreCell,
    shifted,
)
from gengap.evaluation.scores.plan import made_of, observations_of, plan_of
from gengap.mdps.arrays import Floats, Mask
from gengap.observations import Shift
from gengap.streams import stream
from gengap.tasks import Task, Visits


class NotMeasuredError(InputError):
    """A score or a gap that this task or this agent cannot give."""


class ScoreTable:
    """Reads scores, gaps and returns from an agent's behaviour in each column. Its arguments have been checked already.

    `weights` is "uniform", "experience" or an [S] array. `visits` is [S, A], and `shown` marks the training images that
    the experience showed. Either is None where it is not known, and so is a shift of which only the name was stored.
    """

    def __init__(
        self,
        task: Task,
        behaviours: dict[str, Behaviour],
        ranks_actions: bool = True,
        experience: Visits | None = None,
        shifts: Mapping[str, Shift | None] | None = None,
    ) -> None:
        self.task = task
        self.plan = plan_of(task)
        self.behaviours = behaviours
        self.ranks_actions = ranks_actions
        self.visits = None if experience is None else experience.counts  # [S, A]
        self.shown = None if experience is None else experience.shown  # A mask over the training images.
        self.shifts = shifts or {}
        self.has_values = behaviours["train"].q_errors is not None
        # Both are by behaviour, which columns that look alike share.
        self._scores: dict[tuple[str, str, Behaviour], Floats] = {}
        self._values: dict[tuple[Behaviour, bytes | None], Floats] = {}

    def state_scores(self, criterion: str, cell: ScoreCell) -> Floats:
        """[S]: the score of each state of a cell, and NaN elsewhere."""
        group = GROUPS[cell.group]
        self._check_measurable(criterion, group, cell.split)
        behaviour = self.behaviours[cell.split]
        if (key := (criterion, group.name, behaviour)) not in self._scores:
            scores, states = np.full(self.task.mdp.n_states, np.nan), np.flatnonzero(self.plan.group_states[group.name])
            scores[states] = self._score_states(criterion, group, behaviour, states)
            if cell.split.startswith(SHIFTED):
                return scores  # There may be many shifts, so they keep no more than they must.
            self._scores[key] = scores
        return self._among_shown(self._scores[key], group) if cell.split == SHOWN else self._scores[key]

    def score(self, criterion: str, cell: ScoreCell, weights: str | Floats, among: Mask | None = None) -> float:
        """The weighted mean over the cell's states, or over those of them that are `among`."""
        scores = self.state_scores(criterion, cell)
        states = ~np.isnan(scores) if among is None else among
        shares = self.shares(criterion, cell, weights, states)
        return float((scores[states] * shares).sum() / shares.sum())

    def shares(self, criterion: str, cell: ScoreCell, weights: str | Floats, states: Mask) -> Floats:
        """The weight of each of the scored `states` of a cell."""
        if not (count := np.count_nonzero(states)):
            kind = "a non-optimal action" if criterion == "false_choice" else "an action"
            raise NotMeasuredError(f"Not measured: {criterion} needs a state with {kind} in this group of the table.")
        if isinstance(weights, str):
            if weights == "experience" and self.visits is None:
                raise NotMeasuredError('Not measured: weights="experience" needs evaluate(..., experience=log).')
            if weights == "uniform" or not GROUPS[cell.group].experienced:
                return np.ones(count)
            weights = self._state_visits
        if not (shares := weights[states]).any():
            raise NotMeasuredError("Not measured: every state of this group has weight 0. Use uniform weights.")
        return shares

    def sides(self, criterion: str, axis: Axis, weights: str | Floats) -> tuple[float, float]:
        """The held-out score of `axis` and the familiar one."""
        columns = {axis.held_out.split, axis.familiar.split}
        if SHIFTED in columns:
            if not self.shifts:
                raise NotMeasuredError('Not measured: no shift was graded. Use evaluate(..., shifts="standard").')
            each = np.array([self.sides(criterion, axis.under(shift), weights) for shift in self.shifts])
            known = float(each[0, 1])
            return known + float((each[:, 0] - known).mean()), known  # Shifts that change nothing leave exactly no gap.
        if not self.task.has_observation_gap and "test" in columns and columns & {"train", SHOWN}:
            raise NotMeasuredError(
                "Not measured: this task shows the same observations in every split, so it holds out no image. "
                "Give make_task a dataset."
            )
        among = None
        if axis.same_states:
            among = ~np.isnan(self.state_scores(criterion, axis.held_out) + self.state_scores(criterion, axis.familiar))
        new, known = (self.score(criterion, cell, weights, among) for cell in (axis.held_out, axis.familiar))
        return new, known

    def gap(self, criterion: str, axis: Axis, weights: str | Floats) -> float:
        """How much worse the held-out side is than the familiar one."""
        new, known = self.sides(criterion, axis, weights)
        return known - new if criterion == "accuracy" else new - known

    def values(self, column: str, goal: Mask | None = None) -> Floats:
        """[S]: the agent's expected return from each state, or its chance of reaching `goal`."""
        behaviour = self.behaviours[column]
        if (key := (behaviour, None if goal is None else goal.tobytes())) not in self._values:
            self._values[key] = self.plan.returns.values(behaviour.policy, goal)
        return self._values[key]

    def expected_return(self, column: str, levels: str) -> float:
        return mean_from(self.plan.starts[levels], self.values(column))

    def success(self, column: str, levels: str, goal: Mask) -> float:
        # Start probabilities sum to 1 only as far as rounding lets them, and sure success should be exactly 1.
        start = self.plan.starts[levels]
        return mean_from(start, self.values(column, goal)) / float(start.sum())

    def optimal_return(self, levels: str) -> float:
        return mean_from(self.plan.starts[levels], self.plan.returns.optimal_values)

    def rollout_returns(self, column: str, levels: str, episodes: int, seed: int) -> Floats:
        policy, start = self.behaviours[column].policy, self.plan.starts[levels]
        return self.plan.returns.rollouts(policy, start, episodes, stream(seed, f"rollouts-{column}"))

    def shift_of(self, column: str) -> str | None:
        """The name of the shift that `column` is for, if it is for one."""
        return next((shift for shift in self.shifts if shifted(shift) == column), None)

    @cached_property
    def shown_share(self) -> float | None:
        """Of the training images that seen states are graded on, the share that the experience showed."""
        if self.shown is None:
            return None
        graded = observations_of(self.task, "train")
        used, columns = np.zeros_like(self.shown), self.task.observation_model.state_columns
        used[graded.rows[self.plan.group_states[TRAINING.group][graded.states], columns]] = True
        return float(self.shown[used].mean())

    @cached_property
    def _state_visits(self) -> Floats:
        assert self.visits is not None
        return self.visits.sum(axis=1, dtype=np.float64)

    def _among_shown(self, scores: Floats, group: Group) -> Floats:
        """`scores`, of only those states that have a graded observation made wholly of shown images."""
        assert self.shown is not None
        graded = observations_of(self.task, "train")
        states = np.bincount(graded.states[made_of(self.task, self.shown)], minlength=len(scores)) > 0
        if not (states & self.plan.group_states[group.name]).any():
            raise NotMeasuredError(
                f'Not measured: the experience showed no graded observation of the {group.label}. Use "train".'
            )
        return np.where(states, scores, np.nan)

    def _score_states(self, criterion: str, group: Group, behaviour: Behaviour, states: NDArray[np.intp]) -> Floats:
        """For each of `states`: g_acc, g_mse and g_act of the paper's section 3."""

        def at(by_state: NDArray[Any] | None) -> NDArray[Any]:
            assert by_state is not None
            return by_state.take(states, axis=0)

        optimal, pairs = self.task.truth.optimal, self.plan.group_pairs[group.name]
        policy = behaviour.seen_policy if group.restricted else behaviour.policy
        if criterion == "accuracy":
            return np.minimum((at(policy) * at(optimal)).sum(axis=1), 1.0)  # Tied shares can sum to just over 1.
        if criterion == "regret":
            return (at(policy) * at(self.plan.regrets)).sum(axis=1)
        if criterion == "false_choice":
            return _action_means(at(behaviour.policy), at(pairs) & ~at(optimal))
        if criterion == "q_mse":
            return _action_means(at(behaviour.q_errors), at(pairs))
        errors = behaviour.seen_value_errors if group.restricted else behaviour.value_errors
        return at(behaviour.critic_errors if criterion == "critic_mse" else errors)

    def _check_measurable(self, criterion: str, group: Group, column: str) -> None:
        if group.name not in self.plan.groups:
            raise NotMeasuredError(f"Not measured: {group.missing}")
        if criterion not in group.criteria:
            choices = " or ".join(f'"{each}"' for each in group.criteria)
            raise NotMeasuredError(
                f"Not measured: {criterion} grades one choice among actions, not each of the {group.label}. "
                f"Use {choices}."
            )
        if criterion in VALUE_CRITERIA and not self.has_values:
            raise NotMeasuredError(
                f"Not measured: {criterion} needs action values, and this agent has none. "
                'Use "accuracy", "regret" or, for actions, "false_choice".'
            )
        if column == SHOWN and self.shown is None:
            raise NotMeasuredError(
                'Not measured: observations="shown" needs to know which images the agent met. '
                "Grade it with evaluate(..., experience=log)."
            )
        if criterion == "critic_mse" and self.behaviours[column].critic_errors is None:
            raise NotMeasuredError(
                "Not measured: critic_mse needs evaluate(..., critic=), a whole split with no shift and, with no "
                "discount, a policy that always ends."
            )


def _action_means(values: Floats, actions: Mask) -> Floats:
    """The mean over each state's `actions`, or NaN where it has none."""
    counts = actions.sum(axis=1)
    return np.divide((values * actions).sum(axis=1), counts, out=np.full(len(counts), np.nan), where=counts > 0)
