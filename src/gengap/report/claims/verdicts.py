"""From results to verdicts, by the rules at the head of paper.toml. No words are chosen here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengap.plot.measures import TRAINING_ACCURACY, held_out, meaning_of
from gengap.plot.scores import Scores, paired
from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.protocol import Case, Claim, VerdictRules
from gengap.statistics import (
    Significance,
    default_test,
    detectable_effect,
    holm,
    measure_bounds,
    paired_differences,
    region_test,
)

VERDICTS = ("holds", "contradicted", "inconclusive")
PROVISIONAL, NOT_RUN = "provisional", "not run yet"


@dataclass(frozen=True)
class Judgement:
    """The verdict on one case."""

    case: Case
    lines: list[Scores]  # The line, then its reference if it has one, or those of a trend; on their common seeds.
    test: Significance | None = None  # None with no runs.
    margin: float = math.nan
    sample: NDArray[np.float64] | None = None  # Each seed's effect.
    tests: int = 1  # The cases that share its correction.
    p_value: float = 1.0  # After Holm's correction.
    verdict: str = "inconclusive"
    is_open: bool = True  # Runs still to come may change the verdict.
    withheld: str | None = None  # The verdict that the guard withheld,
    unfitted: tuple[Scores, ...] = ()  # and the lines for whose sake it did.
    uniform_verdict: str | None = None  # Set only where uniform weights would give another.
    survivors_verdict: str | None = None  # Set only where leaving out the diverged runs would give another.

    @property
    def seeds(self) -> int:
        return self.test.effect.n if self.test else 0

    def detectable(self, alpha: float) -> float:
        """How far from the region's edge an effect must be for these seeds to show it 80% of the time."""
        if self.sample is None:
            return math.nan
        return detectable_effect(self.sample, default_test(self.case.measure), alpha / self.tests)

    @property
    def status(self) -> str:
        """The verdict, once no run to come can change it."""
        return NOT_RUN if self.test is None else PROVISIONAL if self.is_open else self.verdict


def judge(lines: ClaimLines) -> dict[Claim, list[Judgement]]:
    """Every claim's cases, with a note of each verdict that rests on the weights or on diverged runs."""
    judged = {}
    for claim in lines.protocol.claims:
        cases = _family(claim, lines, lambda line: line)
        uniform = _family(claim, lines, lambda line: replace(line, weights="uniform"))
        survivors = cases
        if any(line.diverged.any() for case in cases for line in case.lines):
            survivors = _family(claim, lines, lambda line: line.on_seeds(line.seeds[~line.diverged]))
        judged[claim] = [
            replace(case, uniform_verdict=_if_other(case, even), survivors_verdict=_if_other(case, alive))
            for case, even, alive in zip(cases, uniform, survivors, strict=True)
        ]
    return judged


def _if_other(judgement: Judgement, other: Judgement) -> str | None:
    return None if other.verdict == judgement.verdict else other.verdict


def _family(claim: Claim, lines: ClaimLines, read: Callable[[Scores], Scores]) -> list[Judgement]:
    """The cases of one claim, which share Holm's correction. Each line is taken as `read` gives it."""
    rules = lines.protocol.rules
    tested = [_test(case, [read(line) for line in _sides(case, lines)], rules) for case in claim.cases]
    raw, lacking = [each.p_value for each in tested], [each.seeds < lines.protocol.seeds for each in tested]
    # Which cases would pass or fail, were those that lack seeds to come out at either extreme.
    best, worst = (holm(np.where(lacking, p, raw)) < rules.alpha for p in (0.0, 1.0))
    return [
        _decide(
            replace(each, tests=len(raw), p_value=float(p), is_open=bool(is_open) or _awaits_rivals(each.case, lines)),
            rules,
        )
        for each, p, is_open in zip(tested, holm(raw), (best != worst) | lacking, strict=True)
    ]


