"""Which states, actions and observations of a task are graded. It is worked out once per task."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.axes import ROWS, Mask
from gengap.evaluation.returns import Returns
from gengap.observations import read_only
from gengap.tasks import Task


@dataclass(frozen=True)
class GradedObservations:
    """The graded observations of one split, state after state."""

    rows: NDArray[np.integer]  # [n, K]: `task.observe(rows, split)` gives the observations.
    states: NDArray[np.intp]  # [n]: the state behind each, in rising order.

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each state's observations begin."""
        return np.flatnonzero(np.diff(self.states, prepend=-1))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.diff(self.starts, append=len(self.states))

    @cached_property
    def distinct_states(self) -> NDArray[np.intp]:
        return self.states[self.starts]

    def made_of(self, images: Mask) -> Mask:
        """[n]: the observations that have no image outside `images`, a mask over the split's rows."""
        return np.asarray(images[self.rows].all(axis=1))


class GradingPlan:
    """The rows of the score table as masks, and the ground truth in the form that grading reads.

    It holds no reference to its task, which would keep the task alive for ever.
    """

    def __init__(self, task: Task) -> None:
        truth, holdout = task.truth, task.holdout
        self.row_pairs = {name: row.pairs(task) for name, row in ROWS.items()}  # [S, A]
        self.row_states = {name: np.asarray(pairs.any(axis=1)) for name, pairs in self.row_pairs.items()}  # [S]
        self.scored_states = np.any(list(self.row_states.values()), axis=0)  # [S]: in some row.
        # Returns also need the agent's choices in any other state that it could walk into.
        self.graded_states = np.flatnonzero(self.scored_states | holdout.cut_off)
        self.choices = holdout.seen_actions | ~holdout.seen_states[:, None]  # [S, A]: what a restricted choice has.
        self.restricts_actions = not self.choices.all()
        # Tied actions can differ in the last bits of their solved values; none of them has any regret.
        self.regrets = np.where(truth.optimal, 0.0, truth.v_star[:, None] - truth.q_star)  # [S, A]
        self.returns = Returns(task.mdp, truth, task.horizon)
        self.observations: dict[str, GradedObservations] = {}


_PLANS: WeakKeyDictionary[Task, GradingPlan] = WeakKeyDictionary()


def plan_of(task: Task) -> GradingPlan:
    """The plan of `task`, kept for as long as the task lives."""
    if task not in _PLANS:
        _PLANS[task] = GradingPlan(task)
    return _PLANS[task]


def observations_of(task: Task, split: str) -> GradedObservations:
    """The observations of `split` that the agent is asked about."""
    plan = plan_of(task)
    if split not in plan.observations:
        rows, counts = task.graded_rows(plan.graded_states, split)
        plan.observations[split] = GradedObservations(read_only(rows), np.repeat(plan.graded_states, counts))
    return plan.observations[split]
