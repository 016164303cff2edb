"""What a task's results say, in sentences."""

import math

from gengap.evaluation import AXES, FITTED
from gengap.plot.measures import TRAINING_ACCURACY, criterion, held_out, label, meaning_of
from gengap.plot.numbers import listed, number
from gengap.plot.scores import Scores, common_gaps
from gengap.report.differences import MIN_RANKED, AgainstFirst, Difference, against_perfect_targets
from gengap.report.document.blocks import Finding
from gengap.report.lines import ReportLine, TaskLines, yardsticks_of
from gengap.report.parts.captions import DIVERGED_SCORES, could_show, joined, quoted
from gengap.report.parts.diagnosis import diagnosis_finding, opening_name
from gengap.report.parts.tables import difference_text, iqm_text, other_causes, remaining_share
from gengap.text import counted, numbers_apart


def task_findings(task: TaskLines, compared: AgainstFirst | None) -> list[Finding]:
    """The findings on one task: who wins, the diagnosis, each gap, and then any lines that did not fit or diverged."""
    lines = task.agents or task.finished
    is_field = len(lines) >= MIN_RANKED
    found = [_all_axes(compared)] if compared and is_field and len(compared.axes) > 1 else []
    if not found and compared and (largest := compared.largest):
        found.append(_largest(largest))
    found += filter(None, [diagnosis_finding(lines[0])])
    # A ranking describes an axis by both of its criteria. With few lines, one criterion is enough.
    gaps = task.gaps if is_field else common_gaps(lines)
    found += [_axis(task, lines, compared, gap) for gap in gaps if _means(lines, gap)]
    return [*found, *filter(None, [_perfect_targets(task), _unfitted(task), _diverged(task)])]


def _all_axes(compared: AgainstFirst) -> Finding:
    """The answer to: does anything beat the first line on every axis at once?"""
    first, sentences, winners = compared.first.name, [], {}
    for what in compared.bases:
        wins = {line: compared.wins(line, what) for line in compared.rivals}
        most = max(map(len, wins.values()))
        winners[what] = {line: won for line, won in wins.items() if len(won) == len(compared.axes)}
        best = [_record(compared, line, won, what) for line, won in wins.items() if len(won) == most]
        tally = f"wins more than {most} of the {len(compared.axes)} axes: {listed(best)}" if most else "wins an axis"
        tally = f"no rival {tally}" if most < len(compared.axes) else f"all axes are won: {listed(best)}"
        sentences.append(f"By {what}, {tally}.")
    gap = compared.task.gaps[0]
    evidence = joined(
        *sentences,
        f"A win is a significant lead over {first}, seed by seed, after Holm's correction for "
        f"{counted(len(compared.rivals), 'rival')}.",
        "An agent marked † did not fit its training data, so a small gap does not count as a win for it."
        * any(x.unfitted for x in compared.rivals),
        f"In the {label(gap)}, {could_show([each.detectable for each in compared.differences[gap].values()])}.",
    )
    if swept := winners["held-out score"]:
        # A line may win an axis by only one of its two criteria. The headline then says so.
        whole = all(sum(map(len, won.values())) == len(compared.task.gaps) for won in swept.values())
        names, proviso = [line.name for line in swept], "" if whole else ", by one of an axis's two criteria"
        verb = "beats" if len(names) == 1 else "beat"
        return Finding(f"{listed(names, 4)} {verb} {first} on every axis at once{proviso}.", evidence, "good")
    if winners["gap"]:
        return Finding(f"Nothing is shown to beat {first} on every held-out score, only on the gaps.", evidence)
    return Finding(f"Nothing is shown to beat {first} on every axis at once.", evidence)


def _called(line: Scores) -> str:
    """A line's name in a sentence. With a grid, the name is a setting, such as `transform=warp`."""
    return f"the agent with {quoted(line.name)}" if "=" in line.name.partition(" ")[0] else quoted(line.name)


def _marked(line: Scores) -> str:
    return quoted(line.name) + line.marked_name.removeprefix(line.name)


def _largest(found: Difference) -> Finding:
    line, first = found.sides
    ours, theirs = (number(float(side.values(found.measure).mean())) for side in found.sides)  # type: ignore[union-attr]
    return Finding(
        f"{opening_name(_called(line))} does {'better' if found.better else 'worse'} than {_called(first)} in "
        f"{label(found.measure)}: {ours} against {theirs}.",
        f"The difference is {difference_text(found)}, paired over {counted(found.effect.n, 'seed')}. No other held-out "
        "score on a scale of 0 to 1 has a larger significant difference.",
    )


def _record(compared: AgainstFirst, line: ReportLine, wins: dict[str, list[str]], what: str) -> str:
    """Where a line wins, and where it pays for that."""
    won = [axis + f" (by {listed(by)})" * (len(AXES[axis].headlines) > 1) for axis, by in wins.items()]
    lost = [label(measure) for measure in compared.bases[what] if compared.outcome(line, measure) == "worse"]
    return f"{line.marked_name} wins on {listed(won)}" + f", but is worse in {listed(lost)}" * bool(lost)


