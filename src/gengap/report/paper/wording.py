"""The words for measures, cases and verdicts, shared by the page and the manual."""

import math
from collections.abc import Sequence

from gengap.evaluation import describe_measure
from gengap.report.blocks import Tone
from gengap.report.numbers import counted, interval, listed, number, p_value
from gengap.report.paper.claims import Case, Claim, load_claims
from gengap.report.paper.lines import PaperLine, line_label, summarize
from gengap.report.paper.verdicts import (
    NOT_RUN,
    PROVISIONAL,
    VERDICTS,
    JudgedClaim,
    Judgement,
    has_learned,
    held_out_measure,
)

PAPER = "“Disentangling Generalization in Reinforcement Learning”"
_NARROW = 0.5  # A verdict with a p-value above this share of alpha could easily go otherwise in a rerun.
WEIGHTS = "Seen states are weighted by their share of experience."
TONES: dict[str, Tone] = {
    "holds": "good",
    "contradicted": "bad",
    "inconclusive": "neutral",
    PROVISIONAL: "muted",
    NOT_RUN: "muted",
}
MEASURES = {
    "accuracy_seen_train": "training accuracy",
    "accuracy_seen_test": "test accuracy",
    "accuracy_held_out_states_train": "held-out states, training images",
    "accuracy_held_out_states_test": "held-out states, test images",
    "observation_gap_accuracy": "observation gap",
    "paper_state_gap_accuracy": "paper's state gap",
    "state_gap_accuracy": "state gap",
    "held_out_state_observation_gap_accuracy": "observation part",
    "q_mse_held_out_actions_train": "held-out action error",
    "q_mse_held_out_actions_test": "held-out action error, test images",
    "paper_action_gap_q_mse": "paper's action gap",
    "action_gap_q_mse": "action gap",
    "mc_return_train": "training return",
    "mc_return_test": "test return",
    "return_train": "exact return, training",
    "return_test": "exact return, test",
}
_HELD_OUT = MEASURES | {
    "accuracy_held_out_states_train": "accuracy in held-out states",
    "accuracy_held_out_states_test": "test accuracy in held-out states",
    "q_mse_held_out_actions_test": "held-out action error on test images",
}


def capital(text: str) -> str:
    """`text` as the start of a sentence. `str.capitalize` would spoil DQN."""
    return text[:1].upper() + text[1:]


def _parts(case: Case) -> list[str]:
    regime = f"{case.regime} against {case.against_regime}" if case.against_regime else case.regime
    return [case.task, regime, line_label(case.line), MEASURES[case.measure]]


def _varies(claim: Claim) -> list[bool]:
    return [len(set(part)) > 1 for part in zip(*map(_parts, claim.cases), strict=True)]


def place(claim: Claim) -> str:
    """The task and the regime, as far as a claim's cases share them."""
    return ", ".join(
        part for part, varies in zip(_parts(claim.cases[0])[:2], _varies(claim), strict=False) if not varies
    )


def own_place(claim: Claim, case: Case) -> str:
    """The task and the regime, as far as `place` leaves them open."""
    return ", ".join(part for part, varies in zip(_parts(case)[:2], _varies(claim), strict=False) if varies)


def heading(claim: Claim) -> str:
    """`5. L2 of 0.1 stops learning (corridor, online)`."""
    return f"{claim.number}. {claim.says}" + (f" ({place(claim)})" if place(claim) else "")


def case_label(claim: Claim, case: Case, *, whole: bool = False) -> str:
    """What tells a case from the others of its claim, which for a lone case is nothing; with `whole`, its place too."""
    shown = [True, True, *_varies(claim)[2:]] if whole else _varies(claim)
    return ", ".join(part for part, wanted in zip(_parts(case), shown, strict=True) if wanted)


def measure_label(case: Case) -> str:
    """What a case measures."""
    return MEASURES[case.measure] + (" averaged over checkpoints" if case.checkpoints == "mean" else "")


def sides(judgement: Judgement) -> str:
    """`L2 0.001 on DQN against DQN`."""
    case, line, reference = judgement.case, judgement.line, judgement.reference
    subject = line.label if line else line_label(case.line)
    if case.against is None:
        return f"{subject} against {case.threshold:g}"
    if case.against_regime:
        return f"{subject} {case.regime} against {case.against_regime}"
    other = reference.label if reference else "its agent" if case.against == "same-agent" else line_label(case.against)
    return f"{subject} against {other}"


def both(judgement: Judgement, measure: str, checkpoints: str = "final") -> list[str]:
    """`measure` for the line and for its reference, over the runs that the effect rests on."""
    samples = (line.values(measure, checkpoints=checkpoints) for line in judgement.lines)
    return [number(summarize(measure, sample.reindex(judgement.fingerprints).dropna()).value) for sample in samples]


def values_text(judgement: Judgement) -> str:
    """`observation gap 0.250 against 0.235`."""
    case = judgement.case
    return f"{measure_label(case)} {' against '.join(both(judgement, case.measure, case.checkpoints))}"


def held_out_text(judgement: Judgement) -> str:
    """The held-out score that must stand beside a gap, such as `test accuracy 0.750 against 0.765`; else nothing."""
    if not describe_measure(judgement.case.measure).is_gap:
        return ""
    measure = held_out_measure(judgement.case.measure)
    return f"{_HELD_OUT[measure]} {' against '.join(both(judgement, measure))}"


