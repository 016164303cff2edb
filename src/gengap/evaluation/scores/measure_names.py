"""The name under which each number is stored, and what it means."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, cast

from gengap.errors import InputError, unknown_name
from gengap.evaluation.returns.causes import CAUSES, STARTS
from gengap.evaluation.scores.axes import (
    AXES,
    CRITERION_LABELS,
    EPISODE_CRITERIA,
    GROUPS,
    SHIFTED,
    VALUE_CRITERIA,
    ScoreCell,
)
from gengap.observations import SPLITS
from gengap.tasks import Task

MeasureKind = Literal[
    "score", "gap", "return", "mc_return", "optimal_return", "success", "ceiling", "loss", "probe", "follows"
]
TEST_SET_CRITERIA = (*EPISODE_CRITERIA, *(name for name in CRITERION_LABELS if name != "critic_mse"))


@dataclass(frozen=True)
class Measure:
    """What a stored column means."""

    name: str
    label: str
    kind: MeasureKind
    criterion: str  # A key of CRITERION_LABELS, "return", "success" or "follows".
    group: str | None = None  # Scores and ceilings.
    split: str | None = None  # Of the images, and in a return or a success of the levels too. It may be SHIFTED.
    axis: str | None = None  # Gaps only.
    weights: str = "uniform"
    cause: str | None = None  # Losses only.
    start: str = "task"  # Of the episodes of a loss or an optimal return.
    shift: str | None = None  # What follows the "@" of its name. Without one, a measure of shifts is their mean.
    test_set: str | None = None  # What follows the "@" in the name of a measure of a test set.

    @property
    def is_gap(self) -> bool:
        return self.kind == "gap"

    @property
    def is_error(self) -> bool:
        """True for the unbounded errors and their gaps, which have heavy tails and are infinite in a diverged run."""
        return self.criterion in ("regret", "critic_mse", *VALUE_CRITERIA)

    @property
    def higher_is_better(self) -> bool:
        return self.kind not in ("gap", "loss") and self.criterion in ("accuracy", "return", "success")

    @property
    def is_of_task(self) -> bool:
        """Whether it is the same for every agent."""
        return self.kind in ("optimal_return", "ceiling") or self.cause == "information"

    @property
    def is_of_episodes(self) -> bool:
        return self.criterion in EPISODE_CRITERIA

    @property
    def is_of_shifts(self) -> bool:
        return self.split == SHIFTED or "shift" in (self.axis, self.cause)

    @property
    def for_tuning(self) -> bool:
        """Whether it grades the agent on validation images and levels, and on nothing of the test."""
        return self.split == "validation" and self.kind in ("score", "return", "success")

    def under(self, shift: str) -> "Measure":
        """This measure of shifts, for one of them."""
        return replace(self, name=f"{self.name}@{shift}", label=f"{self.label} ({shift})", shift=shift)


@cache
def all_measures() -> dict[str, Measure]:
    """Every measure, in the order of the stored columns. Those of a single shift come from `Measure.under`."""
    scores = [
        _score(criterion, ScoreCell(group.name, split))
        for group in GROUPS.values()
        for criterion in group.criteria
        if criterion not in group.unstored
        for split in (*group.splits, *[SHIFTED] * ("test" in group.splits))
    ]
    gaps = [_gap(name, criterion) for name, axis in AXES.items() for criterion in axis.criteria]
    episode_gaps = [_gap(name, criterion) for name, axis in AXES.items() for criterion in axis.episode_criteria]
    weighted = [
        replace(each, name=f"{each.name}_experience", label=f"{each.label}, by experience", weights="experience")
        for each in (*scores, *gaps)
        if each.group is None or GROUPS[each.group].levels == "train"
    ]
    ceilings = [
        replace(each, name=f"ceiling_{each.name}", label=f"ceiling of {each.label}", kind="ceiling")
        for each in scores
        if each.criterion == "accuracy" and not each.is_of_shifts
    ]
    probes = [
        Measure(f"probe_{what}_accuracy", f"linear probe's accuracy on {what}s", "probe", "accuracy")
        for what in ("state", "action")
    ]
    every = (*scores, *gaps, *weighted, *_of_episodes(), *episode_gaps, *ceilings, *probes)
    return {measure.name: measure for measure in every}


def _score(criterion: str, cell: ScoreCell) -> Measure:
    label = f"{CRITERION_LABELS[criterion]}, {GROUPS[cell.group].label}, {cell.split} observations"
    return Measure(cell.measure(criterion), label, "score", criterion, group=cell.group, split=cell.split)


def _gap(name: str, criterion: str) -> Measure:
    axis = AXES[name]
    return Measure(
        axis.measure(criterion),
        f"{axis.label} in {CRITERION_LABELS.get(criterion, criterion)}",
        "gap",
        criterion,
        axis=name,
    )


def _of_episodes() -> Iterator[Measure]:
    for split in (*SPLITS, SHIFTED):
        yield Measure(f"return_{split}", f"return, {split} split", "return", "return", split=split)
    for split in ("train", "test"):
        yield Measure(f"mc_return_{split}", f"Monte-Carlo return, {split} split", "mc_return", "return", split=split)
    for start, suffix in STARTS.items():
        where = ", from any state" if suffix else ""
        yield Measure(f"optimal_return{suffix}", f"optimal return{where}", "optimal_return", "return", start=start)
        for name, cause in CAUSES.items():
            label = f"return lost to {name}{where}"
            yield Measure(cause.measure(start), label, "loss", "return", cause=name, start=start)
    for split in ("train", "validation"):
        yield Measure(
            f"optimal_return_{split}", f"optimal return, {split} levels", "optimal_return", "return", split=split
        )
    for split in (*SPLITS, SHIFTED):
        yield Measure(f"success_{split}", f"success, {split} split", "success", "success", split=split)


def _of_test_set(stem: str, test_set: str) -> Measure | None:
    """The measure `stem@test_set`, if test sets have one of that name."""
    meanings: dict[str, tuple[str, MeasureKind, str]] = {
        "optimal_return_test_set": ("optimal return", "optimal_return", "return"),
        CAUSES["distribution"].measure(): ("return lost to distribution", "loss", "return"),
    }
    for criterion in TEST_SET_CRITERIA:
        label, kind = (
            CRITERION_LABELS.get(criterion, criterion),
            criterion if criterion in EPISODE_CRITERIA else "score",
        )
        meanings[f"{criterion}_test_set"] = (label, cast(MeasureKind, kind), criterion)
        meanings[f"distribution_gap_{criterion}"] = (f"distribution gap in {label}", "gap", criterion)
    if (proxy := stem.removeprefix("follows_")) != stem:
        meanings[stem] = (f"share of choices that head for “{proxy}”", "follows", "follows")
    if stem not in meanings:
        return None
    label, kind, criterion = meanings[stem]
    return Measure(f"{stem}@{test_set}", f"{label} on the test set “{test_set}”", kind, criterion, test_set=test_set)


def describe_measure(name: str) -> Measure:
    """The meaning of a column of results, such as `accuracy_seen_test` or `shift_gap_accuracy@rotate:30`."""
    measures = all_measures()
    stem, _, shift = name.partition("@") if isinstance(name, str) else ("", "", "")
    if shift and stem in measures and measures[stem].is_of_shifts:
        return measures[stem].under(shift)
    if shift and (of_test_set := _of_test_set(stem, shift)):
        return of_test_set
    if stem != name or name not in measures:
        # All of the names would fill a screen, so offer the nearest and the pattern.
        nearest = str(unknown_name("measure", name, measures)).partition(" Choose from:")[0]
        raise InputError(
            f"{nearest} Measures are named like accuracy_seen_test (criterion, group, split), "
            "observation_gap_accuracy (axis, criterion), return_test, accuracy_seen_shifted@rotate:30 or "
            "success_test_set@larger."
        )
    return measures[name]


def tuning_measure(task: Task) -> str:
    """The measure by which to choose hyperparameters: accuracy on validation images, in validation levels if any."""
    return ScoreCell("validation_levels" if task.levels.has_own("validation") else "seen", "validation").measure(
        "accuracy"
    )
