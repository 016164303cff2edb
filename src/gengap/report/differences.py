"""Lines against each other, paired seed by seed: their differences, their ranks, and who wins on which axis."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from gengap.plot.measures import criterion, held_out, meaning_of
from gengap.plot.scores import Scores, paired
from gengap.report.lines import ReportLine, TaskLines
from gengap.statistics import (
    Estimate,
    default_test,
    detectable_effect,
    holm,
    measure_bounds,
    paired_differences,
    paired_test,
)
from gengap.statistics.estimates import ALPHA

Key = TypeVar("Key")

MIN_RANKED = 4  # With fewer lines than this, the order is plain without a ranking.
# Two lines that agree on these settings differ only in their targets, their loss and their learning rate.
_SAME_LEARNER = (
    *("network", "depth", "width", "layer_norm", "transform", "dropout", "l2", "weight_decay", "cql", "loss"),
    *("regime", "gradient_steps", "random_episodes", "batch_size", "optimizer", "clip_norm"),
)
_SAME_ARGUMENTS = ("log_", "network_", "transform_", "loss_", "optimizer_")  # Settings that start so must agree too.


@dataclass(frozen=True)
class Difference:
    """One line minus another on one measure, over the seeds that both have."""

    sides: list[Scores]
    effect: Estimate
    p_value: float
    favourable: bool  # Whether the line is the better one, significantly or not.
    measure: str
    tests: int = 1  # How many differences share its Holm correction.

    @property
    def detectable(self) -> float:
        """The smallest true difference that these seeds would have shown 80% of the time, after the correction."""
        ours, theirs = (np.asarray(side.values(self.measure)) for side in self.sides)
        return detectable_effect(paired_differences(ours, theirs), default_test(self.measure), ALPHA / self.tests)

    @property
    def better(self) -> bool:
        return self.p_value < ALPHA and self.favourable

    @property
    def worse(self) -> bool:
        return self.p_value < ALPHA and not self.favourable


def differences(family: Mapping[Key, tuple[Scores, Scores, str]]) -> dict[Key, Difference]:
    """The difference for each (line, other line, measure) that has a pair of runs, with Holm's correction over all."""
    found = {}
    for key, (line, other, measure) in family.items():
        sides = paired(line, other)
        ours, theirs = (side.values(measure) for side in sides)
        if ours is not None and theirs is not None:
            test = paired_test(ours, theirs, default_test(measure), bounds=measure_bounds(measure))
            favourable = test.inside == meaning_of(measure).higher_is_better
            found[key] = Difference(sides, test.effect, test.p_value, favourable, measure)
    adjusted = holm([each.p_value for each in found.values()])
    return {
        key: replace(found[key], p_value=float(p), tests=len(found)) for key, p in zip(found, adjusted, strict=True)
    }


class AgainstFirst:
    """The agents of one task against the first of them. Holm's correction runs over the rivals, measure by measure."""

    def __init__(self, task: TaskLines) -> None:
        self.task = task
        self.first, *self.rivals = task.agents
        self.axes = list(dict.fromkeys(meaning_of(gap).axis for gap in task.gaps))
        # Lines are compared twice: by their held-out scores, and by their gaps.
        self.bases = {"held-out score": [held_out(gap) for gap in task.gaps], "gap": task.gaps}
        self.differences = {
            measure: differences({line: (line, self.first, measure) for line in self.rivals})
            for measures in self.bases.values()
            for measure in measures
        }

    def outcome(self, line: ReportLine, measure: str) -> str:
        """Whether `line` is "better" than the first, "worse" or "neither". An unfitted line cannot win by a gap."""
        found = self.differences[measure].get(line)
        if found and found.better and line.earns(measure):
            return "better"
        return "worse" if found and found.worse and self.first.earns(measure) else "neither"

    @property
    def largest(self) -> Difference | None:
        """The largest significant difference in a held-out score. Errors are left out: they are on no common scale."""
        shares = [measure for measure in self.bases["held-out score"] if not meaning_of(measure).is_error]
        found = [each for measure in shares for each in self.differences[measure].values() if each.p_value < ALPHA]
        return max(found, key=lambda each: abs(each.effect.value), default=None)

    def wins(self, line: ReportLine, basis: str) -> dict[str, list[str]]:
        """The axes on which `line` is better than the first, each with the criteria that say so."""
        won: dict[str, list[str]] = {}
        for gap, measure in zip(self.task.gaps, self.bases[basis], strict=True):
            if self.outcome(line, measure) == "better":
                won.setdefault(str(meaning_of(gap).axis), []).append(criterion(gap))
        return won


def ranks(lines: Sequence[ReportLine], measure: str) -> dict[ReportLine, int]:
    """Each line's rank, best first, with ties sharing one. An unfitted line gets no rank by a gap."""
    sign = -1 if meaning_of(measure).higher_is_better else 1
    costs = {
        line: sign * found.value
        for line in lines
        if (found := line.typical(measure)) and not math.isnan(found.value) and line.earns(measure)
    }
    ordered = sorted(costs.values())
    return {line: ordered.index(costs[line]) + 1 for line in sorted(costs, key=costs.__getitem__)}


def against_perfect_targets(task: TaskLines, agent: ReportLine) -> dict[tuple[str, ReportLine], Difference]:
    """What bootstrapping adds to each gap of `agent`, against each line that trains its network on ground truth."""
    twins = [line for line in task.finished if line not in task.agents and _learner(line) == _learner(agent)]
    return differences({(gap, twin): (agent, twin, gap) for gap in task.gaps for twin in twins})


def _learner(line: ReportLine) -> dict[str, object]:
    settings = line.results.settings.items()
    return {
        key: x for key, x in settings if x is not None and (key in _SAME_LEARNER or key.startswith(_SAME_ARGUMENTS))
    }
