"""Tables of scores, of paired differences, and of what perfect targets leave of a gap."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gengap.evaluation import AXES, CAUSES, MAIN_AXES
from gengap.plot.measures import GAPS, TRAINING_ACCURACY, criterion, held_out, is_extra, meaning_of, subject
from gengap.plot.numbers import NOT_MEASURED, capital, estimate_texts, listed, number, p_value
from gengap.plot.scores import Scores, episode_gaps
from gengap.plot.strengths import SHIFTED, shift_names
from gengap.report.differences import MIN_RANKED, AgainstFirst, Difference, against_perfect_targets, ranks
from gengap.report.document.blocks import Entry, Table, Tone
from gengap.report.lines import ReportLine, TaskLines, yardsticks_of
from gengap.report.parts.captions import basis, joined, marks, quoted, tuning
from gengap.statistics import Estimate
from gengap.statistics.estimates import ALPHA
from gengap.text import counted

_NO_SHIFT = "These losses are with no shift."
HELD_OUT_BELOW = "A positive gap means worse on the held-out side. The held-out score is printed under each gap."
_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "neither": "plain"}
_RETURNS = ("return_train", "return_test", "optimal_return_train", "optimal_return", "success_train", "success_test")
_PROBES = ("probe_state_accuracy", "probe_action_accuracy")


def entry(estimate: Estimate | None, *, signed: bool = False) -> Entry:
    """A value over its interval. `str` of it gives both on one line."""
    if estimate is None or math.isnan(estimate.value):
        return Entry(NOT_MEASURED, tone="muted")
    return Entry(*estimate_texts(estimate, signed=signed))


def heading(measure: str) -> Entry:
    return Entry(capital(subject(measure)), criterion(measure))


def iqm_text(line: Scores, measure: str) -> str:
    """`IQM 3.10` if a few runs dominate the mean of an error; else nothing."""
    values = line.values(measure)
    if values is None or not meaning_of(measure).is_error:
        return ""
    dominated = np.isinf(values).any() or np.abs(values).mean() > 2 * max(np.median(np.abs(values)), 1e-3)
    middle = line.typical(measure) if dominated else None
    return f"IQM {number(middle.value)}" if middle and math.isfinite(middle.value) else ""


def score_entry(line: Scores, measure: str) -> Entry:
    """A line's estimate. Below a gap stands its held-out score."""
    if not line.runs:
        return Entry("no run yet", tone="muted")
    found = line.estimate(measure)
    score = line.estimate(held_out(measure)) if found and measure in GAPS else None
    best = 1.0 if line.is_yardstick or not found else line.ceiling(held_out(measure))
    below = f"held out {number(score.value)}" if score else ""
    return entry(found).above(iqm_text(line, measure), below, f"ceiling {number(best)}" * (best < 0.9995))


def seeds_entry(line: Scores) -> Entry:
    """How many runs a line has, and how many of them diverged."""
    return Entry("" if line.is_yardstick else str(line.runs), f"{line.n_diverged} diverged" * bool(line.n_diverged))


def score_table(name: str, title: str, lines: Sequence[Scores], measures: Sequence[str], note: str = "") -> Table:
    """Each line's final `measures`. It has no column that no line has."""
    measures = [measure for measure in measures if any(line.estimate(measure) for line in lines)]
    rows = [
        [
            Entry(line.marked_name, line.detail, "muted" if line.is_yardstick else "plain"),
            *(score_entry(line, measure) for measure in measures),
            seeds_entry(line),
        ]
        for line in lines
    ]
    caption = joined(
        HELD_OUT_BELOW * any(measure in GAPS for measure in measures),
        note,
        basis(lines, measures),
        "Where a few runs dominate a mean error, the interquartile mean (IQM) is given too."
        * any("IQM" in each.detail for row in rows for each in row[1:]),
    )
    return Table(name, title, [Entry("Agent"), *map(heading, measures), Entry("Seeds")], rows, caption)


def extras(lines: Sequence[Scores]) -> list[str]:
    """The columns that hold the user's own numbers, or the trainer's."""
    return list(dict.fromkeys(str(column) for line in lines for column in line.frame if is_extra(column)))


def task_tables(task: TaskLines) -> list[Table]:
    """The gaps; then the held-out scores with their intervals, the paper's gaps, the other criteria, and returns."""
    lines = [*task.lines, *yardsticks_of(task.lines)]
    weighted = [replace(line, weights="experience") for line in task.finished]
    weighted = weighted if any(line.estimate(TRAINING_ACCURACY) for line in weighted) else task.finished
    of_episodes = episode_gaps(task.finished[0]) if task.finished else []
    paper = [axis.measure() for axis in AXES.values() if axis.kind != "main"]
    others = [axis.measure(each) for axis in AXES.values() if axis.kind == "main" for each in axis.criteria]
    losses = [cause.measure() for name, cause in CAUSES.items() if name != "shift"]
    any_start = [f"{loss}_any" for loss in losses if any(line.estimate("lost_to_state") for line in task.finished)]
    critic_gaps = [axis.measure("critic_mse") for axis in MAIN_AXES if "critic_mse" in axis.criteria]
    critic = [held_out(gap) for gap in critic_gaps if any(line.estimate(gap) for line in task.finished)]
    paper_note = (
        "The paper's state gap changes the observations as well as the states: it is the state gap plus the "
        "observation gap in held-out states. Its action gap changes only the observations, on held-out actions."
    )
    parts = [
        ("Gaps", lines, [*of_episodes, *task.gaps, TRAINING_ACCURACY], tuning(task.lines)),
        ("Held-out scores", lines, [held_out(gap) for gap in task.gaps], ""),
        ("Where the return went", task.finished, [*losses, *any_start], _NO_SHIFT * bool(shift_names(task.finished))),
        ("Accuracy under shifts", task.finished, [f"{SHIFTED}@{name}" for name in shift_names(task.finished)], ""),
        ("Further numbers", task.finished, ["critic_mse_seen_train", *critic, *_PROBES, *extras(task.finished)], ""),
        ("The paper's gaps", weighted, paper, paper_note),
        ("Gaps by other criteria", lines, [each for each in others if each not in GAPS], ""),
        ("Returns", lines, _RETURNS, "Returns are not discounted, and no action is held out."),
    ]
    first, *rest = (score_table(f"{task.title} {t}", f"{t} on {task.marked_title}", *part) for t, *part in parts)  # type: ignore[arg-type]
    return [first, *(table for table in rest if len(table.columns) > 2)]


