"""What a task's results say, in sentences."""

import math

from gengap.report.blocks import Finding
from gengap.report.differences import Contest
from gengap.report.gaps import ACTION, ACTION_CHOICE, LEARNED, TRAINING_ACCURACY, Gap
from gengap.report.lines import Line, TaskLines
from gengap.report.numbers import counted, listed, number
from gengap.report.perfect_targets import perfect_target_finding
from gengap.report.ranking import MIN_LINES, three_axes_finding
from gengap.report.tables import middle_text


def task_findings(task: TaskLines, contest: Contest | None, name_the_task: bool) -> list[Finding]:
    """The answer on all three axes where there is a field to rank, then each axis, then what to distrust."""
    lines = task.agents or task.finished
    found = []
    if contest and len(lines) >= MIN_LINES and contest.has_three_axes:
        found.append(three_axes_finding(contest))
    # The action axis gets its second sentence only where an agent with no values needs it, or a ranking uses it.
    both = len(lines) >= MIN_LINES or not all(line.mean(ACTION.measure) for line in lines)
    found += filter(None, [_axis(task, lines, contest, gap) for gap in task.gaps if gap != ACTION_CHOICE or both])
    found += filter(None, [perfect_target_finding(task), _not_learned(task), _diverged(task)])
    if not name_the_task:
        return found
    return [Finding(f"{task.marked_title} · {each.headline}", each.evidence, each.tone) for each in found]


def _axis(task: TaskLines, lines: list[Line], contest: Contest | None, gap: Gap) -> Finding | None:
    gaps, scores = _means(lines, gap.measure), _means(lines, gap.held_out)
    if not gaps:
        return None
    headline = f"The {gap.label} {_spread(gaps, gap.measure)}."
    subject = {ACTION: "q MSE", ACTION_CHOICE: "the false-choice rate"}.get(gap, "accuracy")
    evidence = f"On {gap.side}, {subject} {_spread(scores, gap.held_out)}"
    if (constant := task.yardsticks.get("constant", {}).get(gap.held_out)) is not None:
        evidence += f"; the best constant {'value' if gap == ACTION else 'action'} gets {number(constant)}"
    return Finding(headline, f"{evidence}. {_against_first(contest, gap) if contest else ''}".strip())


def _means(lines: list[Line], measure: str) -> dict[Line, float]:
    return {line: found.value for line in lines if (found := line.mean(measure)) and not math.isnan(found.value)}


def _spread(values: dict[Line, float], measure: str) -> str:
    def name(line: Line) -> str:
        return ", ".join(filter(None, [line.marked_name, middle_text(line, measure)]))

    if len(values) < MIN_LINES:
        return "is " + listed([f"{number(value)} for {name(line)}" for line, value in values.items()])
    low, high = min(values, key=values.__getitem__), max(values, key=values.__getitem__)
    return f"runs from {number(values[low])} ({name(low)}) to {number(values[high])} ({name(high)})"


def _against_first(contest: Contest, gap: Gap) -> str:
    found = contest.differences(gap.measure)
    first = _qualified(contest.first, gap)
    if not found or max(each.effect.n for each in found.values()) < 2:
        return "One seed cannot tell lines apart." if found else ""
    narrower = [_qualified(line, gap) for line, each in found.items() if each.better]
    wider = [line.marked_name for line, each in found.items() if each.worse]
    detail = f" ({next(iter(found.values()))})" if len(found) == 1 else ""
    if not narrower and not wider:
        return f"Paired by seed, no gap differs significantly from {contest.first.name}'s{detail}." + (
            contest.power_note() if gap == ACTION else ""
        )
    sides = [f"{word} for {listed(names)}" for word, names in (("narrower", narrower), ("wider", wider)) if names]
    return f"Paired by seed against {first}, the gap is {', and '.join(sides)}{detail}."


def _qualified(line: Line, gap: Gap) -> str:
    """A line's name, with whatever keeps a small gap from being to its credit."""
    lost = line.diverged and gap.criterion == "accuracy"
    return line.marked_name + (f" (with {counted(line.diverged, 'diverged run')})" if lost else "")


def _not_learned(task: TaskLines) -> Finding | None:
    weak = _means([line for line in task.finished if not line.learned], TRAINING_ACCURACY)
    if not weak:
        return None
    names = listed([f"{line.name} ({number(accuracy)})" for line, accuracy in weak.items()])
    return Finding(
        f"† {counted(len(weak), 'line')} did not fit the training images.",
        f"Mean training accuracy is under {LEARNED} for {names}. A small gap proves nothing there: read the held-out "
        "scores instead.",
        "bad",
    )


def _diverged(task: TaskLines) -> Finding | None:
    lost = [line for line in task.finished if line.diverged]
    if not lost:
        return None
    names = listed([f"{line.diverged} of {line.runs} for {line.name}" for line in lost])
    return Finding(
        f"{counted(sum(line.diverged for line in lost), 'run')} diverged.",
        f"That is {names}. Such a run stays in every mean, with infinite errors and an accuracy of 0 on both sides of "
        "a gap, which makes a gap in accuracy look smaller.",
        "bad",
    )
