"""A study's claims on its page: the count of verdicts, then each claim with its evidence."""

from dataclasses import dataclass

from gengap.evaluation import FITTED
from gengap.plot.measures import TRAINING_ACCURACY, held_out, meaning_of
from gengap.plot.numbers import listed, number, p_value
from gengap.plot.style import printable
from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.verdicts import NOT_RUN, PROVISIONAL, VERDICTS, Judgement, judge
from gengap.report.document.blocks import Block, Entry, Finding, Fold, Note, Table
from gengap.report.pages.study import claim_words as words
from gengap.report.parts.captions import DIVERGED_SCORES, joined, seed_span
from gengap.report.parts.tables import entry
from gengap.statistics.estimates import ALPHA
from gengap.studies import StudyResults
from gengap.studies.spec.claims.model import MINIMUM_SEEDS, Case, Claim, Claims, Registration
from gengap.text import counted

_LATE = {
    "claim": "Written or changed after runs existed, so the runs may have suggested it.",
    "lines": "The settings or the code of its lines were changed after runs existed.",
}
_REGIONS = {
    "lower": "below {edge}",
    "higher": "above {edge}",
    "similar": "within the margin of {edge}",
    "no-better": "not better than {edge} by more than the margin",
}


@dataclass(frozen=True)
class _Judged:
    """A claim with its place in the file, its verdicts and the folder's record of it."""

    number: int
    claim: Claim
    cases: list[Judgement]
    registration: Registration


def claim_blocks(results: StudyResults, lines: ClaimLines) -> tuple[list[Block], list[Block]]:
    """The count of verdicts, and what follows it: each claim with its evidence, then the table of all verdicts."""
    claims = lines.claims
    entries = enumerate(zip(claims.claims, results.registrations, strict=True), 1)
    judged = [_Judged(place, claim, judge(claim, lines), entry) for place, (claim, entry) in entries]
    blocks: list[Block] = []
    if changed := lines.changed_settings():
        text = f"These settings are not those of {claims.source}, so they do not test its claims: {listed(changed)}."
        blocks.append(Note(printable(text)))
    if any(case.status in (PROVISIONAL, NOT_RUN) for each in judged for case in each.cases):
        blocks.append(
            Note(f"A verdict needs {counted(claims.seeds, 'seed')}. Until then a case is provisional, or not run yet.")
        )
    explanations = [Finding(printable(head), printable(text)) for head, text in claims.notes.items()]
    blocks += [
        *map(_claim_fold, judged),
        Fold("Every verdict in one table", [_summary_table(judged)]),
        Fold("How verdicts are reached, and their limits", [_rules(claims), *explanations]),
    ]
    return [_count(judged, claims)], blocks


def _count(judged: list[_Judged], claims: Claims) -> Finding:
    counts = words.tally(case for each in judged for case in each.cases)
    parts = [f"{count} {status.replace('holds', 'holding')}" for status, count in counts.items()]
    failed = [f"“{each.claim.says}”" for each in judged if "contradicted" in words.tally(each.cases)]
    late = [str(each.number) for each in judged if each.registration.late == "claim"]
    subject = (
        f"The {len(judged)} claims of {claims.source} make" if judged[1:] else f"The claim of {claims.source} makes"
    )
    evidence = ["A case is one test of a claim: one comparison, on one task, by one measure."]
    if late:
        which = f"Claims {listed(late, len(late))} were" if late[1:] else f"Claim {late[0]} was"
        evidence.append(f"{which} written or changed after runs existed.")
    if failed:
        evidence.append(f"Contradicted in at least one case: {listed(failed)}.")
    if "inconclusive" in counts:
        evidence.append(
            "Inconclusive does not mean no effect: each such case says how large an effect the seeds may have missed."
        )
    headline = f"{subject} {counted(sum(counts.values()), 'case')}: {listed(parts)}."
    return Finding(printable(headline), printable(joined(*evidence)))


def _claim_fold(judged: _Judged) -> Fold:
    """Its title gives the outcome. The caveats stand below the title, where they are read without opening the fold."""
    statuses = list(words.tally(judged.cases))
    tone = words.TONES.get(statuses[0], "muted") if len(statuses) == 1 else "plain"
    title = printable(f"{judged.number}. {judged.claim.says}: {words.outcome(judged.cases)}")
    caveats = joined(*dict.fromkeys([*_caveats(judged), *(case.caveat for case in judged.claim.cases)]))
    return Fold(title, [_claim_table(judged)], "bad" if "contradicted" in statuses else tone, printable(caveats))


def _caveats(judged: _Judged) -> list[str]:
    """What qualifies all the verdicts of a claim."""
    caveats, planned = [judged.claim.caveat], judged.registration.seeds
    if judged.registration.late:
        caveats.insert(0, _LATE[judged.registration.late])
    final = {case.seeds for case in judged.cases if case.status in VERDICTS}
    if final - {planned}:
        caveats.append(f"It was written for {counted(planned, 'seed')}, and is judged on {seed_span([*final])}.")
    return [each for each in caveats if each]


