"""An evaluation on one screen: the finding, the gaps that its task has, and the next step."""

import re

from gengap.evaluation.display import TEST_SET_GAP, Paragraph, Printout, Rows, Summary, coverage, one_at_a_time, title
from gengap.evaluation.returns.causes import CAUSES
from gengap.evaluation.scores.axes import CRITERION_LABELS, MAIN_AXES, Axis, telling_first
from gengap.evaluation.scores.uncertainty import margin
from gengap.text import counted, number

_SCREEN = 24  # Lines.
_MOST_TEST_SETS = 4


def in_brief(summary: Summary, way_to_whole: str) -> Printout:
    """No note is left out. If the screen is too small for them, the last ones are cut to their first sentence."""
    found = summary.diagnosis
    opening = [found.finding, *found.notes] if found else []
    if found and found.largest != "information" and (hidden := found.losses.get("information")):
        opening.append(f"Besides, {number(hidden)} is lost to {CAUSES['information'].words}.")
    head: list[Paragraph | Rows] = [
        Paragraph(label=title(summary)),
        Paragraph(" ".join([*opening, *summary.findings, _beside_chance(summary)]).strip()),
        _gaps(summary),
        Paragraph(found.advice, "Advice:") if found and found.advice else Paragraph(),
    ]
    for whole in range(len(summary.notes), -1, -1):
        notes = [*summary.notes[:whole], *map(_first_sentence, summary.notes[whole:])]
        legend = Paragraph(_legend(summary, way_to_whole, is_cut=notes != summary.notes))
        printout = Printout([*head, *(Paragraph(note, "Note:") for note in notes), legend])
        if len(str(printout).splitlines()) <= _SCREEN:
            break
    return printout


def _first_sentence(note: str) -> str:
    return re.split(r"(?<=\.) (?=[A-Z])", note, maxsplit=1)[0]


def _beside_chance(summary: Summary) -> str:
    """The agent's success on the test, if the task has a goal, and what a random agent gets."""
    random = summary.yardsticks["random"]
    where = "Without the test sets " if summary.test_sets else "With no shift " * bool(summary.table.shifts)
    if "success_test" in summary.measures:
        own, theirs = summary.own("success_test"), number(random["success_test"])
        return f"{where}{'its' if where else 'Its'} test success is {own}, and a random agent's {theirs}."
    return f"{where}{'a' if where else 'A'} random agent's test return is {number(random['return_test'])}."


def _legend(summary: Summary, way_to_whole: str, is_cut: bool) -> str:
    sampled = "± gives a standard error." * summary.is_sampled
    whole = f"{way_to_whole} shows every score{', and the notes in full' * is_cut}."
    sides = one_at_a_time(summary.task, bool(summary.table.shifts))
    return " ".join(filter(None, (coverage(summary), sides, TEST_SET_GAP * bool(summary.test_sets), sampled, whole)))


def _gaps(summary: Summary) -> Rows:
    """The gaps in the order of the return that their causes lose."""
    measures, gaps = summary.measures, []
    for axis in MAIN_AXES:
        if rows := _rows_of(summary, axis):
            gaps.append((measures.get(CAUSES[axis.name].measure(), 0.0) if axis.name in CAUSES else 0.0, rows))
    on_sets = []
    for name, graded in summary.test_sets.items():
        criterion = "success" if "distribution_gap_success" in graded.values else "return"
        new, gap = (f"{measure}@{name}" for measure in (f"{criterion}_test_set", f"distribution_gap_{criterion}"))
        known = summary.own(f"{criterion}_test")
        row = [f"test set {name}", criterion, known, summary.own(new), summary.own(gap, signed=True)]
        on_sets.append((graded.values[CAUSES["distribution"].measure()], [row]))
    gaps += sorted(on_sets, key=lambda each: -each[0])[:_MOST_TEST_SETS]
    rows = [row for _, each in sorted(gaps, key=lambda each: -each[0]) for row in each]
    if (more := len(on_sets) - _MOST_TEST_SETS) > 0:
        rows.append([f"and {counted(more, 'more test set')}", "", "", "", ""])
    return Rows(["Kind of gap", "measure", "familiar", "held out", "gap"], rows)


def _rows_of(summary: Summary, axis: Axis) -> list[list[str]]:
    """The gap over whole episodes comes first. Accuracy can hide it, as one wrong step may lose an episode."""
    measures, table, rows = summary.measures, summary.table, list[list[str]]()
    label = axis.label.removesuffix(" gap")
    if axis.name == "shift" and table.shifts:
        label = f"mean of {len(table.shifts)} shifts" if len(table.shifts) > 1 else f"shift {next(iter(table.shifts))}"
    for criteria in (telling_first(axis, measures), axis.headlines):
        if criterion := next((each for each in criteria if axis.measure(each) in measures), None):
            sides = zip(table.sides(criterion, axis, "uniform"), measures.side_errors(criterion, axis), strict=True)
            new, known = (number(value) + margin(error) for value, error in sides)
            gap = summary.own(axis.measure(criterion), signed=True)
            rows.append(["" if rows else label, CRITERION_LABELS.get(criterion, criterion), known, new, gap])
    return rows
