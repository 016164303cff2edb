"""A study's claims on its page: the count of verdicts, then each claim with its evidence."""

from gengap.plot.measures import TRAINING_ACCURACY, held_out, meaning_of
from gengap.plot.numbers import capital, listed, number, p_value
from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.protocol import Claim, Protocol
from gengap.report.claims.verdicts import Judgement, judge
from gengap.report.document.blocks import Block, Entry, Finding, Fold, Note, Table
from gengap.report.pages.study import claim_words as words
from gengap.report.pages.study.claim_figures import claim_figures
from gengap.report.parts.captions import DIVERGED_SCORES, joined, seed_span
from gengap.report.parts.tables import entry
from gengap.text import counted

_REGIONS = {
    "lower": "below {edge}",
    "higher": "above {edge}",
    "similar": "within the margin of {edge}",
    "no-better": "not better than {edge} by more than the margin",
}


def claim_blocks(lines: ClaimLines) -> tuple[list[Block], list[Block]]:
    """What opens the page, and what follows its notes."""
    protocol, judged = lines.protocol, judge(lines)
    sections = claim_figures(lines)
    blocks: list[Block] = []
    if changed := lines.changed_settings():
        text = f"These settings are not those of {protocol.source}, so they do not test its claims: {listed(changed)}."
        blocks.append(Note(text))
    if min(counts := lines.seed_counts()) < protocol.seeds:
        started = [count for count in counts if count]
        blocks.append(
            Note(
                f"Results are in for {len(started)} of the {len(counts)} agents that the claims need"
                + (f", with {seed_span(started)} each" if started else "")
                + f". A case gets its verdict at {protocol.seeds} seeds; until then it is provisional, or not run yet."
            )
        )
    for claim, cases in judged.items():
        statuses = list(words.tally(cases))
        tone = words.TONES.get(statuses[0], "muted") if len(statuses) == 1 else "plain"
        tone = "bad" if "contradicted" in statuses else tone
        title = f"{claim.number}. {claim.says}: {words.outcome(cases, protocol)}"
        blocks.append(Fold(title, [_claim_table(claim, cases, protocol)], tone))
    explanations = [Finding(*each) for each in protocol.explanations.items()]
    blocks += [
        Fold("Every verdict in one table", [_summary_table(judged, protocol)]),
        Fold("How verdicts are reached, and why they may differ from the source", [_rules(protocol), *explanations]),
        *(Fold(f"Figures: {title.lower()}", own) for title, own in sections.items() if title and own),
    ]
    return [_count(judged, protocol), *sections.get("", [])], blocks


def _count(judged: dict[Claim, list[Judgement]], protocol: Protocol) -> Finding:
    counts = words.tally(case for cases in judged.values() for case in cases)
    parts = [f"{count} {status.replace('holds', 'holding')}" for status, count in counts.items()]
    failed = [f"“{claim.says}”" for claim, cases in judged.items() if "contradicted" in words.tally(cases)]
    return Finding(
        f"The {len(judged)} claims of {protocol.source} make {counted(sum(counts.values()), 'case')}: {listed(parts)}.",
        joined(
            "A case is one test of a claim: one comparison, on one task, by one measure.",
            f"Contradicted in at least one case: {listed(failed)}." * bool(failed),
            "Inconclusive does not mean no effect: each such case says how large an effect the seeds may have missed."
            * ("inconclusive" in counts),
        ),
    )


