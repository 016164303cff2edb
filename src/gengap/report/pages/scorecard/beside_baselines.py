"""One agent beside the shipped baselines and the yardsticks."""

import numpy as np

from gengap.evaluation import AXES, Evaluation
from gengap.plot.measures import GAPS, TRAINING_ACCURACY, criterion, held_out, meaning_of
from gengap.plot.numbers import listed, number
from gengap.plot.scores import Scores, common_gaps, episode_gaps, single_run, yardstick_scores
from gengap.report.baselines import AGENT_NAMES, Baseline, baselines_for
from gengap.report.document.blocks import Block, Figure, Finding, Fold, Note, Tone
from gengap.report.parts.captions import joined, settings_text
from gengap.report.parts.figures import interval_panel
from gengap.report.parts.tables import score_table
from gengap.statistics import Estimate
from gengap.text import counted

_UNKNOWN_LOG = (
    "It is not known what this agent learned from, so it may have had more or less to go on than the baselines. "
    "Grade it with evaluate(..., experience=log) to tell."
)
_OTHER_LOG = "This agent and the baselines did not learn from the same log, so a difference may be due to the data."


def baselines_fold(result: Evaluation, name: str) -> Fold:
    """The agent's gaps in a table with the yardsticks' and, where the task has baselines, with theirs."""
    # The baselines were asked about every state. An agent that played is scored where it went, which does not compare.
    shipped = [] if result.played else baselines_for(result.task)
    found = {each.scores(all_actions=not result.ranks_actions): each for each in shipped}
    own = single_run(name, result.measures(standard_errors=True), detail=f"seed {result.task.seed}")
    lines = [own, *found, *yardstick_scores(result.yardsticks())]
    measures = [*(gap for gap in GAPS if own.estimate(gap)), TRAINING_ACCURACY]
    if not found:
        note = "gengap ships no baseline for this very task. To get one, run a study of DQN on it."
        if result.played:
            measures = [*episode_gaps(own), *(x for x in ("success_test", "return_test") if own.estimate(x))]
            note = "To set it beside DQN, run a study of both on this task."
        return Fold("Beside agents that learn nothing", [score_table("gaps", "Beside agents", lines, measures, note)])
    first = next(iter(found))
    gaps = [gap for gap in common_gaps([own]) if first.estimate(gap)]
    note = joined(
        "Each seed of a baseline draws its own training data. Offline baselines learn from task.collect(), and "
        "online ones from their own episodes.",
        "They are graded on all actions here, as a bare policy is." * (not result.ranks_actions),
        f"Settings: {'; '.join(f'{settings_text(each.settings)} for {line.name}' for line, each in found.items())}.",
    )
    panels = [
        interval_panel([own, *found], held_out(gap), reference=result.measures()[held_out(gap)], summarize=_spread)
        for gap in gaps
    ]
    caption = (
        "A baseline's mark is its median run, and its bar spans the middle 90% of its runs. This agent is a single "
        "run, so a score inside a bar is no sign of a difference. For a test of significance, train both agents on the "
        "same seeds in a study."
    )
    same_log = result.used_default_log and found[first].regime == "offline"
    blocks: list[Block] = [] if same_log else [Note(_UNKNOWN_LOG if result.used_default_log is None else _OTHER_LOG)]
    blocks += [_finding(result, gap, first, found[first], bool(same_log)) for gap in gaps]
    blocks += [Figure("baselines", "Held-out scores beside the baselines", panels, caption)]
    title = "Beside " + listed(list(dict.fromkeys(AGENT_NAMES[each.agent] for each in found.values())))
    title += "" if same_log else ", which may have learned from other data"
    return Fold(title, [*blocks, score_table("gaps", title, lines, measures, note)])


def _spread(values: np.ndarray) -> Estimate:
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    return Estimate(float(np.median(values)), float(low), float(high), len(values))


def _finding(result: Evaluation, gap: str, line: Scores, baseline: Baseline, same_log: bool) -> Finding:
    """Where one run falls among a baseline's seeds. It only counts runs, and is no test of significance."""
    score, theirs = result.measures()[held_out(gap)], np.asarray(line.values(held_out(gap)))
    sign = 1 if meaning_of(held_out(gap)).higher_is_better else -1
    tied = np.isclose(score, theirs, rtol=1e-4)  # The file keeps five figures.
    better, worse = (int(np.sum((side * (score - theirs) > 0) & ~tied)) for side in (sign, -sign))
    runs = f"{counted(len(theirs), 'run')} of {line.name}"
    place = f"better than {better}, and worse than {worse}, of the {runs}"
    if len(theirs) in (better, worse):
        place = f"{'better' if better else 'worse'} than {'all' if len(theirs) > 1 else 'the'} {runs}"
    evidence = (
        f"Its {criterion(gap)} is {number(score)}; theirs run from {number(theirs.min())} to {number(theirs.max())}."
    )
    if result.task.seed in baseline.seeds:
        twin = theirs[baseline.seeds.index(result.task.seed)]
        evidence += f" The baseline run with this task's seed had the same training data, and scored {number(twin)}."
    tone: Tone = "good" if better == len(theirs) else "bad" if worse == len(theirs) else "plain"
    side = AXES[str(meaning_of(gap).axis)].held_out_words
    return Finding(f"On {side} it does {place}.", evidence, tone if same_log else "plain")
