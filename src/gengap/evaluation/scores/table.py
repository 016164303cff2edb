"""The score table: per-state scores, their weighted means, the gaps between its cells, and returns."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import play_batch
from gengap.evaluation.returns.performance import Performance
from gengap.evaluation.scores.axes import (
    EPISODE_CRITERIA,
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
from gengap.mdps.sampling import Distributions
from gengap.observations import Shift
from gengap.streams import stream
from gengap.tasks import Task, Visits


class ScoreTable:
    """Reads scores, gaps and returns from an agent's performance. The arguments of its methods are checked already.

    Their `weights` are "uniform", "experience" or an [S] array.

    Args:
        ranks_actions: whether the agent can be restricted to seen actions.
        experience: what it learned from, if that is known.
        shifts: those that were graded, by name. A stored evaluation has only the names, and None for each.
    """

    def __init__(
        self,
        task: Task,
        performance: Performance,
        ranks_actions: bool = True,
        experience: Visits | None = None,
        shifts: Mapping[str, Shift | None] | None = None,
    ) -> None:
        self.task = task
        self.plan = plan_of(task)
        self.performance = performance
        self.ranks_actions = ranks_actions
        self.experience = experience
        self.visits = None if experience is None else experience.counts  # [S, A]
        self.shown = None if experience is None else experience.shown  # A mask over the training images.
        self.shifts = shifts or {}
        self.has_values = performance.has_values
        # The key holds the behaviour and not the column, so columns that look alike are scored once.
        self._scores: dict[tuple[str, str, Behaviour], Floats] = {}

    @property
    def behaviours(self) -> Mapping[str, Behaviour]:
        """By column."""
        return self.performance.behaviours

    def resampled(self, rng: np.random.Generator) -> "ScoreTable":
        """The table that another sample of episodes might have given."""
        return ScoreTable(self.task, self.performance.resampled(rng), self.ranks_actions, self.experience, self.shifts)

    def check_was_asked(self, what: str) -> None:
        """Refuses to give `what` for an agent that played."""
        if not self.performance.was_asked:
            raise NotMeasuredError(
                f"Not measured: {what} is for an agent that was asked about single observations, through q= or "
                "policy=. This one played episodes: see result.steps()."
            )

    def state_scores(self, criterion: str, cell: ScoreCell) -> Floats:
        """[S]: the score of each state of a cell, and NaN elsewhere."""
        group = GROUPS[cell.group]
        self._check_measurable(criterion, group, cell.split)
        behaviour = self.behaviours[cell.split]
        if (key := (criterion, group.name, behaviour)) not in self._scores:
            scores, scored = np.full(self.task.mdp.n_states, np.nan), self.plan.group_states[group.name]
            states, pairs = self._scorable(criterion, behaviour, scored), self.plan.group_pairs[group.name]
            scores[states] = self._score_states(criterion, behaviour, states, pairs, group.restricted)
            if cell.split.startswith(SHIFTED):
                return scores  # Not kept, since there may be dozens of shifts.
            self._scores[key] = scores
        return self._among_shown(self._scores[key], group) if cell.split == SHOWN else self._scores[key]

    def score(self, criterion: str, cell: ScoreCell, weights: str | Floats, among: Mask | None = None) -> float:
        """The weighted mean over the cell's states, or over those of them that are `among`."""
        scores = self.state_scores(criterion, cell)
        states = ~np.isnan(scores) if among is None else among
        shares = self.shares(criterion, cell, weights, states)
        return float((scores[states] * shares).sum() / shares.sum())

    def free_score(self, criterion: str, trial: Trial) -> float:
        """The mean over all the states that the trial's episodes can reach, with all actions open to the agent."""
        self._check_measurable(criterion, GROUPS[TRAINING.group], trial.column)
        behaviour = self.behaviours[trial.column]
        states = self._scorable(criterion, behaviour, self.task.levels.states(trial.levels))
        scores = self._score_states(criterion, behaviour, states, np.ones_like(self.task.truth.optimal), False)
        if np.isnan(scores).all():
            raise NotMeasuredError(f"Not measured: {criterion} needs a state with a non-optimal action.")
        return float(np.nanmean(scores))

    def shares(self, criterion: str, cell: ScoreCell, weights: str | Floats, states: Mask) -> Floats:
        """The weight of each of the scored `states` of a cell."""
        if not (count := np.count_nonzero(states)):
            needed = "an action" if criterion in ("regret", "critic_mse", *VALUE_CRITERIA) else "a non-optimal action"
            visited = "" if self.performance.was_asked else ", and one that the agent's episodes visit"
            raise NotMeasuredError(
                f"Not measured: {criterion} needs a state with {needed} among the {GROUPS[cell.group].label}{visited}."
            )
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
        if criterion in EPISODE_CRITERIA:
            trials = (Trial(cell.split, GROUPS[cell.group].levels) for cell in (axis.held_out, axis.familiar))
            for cell in (axis.held_out, axis.familiar):
                self._check_has(GROUPS[cell.group])
            new, known = (self.episode_score(criterion, trial) for trial in trials)
            return new, known
        among = None
        if axis.same_states:
            among = ~np.isnan(self.state_scores(criterion, axis.held_out) + self.state_scores(criterion, axis.familiar))
        new, known = (self.score(criterion, cell, weights, among) for cell in (axis.held_out, axis.familiar))
        return new, known

    def gap(self, criterion: str, axis: Axis, weights: str | Floats) -> float:
        """How much worse the held-out side is than the familiar one."""
        new, known = self.sides(criterion, axis, weights)
        return known - new if criterion in ("accuracy", *EPISODE_CRITERIA) else new - known

    def episode_score(self, criterion: str, trial: Trial, goal: Mask | None = None) -> float:
        """The mean "return" or "success" in `trial`. Success is reaching `goal`, which is the task's by default."""
        if criterion == "return":
            return self.performance.outcomes(trial).mean
        if (goal := self.task.goal if goal is None else goal) is None:
            raise NotMeasuredError(
                "Not measured: the task names no goal, and an ending may be a hazard or a time-out. Say which are a "
                "success with make_task(goal=), Level(goal=) or success(goal=[...])."
            )
        return self.performance.outcomes(trial, goal).mean

    def rollout_returns(self, trial: Trial, episodes: int, seed: int) -> Floats:
        self.check_was_asked("a new rollout")
        policy = self.plan.returns.completed(self.behaviours[trial.column].policy)
        rng = stream(seed, f"rollouts-{trial.column}")
        starts = Distributions(self.plan.starts[trial.levels][None]).pick(0, rng.random(episodes))
        return play_batch(self.task, starts, lambda states, *_: (policy[states], None), rng).returns

    def visited_share(self, trial: Trial) -> float:
        """Of the scored states in the trial's levels, the share in which the agent's choice is known."""
        visited = self.behaviours[trial.column].visited
        return 1.0 if visited is None else float(visited[self.plan.states_of(trial.levels)].mean())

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

    def _scorable(self, criterion: str, behaviour: Behaviour, states: Mask) -> NDArray[np.intp]:
        """Those of `states` in which the agent's choice is known, and that have a score."""
        if criterion == "accuracy":  # Where all actions are equally good, there is nothing to get right.
            states = states & self.task.truth.decisive
        return np.flatnonzero(states if behaviour.visited is None else states & behaviour.visited)

    def _score_states(
        self, criterion: str, behaviour: Behaviour, states: NDArray[np.intp], pairs: Mask, restricted: bool
    ) -> Floats:
        """For each of `states`: g_acc, g_mse and g_act of the paper's section 3. The last two are over `pairs`."""

        def at(by_state: NDArray[Any] | None) -> NDArray[Any]:
            assert by_state is not None
            return by_state.take(states, axis=0)

        optimal = self.task.truth.optimal
        policy = behaviour.seen_policy if restricted else behaviour.policy
        if criterion == "accuracy":
            return np.minimum((at(policy) * at(optimal)).sum(axis=1), 1.0)  # Tied shares can sum to just over 1.
        if criterion == "regret":
            wasted = 0 if behaviour.wasted is None else at(behaviour.wasted) * at(self.plan.wasted_regrets)
            return (at(policy) * at(self.plan.regrets)).sum(axis=1) + wasted
        if criterion == "false_choice":
            return _action_means(at(behaviour.policy), at(pairs) & ~at(optimal))
        if criterion == "q_mse":
            return _action_means(at(behaviour.q_errors), at(pairs))
        errors = behaviour.seen_value_errors if restricted else behaviour.value_errors
        return at(behaviour.critic_errors if criterion == "critic_mse" else errors)

    def _check_has(self, group: Group) -> None:
        if group.name not in self.plan.groups:
            raise NotMeasuredError(f"Not measured: {group.missing}")

    def _check_measurable(self, criterion: str, group: Group, column: str) -> None:
        self._check_has(group)
        if column == SHOWN:
            self.check_was_asked('observations="shown"')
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
