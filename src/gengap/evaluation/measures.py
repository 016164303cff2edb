"""The vocabulary of grading: criteria, rows, gaps, and the name under which each number is stored."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from gengap.errors import InputError, unknown_name
from gengap.tasks.streams import SPLITS

CRITERIA = ("accuracy", "regret", "value_mse", "q_mse", "false_choice")
VALUE_CRITERIA = ("value_mse", "q_mse")  # A policy alone cannot be graded on these.
ACTION_CRITERIA = ("q_mse", "false_choice")  # Scored per action, so held-out actions have a row of their own.
CHOICE_CRITERIA = ("accuracy", "regret", "value_mse")  # Scored on the one greedy action.
HEADLINE_CRITERIA = {"observation": "accuracy", "state": "accuracy", "action": "q_mse"}
ROLLOUT_SPLITS = ("train", "test")

CRITERION_LABELS = {
    "accuracy": "accuracy",
    "regret": "regret",
    "value_mse": "value MSE",
    "q_mse": "q MSE",
    "false_choice": "false-choice rate",
}
ROW_LABELS = {
    "seen": "seen states",
    "seen_all_actions": "seen states, all actions",
    "held_out_actions": "held-out actions",
    "held_out_states": "held-out states",
}
ROW_CRITERIA = {
    "seen": CRITERIA,
    "seen_all_actions": CHOICE_CRITERIA,
    "held_out_actions": ACTION_CRITERIA,
    "held_out_states": CRITERIA,
}


class Cell(NamedTuple):
    """A place in the score table."""

    row: str
    split: str


class Axis(NamedTuple):
    """A gap compares a held-out cell with a familiar one."""

    held_out: Cell
    familiar: Cell
    label: str


AXES = {
    "observation": Axis(Cell("seen", "test"), Cell("seen", "train"), "observation gap"),
    "state": Axis(Cell("held_out_states", "train"), Cell("seen", "train"), "state gap"),
    "action": Axis(Cell("held_out_actions", "train"), Cell("seen", "train"), "action gap"),
    "paper_state": Axis(Cell("held_out_states", "test"), Cell("seen", "train"), "paper's state gap"),
    "paper_action": Axis(Cell("held_out_actions", "test"), Cell("held_out_actions", "train"), "paper's action gap"),
    "held_out_state_observation": Axis(
        Cell("held_out_states", "test"), Cell("held_out_states", "train"), "observation gap in held-out states"
    ),
}


class NotMeasuredError(InputError):
    """A score or a gap that this task or this agent cannot give."""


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
            f"{criterion}_{row}_{split}",
            f"{CRITERION_LABELS[criterion]}, {ROW_LABELS[row]}, {split} images",
            "score",
            criterion,
            row=row,
            split=split,
        )
        for row, criteria in ROW_CRITERIA.items()
        for criterion in criteria
        for split in SPLITS
    ]
    uniform += [
        Measure(
            f"{name}_gap_{criterion}", f"{axis.label} in {CRITERION_LABELS[criterion]}", "gap", criterion, axis=name
        )
        for name, axis in AXES.items()
        for criterion in ROW_CRITERIA[axis.held_out.row]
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
