"""Where the return went: the agent takes over from the optimal policy one cause at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from gengap.evaluation.returns.causes import CAUSES, STARTS, trials_by_cause
from gengap.evaluation.returns.information import information_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.text import number

_ROUNDING = 1e-9  # As a share of the returns. A smaller part is a rounding error.


class Remedy(NamedTuple):
    """A change that needs no training, and the exact test return of the agent with it."""

    words: str  # As it reads after "if".
    expected_return: float
    setting: float | None = None  # For sampling: the temperature, or a bare policy's chance of a random action.
    states: tuple[int, ...] = ()  # For mending: the states in which the agent is made optimal.


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The return that each cause loses. The parts add up to `optimal_return - expected_return`; one may be negative.

    Attributes:
        optimal_return: The return of the optimal policy, on the test split.
        expected_return: The agent's return there.
        losses: Each cause's part, in the order in which the causes are switched on.
        notes: What these numbers leave out.
        remedy: The next step against the largest cause. A diagnosis from stored measures has none.
        margins: If episodes were sampled, what is printed after each part and after the "return", such as " ± 0.012".
        tried: Those of the remedies "sampling", "masking" and "mending" that help.
        test_set: The test set whose returns these are, if they are not the task's own.
    """

    optimal_return: float
    expected_return: float
    losses: dict[str, float]
    notes: tuple[str, ...] = ()
    remedy: str = ""
    margins: Mapping[str, str] = field(default_factory=dict)
    tried: Mapping[str, Remedy] = field(default_factory=dict)
    test_set: str | None = None

    @classmethod
    def from_measures(cls, measures: Mapping[str, float], shift: str | None = None, start: str = "task") -> Self | None:
        """The diagnosis in a stored row of measures, or in a mean of rows. None if it has none."""
        names = {name: cause.measure(start) for name, cause in CAUSES.items() if name != "shift"}
        if shift is not None:
            names["shift"] = f"{CAUSES['shift'].measure(start)}@{shift}"
        losses = {name: float(measures[key]) for name, key in names.items() if key in measures}
        losses = {name: loss for name, loss in losses.items() if not math.isnan(loss)}
        if losses.keys().isdisjoint(("fit", "level")) or (shift is not None and "shift" not in losses):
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
        own = self._sampled(self.expected_return, "return")
        subject = "The agent's" if self.test_set is None else f"On the test set {self.test_set!r} the agent's"
        returns = f"{subject} return is {own}, against an optimal {number(self.optimal_return)}"
        if (name := self.largest) is None:
            return f"{returns}, so no cause loses any of it."
        loss = self._sampled(self.losses[name], name)
        return f"{returns}, and the largest loss, {loss}, comes from {CAUSES[name].words}."

    @property
    def advice(self) -> str:
        """At most three sentences: the next step, and the returns of the remedies that were tried on this agent."""
        returns = ", or ".join(f"{number(each.expected_return)} if {each.words}" for each in self.tried.values())
        return f"{self.remedy} With no further training, its return would be {returns}." if returns else self.remedy

    def _sampled(self, value: float, name: str) -> str:
        return number(value) + self.margins.get(name, "")

    def __repr__(self) -> str:
        others = "; ".join(
            f"{self._sampled(abs(loss), name)} {'is won back on' if loss < 0 else 'is lost to'} {CAUSES[name].words}"
            for name, loss in self.losses.items()
            if loss and name != self.largest
        )
        parts = f"Besides, {others}." if others else ""
        return " ".join(filter(None, (self.finding, parts, *self.notes, self.advice)))


def diagnose(table: ScoreTable, shift: str | None = None, start: str = "task") -> Diagnosis:
    """Each cause's part is how much further behind the agent falls once that cause is on.

    It is measured against the optimal policy, less what hidden information costs in the levels that are played. That
    cost in the test levels is the first part, so all of them add up to the shortfall there.
    """
    hidden = information_of(table.task).losses if start == "task" else {}
    losses = {"information": hidden[table.plan.levels_of["test"]]} if hidden else {}
    behind, optimal_values = 0.0, table.plan.returns.optimal_values
    for cause, trial in trials_by_cause(table.task, shift, start, table.performance.replies is not None).items():
        outcomes = table.performance.outcomes(trial)
        # Both begin at the same starts, so a sample of easy ones does not pass for a gain.
        reached, optimal = outcomes.mean, outcomes._replace(values=optimal_values[outcomes.starts]).mean
        shortfall = optimal - hidden.get(trial.levels, 0.0) - reached
        loss, behind = shortfall - behind, shortfall
        losses[cause] = beyond_rounding(loss, optimal, reached)
    return Diagnosis(optimal, reached, losses)


def beyond_rounding(loss: float, optimal: float, reached: float) -> float:
    """`loss`, or 0 if it is only a rounding error of these two returns."""
    return loss if abs(loss) > _ROUNDING * max(abs(optimal), abs(reached)) else 0.0
