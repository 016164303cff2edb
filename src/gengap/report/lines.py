"""A study's lines as a report sees them: named, styled and grouped by task."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import signature
from typing import Any

from gengap.plot.measures import GAPS
from gengap.plot.scores import Scores, yardstick_scores
from gengap.plot.style import line_style, printable
from gengap.report.regrading import mixes_rules, on_all_actions
from gengap.statistics.names import setting_text
from gengap.studies import LineResults, StudyResults
from gengap.tasks import make_task
from gengap.training.settings import PERFECT_TARGET_AGENTS

_NO_RIVAL = "#8b949e"  # Grey, for lines that were trained on ground truth.
_SAME_TASK = ("task", "seed", "allow_unsound", "observation_format", "observation_dtype")
TASK_SETTINGS = tuple(name for name in signature(make_task).parameters if name not in _SAME_TASK)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportLine(Scores):
    """The scores of one line of a study. `results` holds everything else that is stored about it."""

    results: LineResults

    @property
    def holds_out_by_seed(self) -> bool:
        """Whether the hold-out is a share, which each seed draws anew."""
        return any(isinstance(self.results.settings.get(key), float) for key in ("held_out_states", "held_out_actions"))


@dataclass(frozen=True, eq=False)
class TaskLines:
    """The lines that share a task, whatever their blocks, so that their runs pair up seed by seed."""

    title: str
    summary: Mapping[str, Any]
    lines: list[ReportLine]

    @cached_property
    def finished(self) -> list[ReportLine]:
        """The lines with at least one run."""
        return [line for line in self.lines if line.runs]

    @cached_property
    def agents(self) -> list[ReportLine]:
        """The finished lines that had no ground truth. The rest are compared with the first of them."""
        return [line for line in self.finished if not _has_ground_truth(line.results)]

    @cached_property
    def gaps(self) -> list[str]:
        """The gaps that some line has."""
        return [gap for gap in GAPS if any(line.estimate(gap) for line in self.finished)]

    @cached_property
    def sound(self) -> bool:
        return bool(self.summary["sound"]) and all(line.frame["sound"].all() for line in self.finished)

    @property
    def marked_title(self) -> str:
        return self.title if self.sound else f"{self.title} (unsound hold-out)"


def yardsticks_of(lines: Sequence[ReportLine], detail: str = "") -> list[Scores]:
    """The random policy and the best constant on a task, averaged over the seeds of the line with the most runs."""
    return yardstick_scores(max(lines, key=lambda line: line.runs).results.yardsticks, detail)


def by_task(study: StudyResults) -> list[TaskLines]:
    """The study's lines, grouped by the content of their task, in the study's order."""
    groups: dict[str, list[LineResults]] = {}
    for line in study.lines:
        groups.setdefault(line.task_summary["fingerprint"], []).append(line)
    titles = _task_titles([lines[0] for lines in groups.values()])
    several = len({line.block for line in study.lines}) > 1
    # A block that is named after its task adds nothing to the task's title.
    names = [
        line_names(lines, ("task", *TASK_SETTINGS), several and lines[0].block != lines[0].task_summary["name"])
        for lines in groups.values()
    ]
    distinct = dict.fromkeys(name for group in names for name in group)
    styles = {name: line_style(place) for place, name in enumerate(distinct)}  # A name keeps its style on every task.
    tasks = []
    for title, group, own_names in zip(titles, groups.values(), names, strict=True):
        regraded, lines = mixes_rules(group), []
        for stored, name in zip(group, own_names, strict=True):
            results = on_all_actions(stored) if regraded else stored
            detail = "trained on ground truth" * _has_ground_truth(results)
            style = replace(styles[name], colour=_NO_RIVAL) if detail else styles[name]
            shown = (printable(name), results.frame, detail, style)
            lines.append(ReportLine(*shown, regraded=regraded, results=results))
        tasks.append(TaskLines(title, group[0].task_summary, lines))
    return tasks


def _has_ground_truth(line: LineResults) -> bool:
    return line.settings.get("agent") in PERFECT_TARGET_AGENTS


def _task_titles(lines: Sequence[LineResults]) -> list[str]:
    namesakes: dict[str, list[Mapping[str, Any]]] = {}
    for line in lines:
        namesakes.setdefault(line.task_summary["name"], []).append(line.settings)
    varying = {name: varying_keys(settings) for name, settings in namesakes.items()}
    titles = []
    for line in lines:
        name = line.task_summary["name"]
        keys = [key for key in TASK_SETTINGS if key in varying[name] and line.settings.get(key) is not None]
        titles.append(", ".join([name, *(setting_text(key, line.settings[key]) for key in keys)]))
    return numbered(map(printable, titles))


def line_names(lines: Sequence[LineResults], ignore: Collection[str] = (), name_the_block: bool = False) -> list[str]:
    """Short names that tell `lines` apart: the block's where there are several, then the grid values that differ.

    A line that needs neither is called by its agent. With `name_the_block`, its block is named too.
    """
    blocks: dict[str, list[Mapping[str, Any]]] = {}
    for line in lines:
        blocks.setdefault(line.block, []).append(line.point)
    shown = {block: varying_keys(points) - set(ignore) for block, points in blocks.items()}
    names = []
    for line in lines:
        parts = [setting_text(key, value) for key, value in line.point.items() if key in shown[line.block]]
        says_block = any(part.partition("=")[0] == line.block for part in parts or ignore)
        name = ": ".join(filter(None, [line.block if len(blocks) > 1 and not says_block else "", ", ".join(parts)]))
        agent = str(line.settings.get("agent", line.label))
        with_block = (name_the_block or len(blocks) > 1) and line.block not in ("", agent)
        names.append(name or (f"{line.block}: {agent}" if with_block else agent))
    return numbered(names)


def varying_keys(mappings: Sequence[Mapping[str, Any]]) -> set[str]:
    """The keys on whose values `mappings` disagree."""
    keys = {key for mapping in mappings for key in mapping}
    return {key for key in keys if any(mapping.get(key) != mappings[0].get(key) for mapping in mappings)}


def numbered(names: Iterable[str]) -> list[str]:
    """`names`, with each repeat numbered."""
    seen: Counter[str] = Counter()
    found = []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return found
