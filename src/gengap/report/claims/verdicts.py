"""From results to verdicts, by the rules that docs/statistics.md gives. No words are chosen here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengap.plot.measures import held_out, meaning_of
from gengap.plot.scores import Scores, paired
from gengap.report.claims.lines import ClaimLines
from gengap.statistics import (
    Significance,
    default_test,
    detectable_effect,
    holm,
    measure_bounds,
    paired_differences,
    region_test,
)
from gengap.statistics.estimates import ALPHA
from gengap.studies.spec.claims.model import MINIMUM_SEEDS, Case, Claim

VERDICTS = ("holds", "contradicted", "inconclusive")
PROVISIONAL, NOT_RUN, NOT_MEASURED = "provisional", "not run yet", "not measured"
# The default margins of "similar" and "no-better".
SHARE_MARGIN = 0.02  # For an accuracy, a success or another share.
ERROR_MARGIN = 0.1  # For an error, as a share of the reference's median error on the held-out side.


@dataclass(frozen=True)
class Judgement:
    """The verdict on one case."""

    case: Case
    lines: list[Scores]  # The line, then its reference if it has one, or those of a trend; on their common seeds.
    test: Significance | None = None  # None with no runs, or if they lack the measure.
    margin: float = math.nan
    sample: NDArray[np.float64] | None = None  # Each seed's effect.
    tests: int = 1  # The cases that share its correction.
    p_value: float = 1.0  # After Holm's correction.
    verdict: str = "inconclusive"
    is_open: bool = True  # Runs still to come may change the verdict.
    withheld: str | None = None  # The verdict that the test gave, if it credits a line with a gap that it did not earn.
    unfitted: tuple[Scores, ...] = ()  # Those lines.
    uniform_verdict: str | None = None  # Set only where uniform weights would give another.
    survivors_verdict: str | None = None  # Set only where leaving out the diverged runs would give another.

    @property
    def seeds(self) -> int:
        return self.test.effect.n if self.test else 0

    def detectable(self) -> float:
        """How far from the region's edge an effect must be for these seeds to show it 80% of the time."""
        if self.sample is None:
            return math.nan
        return detectable_effect(self.sample, default_test(self.case.measure), ALPHA / self.tests)

    @property
    def status(self) -> str:
        """The verdict, once no run to come can change it."""
        if self.test is None:
            return NOT_MEASURED if self.lines and self.lines[0].runs else NOT_RUN
        return PROVISIONAL if self.is_open else self.verdict


def judge(claim: Claim, lines: ClaimLines) -> list[Judgement]:
    """The verdict on each case of a claim. Each says if other weights, or no diverged runs, would change it."""
    cases = uniform = survivors = _family(claim, lines, lambda line: line)
    if lines.claims.weights != "uniform":
        uniform = _family(claim, lines, lambda line: replace(line, weights="uniform"))
    if any(line.diverged.any() for case in cases for line in case.lines):
        survivors = _family(claim, lines, lambda line: line.on_seeds(line.seeds[~line.diverged]))
    return [
        replace(case, uniform_verdict=_if_other(case, even), survivors_verdict=_if_other(case, alive))
        for case, even, alive in zip(cases, uniform, survivors, strict=True)
    ]


def _if_other(judgement: Judgement, other: Judgement) -> str | None:
    return None if other.verdict == judgement.verdict else other.verdict


def _family(claim: Claim, lines: ClaimLines, read: Callable[[Scores], Scores]) -> list[Judgement]:
    """The cases of one claim, which share Holm's correction. Each line is taken as `read` gives it."""
    tested = [_test(case, [read(line) for line in lines.sides(case)]) for case in claim.cases]
    raw, planned = [each.p_value for each in tested], lines.claims.seeds
    # In best_of, a line that lacks some seeds may yet become the best.
    lacking = [min([each.seeds, *(line.runs for line in lines.subjects(each.case))]) < planned for each in tested]
    # A finished case is still open if the unfinished ones could change its verdict, through Holm's correction.
    best, worst = (holm(np.where(lacking, p, raw)) < ALPHA for p in (0.0, 1.0))
    return [
        _decide(replace(each, tests=len(raw), p_value=float(p), is_open=bool(is_open)))
        for each, p, is_open in zip(tested, holm(raw), (best != worst) | lacking, strict=True)
    ]


