"""The verdicts as tables: one for each claim with its evidence, and one of them all."""

import math
import textwrap
from collections.abc import Sequence

from gengap.evaluation import describe_measure
from gengap.report.blocks import Cell, Table, Tone
from gengap.report.numbers import listed, number, p_value
from gengap.report.paper import wording
from gengap.report.paper.claims import Case, Claim, load_claims
from gengap.report.paper.lines import TRAINING_ACCURACY
from gengap.report.paper.verdicts import JudgedClaim, Judgement, held_out_measure


def claim_table(judged: JudgedClaim) -> Table:
    """A row for each case. A gap comes with the held-out score and the training accuracy that give it meaning."""
    claim = judged.claim
    has_gaps = any(describe_measure(case.measure).is_gap for case in claim.cases)
    paired = claim.cases[0].against is not None
    columns: list[str | Cell] = ["Case", "Verdict", Cell("Effect" if paired else "Mean", "95% interval")]
    if paired:
        columns.append("Value")
    if has_gaps:
        columns += [Cell("Held-out", "score"), Cell("Training", "accuracy")]
    rows = [_row(claim, judgement, paired, has_gaps) for judgement in judged.cases]
    title = f"Claim {wording.heading(claim)}"
    return Table(f"claim-{claim.number:02}", title, [*columns, "Seeds"], rows, _caption(claim), text_columns=2)


def _row(claim: Claim, judgement: Judgement, paired: bool, has_gaps: bool) -> list[str | Cell]:
    case, tested = judgement.case, judgement.finding is not None and not judgement.too_few_seeds
    details = [p_value(judgement.p_value)] if tested else []
    if tested and case.expect in ("similar", "no-better") and math.isfinite(judgement.margin):
        details.append(f"margin {number(judgement.margin)}")
    notes = [note for note in wording.notes(judgement) if not (details and details[0] in note)]
    row: list[str | Cell] = [
        Cell(wording.case_label(claim, case) or wording.place(claim), _narrow(wording.sides(judgement))),
        Cell(wording.verdict_text(judgement), _narrow("; ".join(details + notes)), _tone(judgement)),
        Cell(*wording.effect_text(judgement)),
    ]
    shown = [(case.measure, case.checkpoints)] if paired else []
    if has_gaps:
        shown += [(held_out_measure(case.measure), "final"), (TRAINING_ACCURACY, "final")]
    row += [_stacked(*wording.both(judgement, *each)) if judgement.finding else "" for each in shown]
    return [*row, str(len(judgement.fingerprints))]


def _stacked(line: str, reference: str = "") -> Cell:
    return Cell(line, reference)


def _narrow(text: str) -> str:
    """LaTeX breaks no line in a table by itself."""
    return textwrap.fill(text, 26, break_on_hyphens=False)


def _tone(judgement: Judgement) -> Tone:
    return wording.TONES[judgement.status]


def _marks(judgement: Judgement) -> str:
    diverged = judgement.finding is not None and any(map(judgement.diverged, judgement.lines))
    return "*" * bool(judgement.uniform_verdict) + "†" * bool(judgement.withheld) + "‡" * diverged


def _where(case: Case) -> str:
    place = case.task if case.against_regime else str(case.experiment)
    return f"{place}: {wording.measure_label(case)}"


def _held_out(judgement: Judgement) -> str | Cell:
    measure = judgement.case.measure
    if judgement.finding is None or not describe_measure(measure).is_gap:
        return ""
    return _stacked(*wording.both(judgement, held_out_measure(measure)))


def _caption(claim: Claim) -> str:
    rules, case = load_claims()[0], claim.cases[0]
    is_error = describe_measure(case.measure).is_error
    figures = ("Figure " if len(claim.figures) == 1 else "Figures ") + listed([str(each) for each in claim.figures])
    measures = listed(list(dict.fromkeys(wording.measure_label(each) for each in claim.cases)))
    if case.threshold is not None:
        side = "below" if case.expect == "lower" else "above"
        rule = f"The claim is that mean {measures} is {side} {case.threshold:g} (t test)."
    else:
        margin = f"{rules.error_margin:.0%} of the reference's held-out error" if is_error else rules.accuracy_margin
        region = {
            "lower": "below 0",
            "higher": "above 0",
            "similar": f"within {margin} of 0",
            "no-better": f"not below 0 by more than {margin}",
        }[case.expect]
        test = "Hodges-Lehmann estimate, signed-rank test; errors are medians" if is_error else "mean, paired t test"
        rule = f"The effect is the line minus its reference in {measures} ({test}). The claim is that it is {region}."
        rule += " Under each value of the line stands the reference's."
    correction = f" Holm's correction is over {len(claim.cases)} cases." if len(claim.cases) > 1 else ""
    return f"Section {claim.section} and {figures} of the paper. {rule}{correction} {wording.WEIGHTS}"


def summary_table(claims: Sequence[JudgedClaim]) -> Table:
    """Every case in one table, narrow enough for a page of a paper."""
    rows: list[list[str | Cell]] = [
        [
            str(judged.claim.number),
            Cell(wording.sides(judgement), _where(judgement.case)),
            Cell(wording.verdict_text(judgement) + _marks(judgement), tone=_tone(judgement)),
            Cell(*wording.effect_text(judgement)),
            _held_out(judgement),
            str(len(judgement.fingerprints)),
        ]
        for judged in claims
        for judgement in judged.cases
    ]
    caption = (
        "Effects are paired differences, except in claims that name a threshold. Beside a gap stand the held-out "
        f"scores of the line and of its reference. {wording.WEIGHTS} *: uniform weights give another verdict. "
        f"†: withheld from a line whose training accuracy is under {load_claims()[0].guard_accuracy:g}. "
        "‡: some runs diverged."
    )
    columns: list[str | Cell] = [
        "Claim",
        "Case",
        "Verdict",
        Cell("Effect", "95% interval"),
        Cell("Held-out", "score"),
        "Seeds",
    ]
    return Table("verdicts", "The verdict on every case", columns, rows, caption, text_columns=3)