def _claim_table(claim: Claim, cases: list[Judgement], protocol: Protocol) -> Table:
    """A row for each case. A gap comes with the held-out score and the training accuracy that give it meaning."""
    has_gaps = any(meaning_of(case.measure).is_gap for case in claim.cases)
    rows = []
    for each in cases:
        case, said = each.case, words.remarks(each, protocol)
        tested = each.seeds >= protocol.rules.minimum_seeds
        p = p_value(each.p_value) * (tested and not any(text.startswith("only just") for text in said))
        margin = f"margin {number(each.margin)}" * (tested and case.expect in ("similar", "no-better"))
        measures = [case.measure, *[held_out(case.measure), TRAINING_ACCURACY] * has_gaps]
        verdict = words.verdict_entry(each).above("; ".join(filter(None, [p, margin, *said])))
        values = [_values(each, measure) for measure in measures]
        rows.append(
            [words.case_entry(each, protocol), verdict, words.effect_entry(each), *values, Entry(str(each.seeds))]
        )
    regions = [_REGIONS[case.expect].format(edge=f"{case.threshold:g}".replace("-", "−")) for case in claim.cases]
    region = regions[0] if len(set(regions)) == 1 else f"{listed(regions, len(regions))}, row by row"
    figures = f", and its Figure{'s' * (len(claim.figures) > 1)} {listed([str(each) for each in claim.figures])}"
    where = "Section " * claim.section[0].isdigit() + claim.section
    caption = joined(
        f"From {protocol.source}: {where}{figures * bool(claim.figures)}.",
        f"The claim is that the effect is {region}.",
        "Values are the agent's above its reference's, or those of a trend in order; errors are medians.",
        f"Holm's correction is over {len(cases)} cases." * (len(cases) > 1),
    )
    columns = [Entry("Case"), Entry("Verdict"), Entry("Effect", "95% interval"), Entry("Value")]
    columns += [*[Entry("Held-out", "score"), Entry("Training", "accuracy")] * has_gaps, Entry("Seeds")]
    return Table(f"claim-{claim.number:02}", f"{claim.number}. {claim.says}", columns, rows, caption, text_columns=2)


def _values(judgement: Judgement, measure: str) -> Entry:
    first, *rest = [entry(line.estimate(measure)).text for line in judgement.lines] if judgement.test else [""]
    return Entry(first).above(*rest)


def _summary_table(judged: dict[Claim, list[Judgement]], protocol: Protocol) -> Table:
    """Every case in one table, narrow enough for a page of a paper."""
    rows = []
    for claim, cases in judged.items():
        for each in cases:
            lost = any(line.diverged.any() for line in each.lines)
            signs = "*" * bool(each.uniform_verdict) + "†" * bool(each.withheld) + "‡" * lost
            verdict = words.verdict_entry(each)
            verdict = Entry(
                verdict.text + signs,
                words.power([each], protocol).replace("these seeds may miss an effect", "may miss"),
                verdict.tone,
            )
            rows.append([Entry(str(claim.number)), words.case_entry(each, protocol), verdict, words.effect_entry(each)])
    caption = (
        "Effects are paired differences, except against a threshold. “May miss” gives the smallest true effect, from "
        "the claim's edge, that the seeds would find 80% of the time. *: uniform weights give another verdict. "
        f"†: withheld from an agent whose training accuracy is under {protocol.rules.guard_accuracy:g}. "
        "‡: some runs diverged."
    )
    columns = [*map(Entry, ("Claim", "Case", "Verdict")), Entry("Effect", "95% interval")]
    return Table("verdicts", "The verdict on every case", columns, rows, caption, text_columns=3)


def _rules(protocol: Protocol) -> str:
    rules = protocol.rules
    return joined(
        "The cases, measures, tests and margins were fixed before the study ran. A case compares an agent with a "
        "reference seed by seed, or with a threshold, or follows a trend. A “best” strength is the one that validated "
        f"best. A case holds if the effect is significantly where {protocol.source} says, is contradicted if it is "
        f"significantly elsewhere, and is otherwise inconclusive. Tests are two-sided at {rules.alpha:.0%}: t tests, "
        "or for errors signed-rank tests with the Hodges-Lehmann estimate. The p-values have Holm's correction within "
        "a claim, and intervals have none. An agent that learns nothing has small gaps, so one whose mean training "
        f"accuracy is under {rules.guard_accuracy:g} wins no case by its gap. A diverged run stays in, with "
        f"{DIVERGED_SCORES}; a remark says where leaving such runs out would change a verdict.",
        f"{capital(protocol.source)} weights each seen state by its share of the agent's experience, and so do the "
        "verdicts and their figures; a remark says where counting all states equally would change one. The tables of "
        "all numbers count them equally." * (protocol.weights != "uniform"),
    )