def _sides(case: Case, lines: ClaimLines) -> list[Scores]:
    """The case's line and its reference, or the lines of its trend; nothing unless the study has them all."""
    if case.trend:
        found = [line for name in case.trend if (line := lines.find(case.experiment, name))]
        return [*found] if len(found) == len(case.trend) else []
    if (line := lines.find(case.experiment, case.line)) is None:
        return []
    if case.against is None:
        return [line]
    name = line.results.settings.get("agent", "") if case.against == "same-agent" else case.against
    return [line, reference] if (reference := lines.find(case.reference_experiment, name)) else []


def _awaits_rivals(case: Case, lines: ClaimLines) -> bool:
    """On the full grid the best value is chosen on the reported seeds, so one that lacks some may yet win."""
    rivals = (lines.find(case.experiment, name) for name in lines.protocol.rivals(case.line))
    return lines.study.full_grid and any(rival and rival.runs < lines.protocol.seeds for rival in rivals)


def _test(case: Case, sides: list[Scores], rules: VerdictRules) -> Judgement:
    """The case with its effect and its p-value, not yet corrected."""
    sides = paired(*sides) if sides else []
    samples = [values for side in sides if (values := side.values(case.measure)) is not None]
    if not sides or len(samples) < len(sides):
        return Judgement(case, sides)
    if case.checkpoints == "mean":
        sides = [_averaged(side, case.measure) for side in sides]
        samples = [np.asarray(side.values(case.measure)) for side in sides]
    sample, kind = _effects(case, samples), default_test(case.measure)
    margin = rules.accuracy_margin if case.margin is None else case.margin
    if meaning_of(case.measure).is_error and case.margin is None:
        reference = sides[0 if case.trend else -1]
        margin = rules.error_margin * float(np.median(np.asarray(reference.values(held_out(case.measure)))))
    if case.expect in ("similar", "no-better") and not math.isfinite(margin):
        # Most of the reference's runs diverged, so there is an effect to show but no margin to hold it to.
        return Judgement(case, sides, region_test(sample, kind, low=0.0), margin, sample)
    low, high = _region(case, margin)
    test = region_test(sample, kind, low=low, high=high)
    if len(sides) == 1:
        test = replace(test, effect=test.effect.within(measure_bounds(case.measure)))
    return Judgement(
        case, sides, test, margin, sample, p_value=1.0 if len(sample) < rules.minimum_seeds else test.p_value
    )


def _effects(case: Case, samples: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """Each seed's effect. A trend's is the rise, from its first line to its last, of a straight fit over places."""
    if not case.trend:
        return paired_differences(*samples) if case.against else samples[0]
    places = np.linspace(-0.5, 0.5, len(samples))
    terms = [(place / (places @ places), values) for place, values in zip(places, samples, strict=True)]
    # Taken as two sums, so that a diverged run's infinite errors tie as they do in a pair.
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


def _decide(judgement: Judgement, rules: VerdictRules) -> Judgement:
    case, test = judgement.case, judgement.test
    if test is None or judgement.p_value >= rules.alpha:
        return judgement
    verdict = "holds" if test.inside else "contradicted"
    line, reference = judgement.lines[-1 if case.trend else 0], judgement.lines[0 if case.trend else -1]
    # The guard is for the lines that the verdict credits with a small gap.
    if not meaning_of(case.measure).is_gap or (len(judgement.lines) == 1 and test.effect.value > case.threshold):
        favoured = []
    elif len(judgement.lines) == 1:
        favoured = judgement.lines
    elif test.inside and case.expect in ("similar", "no-better"):
        favoured = judgement.lines if case.expect == "similar" else [reference]
    else:
        favoured = [reference if test.effect.value >= 0 else line]
    # Scores are stored as float32, in which 0.9 is a little less than 0.9.
    accuracies = {each: np.mean(np.asarray(each.values(TRAINING_ACCURACY))).round(6) for each in favoured}
    if unfitted := tuple(each for each, accuracy in accuracies.items() if accuracy < rules.guard_accuracy):
        return replace(judgement, unfitted=unfitted, withheld=verdict)
    return replace(judgement, verdict=verdict)
