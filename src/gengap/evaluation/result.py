"""`Evaluation`: what `evaluate` returns, and the questions it answers."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_choice, check_count
from gengap.evaluation import display
from gengap.evaluation.arrays import pack, unpack
from gengap.evaluation.axes import AXES, CRITERIA, ROWS, SHOWN, Axis, ScoreCell
from gengap.evaluation.behaviour import Floats
from gengap.evaluation.mistakes import Mistakes, find_mistakes
from gengap.evaluation.returns import EPISODES
from gengap.evaluation.score_notes import notes_on
from gengap.evaluation.table import ScoreTable
from gengap.evaluation.yardsticks import yardsticks
from gengap.observations import SPLITS
from gengap.tasks import Task

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = (*SPLITS, SHOWN)


class Evaluation:
    """The grades of one agent on one task. Print it for a summary."""

    def __init__(self, table: ScoreTable, ranks_actions: bool, notes: Sequence[str] = ()) -> None:
        self.task = table.task
        self.ranks_actions = ranks_actions  # False for a bare policy, which is always graded on all actions.
        self._table = table
        self._agent_notes = tuple(notes)  # What grading found out about the agent, which the table cannot tell.

    @property
    def has_values(self) -> bool:
        """Whether the agent gave action values, which `value_mse` and `q_mse` need."""
        return self._table.has_values

    def score(
        self,
        criterion: str = "accuracy",
        states: str = "seen",
        actions: str = "seen",
        observations: str = "test",
        weights: str | ArrayLike = "uniform",
    ) -> float:
        """One cell of the score table.

        Args:
            criterion: "accuracy", "regret", "value_mse", "q_mse" or "false_choice".
            states: "seen" or "held_out". Held-out states are always graded on all their actions.
            actions: "seen", "held_out" or "all".
            observations: "train", "validation" or "test"; or "shown", the training images that the experience showed.
            weights: "uniform", "experience", or an array with a weight for each state of the MDP.
        """
        cell = ScoreCell(_row(states, actions), check_choice("split", observations, _COLUMNS))
        return self._table.score(check_choice("criterion", criterion, CRITERIA), cell, self._weights(weights))

    def gap(
        self,
        axis: str,
        criterion: str | None = None,
        weights: str | ArrayLike = "uniform",
        actions: str = "seen",
        observations: str = "train",
    ) -> float:
        """How much worse the agent does on the held-out side of `axis`. Positive is worse for every criterion.

        Args:
            axis: "observation", "state" or "action"; or "paper_state", "paper_action" or "held_out_state_observation".
            criterion: By default "q_mse" for actions and "accuracy" otherwise.
            weights: As in `score`.
            actions: "all" lets the agent choose among all actions in seen states too.
            observations: "shown" puts the images that the experience showed in place of all the training images.
        """
        return self._table.gap(*self._comparison(axis, criterion, weights, actions, observations))

    def sides(
        self,
        axis: str,
        criterion: str | None = None,
        weights: str | ArrayLike = "uniform",
        actions: str = "seen",
        observations: str = "train",
    ) -> tuple[float, float]:
        """The held-out score and the familiar one that `gap` compares, given the same arguments."""
        return self._table.sides(*self._comparison(axis, criterion, weights, actions, observations))

    def state_scores(self, criterion: str = "accuracy", split: str = "test", actions: str = "seen") -> Floats:
        """[S]: the score of each seen and held-out state, and NaN for states that are not graded."""
        check_choice("criterion", criterion, CRITERIA)
        check_choice("split", split, _COLUMNS)
        scores = self._table.state_scores(criterion, ScoreCell(_row("seen", actions), split)).copy()
        for row in ROWS.values():
            states = self._table.plan.row_states[row.name]
            if row.states != "seen" and actions in row.actions and states.any():
                scores[states] = self._table.state_scores(criterion, ScoreCell(row.name, split))[states]
        return scores

    def expected_return(self, split: str = "test") -> float:
        """The exact expected undiscounted return over the task's horizon, acting freely on images of `split`."""
        return self._table.expected_return(check_choice("split", split, SPLITS))

    def rollout_returns(self, split: str = "test", episodes: int = EPISODES, seed: int | None = None) -> Floats:
        """The returns of sampled episodes, whose mean estimates `expected_return`. The default seed is the task's."""
        return self._table.rollout_returns(
            check_choice("split", split, SPLITS),
            check_count("episodes", episodes, 1, 100_000),
            self.task.seed if seed is None else check_count("seed", seed, 0),
        )

    @property
    def optimal_return(self) -> float:
        """The `expected_return` of the optimal policy."""
        return self._table.plan.returns.optimal_return

    def measures(self) -> dict[str, float]:
        """Every number that was measured, under the name of its column in stored results."""
        return dict(self._table.measures)

    def yardsticks(self) -> dict[str, dict[str, float]]:
        """The measures of the "random" and the "constant" agent on this task, graded the way this agent was."""
        return yardsticks(self.task, ranks_actions=self.ranks_actions)

    def mistakes(self, split: str = "test") -> Mistakes:
        """The graded observations on which the agent's first choice is not optimal, the worst first."""
        behaviour = self._table.behaviours[check_choice("split", split, SPLITS)]
        return find_mistakes(self.task, behaviour, split)

    @property
    def missed_states(self) -> list[int] | None:
        """The seen states that the experience never acts in; None if no experience was given."""
        visits = self._table.visits
        return None if visits is None else np.flatnonzero(self.task.holdout.seen_states & ~visits.any(axis=1)).tolist()

    @property
    def missed_actions(self) -> list[tuple[int, int]] | None:
        """The seen (state, action) pairs that the experience never takes; None if no experience was given."""
        visits = self._table.visits
        if visits is None:
            return None
        return [
            (state, action) for state, action in np.argwhere(self.task.holdout.seen_actions & (visits == 0)).tolist()
        ]

    @property
    def shown_share(self) -> float | None:
        """The share of the seen states' training images that the experience showed; None if that is not known."""
        return self._table.shown_share

    @cached_property
    def used_default_log(self) -> bool | None:
        """Whether the experience is `task.collect()`, which built-in offline agents learn from; None if none was given.

        It is taken to be if it takes each pair exactly as often, and shows the same images where that is known.
        """
        visits, shown = self._table.visits, self._table.shown
        if visits is None:
            return None
        default = self.task.collect().visits()
        return np.array_equal(visits, default.counts) and (shown is None or np.array_equal(shown, default.shown))

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting these numbers."""
        return [*self._agent_notes, *notes_on(self._table, self.ranks_actions)]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each of `measures`: what it is, its value, and the two yardsticks where they have one."""
        return display.to_frame(self._summary())

    def __repr__(self) -> str:
        return display.to_text(self._summary())

    def _repr_html_(self) -> str:
        return display.to_html(self._summary())

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Plain arrays, fit for `numpy.savez`, from which `from_arrays` rebuilds this evaluation."""
        return pack(self._table, self.ranks_actions, self._agent_notes)

    @classmethod
    def from_arrays(cls, task: Task, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """The evaluation that `to_arrays` stored for `task`."""
        return cls(*unpack(task, arrays))

    def _summary(self) -> display.Summary:
        return display.Summary(self.task, self.measures(), self.yardsticks(), self.shown_share, self.notes)

    def _comparison(
        self, name: str, criterion: str | None, weights: str | ArrayLike, actions: str, observations: str
    ) -> tuple[str, Axis, str | Floats]:
        """The arguments of `gap`, checked, as the table takes them."""
        axis = AXES[check_choice("axis", name, AXES)]
        if check_choice("actions", actions, ("seen", "all")) == "all":
            axis = axis.on_all_actions()
            if "all" not in ROWS[axis.held_out.row].actions:
                raise InputError(f'The {name} gap sets its own actions on each side. Leave out actions="all".')
        if check_choice("observations", observations, ("train", SHOWN)) == SHOWN:
            axis = axis.on_shown_images()
        criterion = axis.headlines[0] if criterion is None else check_choice("criterion", criterion, CRITERIA)
        return criterion, axis, self._weights(weights)

    def _weights(self, weights: str | ArrayLike) -> str | Floats:
        if isinstance(weights, str):
            return check_choice("weights", weights, ("uniform", "experience"))
        n_states = self.task.mdp.n_states
        rule = f'it must be "uniform", "experience", or {n_states} finite numbers of 0 or more, one for each state'
        try:
            array = np.asarray(weights, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"weights is a {type(weights).__name__}, but {rule}.") from None
        if array.shape != (n_states,):
            raise InputError(f"weights has shape {array.shape}, but {rule}.")
        valid = np.isfinite(array) & (array >= 0)
        if not valid.all():
            raise InputError(f"weights holds {array[~valid][0]}, but {rule}.")
        return array / (array.max() or 1.0)


def _row(states: str, actions: str) -> str:
    """The name of the row that these arguments of `score` pick."""
    check_choice("actions", actions, dict.fromkeys(each for row in ROWS.values() for each in row.actions))
    check_choice("states", states, dict.fromkeys(row.states for row in ROWS.values()))
    rows = [row for row in ROWS.values() if row.states == states]
    for row in rows:
        if actions in row.actions:
            return row.name
    raise InputError(f'{rows[0].label.capitalize()} are graded on all their actions. Leave out actions="{actions}".')