def _axis(task: TaskLines, lines: list[ReportLine], compared: AgainstFirst | None, gap: str) -> Finding:
    side, score = AXES[str(meaning_of(gap).axis)].held_out_words, held_out(gap)
    evidence = f"On {side}, {criterion(gap)} {_spread(lines, score)}"
    for constant in yardsticks_of(task.lines)[-1:]:
        evidence += f"; the best constant gets {number(found.value)}" if (found := constant.estimate(score)) else ""
    best = lines[0].ceiling(score)
    evidence += f"; no agent can pass {number(best)}" * (best < 0.9995)
    for outcome in ("better", "worse"):
        rivals = [line for line in compared.rivals if compared.outcome(line, score) == outcome] if compared else []
        if names := listed([quoted(line.name) for line in rivals]):
            evidence += f". This score is significantly {outcome} for {names} than for {quoted(lines[0].name)}"
    against = _against_first(compared, gap) if compared else ""
    return Finding(f"The {label(gap)} {_spread(lines, gap)}.", joined(f"{evidence}.", against))


def _means(lines: list[ReportLine], measure: str) -> dict[ReportLine, float]:
    return {line: found.value for line in lines if (found := line.estimate(measure)) and not math.isnan(found.value)}


def _spread(lines: list[ReportLine], measure: str) -> str:
    values = _means(lines, measure)
    names = {line: ", ".join(filter(None, [_marked(line), iqm_text(line, measure)])) for line in values}
    if len(values) < MIN_RANKED:
        return "is " + listed([f"{number(value)} for {names[line]}" for line, value in values.items()])
    low, high = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    return f"runs from {number(values[low])} ({names[low]}) to {number(values[high])} ({names[high]})"


def _against_first(compared: AgainstFirst, gap: str) -> str:
    found = compared.differences[gap]
    if not found or max(each.effect.n for each in found.values()) < 2:
        return "One seed cannot tell agents apart." if found else ""
    narrower = [_qualified(line) for line, each in found.items() if each.better]
    wider = [_marked(line) for line, each in found.items() if each.worse]
    detail = f" ({difference_text(*found.values())})" if len(found) == 1 else ""
    if not narrower and not wider:
        power = could_show([each.detectable for each in found.values()])
        return f"Paired by seed, no gap differs significantly from that of {_marked(compared.first)}{detail}; {power}."
    sides = [f"{word} for {listed(names)}" for word, names in (("narrower", narrower), ("wider", wider)) if names]
    return f"Paired by seed against {_marked(compared.first)}, the gap is {', and '.join(sides)}{detail}."


def _qualified(line: ReportLine) -> str:
    """The name of a line with a narrower gap. If it has not fitted, that gap is not to its credit."""
    return _marked(line) + " (no win, as it did not fit)" * line.unfitted


def _perfect_targets(task: TaskLines) -> Finding | None:
    """How much of the first matched agent's gaps bootstrapping explains."""
    matched = ((agent, found) for agent in task.agents if (found := against_perfect_targets(task, agent)))
    agent, found = next(matched, (None, {}))
    if agent is None:
        return None
    # Regression on q* changes only the targets, so it is preferred to a line that also changes the loss.
    witness = max((twin for _, twin in found), key=lambda twin: twin.results.settings["agent"] == "q-regression")
    own = {gap: each for (gap, twin), each in found.items() if twin is witness}
    gap, lead = next(iter(own.items()))
    whole, remains = (float(side.values(gap).mean()) for side in lead.sides)  # type: ignore[union-attr]
    whose, share = f"{agent.marked_name}'s {label(gap)}", remaining_share(lead, gap)
    headline = f"With perfect targets, {whose} goes from {number(whole)} to {number(remains)}."
    if share and remains <= whole:
        headline = f"With perfect targets, {share} of {whose} remains."
    added = "; ".join(f"{label(gap)} {difference_text(each)}" for gap, each in own.items())
    evidence = f"What bootstrapping adds, against {witness.marked_name} and paired by seed: {added}."
    return Finding(headline, joined(evidence, other_causes(agent, [witness])))


def _unfitted(task: TaskLines) -> Finding | None:
    if not (weak := _means([line for line in task.finished if line.unfitted], TRAINING_ACCURACY)):
        return None
    shown = {line: numbers_apart(mean, FITTED * line.ceiling(TRAINING_ACCURACY))[0] for line, mean in weak.items()}
    return Finding(
        f"† {counted(len(weak), 'agent')} did not fit the training data.",
        f"Mean training accuracy is under {FITTED} of the best possible for "
        f"{listed([f'{quoted(x.name)} ({shown[x]})' for x in weak])}. A small gap proves nothing there: read the "
        "held-out scores instead.",
        "bad",
    )


def _diverged(task: TaskLines) -> Finding | None:
    if not (lost := {line: line.n_diverged for line in task.finished if line.diverged.any()}):
        return None
    return Finding(
        f"{counted(sum(lost.values()), 'run')} diverged.",
        f"That is {listed([f'{lost[x]} of {x.runs} for {x.name}' for x in lost])}. Such a run stays in every mean, "
        f"with {DIVERGED_SCORES}.",
        "bad",
    )
