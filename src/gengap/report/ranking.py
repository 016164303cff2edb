"""Many lines on one task: their order on each axis, and whether any beats the first on all three."""

import math

from gengap.evaluation import describe_measure
from gengap.report.blocks import Block, Cell, Details, Figure, Finding, Table
from gengap.report.captions import means_caption, warnings_caption
from gengap.report.differences import Contest
from gengap.report.gaps import ACTION, Gap
from gengap.report.intervals import IntervalRow, interval_panel
from gengap.report.lines import Line
from gengap.report.numbers import counted, estimate_cell, listed
from gengap.report.style import BLUE, INK, MUTED, VERMILION, LineStyle
from gengap.report.tables import with_detail
from gengap.statistics import Estimate

MIN_LINES = 4  # Fewer are read at a glance.
_MAX_ROWS = 24
_FIRST, _WINS, _LOSES = LineStyle(INK, (), "s"), LineStyle(BLUE, (), "D"), LineStyle(VERMILION, (), "v")
_UNDECIDED = LineStyle(MUTED, (), "o")


def _estimate(line: Line, measure: str) -> Estimate | None:
    """One run that blows up must not decide a rank, so errors take the interquartile mean."""
    return line.middle(measure) if describe_measure(measure).is_error else line.mean(measure)


def ranks(lines: list[Line], measure: str) -> dict[Line, int]:
    """Each line's rank, best first, with ties sharing one. A line has no rank by a gap that it did not earn."""
    meaning = describe_measure(measure)
    costs = {
        line: -found.value if meaning.higher_is_better else found.value
        for line in lines
        if (found := _estimate(line, measure)) and not math.isnan(found.value) and line.earns(measure)
    }
    ordered = sorted(costs.values())
    return {line: ordered.index(costs[line]) + 1 for line in sorted(costs, key=costs.__getitem__)}


def ranking_blocks(contest: Contest, draw: bool) -> list[Block]:
    """The ranking by held-out score and by gap, as figures if `draw`, and as tables."""
    figures: list[Block] = [_figure(contest, by_gap) for by_gap in (False, True) if draw]
    return [*figures, Details("The rankings as tables", [_table(contest, by_gap) for by_gap in (False, True)])]


def three_axes_finding(contest: Contest) -> Finding:
    """The answer to: does anything beat the first line on all three axes at once?"""
    winners = {by_gap: [line for line in contest.rivals if contest.sweeps(line, by_gap)] for by_gap in (False, True)}
    sentences = []
    for by_gap, lines in winners.items():
        names = [
            f"{line.name} (actions by {listed([gap.criterion_label for gap in contest.sweeps(line, by_gap)])})"
            for line in lines
        ]
        sentences.append(f"By {'gap' if by_gap else 'held-out score'}: {listed(names) or _nearest(contest, by_gap)}.")
    evidence = (
        f"{' '.join(sentences)} A win on an axis is a paired difference that is significant after Holm's correction "
        f"over {counted(len(contest.rivals), 'line')}.{contest.power_note()}"
    )
    first = contest.first.name
    if winners[False]:
        verb = "beats" if len(winners[False]) == 1 else "beat"
        names = [line.name for line in winners[False]]
        # The two criteria of the action axis can disagree, and a headline must not claim the one that was not won.
        both = all(len(contest.sweeps(line, by_gap=False)) == len(contest.task.gaps) - 2 for line in winners[False])
        proviso = "" if both else ", by one of the action axis's two criteria"
        return Finding(f"{listed(names, 4)} {verb} {first} on all three axes at once{proviso}.", evidence, "good")
    if winners[True]:
        return Finding(f"Nothing is shown to beat {first} on all three held-out scores, only on the gaps.", evidence)
    return Finding(f"Nothing is shown to beat {first} on all three axes at once.", evidence)


