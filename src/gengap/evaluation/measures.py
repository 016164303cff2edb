"""The name under which each number is stored, and what it means."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from gengap.errors import InputError, unknown_name
from gengap.evaluation.axes import AXES, CRITERION_LABELS, ROWS, VALUE_CRITERIA, ScoreCell
from gengap.observations import SPLITS

ROLLOUT_SPLITS = ("train", "test")


@dataclass(frozen=True)
class Measure:
    """What a stored column means."""

    name: str
    label: str
    kind: Literal["score", "gap", "return", "mc_return", "optimal_return"]
    criterion: str  # One of CRITERIA, or "return".
    row: str | None = None  # Scores only.
    split: str | None = None  # Scores and the agent's returns.
    axis: str | None = None  # Gaps only.
    weights: str = "uniform"

    @property
    def is_gap(self) -> bool:
        return self.kind == "gap"

    @property
    def is_error(self) -> bool:
        """True for the unbounded errors and their gaps, which have heavy tails and are infinite in a diverged run."""
        return self.criterion in ("regret", *VALUE_CRITERIA)

    @property
    def higher_is_better(self) -> bool:
        return not self.is_gap and self.criterion in ("accuracy", "return")


@cache
def all_measures() -> dict[str, Measure]:
    """Every measure that some task and agent can give, in the order of the stored columns."""
    uniform = [
        Measure(
            ScoreCell(row.name, split).measure(criterion),
            f"{CRITERION_LABELS[criterion]}, {row.label}, {split} images",
            "score",
            criterion,
            row=row.name,
            split=split,
        )
        for row in ROWS.values()
        for criterion in row.criteria
        if criterion not in row.unstored
        for split in SPLITS
    ]
    uniform += [
        Measure(axis.measure(criterion), f"{axis.label} in {CRITERION_LABELS[criterion]}", "gap", criterion, axis=name)
        for name, axis in AXES.items()
        for criterion in axis.criteria
    ]
    weighted = [
        replace(each, name=f"{each.name}_experience", label=f"{each.label}, by experience", weights="experience")
        for each in uniform
    ]
    returns = [
        *(Measure(f"return_{split}", f"return, {split} images", "return", "return", split=split) for split in SPLITS),
        *(
            Measure(f"mc_return_{split}", f"Monte-Carlo return, {split} images", "mc_return", "return", split=split)
            for split in ROLLOUT_SPLITS
        ),
        Measure("optimal_return", "optimal return", "optimal_return", "return"),
    ]
    return {measure.name: measure for measure in (*uniform, *weighted, *returns)}


def describe_measure(name: str) -> Measure:
    """The meaning of a column of results, such as `accuracy_seen_test` or `action_gap_q_mse`."""
    measures = all_measures()
    if not isinstance(name, str) or name not in measures:
        # All of the names would fill a screen, so offer the nearest and the pattern.
        nearest = str(unknown_name("measure", name, measures)).partition(" Choose from:")[0]
        raise InputError(
            f"{nearest} Measures are named like accuracy_seen_test (criterion, row, split), "
            "observation_gap_accuracy (axis, criterion) or return_test."
        )
    return measures[name]
