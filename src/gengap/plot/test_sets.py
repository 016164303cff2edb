"""A score against the parameter in which test sets differ from their task, such as size or slip."""

import inspect
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from gengap.errors import InputError, check_choice, check_number
from gengap.evaluation import CRITERION_LABELS
from gengap.levels.families import BUILT_IN
from gengap.mdps.sources.loading import parse_options
from gengap.plot.bands import Curve, curve_scale, draw_curves
from gengap.plot.scores import Scores
from gengap.plot.sources import evaluation_of, lines_of
from gengap.plot.style import MUTED, REFERENCE, add_legend, axes_or_new, printable

_ON_OWN_TEST = {"success": "success_test", "return": "return_test", "accuracy": "accuracy_test_levels_test"}
_BY_HAND = 'Or place the sets yourself, as in values={"small": 5, "large": 11}, trained=7.'


class Span(NamedTuple):
    """Where a task and some of its test sets stand on one parameter."""

    trained: float
    values: dict[str, float]  # By test set.


def distribution(
    source: Any,
    ax: Axes | None = None,
    *,
    parameter: str | None = None,
    criterion: str = "success",
    values: Mapping[str, float] | None = None,
    trained: float | None = None,
    legend: bool = True,
) -> Axes:
    """A score on the test sets that differ from their task in one `parameter`, with the training value marked.

    The score at that value is the one on the task's own test levels.

    Args:
        parameter: An option of the task's family, such as "slip", or "size" for rows and columns together. It may be
            left out if the test sets vary only one.
        criterion: "success", "return" or "accuracy".
        values: Each test set's value, by name, where it cannot be read from an option. `parameter` is then any label.
        trained: With `values`, the task's own value.
    """
    lines, measure = lines_of(source), _ON_OWN_TEST[check_choice("criterion", criterion, _ON_OWN_TEST)]
    if values is None:
        found = {line: spans_of(source, line) for line in lines}
        names = dict.fromkeys(name for spans in found.values() for name in spans)
        if not names:
            raise InputError(f"No test set differs from its task in just one option that is a number. {_BY_HAND}")
        only = next(iter(names)) if len(names) == 1 else None
        parameter = check_choice("parameter", parameter or only, names)
        spans = {line: each[parameter] for line, each in found.items() if parameter in each}
    else:
        known = {name: None for line in lines for name in test_set_names(line)}
        placed = {check_choice("test set", name, known): _number(name, value) for name, value in values.items()}
        spans = dict.fromkeys(lines, Span(_number("trained", trained), placed))
    ax, drawn = axes_or_new(ax), [_curve(line, span, criterion) for line, span in spans.items()]
    label = CRITERION_LABELS.get(criterion, criterion)
    draw_curves(ax, drawn, curve_scale(drawn, measure), printable(parameter or "parameter"), label)
    ticks = sorted({x for span in spans.values() for x in (span.trained, *span.values.values())})
    ax.set_xticks(ticks, [f"{x:g}" for x in ticks])
    for x in {span.trained for span in spans.values()}:
        ax.axvline(x, **REFERENCE.keywords() | {"linewidth": 1.0})
        where: dict[str, Any] = {"xycoords": ("data", "axes fraction"), "textcoords": "offset points"}
        side = -1 if x == ticks[-1] else 1
        ax.annotate("trained", (x, 0), (3 * side, 3), ha="left" if side > 0 else "right", size=8, c=MUTED, **where)
    if legend and len(spans) > 1:
        add_legend(ax, {line.marked_name: line.style for line in spans})
    return ax


def test_set_names(line: Scores) -> list[str]:
    """The test sets that a line was graded on."""
    columns = (str(column) for column in line.frame if str(column).startswith("return_test_set@"))
    return [column.partition("@")[2] for column in columns if line.estimate(column)]


def spans_of(source: Any, line: Scores) -> dict[str, Span]:
    """By parameter: the test sets of a line of `source` that differ from its task in that alone."""
    if result := evaluation_of(source):
        task, sources = result.task.name, {name: each.source for name, each in result.test_sets.items()}
    elif isinstance(stored := (first := line.frame.iloc[-1]).get("test_sets"), str):  # A study's rows name both.
        task, sources = first["task"], json.loads(stored)
    else:
        return {}
    (family, own), spans = _options(task), dict[str, Span]()
    for name, (other_family, other) in ((name, _options(text)) for name, text in sources.items()):
        changes = {key: (own.get(key), other.get(key)) for key in own | other if own.get(key) != other.get(key)}
        if changes.keys() == {"rows", "columns"} and changes["rows"] == changes["columns"]:
            changes = {"size": changes["rows"]}
        if other_family == family and len(changes) == 1:
            [(parameter, (before, after))] = changes.items()
            if isinstance(before, int | float) and isinstance(after, int | float):
                spans.setdefault(parameter, Span(before, {})).values[name] = after
    return spans


def _options(text: str) -> tuple[str, dict[str, Any]]:
    """The family or the id that `text` names, and its options. A built-in family's defaults are filled in."""
    family, *given = re.split(r"[:,](?=\s*\w+\s*=)", text.strip().lower().removeprefix("gymnasium:"), maxsplit=1)
    parameters = inspect.signature(BUILT_IN[family]).parameters if family in BUILT_IN else {}
    options = {name: each.default for name, each in parameters.items()} | parse_options("".join(given))
    return family, {name: value for name, value in options.items() if name != "window"}  # It only makes sizes fit.


def _curve(line: Scores, span: Span, criterion: str) -> Curve:
    own, measures = _ON_OWN_TEST[criterion], {x: f"{criterion}_test_set@{name}" for name, x in span.values.items()}
    if criterion == "accuracy":  # A plain MDP stores its side of the gap under no name of its own.
        name = next(iter(span.values))
        sides = (
            line.frame.get(f"{each}@{name}", float("nan"))
            for each in ("accuracy_test_set", "distribution_gap_accuracy")
        )
        line = replace(line, frame=line.frame.assign(**{own: sum(sides)}))
    estimates = {x: line.estimate(measure) for x, measure in sorted(({span.trained: own} | measures).items())}
    return Curve.through({x: found for x, found in estimates.items() if found}, line.style)


def _number(name: str, value: Any) -> float:
    return check_number(name, value, -float("inf"))