def _test(case: Case, sides: list[Scores]) -> Judgement:
    """The case with its effect and its p-value, not yet corrected."""
    sides = paired(*sides) if sides else []
    samples = [values for side in sides if (values := side.values(case.measure)) is not None]
    if not sides or len(samples) < len(sides):
        return Judgement(case, sides)
    if case.checkpoints == "mean":
        sides = [_averaged(side, case.measure) for side in sides]
        samples = [np.asarray(side.values(case.measure)) for side in sides]
    sample, kind = _effects(case, samples), default_test(case.measure)
    margin = SHARE_MARGIN if case.margin is None else case.margin
    if meaning_of(case.measure).is_error and case.margin is None:
        reference = sides[0 if case.trend else -1]
        margin = ERROR_MARGIN * float(np.median(np.asarray(reference.values(held_out(case.measure)))))
    if case.expect in ("similar", "no-better") and not math.isfinite(margin):
        # Most of the reference's runs diverged, so there is an effect to show but no margin to hold it to.
        return Judgement(case, sides, region_test(sample, kind, low=0.0), margin, sample)
    low, high = _region(case, margin)
    test = region_test(sample, kind, low=low, high=high)
    if len(sides) == 1:
        test = replace(test, effect=test.effect.within(measure_bounds(case.measure)))
    return Judgement(case, sides, test, margin, sample, p_value=1.0 if len(sample) < MINIMUM_SEEDS else test.p_value)


def _effects(case: Case, samples: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Each seed's effect. A trend's is the rise, from its first line to its last, of a straight fit over places."""
    if not case.trend:
        return paired_differences(*samples) if case.against else samples[0]
    places = np.linspace(-0.5, 0.5, len(samples))
    terms = [(place / (places @ places), values) for place, values in zip(places, samples, strict=True)]
    # The later and the earlier lines are summed apart, so that infinite errors on both sides count as a tie.
    later, earlier = (sum(abs(weight) * values for weight, values in terms if side * weight > 1e-9) for side in (1, -1))
    return paired_differences(later, earlier)


def _averaged(line: Scores, measure: str) -> Scores:
    """`line`, with each run's `measure` averaged over its checkpoints."""
    column = line.column(measure)
    return replace(line, frame=line.frame.assign(**{column: line.frame.groupby("seed")[column].transform("mean")}))


def _region(case: Case, margin: float) -> tuple[float, float]:
    """Where the effect lies if the claim is right."""
    edge = case.threshold
    higher_is_better = meaning_of(case.measure).higher_is_better
    return {
        "lower": (-math.inf, edge),
        "higher": (edge, math.inf),
        "similar": (edge - margin, edge + margin),
        "no-better": (-math.inf, edge + margin) if higher_is_better else (edge - margin, math.inf),
    }[case.expect]


def _decide(judgement: Judgement) -> Judgement:
    case, test = judgement.case, judgement.test
    if test is None or judgement.p_value >= ALPHA:
        return judgement
    verdict = "holds" if test.inside else "contradicted"
    line, reference = judgement.lines[-1 if case.trend else 0], judgement.lines[0 if case.trend else -1]
    # An agent that has learned little has small gaps too. So find the lines that the verdict credits with a small gap.
    if not meaning_of(case.measure).is_gap or (len(judgement.lines) == 1 and test.effect.value > case.threshold):
        favoured = []
    elif len(judgement.lines) == 1:
        favoured = judgement.lines
    elif test.inside and case.expect in ("similar", "no-better"):
        favoured = judgement.lines if case.expect == "similar" else [reference]
    else:
        favoured = [reference if test.effect.value >= 0 else line]
    if unfitted := tuple(each for each in favoured if each.unfitted):
        return replace(judgement, unfitted=unfitted, withheld=verdict)
    return replace(judgement, verdict=verdict)
