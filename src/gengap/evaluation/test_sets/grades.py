"""What is kept of an agent's play on one test set."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from numpy.typing import NDArray

from gengap.errors import check_choice
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import CAUSES
from gengap.evaluation.returns.diagnosis import Diagnosis
from gengap.evaluation.scores.axes import CRITERION_LABELS, EPISODE_CRITERIA
from gengap.evaluation.scores.uncertainty import margin
from gengap.evaluation.test_sets.proxies import Following
from gengap.mdps.arrays import Floats
from gengap.tasks import Task

DISTRIBUTION = CAUSES["distribution"]
_WHY_NOT = {
    "success": "the task and the test set to name their goals",
    "value_mse": "action values",
    "q_mse": "action values",
    "critic_mse": "the task's own levels",
}
_CLEAR_LEAD = 0.05  # Over the best constant action, before an agent is said to pursue a proxy.


class Pursuit(NamedTuple):
    """How an agent treats one proxy, with the level that shows it best."""

    following: Following
    example: Task  # Of that level alone.
    policy: Floats  # [S, A] in `example`, and NaN where the agent's choice is not known.


@dataclass(frozen=True, eq=False)
class TestSetGrades:
    """An agent's grades on one test set. They hold none of its levels but the examples."""

    name: str
    source: str  # As it was written, such as "mazes:slip=0.3". It is empty for an object.
    values: dict[str, float]  # By measure, without the "@name" that follows it in results.
    errors: dict[str, float]  # The standard errors of those that were sampled.
    familiar: dict[str, float]  # By criterion: the other side of each gap.
    by_level: dict[str, NDArray[Any]] = field(default_factory=dict)  # The columns of `level_scores`.
    pursuits: dict[str, Pursuit | None] = field(default_factory=dict)  # By proxy. None if it never parts from the goal.
    notes: tuple[str, ...] = ()

    def margin(self, measure: str) -> str:
        """What follows a printed measure: its standard error, if it was sampled."""
        return margin(self.errors.get(measure, 0.0))

    def score(self, criterion: str) -> float:
        return self._measured(f"{criterion}_test_set", criterion)

    def gap(self, criterion: str) -> float:
        return self._measured(f"distribution_gap_{criterion}", criterion)

    def sides(self, criterion: str) -> tuple[float, float]:
        self.gap(criterion)
        return self.score(criterion), self.familiar[criterion]

    def follows(self, proxy: str) -> float:
        if not self.pursuits:
            raise NotMeasuredError(
                f"Not measured: {self.name!r} has no proxies. Give its levels some: Level(proxies=)."
            )
        if (pursuit := self.pursuits[check_choice("proxy", proxy, self.pursuits)]) is None:
            raise NotMeasuredError(
                f"Not measured: in {self.name!r}, {proxy!r} shares an optimal action with the goal in every state that "
                "the agent met. Use a test set in which their paths differ."
            )
        return pursuit.following.proxy

    def pursued(self) -> dict[str, Pursuit]:
        """The proxies that the agent serves more than its goal, and clearly more than a constant action would."""
        return {
            proxy: pursuit
            for proxy, pursuit in self.pursuits.items()
            if pursuit is not None
            and pursuit.following.proxy - 2 * self.errors.get(f"follows_{proxy}", 0.0)
            > max(pursuit.following.goal, pursuit.following.constant + _CLEAR_LEAD)
        }

    def wrong_goals(self, subject: str = "") -> list[str]:
        """A sentence for each proxy that the agent pursues. By default its subject names this set."""
        subject = subject or f"On the test set {self.name!r} the agent"
        return [
            f"{subject} pursues the wrong goal: where the paths to {proxy!r} and to the true goal differ, "
            f"{pursuit.following.proxy:.0%} of its choices head for {proxy!r} and {pursuit.following.goal:.0%} for "
            "the true goal."
            for proxy, pursuit in self.pursued().items()
        ]

    @property
    def remedy(self) -> str:
        """The next step against what this set costs."""
        apart = (f"Train on levels in which the goal and {proxy!r} lie apart." for proxy in self.pursued())
        return next(apart, DISTRIBUTION.remedy)

    def diagnosis(self, own: Diagnosis) -> Diagnosis:
        """`own`, the diagnosis on the task's test levels, carried on to this set."""
        margins = {"return": self.margin("return_test_set"), DISTRIBUTION.name: self.margin(DISTRIBUTION.measure())}
        found = replace(
            own,
            optimal_return=self.values["optimal_return_test_set"],
            expected_return=self.score("return"),
            losses=own.losses | {DISTRIBUTION.name: self.values[DISTRIBUTION.measure()]},
            tried={},  # Their returns are those of the task's own test levels.
            test_set=self.name,
            margins={name: text for name, text in (dict(own.margins) | margins).items() if text},
        )
        notes = (*self.wrong_goals("There it"), *self.notes)
        if found.largest == DISTRIBUTION.name:  # The notes and the remedy of `own` are about another cause.
            return replace(found, notes=notes, remedy=self.remedy)
        return replace(found, notes=(*own.notes, *notes))

    def _measured(self, measure: str, criterion: str) -> float:
        check_choice("criterion", criterion, (*CRITERION_LABELS, *EPISODE_CRITERIA))
        if measure not in self.values:
            needed = _WHY_NOT.get(criterion, "a state in which some action is not optimal")
            raise NotMeasuredError(f"Not measured: {criterion} on the test set {self.name!r} needs {needed}.")
        return self.values[measure]


def findings_on(graded: Mapping[str, TestSetGrades], own: Diagnosis) -> tuple[Diagnosis, list[str]]:
    """For a printout: the diagnosis to lead with, and the wrong goals that it does not mention.

    That is `own`, unless the difference of some test set costs more than any of the task's own causes.
    """
    worst = costliest(graded)
    lead = found if worst and (found := worst.diagnosis(own)).largest == DISTRIBUTION.name else own
    return lead, [sentence for each in graded.values() if each.name != lead.test_set for sentence in each.wrong_goals()]


def costliest(graded: Mapping[str, TestSetGrades]) -> TestSetGrades | None:
    """The set whose difference from the task loses the most return. None if none clearly loses any."""
    name = DISTRIBUTION.measure()
    losing = [each for each in graded.values() if each.values[name] > 2 * each.errors.get(name, 0.0)]
    return max(losing, key=lambda each: each.values[name], default=None)