def marked(line: PaperLine) -> str:
    """A line's label, with a dagger if it has not learned. `guard_caption` explains the dagger."""
    return line.label if has_learned(line) else f"{line.label} †"


def guard_caption(shown: Sequence[PaperLine]) -> str:
    """What the dagger means, if any of these lines has one."""
    if all(has_learned(line) for line in shown):
        return ""
    return f"†: mean training accuracy is under {load_claims()[0].guard_accuracy:g}, so a small gap is no merit."


def joined(*sentences: str) -> str:
    """The sentences that are not empty, as one paragraph."""
    return " ".join(sentence for sentence in sentences if sentence)


def verdict_text(judgement: Judgement) -> str:
    """`holds`, `provisional: holds` or `not run yet`."""
    return f"{PROVISIONAL}: {judgement.verdict}" if judgement.status == PROVISIONAL else judgement.status


def effect_text(judgement: Judgement) -> tuple[str, str]:
    """The effect and its interval. A difference has a sign; a level that is held to a threshold has none."""
    if judgement.finding is None:
        return "", ""
    effect = judgement.finding.effect
    if math.isinf(effect.low) or math.isinf(effect.high):  # Diverged runs reach into the interval.
        return number(effect.value, signed=True), f"[{number(effect.low)}, {number(effect.high)}]"
    if judgement.reference is None:
        return number(effect.value), interval(effect)
    # A verdict turns on which side of 0 an end lies, so one that is close must not be rounded to 0.
    ends = [number(end) if abs(end) >= 5e-4 or end == 0 else f"{end:.4f}".replace("-", "−") for end in effect[1:3]]
    return number(effect.value, signed=True), f"[{', '.join(ends)}]" if interval(effect) else ""


def notes(judgement: Judgement, *, on_weights: bool = True) -> list[str]:
    """Whatever a reader needs, beyond the effect, to understand the verdict."""
    rules, case = load_claims()[0], judgement.case
    found: list[str] = []
    if judgement.finding is None:
        return found
    effect = judgement.finding.effect
    if judgement.too_few_seeds:
        found.append(f"only {counted(effect.n, 'seed')}, and a test needs {rules.minimum_seeds}")
    elif judgement.withheld:
        labels = listed([_label(line, judgement) for line in judgement.unlearned])
        outcome = "hold" if judgement.withheld == "holds" else "be contradicted"
        found.append(f"would {outcome}, but training accuracy is under {rules.guard_accuracy:g} for {labels}")
    elif case.expect in ("similar", "no-better") and not math.isfinite(judgement.margin):
        found.append("no margin, since most runs of the reference diverged")
    elif judgement.verdict == "inconclusive" and judgement.finding.p_value < rules.alpha:
        found.append("significant only before Holm's correction")
    elif judgement.verdict != "contradicted" and case.expect == "no-better" and _significantly_better(judgement):
        found.append(f"better, but {'by' if judgement.verdict == 'holds' else 'perhaps by'} less than the margin")
    elif judgement.verdict != "inconclusive" and judgement.p_value > _NARROW * rules.alpha:
        found.append(f"only just: {p_value(judgement.p_value)}")
    if effect.n > 1 and effect.low == effect.high and not describe_measure(case.measure).is_error:
        found.append("the same on every seed" + (", so the sign test stands in" if judgement.p_value < 1 else ""))
    elif case.expect in ("lower", "higher") and -judgement.margin < effect.low <= effect.high < judgement.margin:
        error = describe_measure(case.measure).is_error
        size = f"{rules.error_margin:.0%} of the error" if error else f"{100 * rules.accuracy_margin:g} points"
        found.append(f"any effect is under {size}")
    if judgement.uniform_verdict and on_weights:
        found.append(f"with uniform weights: {judgement.uniform_verdict}")
    for line in judgement.lines:
        if lost := judgement.diverged(line):
            found.append(f"{counted(lost, 'run')} of {_label(line, judgement)} diverged")
    if judgement.survivors_verdict:
        found.append(f"without the claim's diverged runs: {judgement.survivors_verdict}")
    return found


def _significantly_better(judgement: Judgement) -> bool:
    assert judgement.finding is not None
    effect = judgement.finding.effect
    return effect.low > 0 if describe_measure(judgement.case.measure).higher_is_better else effect.high < 0


def _label(line: PaperLine, judgement: Judgement) -> str:
    return f"{line.label} {line.experiment.regime}" if judgement.case.against_regime else line.label


def tally(claims: list[JudgedClaim]) -> dict[str, int]:
    """How many cases have each verdict, and how many, if any, are provisional or have not been run."""
    found = [case.status for claim in claims for case in claim.cases]
    return {name: found.count(name) for name in TONES if name in VERDICTS or name in found}


def outcome(judged: JudgedClaim) -> str:
    """`holds`, or where the cases differ, `holds in 2 cases and contradicted in 1`."""
    counts = {verdict: count for verdict, count in tally([judged]).items() if count}
    if len(counts) == 1:
        cases = len(judged.cases)
        return next(iter(counts)) + (
            "" if cases == 1 or NOT_RUN in counts else " in both cases" if cases == 2 else f" in all {cases} cases"
        )
    (first, count), *rest = counts.items()
    return listed([f"{first} in {counted(count, 'case')}", *(f"{verdict} in {count}" for verdict, count in rest)])
