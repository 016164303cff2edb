"""A counterpart to each of the paper's 15 figures, with the paper's numbering."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from gengap.evaluation import describe_measure
from gengap.mdps import builtin_problem, hold_out, solve
from gengap.report.blocks import Figure, Panel
from gengap.report.curves import Curve, band_caption, curve_panels, step_label
from gengap.report.drawings import mdp_panel
from gengap.report.numbers import listed
from gengap.report.paper import wording
from gengap.report.paper.claims import Experiment
from gengap.report.paper.lines import CORRUPTED, MECHANISMS, PaperLine, PaperLines, column, line_label, planned
from gengap.report.style import REFERENCE, LineStyle, line_style

_PANEL_HEIGHT = 2.2


def style_of(line: PaperLine) -> LineStyle:
    """The same line looks the same in every figure. A strength that the protocol lacks is drawn in a style beyond."""
    names = planned(line.experiment)
    return line_style(
        names.index(line.name) if line.name in names else len(names) + zlib.crc32(line.name.encode()) % 100
    )


def mechanism_figure(
    number: int, title: str, lines: PaperLines, experiment: Experiment, measures: Sequence[str], meaning: str
) -> Figure:
    """The paper's usual layout: a row for each measure, and a column each for agents, L2 and dropout."""
    groups = {"agents": lines.agents(experiment)}
    for mechanism, label in MECHANISMS.items():
        if own := lines.mechanism(experiment, mechanism):
            groups[label] = [plain for plain in groups["agents"] if plain.name in {line.agent for line in own}] + own
    shown, errors = lines.of(experiment), describe_measure(measures[0]).is_error
    panels = []
    for measure in measures if shown else ():
        heading = wording.capital(wording.MEASURES[measure])
        named = {f"{heading}: {name}" if len(groups) > 1 else heading: group for name, group in groups.items()}
        # Errors differ by orders of magnitude, so one mechanism's would flatten the other panels of a shared scale.
        for part in [{title: group} for title, group in named.items()] if errors else [named]:
            panels += _row(part, measure, experiment.regime, _optimum(shown, measure))
    has_gaps = any(describe_measure(measure).is_gap for measure in measures)
    legend = _legend(shown, measures[0], has_gaps)
    caption = [
        meaning,
        "A mechanism's panel repeats the plain agents that its lines were tuned onto." if len(groups) > 1 else "",
        "Each panel has its own scale." if errors else "",
        _weights(measures[0]),
        wording.guard_caption(shown) if has_gaps else "",
        band_caption({line.label: line.results.frame for line in shown}, unbounded=errors),
        _selection(shown),
        _waiting(lines.waiting(experiment)),
    ]
    title, columns = f"Figure {number}. {title}: {experiment}", len(groups) if len(groups) > 1 else 3
    return Figure(f"figure-{number:02}", title, panels, wording.joined(*caption), legend, columns)


def corruption_figure(number: int, title: str, lines: PaperLines, measure: str, meaning: str) -> Figure:
    """The paper's layout for corrupted labels: a panel for each task and regime."""
    panels = []
    for experiment in CORRUPTED:
        if not (agents := lines.agents(experiment)):
            continue
        named = {f"{experiment.task}, {experiment.regime}": agents}
        panels += _row(named, measure, experiment.regime, _optimum(agents, measure), wording.MEASURES[measure])
    shown = [line for experiment in CORRUPTED for line in lines.agents(experiment)]
    frames = {f"{line.label} ({line.experiment.task}, {line.experiment.regime})": line.results.frame for line in shown}
    caption = [meaning, "QR-DQN has 10 quantiles, and QR-DQN-50 has 50.", _weights(measure), band_caption(frames)]
    waiting = [f"{label} ({each.task} {each.regime})" for each in CORRUPTED for label in lines.waiting(each)]
    caption += [_selection(shown), _waiting(waiting)]
    title = f"Figure {number}. {title}"
    legend = _legend(shown, measure)
    return Figure(f"figure-{number:02}", title, panels, wording.joined(*caption), legend, columns=2)


def corridor_figure() -> Figure:
    """Figure 7, drawn from the MDP's own tables."""
    (plain, _), (held_out, key) = _drawing("corridor"), _drawing("corridor-actions")
    caption = f"State s shows an image of the digit s, and every step costs 1. {key}"
    return Figure("figure-07", "Figure 7. The corridor", [plain, held_out], caption, columns=2)


