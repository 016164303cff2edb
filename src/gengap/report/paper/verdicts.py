"""From results to verdicts, by the rules at the head of claims.toml. No words are chosen here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from gengap.evaluation import describe_measure
from gengap.evaluation.measures import AXES
from gengap.report.paper.claims import Case, Claim, Rules, load_claims
from gengap.report.paper.lines import PAPER_WEIGHTS, TRAINING_ACCURACY, UNIFORM_WEIGHTS, PaperLine, PaperLines
from gengap.statistics import Finding, default_test, holm, paired_differences, region_test

Verdict = Literal["holds", "contradicted", "inconclusive"]
VERDICTS: tuple[Verdict, ...] = ("holds", "contradicted", "inconclusive")
PROVISIONAL, NOT_RUN = "provisional", "not run yet"
PAPER_SEEDS = 30


@dataclass(frozen=True)
class Judgement:
    """One case, under one kind of weights."""

    case: Case
    line: PaperLine | None
    reference: PaperLine | None
    fingerprints: pd.Index  # The tasks that the effect rests on.
    finding: Finding | None = None  # None with no runs.
    margin: float = math.nan
    p_value: float = 1.0  # After Holm's correction.
    verdict: Verdict = "inconclusive"
    too_few_seeds: bool = False
    unlearned: tuple[PaperLine, ...] = ()  # Lines for whose sake the guard withheld a verdict.
    withheld: Verdict | None = None  # That verdict.
    uniform_verdict: Verdict | None = None  # Set only where uniform weights would give another.
    survivors_verdict: Verdict | None = None  # Set only where leaving out the diverged runs would give another.
    awaits_others: bool = False  # Runs still to come may tip Holm's correction, or make another value the best.

    @property
    def lines(self) -> list[PaperLine]:
        """The line, then its reference if it has one."""
        return [line for line in (self.line, self.reference) if line]

    def diverged(self, line: PaperLine) -> int:
        """How many runs of `line`, among those that the effect rests on, diverged."""
        return int(line.finals.loc[self.fingerprints, "diverged"].sum())

    @property
    def status(self) -> str:
        """The verdict, once the case has the paper's 30 seeds and no run to come can change it."""
        if self.finding is None:
            return NOT_RUN
        return PROVISIONAL if len(self.fingerprints) < PAPER_SEEDS or self.awaits_others else self.verdict


@dataclass(frozen=True)
class JudgedClaim:
    """A claim, and a judgement for each of its cases."""

    claim: Claim
    cases: tuple[Judgement, ...]


def judge(lines: PaperLines) -> list[JudgedClaim]:
    """Every claim under the paper's weights, with a note of each verdict that rests on them or on diverged runs."""
    rules, claims = load_claims()
    judged = []
    for claim in claims:
        paper, uniform = (_family(claim.cases, lines, rules, weights) for weights in (PAPER_WEIGHTS, UNIFORM_WEIGHTS))
        survivors = paper
        if any(each.diverged(line) for each in paper if each.finding for line in each.lines):
            survivors = _family(claim.cases, lines.without_diverged_runs(), rules, PAPER_WEIGHTS)
        cases = (
            replace(case, uniform_verdict=_if_other(case, even), survivors_verdict=_if_other(case, alive))
            for case, even, alive in zip(paper, uniform, survivors, strict=True)
        )
        judged.append(JudgedClaim(claim, tuple(cases)))
    return judged


def _if_other(judgement: Judgement, other: Judgement) -> Verdict | None:
    return None if other.verdict == judgement.verdict else other.verdict


def held_out_measure(measure: str) -> str:
    """The score on the held-out side of a gap. A score is its own."""
    described = describe_measure(measure)
    if described.axis is None:
        return measure
    row, split = AXES[described.axis].held_out
    return f"{described.criterion}_{row}_{split}"


def has_learned(line: PaperLine, weights: str = PAPER_WEIGHTS) -> bool:
    """Whether a line's gaps can win it a claim."""
    # Scores are stored as float32, in which 0.9 is a little less than 0.9.
    return round(line.summary(TRAINING_ACCURACY, weights).value, 6) >= load_claims()[0].guard_accuracy


