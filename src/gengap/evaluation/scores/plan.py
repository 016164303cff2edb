"""Which states, actions and observations of a task are graded. It is worked out once per task."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.returns.policies import Returns
from gengap.evaluation.scores.axes import GROUPS, Mask
from gengap.mdps.arrays import frozen
from gengap.observations import SPLITS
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

    def __getitem__(self, kept: Mask | NDArray[np.integer] | slice) -> "GradedObservations":
        return GradedObservations(self.rows[kept], self.states[kept])


class Appearances(NamedTuple):
    """State `states[i]` has the look `looks[i]` with chance `chances[i]`. States with a look in common are aliased."""

    states: NDArray[np.intp]
    looks: NDArray[np.intp]
    chances: NDArray[np.float64]


class GradingPlan:
    """The groups of the score table as masks, and the ground truth in the form that grading reads.

    It holds no reference to its task, which would keep the task alive for ever.
    """

    def __init__(self, task: Task) -> None:
        truth, holdout = task.truth, task.holdout
        self.group_pairs = {
            name: np.broadcast_to(group.pairs(task), truth.optimal.shape) for name, group in GROUPS.items()
        }
        self.group_states = {name: np.asarray(pairs.any(axis=1)) for name, pairs in self.group_pairs.items()}  # [S]
        self.groups = [name for name, states in self.group_states.items() if states.any()]  # Those that the task has.
        self.scored_states = np.any(list(self.group_states.values()), axis=0)  # [S]: in some group.
        # Returns also need the agent's choices in any other state that it could walk into.
        self.graded_states = np.flatnonzero(self.scored_states | holdout.cut_off)
        self.choices = holdout.seen_actions | ~holdout.seen_states[:, None]  # [S, A]: what a restricted choice has.
        self.restricts_actions = not self.choices.all()
        # Tied actions can differ in the last bits of their solved values; none of them has any regret.
        self.regrets = np.where(truth.optimal, 0.0, truth.v_star[:, None] - truth.q_star)  # [S, A]
        self.wasted_regrets = (1 - task.mdp.discount) * truth.v_star - task.wasted_reward  # [S]
        self.returns = Returns(task.levels, truth, self.scored_states | holdout.cut_off)
        # The levels that stand for each split: its own if it has any, or else the home levels.
        self.levels_of = {split: split if f"{split}_levels" in self.groups else task.levels.home for split in SPLITS}
        self.starts = {levels: task.start(levels) for levels in set(self.levels_of.values())}  # [S]
        self.observations: dict[str, GradedObservations] = {}
        self.appearances: dict[str, Appearances] = {}  # By split.
        self.ceilings: dict[tuple[str, bool], float] = {}  # By measure, and whether the agent ranks actions.

    def states_of(self, levels: str) -> Mask:
        """[S]: the scored states of the levels of a split."""
        return np.any([self.group_states[group.name] for group in GROUPS.values() if group.levels == levels], axis=0)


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
        plan.observations[split] = list_observations(task, split, plan.graded_states)
    return plan.observations[split]


def list_observations(task: Task, split: str, states: NDArray[np.intp]) -> GradedObservations:
    """The observations that grade `states`, kept nowhere."""
    rows, counts = task.graded_rows(states, split)
    return GradedObservations(frozen(rows), np.repeat(states, counts))


def made_of(task: Task, images: Mask) -> Mask:
    """[n]: the graded training observations whose state shows only `images`, a mask over the split's frames."""
    return np.asarray(images[observations_of(task, "train").rows[:, task.observation_model.state_columns]].all(axis=1))


def distinct_splits(task: Task) -> tuple[str, ...]:
    """The splits that differ in their observations. The others show what "train" does."""
    return SPLITS if task.has_observation_gap else SPLITS[:1]
