"""A study's lines as a report sees them: named, styled, grouped by task, and read at the final checkpoint."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation import describe_measure
from gengap.report.gaps import GAPS, LEARNED, TRAINING_ACCURACY, Gap
from gengap.report.regrading import mixes_rules, on_all_actions
from gengap.report.style import MAX_CURVES, LineStyle, line_style, printable
from gengap.statistics import Estimate, interquartile_mean, mean_interval
from gengap.training.settings import YARDSTICK_AGENTS

if TYPE_CHECKING:
    from gengap.studies import LineResults, StudyResults

_TASK_SETTINGS = ("dataset", "images_per_class", "corruption", "held_out_states", "held_out_actions", "labels")
_SELF_NAMING = ("agent", "regime", "task", "dataset")  # Their values need no key in front.


@dataclass(eq=False)
class Line:
    """One line of a study. Its figures are those of each run's final checkpoint."""

    results: "LineResults"
    name: str
    style: LineStyle
    regraded: bool = False  # Read on all actions, to stand beside a line that gives only a policy.
    _values: dict[str, NDArray[np.float64] | None] = field(default_factory=dict)
    _estimates: dict[tuple[str, bool], Estimate | None] = field(default_factory=dict)

    @cached_property
    def _final(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.results.frame["final"].to_numpy(bool))

    @property
    def runs(self) -> int:
        return len(self._final)

    @cached_property
    def diverged(self) -> int:
        return int(self.results.frame["diverged"].to_numpy(bool)[self._final].sum())

    @cached_property
    def fingerprints(self) -> list[str]:
        return self.results.frame["fingerprint"].to_numpy()[self._final].tolist()

    @property
    def is_yardstick(self) -> bool:
        """Whether it was trained on ground truth, and so is no rival to the agents."""
        return self.results.settings.get("agent") in YARDSTICK_AGENTS

    @property
    def holds_out_by_seed(self) -> bool:
        """Whether the hold-out is a share, which each seed draws anew."""
        return any(isinstance(self.results.settings.get(key), float) for key in ("held_out_states", "held_out_actions"))

    @cached_property
    def learned(self) -> bool:
        accuracy = self.mean(TRAINING_ACCURACY)
        return accuracy is not None and round(accuracy.value, 6) >= LEARNED  # Stored as float32, 0.9 is just under.

    @property
    def marked_name(self) -> str:
        """The name, with a dagger if its gaps cannot be taken at face value."""
        return f"{self.name} †" if self.runs and not self.learned else self.name

    def earns(self, measure: str) -> bool:
        """Whether a good `measure` is to the line's credit. Not learning, or diverging, also makes a gap small."""
        meaning = describe_measure(measure)
        return not meaning.is_gap or (self.learned and not (self.diverged and meaning.criterion == "accuracy"))

    def blows_up(self, measure: str) -> bool:
        """Whether a few runs dominate the mean of an error."""
        values = self.values(measure)
        if values is None or not describe_measure(measure).is_error:
            return False
        return bool(np.isinf(values).any() or np.abs(values).mean() > 2 * max(np.median(np.abs(values)), 1e-3))

    def values(self, measure: str) -> NDArray[np.float64] | None:
        """[runs], or None unless every run has the measure: a mean over some of them would pass for one over all."""
        if not self.runs or measure not in self.results.frame:
            return None
        if measure not in self._values:
            values = self.results.frame[measure].to_numpy(np.float64)[self._final]
            self._values[measure] = None if np.isnan(values).any() else values
        return self._values[measure]

    def mean(self, measure: str) -> Estimate | None:
        """The mean with its t interval."""
        return self._estimate(measure, robust=False)

    def middle(self, measure: str) -> Estimate | None:
        """The interquartile mean with its bootstrap interval."""
        return self._estimate(measure, robust=True)

    def _estimate(self, measure: str, robust: bool) -> Estimate | None:
        if (measure, robust) not in self._estimates:
            values, summarize = self.values(measure), interquartile_mean if robust else mean_interval
            self._estimates[measure, robust] = None if values is None else summarize(values)
        return self._estimates[measure, robust]


