"""The diagnosis as a waterfall: the return that each cause loses, one after another."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gengap.errors import InputError, check_choice
from gengap.evaluation import CAUSES, Diagnosis
from gengap.evaluation.returns.causes import STARTS
from gengap.observations import shift_name
from gengap.plot.numbers import number
from gengap.plot.scores import Scores
from gengap.plot.sources import evaluation_of, lines_of
from gengap.plot.strengths import SHIFT_GAP, shift_names, shifts_by_kind
from gengap.plot.style import FAINT, INK, MUTED, add_legend, axes_or_new, patch, plain_ticks, printable, wrapped

_NEARLY = 0.95
VISIBLE = 5e-4  # Any smaller loss is printed as 0.000.


def waterfall(
    source: Any, ax: Axes | None = None, *, shift: str | None = None, start: str = "task", legend: bool = True
) -> Axes:
    """Where the return went. Each cause's bar begins where the last one ended, and the bottom bar is their sum.

    `shift` and `start` are those of `Evaluation.diagnose`. Over several seeds, bars are means with 95% intervals.
    """
    lines, shift = lines_of(source), shift and shift_name(shift)
    if result := evaluation_of(source):
        found = {lines[0]: result.diagnose(shift, start)}
    else:
        found = {
            line: each for line in lines if (each := mean_diagnosis(line, shift, check_choice("start", start, STARTS)))
        }
    if not found:
        raise InputError(
            "These runs store no such diagnosis. Run the study again into a new folder, with any shift in it."
        )
    ax, thickness = axes_or_new(ax), 0.72 / len(found)
    causes = [name for name in CAUSES if any(name in each.losses for each in found.values())]
    for index, (line, diagnosis) in enumerate(found.items()):
        offset, lost, colour = (index - (len(found) - 1) / 2) * thickness, 0.0, line.style.colour
        for name, loss in diagnosis.losses.items():
            place, right = causes.index(name) + offset, max(lost, lost + loss)
            strength = 1.0 if name == diagnosis.largest else 0.45
            fill = (colour, strength * (loss > 0))  # A gain is hollow.
            ax.barh(place, loss, thickness, left=lost, facecolor=fill, edgecolor=colour, linewidth=0.7)
            measure = loss_measure(name, shift, start)
            if (part := line.estimate(measure)) and part.low <= part.high:
                below = place + 0.36 * thickness  # Clear of the number.
                ax.hlines(below, lost + part.low, lost + part.high, color=INK, linewidth=0.8)
            _write(ax, loss, right, place, line.margin(measure))
            lost += loss
        ax.barh(len(causes) + offset, lost, thickness, facecolor="none", edgecolor=colour, hatch="////")
        _write(ax, lost, max(lost, 0.0), len(causes) + offset, line.margin(return_measure(shift)) * (start == "task"))
    labels = [cause_words(name, shift) for name in causes]
    ax.set_yticks(
        range(len(causes) + 1), [*(wrapped(x, 23, 3) for x in labels), "total lost"], size=8, parse_math=False
    )
    ax.use_sticky_edges = False
    low, high = ax.dataLim.intervalx
    span, room = high - low or 1.0, 1.25 if not any(line.margin(return_measure(shift)) for line in found) else 1.75
    ax.set(xlim=(low - 0.02 * span, low + room * span), ylim=(len(causes) + 0.55, -0.55))
    ax.set_xlabel("return lost, against the best policy")
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.xaxis.set(major_locator=MaxNLocator(4), major_formatter=plain_ticks())
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=FAINT)
    ax.set_axisbelow(True)
    if legend and len(found) > 1:
        add_legend(
            ax, {line.marked_name: patch(line.style.colour) for line in found}, loc="lower left", bbox_to_anchor=(0, 1)
        )
    return ax


def mean_diagnosis(line: Scores, shift: str | None = None, start: str = "task") -> Diagnosis | None:
    """The diagnosis of a line's mean run. None unless every run stores one."""
    names = [f"optimal_return{STARTS[start]}", *(loss_measure(name, shift, start) for name in CAUSES)]
    means = {name: found.value for name in names if (found := line.estimate(name))}
    return Diagnosis.from_measures(means, shift, start)


def worst_shift(lines: Sequence[Scores]) -> str | None:
    """The shift that costs the first line the most return, among those that all lines have. None if none costs any.

    Pages give their diagnosis under this shift. "cue:0", a colour that always lies, is left out: the cost of relying
    on a colour is the return lost once that colour is random.
    """
    names = [x for x in shift_names(lines) if x != "cue:0" and all(mean_diagnosis(line, x) for line in lines)]
    cost = partial(shift_cost, lines[0])
    return max((name for name in names if cost(name)[0] >= VISIBLE), key=cost, default=None)


def worst_of_kinds(line: Scores) -> tuple[list[str], list[str]]:
    """The worst shift of each kind, cues aside, in two lists: those that cost nearly the most return, and the rest."""
    cost = partial(shift_cost, line)
    kinds = [names for kind, names in shifts_by_kind([line]).items() if kind != "cue"]
    worst = sorted((max(filter(None, names), key=cost) for names in kinds), key=cost, reverse=True)
    count = 1 + sum(cost(name)[0] > _NEARLY * cost(worst[0])[0] > 0 for name in worst[1:])
    return worst[:count], worst[count:]


def shift_cost(line: Scores, shift: str) -> tuple[float, ...]:
    """The return and the accuracy that a shift loses. As a sort key, the accuracy breaks ties in the return."""
    found = (line.estimate(name) for name in (loss_measure("shift", shift), f"{SHIFT_GAP}@{shift}"))
    return tuple(round(each.value, 9) if each else 0.0 for each in found)


def cause_words(cause: str, shift: str | None) -> str:
    """A cause as it reads after "lost to"."""
    if cause != "shift":
        return CAUSES[cause].words
    is_cue = str(shift).startswith("cue:")
    return "a shortcut: it leans on the colour" if is_cue else f"observations altered by the shift “{printable(shift)}”"


def loss_measure(cause: str, shift: str | None, start: str = "task") -> str:
    return CAUSES[cause].measure(start) + f"@{shift}" * (cause == "shift" and shift is not None)


def return_measure(shift: str | None) -> str:
    """The agent's own return in a diagnosis."""
    return "return_test" if shift is None else f"return_shifted@{shift}"


def _write(ax: Axes, value: float, x: float, y: float, margin: str) -> None:
    text = (number(abs(value)) if value else "0") + margin
    if value < 0:
        text += "\nwon back" if margin else " won back"
    ax.annotate(text, (x, y), (3, 0), textcoords="offset points", va="center", size=8)