def _nearest(contest: Contest, by_gap: bool) -> str:
    won = {
        line: list(dict.fromkeys(gap.axis for gap in contest.task.gaps if contest.wins(line, gap, by_gap)))
        for line in contest.rivals
    }
    most = max(map(len, won.values()))
    if not most:
        return "no line wins on any axis"
    nearest = [f"{line.name} ({' and '.join(axes)})" for line, axes in won.items() if len(axes) == most]
    return f"the most is {'one axis' if most == 1 else 'two axes'}, for {listed(nearest)}"


def _caption(contest: Contest, by_gap: bool) -> str:
    lines = contest.task.agents
    text = means_caption(lines)
    if ACTION in contest.task.gaps:
        text += " For q MSE, interquartile means with 95% bootstrap intervals."
    unranked = " A line with a dagger has no rank by its gap." if by_gap and not all(x.learned for x in lines) else ""
    if by_gap and any(line.diverged for line in lines):
        unranked += " A line with a diverged run has no rank, and no win, by a gap in accuracy."
    return text + warnings_caption(lines) + unranked


def _figure(contest: Contest, by_gap: bool) -> Figure:
    panels = []
    for gap in contest.task.gaps:
        measure = gap.measure if by_gap else gap.held_out
        ranked = ranks(contest.task.agents, measure)
        order = [*ranked, *(line for line in contest.task.agents if line not in ranked)]
        shown = [line for place, line in enumerate(order) if place < _MAX_ROWS or line is contest.first]
        rows = [IntervalRow(x.marked_name, _estimate(x, measure), _style(contest, x, gap, by_gap)) for x in shown]
        level = _estimate(contest.first, measure)
        reference = level.value if level and math.isfinite(level.value) else None
        direction = "higher" if describe_measure(measure).higher_is_better else "lower"
        title = (gap.heading if by_gap else gap.held_out_heading).text
        panels.append(
            interval_panel(title, rows, f"{'gap in ' * by_gap}{gap.criterion_label}, {direction} is better", reference)
        )
    what = "gap" if by_gap else "held-out score"
    cut = f" The best {_MAX_ROWS} are drawn." if len(contest.task.agents) > _MAX_ROWS else ""
    caption = (
        f"Best first; the dashed line is {contest.first.name}, and a bar that reaches the edge goes on past it.{cut} "
        "Better and worse are by the paired test with Holm's correction, so they can differ from what the bars' "
        f"overlap suggests. {_caption(contest, by_gap)}"
    )
    legend = [(contest.first.name, _FIRST), ("better", _WINS), ("worse", _LOSES), ("neither", _UNDECIDED)]
    title = f"Ranking by {what} on {contest.task.marked_title}"
    return Figure(f"{contest.task.title} ranking by {what}", title, panels, caption, legend, columns=2)


def _style(contest: Contest, line: Line, gap: Gap, by_gap: bool) -> LineStyle:
    if line is contest.first:
        return _FIRST
    return _WINS if contest.wins(line, gap, by_gap) else _LOSES if contest.loses(line, gap, by_gap) else _UNDECIDED


def _table(contest: Contest, by_gap: bool) -> Table:
    lines, gaps = contest.task.agents, contest.task.gaps
    measures = [gap.measure if by_gap else gap.held_out for gap in gaps]
    ranked = {measure: ranks(lines, measure) for measure in measures}
    rows = []
    for line in sorted(lines, key=lambda line: ranked[measures[0]].get(line, math.inf)):
        row = [Cell(line.marked_name)]
        for measure in measures:
            cell = estimate_cell(_estimate(line, measure))
            row.append(with_detail(cell, f"rank {ranked[measure][line]}") if line in ranked[measure] else cell)
        rows.append(row)
    what = "gap" if by_gap else "held-out score"
    columns = [Cell("Line"), *(gap.heading if by_gap else gap.held_out_heading for gap in gaps)]
    title = f"Ranks by {what} on {contest.task.marked_title}"
    return Table(f"{contest.task.title} ranks by {what}", title, columns, rows, _caption(contest, by_gap))
