"""One agent beside the shipped baselines and the yardsticks."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation import Evaluation, describe_measure
from gengap.report.baselines import Baseline, baselines_for
from gengap.report.blocks import Block, Cell, Figure, Finding, Findings, Table, Tone
from gengap.report.curves import seed_span
from gengap.report.gaps import ACTION, ACTION_CHOICE, GAPS, TRAINING_ACCURACY, YARDSTICK_NAMES, Gap
from gengap.report.intervals import IntervalRow, interval_panel
from gengap.report.lines import setting_text
from gengap.report.numbers import counted, estimate_cell, number, number_cell
from gengap.report.style import BLUE, INK, VERMILION, LineStyle
from gengap.report.tables import shown_gaps, single_gap_cell, with_detail
from gengap.statistics import Estimate, mean_interval

Values = dict[str, NDArray[np.float64]]

_STYLES = {"dqn": LineStyle(BLUE, (), "o"), "qr-dqn": LineStyle(VERMILION, (), "s")}
_NO_BASELINES = (
    "No baseline is shown, because gengap ships none for this very task. To get one, run a study of DQN on it."
)


def baseline_blocks(result: Evaluation, name: str) -> list[Block]:
    """The agent's gaps in a table with the yardsticks' and, where the task has baselines, with theirs."""
    measures = result.measures()
    found = [(each, each.values(all_actions=not result.ranks_actions)) for each in baselines_for(result.task)]
    measured = [gap for gap in GAPS if gap.measure in measures]
    gaps = shown_gaps(measured)

    def row(label: Cell, single: Mapping[str, float]) -> list[Cell]:
        return [label, *(single_gap_cell(single, gap) for gap in gaps), number_cell(single.get(TRAINING_ACCURACY))]

    rows = [row(Cell(name, f"seed {result.task.seed}"), measures)]
    for baseline, values in found:
        runs = counted(len(baseline.seeds), "seed") + f", {baseline.diverged} diverged" * bool(baseline.diverged)
        training = estimate_cell(mean_interval(values[TRAINING_ACCURACY]))
        rows.append([Cell(baseline.name, runs), *(_gap_cell(values, gap) for gap in gaps), training])
    rows += [row(Cell(YARDSTICK_NAMES[key], tone="muted"), each) for key, each in result.yardsticks().items()]
    columns = [Cell("Agent"), *(gap.heading for gap in gaps), Cell("Training", "accuracy")]
    caption = "A positive gap means worse on the held-out side, whose own score is below it. "
    caption += _caption([baseline for baseline, _ in found], result.ranks_actions) if found else _NO_BASELINES
    table = Table("gaps", "Beside DQN and QR-DQN" if found else "Beside the yardsticks", columns, rows, caption)
    if not found:
        return [table]
    axes = [gap for gap in measured if gap != ACTION_CHOICE or ACTION not in measured]
    findings = Findings([_finding(result, gap, *found[0]) for gap in axes])
    return [findings, _figure(measures, name, axes, found), table]


def _gap_cell(values: Values, gap: Gap) -> Cell:
    if gap.measure not in values:
        return estimate_cell(None)
    cell = estimate_cell(mean_interval(values[gap.measure]))
    return with_detail(cell, f"held out {number(values[gap.held_out].mean())}")


def _caption(baselines: list[Baseline], ranks_actions: bool) -> str:
    settings = "; ".join(
        f"{', '.join(setting_text(*item) for item in each.settings.items())} for {each.name}" for each in baselines
    )
    graded = "" if ranks_actions else " They are graded on all actions here, as a bare policy is."
    return (
        f"Baselines are means over {seed_span([len(each.seeds) for each in baselines])} of the same task, with 95% t "
        f"intervals; each seed draws its own training images.{graded} Settings: {settings}."
    )


def _finding(result: Evaluation, gap: Gap, baseline: Baseline, values: Values) -> Finding:
    """Where one run falls among a baseline's seeds. That is no test, and claims no more than it counts."""
    score, theirs = result.measures()[gap.held_out], values[gap.held_out]
    sign = 1 if describe_measure(gap.held_out).higher_is_better else -1
    tied = np.isclose(score, theirs, rtol=1e-4)  # The file keeps five figures.
    better, worse = (int(np.sum((side * (score - theirs) > 0) & ~tied)) for side in (sign, -sign))
    runs = f"{counted(len(theirs), 'run')} of {baseline.name}"
    if len(theirs) in (better, worse):
        place = f"{'better' if better else 'worse'} than {'all' if len(theirs) > 1 else 'the'} {runs}"
    else:
        place = f"better than {better}, and worse than {worse}, of the {runs}"
    evidence = f"It has {number(score)} in {gap.criterion_label}; they run from {number(theirs.min())} to "
    evidence += f"{number(theirs.max())}."
    if result.task.seed in baseline.seeds:
        twin = theirs[baseline.seeds.index(result.task.seed)]
        evidence += f" The one with this seed, and so these training images, has {number(twin)}."
    tone: Tone = "good" if better == len(theirs) else "bad" if worse == len(theirs) else "plain"
    return Finding(f"On {gap.side} it does {place}.", evidence, tone)


def _figure(measures: Mapping[str, float], name: str, gaps: list[Gap], found: list[tuple[Baseline, Values]]) -> Figure:
    panels = []
    for gap in gaps:
        own = measures[gap.held_out]
        rows = [IntervalRow(name, Estimate(own, np.nan, np.nan, 1), LineStyle(INK, (), "D"))]
        for baseline, values in found:
            scores = values[gap.held_out]
            low, high = np.quantile(scores, [0.05, 0.95], method="nearest")
            spread = Estimate(float(np.median(scores)), float(low), float(high), len(scores))
            rows.append(IntervalRow(baseline.name, spread, _STYLES[baseline.agent]))
        direction = "higher" if describe_measure(gap.held_out).higher_is_better else "lower"
        panels.append(
            interval_panel(gap.side.capitalize(), rows, f"{gap.criterion_label} ({direction} is better)", own)
        )
    caption = (
        "A baseline's mark is its median run, and its bar spans the middle 90% of its runs: that is the spread to hold "
        "a single run against. For a test, run both over the same seeds in a study."
    )
    return Figure("baselines", "Held-out scores beside the baselines", panels, caption)
