"""The words for cases and verdicts."""

import math
from collections import Counter
from collections.abc import Iterable

from gengap.evaluation import FITTED
from gengap.plot.measures import label, meaning_of
from gengap.plot.numbers import estimate_texts, listed, number, p_value
from gengap.plot.style import printable
from gengap.report.claims.verdicts import NOT_MEASURED, NOT_RUN, PROVISIONAL, VERDICTS, Judgement
from gengap.report.document.blocks import Entry, Tone
from gengap.report.parts.captions import could_show
from gengap.statistics.estimates import ALPHA
from gengap.studies.spec.claims.model import MINIMUM_SEEDS, Case
from gengap.text import counted

_NARROW = 0.5  # A verdict with a p-value above this share of alpha could easily go otherwise in a rerun.
_SIDES = {"higher": "above", "lower": "below"}
TONES: dict[str, Tone] = dict(zip(VERDICTS, ("good", "bad", "neutral"), strict=True))


def tally(cases: Iterable[Judgement]) -> dict[str, int]:
    """How many cases have each status that some case has."""
    counts = Counter(case.status for case in cases)
    return {status: counts[status] for status in (*VERDICTS, PROVISIONAL, NOT_RUN, NOT_MEASURED) if counts[status]}


def outcome(cases: list[Judgement]) -> str:
    """`holds`, or where the cases differ, `holds in 2 cases and is contradicted in 1`."""
    (first, count), *rest = tally(cases).items()
    text = listed([f"{first} in {counted(count, 'case')}", *(f"is {x} in {n}" for x, n in rest)]) if rest else first
    return text + f" ({power(cases)})" * bool(power(cases))


def power(cases: list[Judgement]) -> str:
    """What the seeds could have shown in those of `cases` that are inconclusive."""
    cases = [case for case in cases if case.test and case.verdict == "inconclusive"]
    return could_show([case.detectable() for case in cases], any(x.case.threshold for x in cases)) if cases else ""


def measure_text(case: Case) -> str:
    return label(case.measure) + " averaged over checkpoints" * (case.checkpoints == "mean")


def case_entry(judgement: Judgement) -> Entry:
    """`L2 0.001 on DQN against DQN`, above where and by what it is judged."""
    case = judgement.case
    names = [line.name for line in judgement.lines]
    if not names:
        names = [printable(str(each)) for each in (case.line, *case.trend, case.against) if each]
        names = (
            [f"the best of {listed([printable(str(each)) for each in case.best_of])}", *names]
            if case.best_of
            else names
        )
    if case.trend:
        text = f"from {names[0]} to {names[-1]}"
    elif case.against:
        text = f"{names[0]} against {names[1]}"
    else:
        text = names[0]
    where = f"{printable(str(case.where))}: " if case.where.settings else ""
    bar = f", difference {_SIDES.get(case.expect, 'against')} {number(case.threshold, signed=True)}"
    bar *= bool(case.against and case.threshold)
    if not case.against and not case.trend:
        bar = f", {_SIDES.get(case.expect, 'against')} {case.threshold:g}".replace("-", "−")
    return Entry(text, f"{where}{measure_text(case)}{bar}")


def verdict_entry(judgement: Judgement) -> Entry:
    """`holds`, `provisional: holds` or `not run yet`."""
    text = f"{PROVISIONAL}: {judgement.verdict}" if judgement.status == PROVISIONAL else judgement.status
    return Entry(text, tone=TONES.get(judgement.status, "muted"))


def effect_entry(judgement: Judgement) -> Entry:
    """The effect and its interval. Only a difference between lines is written with a plus sign."""
    if judgement.test is None:
        return Entry("")
    effect = judgement.test.effect
    if len(judgement.lines) == 1 or math.isnan(effect.low):
        return Entry(*estimate_texts(effect))
    # The verdict depends on the sign of each end of the interval, so an end near 0 gets one more digit.
    ends = [number(end) if abs(end) >= 5e-4 or end == 0 else f"{end:.4f}".replace("-", "−") for end in effect[1:3]]
    return Entry(number(effect.value, signed=True), f"[{', '.join(ends)}]")


def remarks(judgement: Judgement) -> list[str]:
    """Whatever a reader needs, beyond the effect, to understand the verdict."""
    if judgement.test is None:
        return [f"some runs have no {judgement.case.measure}"] if judgement.status == NOT_MEASURED else []
    case, effect, found = judgement.case, judgement.test.effect, []
    meaning, margin = meaning_of(case.measure), judgement.margin
    is_better = effect.low > 0 if meaning.higher_is_better else effect.high < 0
    if effect.n < MINIMUM_SEEDS:
        found.append(f"only {counted(effect.n, 'seed')}, and a test needs {MINIMUM_SEEDS}")
    elif judgement.withheld:
        names = listed([line.name for line in judgement.unfitted])
        would = "hold" if judgement.withheld == "holds" else "be contradicted"
        found.append(f"would {would}, but training accuracy is under {FITTED:g} of the best possible for {names}")
    elif case.expect in ("similar", "no-better") and not math.isfinite(margin):
        found.append("no margin, since most runs of the reference diverged")
    elif judgement.verdict == "inconclusive" and judgement.test.p_value < ALPHA:
        found.append("significant only before Holm's correction")
    elif judgement.verdict != "contradicted" and case.expect == "no-better" and is_better:
        found.append(f"better, but {'by' if judgement.verdict == 'holds' else 'perhaps by'} less than the margin")
    elif judgement.verdict != "inconclusive" and judgement.p_value > _NARROW * ALPHA:
        found.append(f"only just: {p_value(judgement.p_value)}")
    if effect.n > 1 and effect.low == effect.high and not meaning.is_error:
        found.append("the same on every seed" + ", so the sign test stands in" * (judgement.p_value < 1))
    elif case.expect in ("lower", "higher") and judgement.lines[1:] and -margin < effect.low <= effect.high < margin:
        found.append(f"any effect is under {number(margin)}")
    found += filter(None, [power([judgement])])
    found += [f"with uniform weights: {judgement.uniform_verdict}"] * bool(judgement.uniform_verdict)
    for line in judgement.lines:
        found += [f"{counted(line.n_diverged, 'run')} of {line.name} diverged"] * bool(line.n_diverged)
    if judgement.survivors_verdict:
        found.append(f"without the claim's diverged runs: {judgement.survivors_verdict}")
    return found