def difference_text(found: Difference) -> str:
    return str(entry(found.effect, signed=True)) + f", {p_value(found.p_value)}" * (found.effect.n > 1)


def differences_table(compared: AgainstFirst, what: str) -> Table:
    """Each agent less the first, in each held-out score or in each gap, with its rank."""
    task, measures = compared.task, compared.bases[what]
    ranked = {measure: ranks(task.agents, measure) if len(task.agents) >= MIN_RANKED else {} for measure in measures}
    rows = [
        [
            Entry(line.marked_name),
            *(
                _difference(compared, line, m).above(f"rank {ranked[m].get(line)}" * (line in ranked[m]))
                for m in ranked
            ),
        ]
        for line in task.agents
    ]
    caption = joined(
        f"The first row gives the {what}s of {quoted(compared.first.name)}.",
        "Each other row gives an agent's mean difference from the first row, paired by seed, with its 95% t interval.",
        "Squared errors can have outliers, so they get the Hodges-Lehmann estimate and the signed-rank test, and are "
        "ranked by their interquartile mean." * any(meaning_of(measure).is_error for measure in measures),
        f"{'“Narrower” or “wider”' if what == 'gap' else '“Better” or “worse”'} marks a difference that is significant "
        "at 5%. The p-values have Holm's correction within each column, and the intervals have none.",
        "“May miss” gives the smallest true difference that the seeds would find 80% of the time.",
        "An agent marked † is not ranked here, and its narrower gap does not count as a win."
        * (what == "gap" and any(line.unfitted for line in task.agents)),
        marks(task.agents, what == "gap"),
    )
    title = f"Differences in {what}s from {compared.first.marked_name}, on {task.marked_title}"
    return Table(
        f"{task.title} differences in {what}s", title, [Entry("Agent"), *map(heading, measures)], rows, caption
    )


def _difference(compared: AgainstFirst, line: ReportLine, measure: str) -> Entry:
    if line is compared.first:
        return entry(line.estimate(measure))
    if (found := compared.differences[measure].get(line)) is None:
        return entry(None) if line.values(measure) is None else Entry("no pair", tone="muted")
    words = (" narrower", " wider") if meaning_of(measure).is_gap else (" better", " worse")
    text, interval = estimate_texts(found.effect, signed=True)
    text += words[0] * found.better + words[1] * found.worse
    pairs = found.effect.n
    return Entry(text, interval, _TONES[compared.outcome(line, measure)]).above(
        p_value(found.p_value) if pairs > 1 else "one seed",
        f"may miss under {number(found.detectable)}" if found.p_value >= ALPHA and found.detectable > 0 else "",
        counted(pairs, "pair") * (1 < pairs < max(line.runs, compared.first.runs)),
    )


def remaining_share(found: Difference, gap: str) -> str:
    """The share of an agent's gap that remains under perfect targets. Empty unless its gap is clearly positive."""
    whole, remains = (side.estimate(gap) for side in found.sides)
    return f"{remains.value / whole.value:.0%}" if whole and remains and whole.low > 0 <= remains.value else ""


def other_causes(agent: ReportLine, twins: Sequence[ReportLine]) -> str:
    """A sentence on any difference, besides the targets, between the agent and the lines with perfect targets."""
    rates = {line.name: line.results.settings["learning_rate"] for line in (agent, *twins)}
    causes = [] if agent.results.settings["agent"] == "dqn" else [f"{agent.name}'s own loss"]
    if len(set(rates.values())) > 1:
        causes.append(f"the learning rates ({listed([f'{rate} for {name}' for name, rate in rates.items()])})")
    return f"The difference also takes in {' and '.join(causes)}." if causes else ""


def perfect_targets_table(task: TaskLines, agent: ReportLine) -> Table | None:
    """What is left of each gap when the agent's network is trained on ground truth; None if no line does that."""
    if not (found := against_perfect_targets(task, agent)):
        return None
    rows = [
        [
            heading(gap),
            Entry(twin.marked_name),
            entry(each.sides[0].estimate(gap)),
            entry(each.sides[1].estimate(gap)).above(f"{share} of it" if (share := remaining_share(each, gap)) else ""),
            entry(each.effect, signed=True).above(p_value(each.p_value)),
        ]
        for (gap, twin), each in found.items()
    ]
    twins = list(dict.fromkeys(twin for _, twin in found))
    caption = joined(
        "The same network and data, trained with no bootstrapping: supervised learns the optimal actions, "
        "and q-regression learns q*. What bootstrapping adds is the paired difference, with Holm's correction over "
        "the table.",
        other_causes(agent, twins),
        basis([agent, *twins]),
    )
    columns = [*map(Entry, ("Gap", "Perfect targets", agent.marked_name, "Remains", "Bootstrapping adds"))]
    title = f"What remains of {agent.name}'s gaps under perfect targets, on {task.marked_title}"
    return Table(f"{task.title} perfect targets {agent.name}", title, columns, rows, caption, text_columns=2)
