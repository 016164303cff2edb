"""Where the return went: the agent takes over from the optimal policy one cause at a time."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import NamedTuple, Self

import numpy as np

from gengap.evaluation.returns.policies import mean_from
from gengap.evaluation.scores.axes import shifted
from gengap.evaluation.scores.table import ScoreTable
from gengap.mdps.arrays import Floats, Mask

STARTS = {"task": "", "any": "_any"}  # Where episodes begin, and what that adds to the name of a measure.
_ROUNDING = 1e-9  # Of the returns. A part below this is the arithmetic's, not the agent's.


class Cause(NamedTuple):
    """One step from the optimal policy towards the agent on its own."""

    name: str
    words: str  # As it reads after "comes from".

    def measure(self, start: str = "task") -> str:
        """The name of its stored part, such as `lost_to_fit`."""
        return f"lost_to_{self.name}{STARTS[start]}"


CAUSES = {
    cause.name: cause
    for cause in (
        Cause("fit", "mistakes on the training task itself"),
        Cause("action", "picking actions that it never took in training"),
        Cause("state", "states that it never saw"),
        Cause("level", "levels that it never saw"),
        Cause("observation", "images that it never saw"),
        Cause("shift", "the shift in how images look"),
    )
}


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The return that each cause loses. The parts add up to `optimal_return - expected_return`; one may be negative."""

    optimal_return: float
    expected_return: float  # The agent's own, on the test split.
    losses: dict[str, float]  # In the order in which they are switched on.
    notes: tuple[str, ...] = ()  # What these numbers leave out.
    remedy: str = ""  # What this agent's own grades call for, if they show that it has yet to learn its task.

    @classmethod
    def from_measures(cls, measures: Mapping[str, float], shift: str | None = None, start: str = "task") -> Self | None:
        """The diagnosis in a stored row of measures, or in a mean of rows. None if it has none."""
        names = {name: cause.measure(start) for name, cause in CAUSES.items() if name != "shift"}
        if shift is not None:
            names["shift"] = f"{CAUSES['shift'].measure(start)}@{shift}"
        losses = {name: float(measures[key]) for name, key in names.items() if key in measures}
        losses = {name: loss for name, loss in losses.items() if not math.isnan(loss)}
        if "fit" not in losses or (shift is not None and "shift" not in losses):
            return None
        optimal = float(measures[f"optimal_return{STARTS[start]}"])
        return cls(optimal, optimal - sum(losses.values()), losses)

    @property
    def largest(self) -> str | None:
        """The cause that loses the most; None if none loses anything."""
        name = max(self.losses, key=self.losses.__getitem__)
        return name if self.losses[name] > 0 else None

    @property
    def finding(self) -> str:
        """The diagnosis in one sentence."""
        returns = f"The agent's return is {self.expected_return:z.4g}, against an optimal {self.optimal_return:z.4g}"
        if (name := self.largest) is None:
            return f"{returns}, so no cause loses any of it."
        return f"{returns}, and the largest loss, {self.losses[name]:.4g}, comes from {CAUSES[name].words}."

    @property
    def advice(self) -> str:
        """What helped against the largest cause in the committed studies. Those on `fit` only polish a good fit."""
        if self.largest is None or (self.largest == "fit" and self.remedy):
            return ""
        return _advice().get(self.largest, "No remedy for this cause was tried in gengap's studies.")

    def __repr__(self) -> str:
        others = "; ".join(
            f"{abs(loss):.4g} {'is won back on' if loss < 0 else 'is lost to'} {CAUSES[name].words}"
            for name, loss in self.losses.items()
            if loss and name != self.largest
        )
        parts = f"Besides, {others}." if others else ""
        return " ".join(filter(None, (self.finding, parts, *self.notes, self.remedy, self.advice)))


@cache
def _advice() -> dict[str, str]:
    """Sentences by cause, which scripts/make_advice.py computes from results/."""
    return dict(json.loads(resources.files("gengap.evaluation").joinpath("advice.json").read_text("utf-8")))


class Step(NamedTuple):
    """The agent with a cause switched on, and all those before it."""

    cause: str
    levels: str  # Where it plays.
    values: Floats  # [S]: its return from each state.


def steps_of(table: ScoreTable) -> list[Step]:
    """A step for each cause that the task has, but for the shift. The last is the agent on the test split."""
    return list(_steps(table))


def _steps(table: ScoreTable) -> Iterator[Step]:
    task, plan = table.task, table.plan
    # A hold-out may also cut off states, which are as new to the agent as the held-out ones.
    familiar = ~(task.holdout.held_out_states | task.holdout.cut_off)[:, None]
    yield Step("fit", "train", _overruled(table, plan.choices & familiar))
    if plan.restricts_actions:
        yield Step("action", "train", _overruled(table, familiar))
    if not familiar.all():
        yield Step("state", "train", table.values("train"))
    if (levels := plan.levels_of["test"]) == "test":
        yield Step("level", levels, table.values("train"))
    if task.has_observation_gap:
        yield Step("observation", levels, table.values("test"))


def _overruled(table: ScoreTable, played: Mask) -> Floats:
    """[S]: the return on training images, if an optimal action takes the place of any pick outside `played`."""
    returns, picks = table.plan.returns, table.behaviours["train"].policy
    overruled = (picks * ~played).sum(axis=1, keepdims=True)
    return (
        returns.values(picks * played + overruled * returns.optimal_policy)
        if overruled.any()
        else table.values("train")
    )


def diagnose(table: ScoreTable, steps: list[Step], shift: str | None, start: str) -> Diagnosis:
    """The parts of `steps` and then of `shift`, in episodes from the "task"'s start or from "any" scored state."""
    if shift is not None:
        steps = [*steps, Step("shift", steps[-1].levels, table.values(shifted(shift)))]
    losses, behind = {}, 0.0
    for step in steps:
        first = start_of(table, step.levels, start)
        optimal, reached = mean_from(first, table.plan.returns.optimal_values), mean_from(first, step.values)
        loss, behind = optimal - reached - behind, optimal - reached
        losses[step.cause] = loss if abs(loss) > _ROUNDING * max(abs(optimal), abs(reached)) else 0.0
    return Diagnosis(optimal, reached, losses)


def start_of(table: ScoreTable, levels: str, start: str) -> Floats:
    """[S]: where the episodes of a diagnosis begin."""
    if start == "task":
        return table.plan.starts[levels]
    states = table.plan.states_of(levels)
    return np.asarray(states / np.count_nonzero(states))
