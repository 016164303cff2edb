"""The causes of lost return, and the trial by which each is measured.

A diagnosis starts from the optimal policy and switches the causes on in order, until the agent plays the test split
on its own. The printed diagnosis, the stored measures, studies and pages all follow `CAUSES`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gengap.evaluation.returns import next_steps
from gengap.evaluation.scores.axes import shifted
from gengap.evaluation.scores.plan import plan_of
from gengap.mdps.arrays import Mask
from gengap.tasks import Task

STARTS = {"task": "", "any": "_any"}  # Where episodes begin, and what that adds to the name of a measure.


class Trial(NamedTuple):
    """The conditions under which an agent plays episodes."""

    column: str = "train"  # The images that it sees: those of a split, or of a shift.
    levels: str = "train"  # The split whose levels it plays.
    start: str = "task"  # "task" for the levels' own starts, or "any" for all their scored states alike.
    overruled: tuple[str, ...] = ()  # Causes that are still off. An optimal action replaces each of their picks.

    def overruled_picks(self, task: Task) -> Mask:
        """[S, A]: the picks that an optimal action replaces."""
        picks = np.zeros(task.truth.optimal.shape, dtype=bool)
        for cause in map(CAUSES.__getitem__, self.overruled):
            assert cause.picks is not None
            picks |= cause.picks(task)
        return picks


@dataclass(frozen=True)
class Cause:
    """One reason for losing return. It is switched on by letting the agent's `picks` stand, or by `changes`."""

    name: str
    words: str  # As it reads after "comes from".
    remedy: str  # The usual next step against it, in one short sentence.
    applies: Callable[[Task], bool]  # Whether a task has it.
    picks: Callable[[Task], Mask] | None = None  # Anything that broadcasts to [S, A].
    changes: Mapping[str, str] = field(default_factory=dict)  # New values for fields of the `Trial`.
    tailored: Callable[[next_steps.Situation], str] | None = None  # A better step for one agent, or else "".

    def next_step(self, case: next_steps.Situation) -> str:
        """What the user of this agent should do about it."""
        return (self.tailored and self.tailored(case)) or self.remedy

    def measure(self, start: str = "task") -> str:
        """The name of its stored part, such as `lost_to_fit`."""
        return f"lost_to_{self.name}{STARTS[start]}"


def _unfamiliar(task: Task) -> Mask:
    """[S, 1]. States that a hold-out cuts off are as new to the agent as the held-out ones."""
    return np.asarray((task.holdout.held_out_states | task.holdout.cut_off)[:, None])


CAUSES = {
    cause.name: cause
    for cause in (
        Cause(
            "information",
            "what no agent can know from its observations",
            "No training can mend this. Let the observations show more of the state.",
            applies=lambda task: False,  # The agent has no part in it, so it needs no trial: see `information_of`.
        ),
        Cause(
            "fit",
            "mistakes on the training task itself",
            "Train for longer.",
            applies=lambda task: task.levels.has_own("train"),
            tailored=next_steps.against_fit,
        ),
        Cause(
            "action",
            "picking actions that it never took in training",
            "Let its training data try those actions, or keep it from choosing them.",
            applies=lambda task: plan_of(task).restricts_actions,
            picks=lambda task: ~plan_of(task).choices,
        ),
        Cause(
            "state",
            "states that it never saw",
            "Let its training data reach those states, for instance by starting some episodes there.",
            applies=lambda task: bool(_unfamiliar(task).any()),
            picks=_unfamiliar,
        ),
        Cause(
            "level",
            "levels that it never saw",
            "Train on more levels.",
            applies=lambda task: task.levels.has_own("test"),
            changes={"levels": "test"},
            tailored=next_steps.against_level,
        ),
        Cause(
            "observation",
            "observations that it never saw",
            "Train on more observations of each state, or vary those that it has.",
            applies=lambda task: task.has_observation_gap,
            changes={"column": "test"},
            tailored=next_steps.against_observation,
        ),
        Cause(
            "format",
            "replies that name no action",
            'Let its replies run longer, or teach it to end with "Answer:" and one action. See result.replies().',
            applies=lambda task: False,  # It belongs to an agent: a diagnosis has it for a language model.
            picks=lambda task: np.zeros(1, dtype=bool),  # Its pick is a wasted step, which is none of the actions.
        ),
        Cause(
            "shift",
            "the shift in how observations look",
            "Train on observations that vary in the same way.",
            applies=lambda task: False,  # It belongs to no task: a diagnosis has it when it is given a shift.
            tailored=next_steps.against_shift,
        ),
        Cause(
            "distribution",
            "what is new in the test set",
            "Train on levels that vary in the way that the test set does.",
            applies=lambda task: False,  # Likewise, when it is given a test set.
        ),
    )
}


def trials_by_cause(
    task: Task, shift: str | None = None, start: str = "task", replies: bool = False
) -> dict[str, Trial]:
    """For each cause that `task` has, in order: the trial with that cause and all earlier ones switched on.

    `replies` says that the agent is a language model, which has the cause "format" too.
    """
    causes = [cause for cause in CAUSES.values() if cause.applies(task) or (replies and cause.name == "format")]
    trials, trial = {}, Trial(start=start)
    for place, cause in enumerate(causes):
        overruled = tuple(later.name for later in causes[place + 1 :] if later.picks is not None)
        trials[cause.name] = trial = trial._replace(overruled=overruled, **cause.changes)
    if shift is not None:
        trials["shift"] = trial._replace(column=shifted(shift))
    return trials
