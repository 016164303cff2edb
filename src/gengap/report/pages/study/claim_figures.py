"""The figures that a study file asks for in its [[figure]] tables."""

from dataclasses import replace

from gengap.plot.intervals import interval_scale
from gengap.plot.mdp import mdp_key
from gengap.plot.measures import label, meaning_of, unit
from gengap.plot.numbers import capital, listed
from gengap.plot.scores import Scores
from gengap.plot.style import REFERENCE, printable
from gengap.report.claims.lines import ClaimLines
from gengap.report.document.blocks import Block, Figure, Fold, Panel
from gengap.report.lines import ReportLine, yardsticks_of
from gengap.report.parts import figures
from gengap.report.parts.captions import basis, joined
from gengap.report.parts.tables import score_table
from gengap.studies.spec.claims.model import FigurePlan, PanelPlan
from gengap.tasks import make_task

Shown = list[tuple[PanelPlan, list[ReportLine]]]  # Each panel, with those of its lines that have runs.


def claim_figures(lines: ClaimLines) -> dict[str, list[Block]]:
    """The figures and their tables, by section."""
    sections: dict[str, list[Block]] = {}
    for plan in lines.claims.figures:
        plan = replace(plan, title=printable(plan.title), caption=printable(plan.caption))
        sections.setdefault(printable(plan.section), []).extend(_blocks(plan, lines))
    return sections


def _blocks(plan: FigurePlan, lines: ClaimLines) -> list[Block]:
    if plan.tasks:
        tasks = [make_task(name) for name in plan.tasks]
        panels = [figures.mdp_panel(task.name, task) for task in tasks]
        return [Figure(plan.name, plan.title, panels, joined(plan.caption, mdp_key(tasks[-1])), columns=2)]
    shown: Shown = []
    missing = []
    for panel in plan.panels:
        found = {str(each): lines.find(each, panel.where) for each in panel.lines}
        missing += [printable(name) for name, line in found.items() if not (line and line.runs)]
        if finished := [line for line in found.values() if line and line.runs]:
            shown.append((panel, finished))
    if not shown:
        return [f"{plan.title}. Not run yet."] if plan.section else []
    figure = {"scores": _scores, "curves": _curves, "maps": _maps}[plan.kind](plan, shown)
    if missing:
        figure = replace(figure, caption=joined(figure.caption, f"Not run yet: {listed([*dict.fromkeys(missing)])}."))
    return [figure, _numbers(plan, shown)] if plan.table else [figure]


def _scores(plan: FigurePlan, shown: Shown) -> Figure:
    """Final scores with their intervals."""
    panels = []
    for panel, lines in shown:
        scale = None  # Several gaps in one unit are compared by eye, so they share a scale.
        if (
            panel.measures[1:]
            and len({unit(each) for each in panel.measures}) == 1
            and meaning_of(panel.measures[0]).is_gap
        ):
            scale = interval_scale([line.estimate(each) for line in lines for each in panel.measures])
        for measure in panel.measures:
            if own := [line for line in lines if line.estimate(measure)]:
                options = {"reference": _reference(panel, own, measure), "scale": scale}
                panels.append(figures.interval_panel(own, measure, _title(panel, measure), **options))
    caption = joined(plan.caption, basis(_distinct(shown), _measures(shown)))
    return Figure(plan.name, plan.title, panels, caption, columns=_columns(panels))


def _reference(panel: PanelPlan, lines: list[ReportLine], measure: str) -> float | None:
    """Where the dashed line goes: at a number, or at the score of the best constant."""
    if not isinstance(panel.reference, str):
        return panel.reference
    scores = [found.value for each in yardsticks_of(lines)[-1:] if (found := each.estimate(measure))]
    return scores[0] if scores else None


def _curves(plan: FigurePlan, shown: Shown) -> Figure:
    """A row of learning curves for each measure."""
    every, measures, panels = _distinct(shown), _measures(shown), []
    for measure in measures:
        row = {
            _title(panel, measure): (own, measure)
            for panel, lines in shown
            if measure in panel.measures and (own := [line for line in lines if line.column(measure) in line.frame])
        }
        panels += figures.curve_panels(row) if row else []
    legend = {line.marked_name: line.style for line in every}
    if meaning_of(measures[0]).criterion == "return":
        legend["optimal"] = REFERENCE
    caption = joined(plan.caption, figures.curves_caption(every, measures))
    return Figure(plan.name, plan.title, panels, caption, [*legend.items()], _columns(panels))


def _maps(plan: FigurePlan, shown: Shown) -> Figure:
    maps = {", ".join(filter(None, [x.name, _place(panel)])): (x, "train") for panel, lines in shown for x in lines}
    return figures.maps_figure(plan.name, plan.title, maps, joined("On training observations.", plan.caption))


def _numbers(plan: FigurePlan, shown: Shown) -> Fold:
    """The final values of the measures in `table`. The lines of each place are followed by its yardsticks."""
    rows: list[Scores] = []
    for place in dict.fromkeys(_place(panel) for panel, _ in shown):
        lines = _distinct([each for each in shown if _place(each[0]) == place])
        rows += [replace(line, detail=place) for line in lines]
        tasks = {line.results.task_summary["fingerprint"]: line for line in lines}.values()
        rows += [each for line in tasks for each in yardsticks_of([line], line.results.task_summary["name"])]
    return Fold("In numbers", [score_table(f"{plan.name}-scores", f"{plan.title}, in numbers", rows, plan.table)])


def _title(panel: PanelPlan, measure: str) -> str:
    """A panel's own title, or else its measure and its place. With several measures, each plot names its own."""
    if panel.title and len(panel.measures) == 1:
        return printable(panel.title)
    return ": ".join(filter(None, [capital(label(measure)), printable(panel.title) or _place(panel)]))


def _place(panel: PanelPlan) -> str:
    return printable(str(panel.where))


def _distinct(shown: Shown) -> list[ReportLine]:
    return list({line.results: line for _, lines in shown for line in lines}.values())


def _measures(shown: Shown) -> list[str]:
    return list(dict.fromkeys(measure for panel, _ in shown for measure in panel.measures))


def _columns(panels: list[Panel]) -> int:
    return 2 if len(panels) == 4 else 3
