"""The figures that a protocol asks for. The head of claims/paper.figures.toml explains their kinds."""

import re
from dataclasses import replace
from typing import Any

from gengap.plot.intervals import interval_scale
from gengap.plot.mdp import mdp_key
from gengap.plot.measures import held_out, label, meaning_of, subject
from gengap.plot.numbers import capital, listed
from gengap.plot.style import REFERENCE
from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.protocol import Experiment
from gengap.report.document.blocks import Block, Figure, Fold, Panel
from gengap.report.lines import ReportLine, yardsticks_of
from gengap.report.parts import figures
from gengap.report.parts.captions import basis, joined
from gengap.report.parts.tables import score_table
from gengap.tasks import make_task

Shown = dict[Experiment, dict[str, ReportLine]]  # Finished lines, by their names in the protocol.


def claim_figures(lines: ClaimLines) -> dict[str, list[Block]]:
    """The figures and their tables, by section."""
    sections: dict[str, list[Block]] = {}
    for spec in lines.protocol.figures:
        for name, places in spec["of"].items():
            make = _picked if spec["kind"] == "picked" else _blocks
            sections.setdefault(spec.get("section", ""), []).extend(make(lines, spec, name, places))
    return sections


def _picked(lines: ClaimLines, spec: dict[str, Any], name: str, wanted: list[dict[str, Any]]) -> list[Block]:
    """A panel for each of `wanted`, of those of its lines that have its measure so far."""
    finished = {str(experiment): lines.finished(experiment) for experiment in lines.protocol.experiments}
    panels, every = [], []
    for each in wanted:
        own, measure = finished[each["where"]], each["measure"]
        if shown := [own[x] for x in each.get("lines", own) if x in own and own[x].estimate(measure)]:
            panels.append(figures.interval_panel(shown, measure, each["title"], reference=each.get("reference")))
            every += [line for line in shown if line not in every]
    caption = joined(spec["caption"], basis(every, [each["measure"] for each in wanted])) if every else ""
    return [Figure(name, spec["title"], panels, caption, columns=spec.get("columns", 3))] if panels else []


def _blocks(lines: ClaimLines, spec: dict[str, Any], name: str, places: list[str]) -> list[Block]:
    title = re.sub(r"figure-0*(\d+)|.+", lambda found: f"Figure {found[1]}. " * bool(found[1]), name) + spec["title"]
    if spec["kind"] == "mdp":
        tasks = [make_task(place) for place in places]
        panels = [figures.mdp_panel(task.name, task) for task in tasks]
        return [Figure(name, title, panels, joined(spec["caption"], mdp_key(tasks[-1])), columns=2)]
    title += f": {places[0]}" * (len(places) == 1)
    planned = {str(experiment): experiment for experiment in lines.protocol.experiments}
    shown = {planned[place]: own for place in places if (own := lines.finished(planned[place]))}
    if not shown:
        return [f"{title}. Not run yet."] if "section" in spec else []
    every = [line for own in shown.values() for line in own.values()]
    measures, caption = spec.get("measures", []), spec["caption"]
    if spec["kind"] == "maps":
        maps = {f"{x.name}, {where}": (x, "train") for where in shown for x in _groups(lines, shown[where])[0][1]}
        figure = figures.maps_figure(name, title, maps, caption)
    elif spec["kind"] == "curves":
        legend = {line.marked_name: line.style for line in every}
        legend |= {"optimal": REFERENCE} if meaning_of(measures[0]).criterion == "return" else {}
        missing = [
            lines.protocol.label(x) for e in shown for x in lines.protocol.experiments[e].lines if x not in shown[e]
        ]
        caption = joined(
            caption, figures.curves_caption(every, measures), f"Not run yet: {listed(missing)}." * any(missing)
        )
        figure = Figure(name, title, _curves(lines, shown, measures), caption, [*legend.items()], 3 - (len(shown) > 1))
    else:
        own_gaps = dict(zip(places, measures, strict=False))
        panels = _gaps(shown, own_gaps) if spec["kind"] == "gaps" else _parts(shown, measures)
        figure = Figure(name, title, panels, joined(caption, basis(every, measures), figures.CUT))
    rows = [
        row
        for where, own in shown.items()
        for row in (*(replace(x, detail=str(where)) for x in own.values()), *yardsticks_of([*own.values()], where.task))
    ]
    tables = [
        score_table(f"{name}-{key}", f"{title}, in numbers", rows, of) for key, of in spec.get("tables", {}).items()
    ]
    return [figure, *([Fold("In numbers", tables)] if tables else [])]


def _groups(lines: ClaimLines, own: dict[str, ReportLine]) -> list[tuple[str, list[ReportLine]]]:
    """The lines by group. A later group repeats the plain agents that its lines were tuned onto."""
    groups: dict[str, list[ReportLine]] = {}
    for name, line in own.items():
        groups.setdefault(lines.protocol.lines[name].get("group", ""), []).append(line)
    agents = {group: [line.results.settings.get("agent") for line in members] for group, members in groups.items()}
    return [
        (group, list(dict.fromkeys([*(own[x] for x in own if x in agents[group]), *groups[group]]))) for group in groups
    ]


def _curves(lines: ClaimLines, shown: Shown, measures: list[str]) -> list[Panel]:
    groups = [(str(where), [*own.values()]) for where, own in shown.items()]
    groups = groups if len(shown) > 1 else _groups(lines, *shown.values())
    rows = ({f"{capital(label(m))}: {group}": (members, m) for group, members in groups} for m in measures)
    return [panel for row in rows for panel in figures.curve_panels(row)]


def _gaps(shown: Shown, measures: dict[str, str]) -> list[Panel]:
    """Each experiment's gap, and below them the held-out scores beside the best constant's."""
    gaps, scores = [], []
    for where, own in shown.items():
        gap, members = measures[str(where)], [*own.values()]
        constant = [found.value for x in yardsticks_of(members)[-1:] if (found := x.estimate(held_out(gap)))]
        titles = [f"{capital(subject(measure))} ({where.task})" for measure in (gap, held_out(gap))]
        gaps.append(figures.interval_panel(members, gap, titles[0]))
        scores.append(figures.interval_panel(members, held_out(gap), titles[1], reference=next(iter(constant), None)))
    return [*gaps, *scores]


def _parts(shown: Shown, measures: list[str]) -> list[Panel]:
    """Parts of one sum are compared by eye, so their panels share a scale."""
    scale = interval_scale([line.estimate(m) for own in shown.values() for line in own.values() for m in measures])
    return [
        figures.interval_panel([*own.values()], m, f"{capital(subject(m))}: {where.regime}", scale=scale)
        for where, own in shown.items()
        for m in measures
    ]