def _claim_table(judged: _Judged) -> Table:
    """A row for each case. A gap comes with the held-out score and the training accuracy that give it meaning."""
    claim, cases = judged.claim, judged.cases
    has_gaps = any(meaning_of(case.measure).is_gap for case in claim.cases)
    has_values = not all(map(_is_its_own_effect, claim.cases))
    has_sets = all(map(_on_training_task, claim.cases))
    rows = []
    for each in cases:
        case, said = each.case, words.remarks(each)
        tested = each.seeds >= MINIMUM_SEEDS
        p = p_value(each.p_value) * (tested and not any(text.startswith("only just") for text in said))
        margin = f"margin {number(each.margin)}" * (tested and case.expect in ("similar", "no-better"))
        measures = [case.measure] * has_values + [_on_training_task(case)] * has_sets
        measures += [held_out(case.measure), TRAINING_ACCURACY] * has_gaps
        verdict = words.verdict_entry(each).above("; ".join(filter(None, [p, margin, *said])), printable(case.caveat))
        values = [_values(each, measure) for measure in measures]
        rows.append([words.case_entry(each), verdict, words.effect_entry(each), *values, Entry(str(each.seeds))])
    regions = [_REGIONS[case.expect].format(edge=f"{case.threshold:g}".replace("-", "−")) for case in claim.cases]
    region = regions[0] if len(set(regions)) == 1 else f"{listed(regions, len(regions))}, row by row"
    caption = joined(
        printable(f"From {claim.source}.") if claim.source else "",
        printable(joined(*_caveats(judged))),
        f"The claim is that the effect is {region}.",
        "The effect is the first agent's value minus the second's. A cell with two numbers lists them in that order."
        * any(case.against for case in claim.cases),
        "The familiar score is that of the training task's test split." * has_sets,
        "The values of a trend are listed in order." * any(case.trend for case in claim.cases),
        "Errors are medians." * any(meaning_of(case.measure).is_error for case in claim.cases),
        f"Holm's correction is over {len(cases)} cases." * (len(cases) > 1),
    )
    columns = [Entry("Case"), Entry("Verdict"), Entry("Effect", "95% interval")]
    columns += [Entry("Value")] * has_values + [Entry("Familiar", "score")] * has_sets
    columns += [*[Entry("Held-out", "score"), Entry("Training", "accuracy")] * has_gaps, Entry("Seeds")]
    return Table(
        f"claim-{judged.number:02}", printable(f"{judged.number}. {claim.says}"), columns, rows, caption, text_columns=2
    )


def _is_its_own_effect(case: Case) -> bool:
    """Whether the effect is just the line's final mean, so that a column of values would repeat it."""
    return not (case.against or case.trend or case.checkpoints == "mean" or meaning_of(case.measure).is_error)


def _on_training_task(case: Case) -> str:
    """The measure on the familiar side of a test set's gap over whole episodes. Empty for any other measure."""
    meaning = meaning_of(case.measure)
    return f"{meaning.criterion}_test" * bool(meaning.test_set and meaning.is_gap and meaning.is_of_episodes)


def _values(judgement: Judgement, measure: str) -> Entry:
    first, *rest = [entry(line.estimate(measure)).text for line in judgement.lines] if judgement.test else [""]
    return Entry(first).above(*rest)


def _summary_table(judged: list[_Judged]) -> Table:
    """Every case in one table, narrow enough for a phone or a page of a paper."""
    rows = []
    marks: dict[str, str] = {}
    for each in judged:
        for case in each.cases:
            own = {
                "*": "Uniform weights give another verdict." if case.uniform_verdict else "",
                "†": "Withheld, since an agent that fits badly has a small gap for no merit." if case.withheld else "",
                "‡": "Some runs diverged." if any(line.diverged.any() for line in case.lines) else "",
            }
            own = {sign: text for sign, text in own.items() if text}
            marks |= own
            verdict = words.verdict_entry(case)
            missed = words.power([case]).replace("these seeds may ", "may ")
            verdict = Entry(verdict.text + "".join(own), missed, verdict.tone)
            caveats = printable(joined(*_caveats(each), case.case.caveat))
            compared = words.case_entry(case)
            compared = Entry(f"{each.number}. {compared.text}", compared.detail)
            rows.append([compared, verdict.above(caveats), words.effect_entry(case)])
    caption = joined(
        "Where two agents are compared, the effect is their difference, paired by seed. “May miss” and “may not "
        "settle” say how far the true effect must be from the claim's threshold or margin for these seeds to show it "
        "80% of the time.",
        *(f"{sign} {text}" for sign, text in marks.items()),
    )
    columns = [Entry("Claim and case"), Entry("Verdict"), Entry("Effect", "95% interval")]
    return Table("verdicts", "The verdict on every case", columns, rows, caption, text_columns=2)


def _rules(claims: Claims) -> str:
    return joined(
        "Each claim was written before its runs, unless a caveat beside it says otherwise. A case compares an "
        "agent with a reference seed by seed, or with a threshold, or follows a trend. A case holds if the effect is "
        "significantly where the claim says, is contradicted if it is significantly elsewhere, and is otherwise "
        f"inconclusive. Tests are two-sided at {ALPHA:.0%}: t tests, or for errors signed-rank tests with the "
        "Hodges-Lehmann estimate. Within a claim, p-values have Holm's correction; intervals have none. An agent "
        f"that learns nothing has small gaps, so a small gap does not count in its favour if its mean training "
        f"accuracy is under {FITTED:g} of the best possible. A diverged run stays in, with {DIVERGED_SCORES}; a remark "
        "says where leaving such runs out would change a verdict.",
        "The verdicts and their figures weight each seen state by its share of the agent's experience. A remark says "
        "where counting all states equally would change a verdict. The tables of all numbers count them equally."
        * (claims.weights != "uniform"),
    )
