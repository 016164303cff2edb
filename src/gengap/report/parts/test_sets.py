"""Test sets on a page: the costliest, their scores against a parameter, and their table."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from gengap.evaluation import CAUSES
from gengap.plot import distribution
from gengap.plot.causes import VISIBLE, mean_diagnosis
from gengap.plot.numbers import capital
from gengap.plot.scores import Scores
from gengap.plot.sources import lines_of
from gengap.plot.style import printable
from gengap.plot.test_sets import spans_of, test_set_names
from gengap.report.document.blocks import Entry, Figure, Finding, Panel, Table
from gengap.report.parts.captions import basis, joined, quoted
from gengap.report.parts.tables import entry, score_entry

_COLUMNS = {
    "success_test_set": "Success",
    "distribution_gap_success": "Gap in success",
    "accuracy_test_set": "Accuracy",
    "return_test_set": "Return",
    "optimal_return_test_set": "Optimal return",
    "lost_to_distribution": "Extra return lost",
}
_KEY = (
    "Each test set is graded against its own optimum. The gap is how much worse the agent does there than on the "
    "training task's test split. The extra return lost is its shortfall from the optimal return on the test set, "
    "minus its shortfall on that split."
)
_FOLLOWS = "“Follows” is the share of choices that head for a wrong goal, where its way differs from the true goal's."


def sets_finding(lines: Sequence[Scores]) -> Finding | None:
    """The line and the test set that lose the most return to their difference, if that is more than any other cause."""
    cause, found = CAUSES["distribution"], []
    for line in lines:
        own = max(diagnosis.losses.values()) if (diagnosis := mean_diagnosis(line)) else 0.0
        losses = ((line.estimate(f"{cause.measure()}@{name}"), name) for name in test_set_names(line))
        found += [(loss, name, line) for loss, name in losses if loss and loss.value > max(own, VISIBLE)]
    if not found:
        return None
    loss, name, line = max(found, key=lambda each: each[0].value)
    headline = f"For {quoted(line.name)}, the test set “{printable(name)}” costs more return than any other cause."
    evidence = f"Its shortfall from the optimal return is {entry(loss)} larger there than on the training task."
    return Finding(headline, evidence, advice=cause.remedy)


def parameters_figure(name: str, title: str, source: Any, note: str = "") -> Figure:
    """A panel for each parameter that test sets vary. It shows success, or the return if the task has no goal."""
    lines = lines_of(source)
    shown = [line for line in lines if spans_of(source, line)]
    criterion = "success" if all(line.estimate("success_test") for line in shown) else "return"
    panels = [
        Panel(
            f"{capital(criterion)} against {printable(parameter)}",
            partial(distribution, source, parameter=parameter, criterion=criterion, legend=False),
        )
        for parameter in dict.fromkeys(parameter for line in shown for parameter in spans_of(source, line))
    ]
    caption = joined(
        "The dashed line marks the value used in training. The score there is the training task's test score.",
        note,
    )
    return Figure(name, title, panels, caption, [(line.marked_name, line.style) for line in shown if len(shown) > 1])


def sets_table(name: str, title: str, lines: Sequence[Scores]) -> Table:
    """A row for each test set of each line."""
    graded = [(line, test_set) for line in lines for test_set in test_set_names(line)]
    stems = dict.fromkeys(str(column).partition("@")[0] for line, _ in graded for column in line.frame)
    follows = {stem: capital(printable(stem.replace("_", " ", 1))) for stem in stems if stem.startswith("follows_")}
    columns = {
        stem: heading
        for stem, heading in (_COLUMNS | follows).items()
        if any(line.estimate(f"{stem}@{test_set}") for line, test_set in graded)
    }
    rows = [
        [
            Entry(printable(test_set), line.marked_name * (len(lines) > 1)),
            *(_entry(line, f"{stem}@{test_set}") for stem in columns),
        ]
        for line, test_set in graded
    ]
    caption = joined(_KEY, _FOLLOWS * bool(follows), basis(lines) if any(line.runs > 1 for line in lines) else "")
    return Table(name, title, [Entry("Test set"), *map(Entry, columns.values())], rows, caption)


def _entry(line: Scores, measure: str) -> Entry:
    return score_entry(line, measure).above(line.margin(measure).strip())