def _family(cases: Sequence[Case], lines: PaperLines, rules: Rules, weights: str) -> list[Judgement]:
    tested = [_test(case, lines, rules, weights) for case in cases]
    adjusted = holm([judgement.p_value for judgement in tested])
    # Which cases would pass or fail, were those that lack seeds to come out at either extreme.
    unfinished = [len(judgement.fingerprints) < PAPER_SEEDS for judgement in tested]
    best, worst = (holm(np.where(unfinished, p, [each.p_value for each in tested])) < rules.alpha for p in (0.0, 1.0))
    return [
        _decide(
            replace(each, p_value=float(p), awaits_others=bool(tips) or _awaits_rivals(each, lines)), rules, weights
        )
        for each, p, tips in zip(tested, adjusted, best != worst, strict=True)
    ]


def _awaits_rivals(judgement: Judgement, lines: PaperLines) -> bool:
    """On the full grid the best value is chosen on the reported seeds, so one that lacks some may yet win."""
    mechanism, _, value = judgement.case.line.partition("=")
    if value != "best" or not lines.study.full_grid:
        return False
    return any(rival.seeds < PAPER_SEEDS for rival in lines.mechanism(judgement.case.experiment, mechanism))


def _test(case: Case, lines: PaperLines, rules: Rules, weights: str) -> Judgement:
    """The case with its effect and its p-value, not yet corrected."""
    line, reference = lines.find(case.experiment, case.line), None
    if line and case.against:
        reference = lines.find(case.reference_experiment, line.agent if case.against == "same-agent" else case.against)
    if line is None or (case.against and reference is None):
        return Judgement(case, line, reference, pd.Index([]), too_few_seeds=True)
    values = line.values(case.measure, weights, case.checkpoints)
    fingerprints, sample, margin = values.index, values.to_numpy(), math.nan
    if reference:
        others = reference.values(case.measure, weights, case.checkpoints)
        fingerprints = values.index.intersection(others.index)
        sample = paired_differences(values.loc[fingerprints], others.loc[fingerprints])
        margin = _margin(case, reference, fingerprints, rules, weights)
    too_few = len(sample) < rules.minimum_seeds
    judgement = Judgement(case, line, reference, fingerprints, margin=margin, too_few_seeds=too_few)
    if not len(sample):
        return judgement
    kind = default_test(case.measure)
    if case.expect in ("similar", "no-better") and not math.isfinite(margin):
        # Most of the reference's runs diverged, so there is an effect to show but no margin to hold it to.
        return replace(judgement, finding=region_test(sample, kind, low=0.0))
    low, high = _region(case, margin)
    finding = region_test(sample, kind, low=low, high=high)
    return replace(judgement, finding=finding, p_value=1.0 if too_few else finding.p_value)


def _margin(case: Case, reference: PaperLine, fingerprints: pd.Index, rules: Rules, weights: str) -> float:
    if not describe_measure(case.measure).is_error:
        return rules.accuracy_margin
    errors = reference.values(held_out_measure(case.measure), weights).reindex(fingerprints)
    return rules.error_margin * float(errors.median()) if len(errors) else math.nan


def _region(case: Case, margin: float) -> tuple[float, float]:
    """Where the effect lies if the paper is right."""
    edge = case.threshold or 0.0
    higher_is_better = describe_measure(case.measure).higher_is_better
    return {
        "lower": (-math.inf, edge),
        "higher": (edge, math.inf),
        "similar": (-margin, margin),
        "no-better": (-math.inf, margin) if higher_is_better else (-margin, math.inf),
    }[case.expect]


def _decide(judgement: Judgement, rules: Rules, weights: str) -> Judgement:
    if judgement.finding is None or judgement.p_value >= rules.alpha:
        return judgement
    verdict: Verdict = "holds" if judgement.finding.inside else "contradicted"
    unlearned = tuple(line for line in _favoured(judgement, verdict) if not has_learned(line, weights))
    if unlearned:
        return replace(judgement, unlearned=unlearned, withheld=verdict)
    return replace(judgement, verdict=verdict)


def _favoured(judgement: Judgement, verdict: Verdict) -> tuple[PaperLine, ...]:
    """The lines that `verdict` credits with a small gap."""
    line, reference, case = judgement.line, judgement.reference, judgement.case
    if not (line and reference and judgement.finding and describe_measure(case.measure).is_gap):
        return ()
    if verdict == "holds" and case.expect in ("similar", "no-better"):
        return (line, reference) if case.expect == "similar" else (reference,)
    return (line,) if judgement.finding.effect.value < 0 else (reference,)