def four_rooms_figure() -> Figure:
    """Figure 8, drawn from the MDP's own tables."""
    panel, key = _drawing("four-rooms")
    caption = (
        "A cell shows an image of its row's digit, then one of its column's. The held-out states are walls, which can "
        f"be left but never entered. {key}"
    )
    return Figure("figure-08", "Figure 8. Four rooms", [panel], caption, columns=1)


def _drawing(name: str) -> tuple[Panel, str]:
    problem = builtin_problem(name)
    truth = solve(problem.mdp)
    holdout = hold_out(problem.mdp, truth, problem.held_out_states, problem.held_out_actions)
    return mdp_panel(name, problem.mdp, truth, holdout)


def _row(
    groups: Mapping[str, Sequence[PaperLine]],
    measure: str,
    regime: str,
    references: Sequence[float] = (),
    label: str = "",
) -> list[Panel]:
    """Panels of one measure, on one scale."""
    described = describe_measure(measure)
    curves = {
        title: [Curve.of_runs(line.results.frame, column(measure), style_of(line)) for line in group]
        for title, group in groups.items()
    }
    unit = {"accuracy": "accuracy", "q_mse": "squared error", "return": "return"}[described.criterion]
    limits = (0.0, 1.0) if described.criterion == "accuracy" and not described.is_gap else None
    if described.criterion == "return":  # Returns are bounded, so no mean need be left off the plot.
        limits = _span([curve for group in curves.values() for curve in group], references)
    panels = curve_panels(
        curves,
        step_label(regime),
        label or (f"gap in {unit}" if described.is_gap else unit),
        limits=limits,
        errors=described.is_error,
        references=[0.0] if described.is_gap else references,
    )
    return [Panel(panel.title, panel.draw, _PANEL_HEIGHT) for panel in panels]


def _span(curves: Sequence[Curve], references: Sequence[float]) -> tuple[float, float] | None:
    values = np.concatenate([references, *(part for curve in curves for part in (curve.low, curve.mean, curve.high))])
    values = values[np.isfinite(values)]
    return (float(values.min()), float(values.max())) if len(values) and np.ptp(values) else None


def _optimum(shown: Sequence[PaperLine], measure: str) -> list[float]:
    """The optimal return, if `measure` is a return and any run has recorded it."""
    if describe_measure(measure).criterion != "return":
        return []
    return [line.summary("optimal_return").value for line in shown[:1]]


def _legend(shown: Sequence[PaperLine], measure: str, has_gaps: bool = False) -> list[tuple[str, LineStyle]]:
    styles = {wording.marked(line) if has_gaps else line.label: style_of(line) for line in shown}
    return [*styles.items(), *(("optimal", REFERENCE) for _ in _optimum(shown, measure))]


def _weights(measure: str) -> str:
    return wording.WEIGHTS if column(measure) != measure else ""


def _selection(shown: Sequence[PaperLine]) -> str:
    """What was chosen, and by what."""
    tuned = [line for line in shown if line.results.chosen]
    if not tuned:
        return ""
    by_rate: dict[Experiment, dict[float, list[str]]] = {}
    for line in tuned:
        rate = line.results.settings["learning_rate"]
        by_rate.setdefault(line.experiment, {}).setdefault(rate, []).append(line_label(line.name))
    rates = ". ".join(
        f"Learning rates{f' in {experiment.task}, {experiment.regime}' * (len(by_rate) > 1)}: "
        + "; ".join(f"{rate:g} for {listed(labels, len(labels))}" for rate, labels in sorted(own.items()))
        for experiment, own in by_rate.items()
    )
    split = {"train": "training"}.get(tuned[0].results.selected_on, tuned[0].results.selected_on)
    tuning, own = set(tuned[0].results.tuning["seed"]), set(tuned[0].results.frame["seed"])
    seeds = "the same seeds" if tuning & own or not tuning else f"{len(tuning)} separate seed{'s' * (len(tuning) > 1)}"
    return f"Settings were chosen by final {split} accuracy on {seeds}. {rates}."


def _waiting(labels: list[str]) -> str:
    return f"Not run yet: {listed(labels, len(labels))}." if labels else ""