@dataclass(frozen=True, eq=False)
class TaskLines:
    """The lines that share a task, whatever their blocks, so that their runs pair up seed by seed."""

    title: str
    summary: Mapping[str, Any]
    lines: list[Line]

    @cached_property
    def finished(self) -> list[Line]:
        """The lines with at least one run."""
        return [line for line in self.lines if line.runs]

    @cached_property
    def agents(self) -> list[Line]:
        """The finished lines that had no ground truth. The rest are compared with the first of them."""
        return [line for line in self.finished if not line.is_yardstick]

    @cached_property
    def gaps(self) -> list[Gap]:
        """The gaps that some line has."""
        return [gap for gap in GAPS if any(line.mean(gap.measure) for line in self.finished)]

    @cached_property
    def sound(self) -> bool:
        return bool(self.summary["sound"]) and all(line.results.frame["sound"].all() for line in self.finished)

    @property
    def marked_title(self) -> str:
        return self.title if self.sound else f"{self.title} (unsound hold-out)"

    @property
    def yardsticks(self) -> Mapping[str, Mapping[str, float]]:
        """Those of the line with the most runs."""
        return max(self.lines, key=lambda line: line.runs).results.yardsticks


def by_task(results: "StudyResults") -> list[TaskLines]:
    """The study's lines, grouped by the content of their task, in the study's order."""
    groups: dict[str, list[LineResults]] = {}
    for line in results.lines:
        groups.setdefault(line.task_summary["fingerprint"], []).append(line)
    titles = _task_titles([lines[0] for lines in groups.values()])
    among_others = len({line.block for line in results.lines}) > 1
    names = [line_names(lines, name_the_block=among_others) for lines in groups.values()]
    mixed = [mixes_rules(lines) for lines in groups.values()]
    # A name keeps its style from task to task, unless there are too many names for the palette.
    distinct = list(dict.fromkeys(name for group in names for name in group))
    shared = len(distinct) <= MAX_CURVES
    return [
        TaskLines(
            title,
            lines[0].task_summary,
            [
                Line(
                    on_all_actions(line) if regraded else line,
                    name,
                    line_style(distinct.index(name) if shared else index),
                    regraded,
                )
                for index, (line, name) in enumerate(zip(lines, group_names, strict=True))
            ],
        )
        for title, lines, group_names, regraded in zip(titles, groups.values(), names, mixed, strict=True)
    ]


def line_names(
    lines: Sequence["LineResults"], ignore: Sequence[str] = ("task", *_TASK_SETTINGS), name_the_block: bool = False
) -> list[str]:
    """Short names that tell `lines` apart: the block's where there are several, then the grid values that differ.

    A line that needs neither is called by its agent; with `name_the_block`, by its block too, lest it pass for plain.
    """
    blocks: dict[str, list[LineResults]] = {}
    for line in lines:
        blocks.setdefault(line.block, []).append(line)
    varying = {block: _varying([line.point for line in members]) - set(ignore) for block, members in blocks.items()}
    names = []
    for line in lines:
        parts = [setting_text(key, value) for key, value in line.point.items() if key in varying[line.block]]
        says_block = any(part.partition("=")[0] == line.block for part in parts)
        block = printable(line.block) if len(blocks) > 1 and not says_block else ""
        name = ": ".join(filter(None, [block, ", ".join(parts)]))
        agent = printable(line.settings.get("agent", line.label))
        names.append(name or (f"{printable(line.block)}: {agent}" if name_the_block and line.block != agent else agent))
    return _numbered(names)


def setting_text(key: str, value: object) -> str:
    """`l2=0.001`, or `dqn` where the value speaks for itself."""
    text = f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    text = printable(text if len(text) <= 120 else f"{text[:117]}…")
    return text if key in _SELF_NAMING else f"{printable(key)}={text}"


def _task_titles(lines: Sequence["LineResults"]) -> list[str]:
    namesakes: dict[str, list[Mapping[str, Any]]] = {}
    for line in lines:
        namesakes.setdefault(line.task_summary["name"], []).append(line.settings)
    varying = {name: _varying(settings) for name, settings in namesakes.items()}
    titles = []
    for line in lines:
        name = line.task_summary["name"]
        keys = [key for key in _TASK_SETTINGS if key in varying[name] and line.settings.get(key) is not None]
        titles.append(", ".join([printable(name), *(setting_text(key, line.settings[key]) for key in keys)]))
    return _numbered(titles)


def _varying(mappings: Sequence[Mapping[str, Any]]) -> set[str]:
    keys = {key for mapping in mappings for key in mapping}
    return {key for key in keys if any(mapping.get(key) != mappings[0].get(key) for mapping in mappings)}


def _numbered(names: Iterable[str]) -> list[str]:
    """`names`, with each repeat numbered."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered
