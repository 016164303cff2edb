"""Which states, actions and observations of a task are graded. It is worked out once per task."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.returns import Dynamics

if TYPE_CHECKING:
    from gengap.tasks import Task


@dataclass(frozen=True)
class Observations:
    """The graded observations of one split, state after state."""

    rows: NDArray[np.integer]  # [n, K]: the rows of the split's images that make each observation.
    states: NDArray[np.intp]  # [n]: the state behind each.
    counts: NDArray[np.intp]  # One for each shown state.

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.cumsum(self.counts) - self.counts


@dataclass(frozen=True)
class Layout:
    """The rows of the score table as masks, and the ground truth in the form that grading reads."""

    shown_states: NDArray[np.intp]  # The graded states, and any other that a free agent could walk into.
    row_states: dict[str, NDArray[np.bool_]]  # [S] for each row.
    row_actions: dict[str, NDArray[np.bool_]]  # [S, A] for each row.
    choices: NDArray[np.bool_]  # [S, A]: what the greedy choice of the first row ranges over.
    regrets: NDArray[np.float64]  # [S, A]
    dynamics: Dynamics
    observations: dict[str, Observations] = field(default_factory=dict)

    @cached_property
    def restricts_actions(self) -> bool:
        """Whether some seen state has an action that the agent may not take there."""
        return not self.choices.all()


_LAYOUTS: "WeakKeyDictionary[Task, Layout]" = WeakKeyDictionary()


def layout_of(task: "Task") -> Layout:
    """The layout of `task`, kept for as long as the task lives."""
    if task not in _LAYOUTS:
        _LAYOUTS[task] = _lay_out(task)
    return _LAYOUTS[task]


def observations_of(task: "Task", split: str) -> Observations:
    """The observations of `split` that the agent is shown."""
    layout = layout_of(task)
    if split not in layout.observations:
        rows = [task.grading_rows(int(state), split) for state in layout.shown_states]
        counts = np.array([len(each) for each in rows])
        joined = np.concatenate(rows)
        joined.setflags(write=False)
        layout.observations[split] = Observations(joined, np.repeat(layout.shown_states, counts), counts)
    return layout.observations[split]


def _lay_out(task: "Task") -> Layout:
    mdp, truth, holdout = task.mdp, task.truth, task.holdout
    dynamics = Dynamics(mdp, truth)
    seen, held_out = holdout.seen_states, holdout.held_out_states
    untaken = holdout.graded_actions
    row_actions = {
        "seen": holdout.seen_actions,
        "seen_all_actions": holdout.seen_actions | untaken,
        "held_out_actions": untaken,
        "held_out_states": np.broadcast_to(held_out[:, None], untaken.shape),
    }
    row_states: dict[str, NDArray[np.bool_]] = {
        "seen": seen,
        "seen_all_actions": seen,
        "held_out_actions": untaken.sum(axis=1) > 0,
        "held_out_states": held_out,
    }
    shown = np.flatnonzero((seen | held_out | dynamics.reachable()) & ~mdp.terminal)
    return Layout(
        shown_states=shown,
        row_states=row_states,
        row_actions=row_actions,
        choices=holdout.seen_actions | ~seen[:, None],
        # Tied actions can differ in the last bits of their solved values; none of them has any regret.
        regrets=np.where(truth.optimal, 0.0, truth.v_star[:, None] - truth.q_star),
        dynamics=dynamics,
    )
