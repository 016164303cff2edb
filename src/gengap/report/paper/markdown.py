"""The manual's table of verdicts, so that it says nothing that the stored results do not."""

from typing import TYPE_CHECKING

from gengap.errors import InputError
from gengap.report.paper import wording
from gengap.report.paper.findings import progress
from gengap.report.paper.lines import PaperLines
from gengap.report.paper.verdicts import Judgement, judge

if TYPE_CHECKING:
    from gengap.studies import StudyResults

START, END = "<!-- verdicts: start -->", "<!-- verdicts: end -->"


def verdict_markdown(study: "StudyResults") -> str:
    """A count of the verdicts, then a row for each case."""
    lines = PaperLines(study)
    claims = judge(lines)
    counts = wording.tally(claims)
    text = [
        f"The paper's {len(claims)} claims have {sum(counts.values())} cases. "
        + " ".join(f"{wording.capital(name)}: {count}." for name, count in counts.items()),
        progress(lines),
        "",
        "| # | The paper says | Case | Verdict | Effect [95% interval] | Line, reference | Seeds | Notes |",
        "|---|---|---|---|---|---|---|---|",
    ]
    for judged in claims:
        for index, judgement in enumerate(judged.cases):
            case, verdict = judgement.case, wording.verdict_text(judgement)
            cells = [
                str(judged.claim.number),
                "" if index else judged.claim.says,
                wording.case_label(judged.claim, case, whole=True),
                f"**{verdict}**" if verdict in ("holds", "contradicted") else verdict,
                " ".join(wording.effect_text(judgement)).strip(),
                _values(judgement),
                str(len(judgement.fingerprints)),
                "; ".join(wording.notes(judgement)),
            ]
            text.append(f"| {' | '.join(cells)} |")
    return "\n".join(text)


def _values(judgement: Judgement) -> str:
    if judgement.finding is None:
        return wording.sides(judgement)
    held_out = wording.held_out_text(judgement)
    return f"{wording.sides(judgement)}: {wording.values_text(judgement)}" + (f"; {held_out}" if held_out else "")


def with_verdicts(document: str, study: "StudyResults") -> str:
    """`document` with the text between its two markers replaced by the verdicts."""
    before, _, rest = document.partition(START)
    _, end, after = rest.partition(END)
    if not end:
        raise InputError(f"The document has no place for the verdicts. Add the line {START}, then the line {END}.")
    return f"{before}{START}\n{verdict_markdown(study)}\n{END}{after}"
