"""Each line against the first on its task, paired seed by seed, and whether any beats it on every axis."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation import describe_measure
from gengap.report.blocks import Cell, Table, Tone
from gengap.report.captions import warnings_caption
from gengap.report.gaps import ACTION, ACTION_CHOICE, OBSERVATION, STATE, Gap
from gengap.report.lines import Line, TaskLines
from gengap.report.numbers import counted, estimate_cell, interval, p_value
from gengap.statistics import Estimate, holm, paired_test
from gengap.statistics.estimates import ALPHA


@dataclass(frozen=True)
class Difference:
    """One line minus another, on one measure."""

    effect: Estimate
    p_value: float
    favourable: bool  # The direction alone, significant or not.

    @property
    def better(self) -> bool:
        return self.p_value < ALPHA and self.favourable

    @property
    def worse(self) -> bool:
        return self.p_value < ALPHA and not self.favourable

    def __str__(self) -> str:
        text = str(estimate_cell(self.effect, signed=True))
        return f"{text}, {p_value(self.p_value)}" if self.effect.n > 1 else text


def paired_values(line: Line, other: Line, measure: str) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """Both lines' values on the tasks that both have finished, or None if there is no such pair."""
    ours, theirs = line.values(measure), other.values(measure)
    if ours is None or theirs is None:
        return None
    if line.fingerprints == other.fingerprints:
        return ours, theirs
    _, first, second = np.intersect1d(line.fingerprints, other.fingerprints, return_indices=True)
    return (ours[first], theirs[second]) if len(first) else None


def difference(line: Line, other: Line, measure: str) -> Difference | None:
    """`line` minus `other`: a t test for rates, and a signed-rank test for errors, which have heavy tails."""
    if (pairs := paired_values(line, other, measure)) is None:
        return None
    meaning = describe_measure(measure)
    test = paired_test(*pairs, "signed-rank" if meaning.is_error else "t")
    return Difference(test.effect, test.p_value, test.inside == meaning.higher_is_better)


class Contest:
    """The agents of one task against the first of them. Holm's correction runs over the rivals, measure by measure."""

    def __init__(self, task: TaskLines) -> None:
        self.task = task
        self.first, *self.rivals = task.agents
        self._differences: dict[str, dict[Line, Difference]] = {}

    def differences(self, measure: str) -> dict[Line, Difference]:
        """For each rival that shares the measure and a seed with the first line."""
        if measure not in self._differences:
            found = {line: each for line in self.rivals if (each := difference(line, self.first, measure))}
            adjusted = holm([each.p_value for each in found.values()])
            self._differences[measure] = {
                line: replace(each, p_value=float(p)) for (line, each), p in zip(found.items(), adjusted, strict=True)
            }
        return self._differences[measure]

    def wins(self, line: Line, gap: Gap, by_gap: bool) -> bool:
        """Whether `line` beats the first on an axis. A gap that it did not earn wins nothing."""
        measure = gap.measure if by_gap else gap.held_out
        found = self.differences(measure).get(line)
        return found is not None and found.better and line.earns(measure)

    def loses(self, line: Line, gap: Gap, by_gap: bool) -> bool:
        """Whether the first line beats `line` on an axis, by the same rule."""
        measure = gap.measure if by_gap else gap.held_out
        found = self.differences(measure).get(line)
        return found is not None and found.worse and self.first.earns(measure)

    @property
    def has_three_axes(self) -> bool:
        return {gap.axis for gap in self.task.gaps} == {"observation", "state", "action"}

    def sweeps(self, line: Line, by_gap: bool) -> list[Gap]:
        """The criteria of the action axis under which `line` wins on all three axes."""
        if not (self.wins(line, OBSERVATION, by_gap) and self.wins(line, STATE, by_gap)):
            return []
        return [gap for gap in (ACTION, ACTION_CHOICE) if self.wins(line, gap, by_gap)]

    def power_note(self) -> str:
        """A sentence, where the signed-rank test could not be significant even if every seed agreed."""
        found = self.differences(ACTION.measure).values()
        pairs = max((each.effect.n for each in found), default=0)
        if not found or len(found) * 2.0 ** (1 - pairs) < ALPHA:
            return ""
        return f" With {counted(pairs, 'seed')}, no difference in q MSE can be significant, however large."

    def table(self, by_gap: bool) -> Table:
        """The differences in each gap, or in each held-out score."""
        gaps = self.task.gaps
        columns = [Cell("Line"), *(gap.heading if by_gap else gap.held_out_heading for gap in gaps)]
        rows = [[Cell(line.marked_name), *(self._cell(line, gap, by_gap) for gap in gaps)] for line in self.rivals]
        if self.has_three_axes:
            columns.append(Cell("All three", "axes won"))
            for row, line in zip(rows, self.rivals, strict=True):
                criteria = "\n".join(f"by {gap.criterion_label}" for gap in self.sweeps(line, by_gap))
                row.append(Cell("yes", criteria, "good") if criteria else Cell("no"))
        what = "gaps" if by_gap else "held-out scores"
        tests = "The mean difference with its 95% t interval"
        if ACTION in gaps:
            tests += "; for q MSE, the Hodges-Lehmann difference and the signed-rank test"
        caption = (
            f"Each line minus {self.first.name}, paired by seed at the final checkpoint. {tests}. A word marks a "
            "difference that is significant at 5% after Holm's correction down its column; the p-values are corrected "
            f"and the intervals are not.{self.power_note()}{warnings_caption(self.task.agents)}"
        )
        title = f"Differences in {what} from {self.first.marked_name}, on {self.task.marked_title}"
        return Table(f"{self.task.title} differences in {what}", title, columns, rows, caption)

    def _cell(self, line: Line, gap: Gap, by_gap: bool) -> Cell:
        measure = gap.measure if by_gap else gap.held_out
        found = self.differences(measure).get(line)
        if found is None:
            return estimate_cell(None) if line.values(measure) is None else Cell("no pair", tone="muted")
        text = estimate_cell(found.effect, signed=True).text
        test = p_value(found.p_value) if found.effect.n > 1 else "one seed"
        if 1 < found.effect.n < max(line.runs, self.first.runs):
            test += f"\n{found.effect.n} pairs"
        detail = f"{interval(found.effect)}\n{test}".strip()
        if found.worse:
            return Cell(
                f"{text} {'wider' if by_gap else 'worse'}", detail, "bad" if self.loses(line, gap, by_gap) else "plain"
            )
        if found.better:
            tone: Tone = "good" if self.wins(line, gap, by_gap) else "plain"
            return Cell(f"{text} {'narrower' if by_gap else 'better'}", detail, tone)
        return Cell(text, detail)
