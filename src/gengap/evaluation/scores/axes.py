"""The score table as data: its criteria, its groups, and the one list of axes.

The printed table, the stored measures, studies and pages all follow these lists, in their order.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from gengap.mdps.arrays import Mask
from gengap.observations import SPLITS
from gengap.tasks import Task

CRITERION_LABELS = {
    "accuracy": "accuracy",
    "regret": "regret",
    "value_mse": "value MSE",
    "q_mse": "q MSE",
    "false_choice": "false-choice rate",
    "critic_mse": "critic MSE",
}
EPISODE_CRITERIA = ("success", "return")  # These grade whole episodes, and those above grade single states.
VALUE_CRITERIA = ("value_mse", "q_mse")  # A policy alone cannot be graded on these.
ACTION_CRITERIA = ("q_mse", "false_choice")  # Scored for each action of a group; the rest grade the one greedy action.


@dataclass(frozen=True)
class Group:
    """A set of (state, action) pairs that are scored together. Its states are those that have one of its pairs."""

    name: str
    label: str
    pairs: Callable[[Task], Mask]  # [S, A], or [S, 1] for all the actions of some states.
    states: str  # The `states=` of `Evaluation.score` that picks this group,
    actions: tuple[str, ...]  # and each `actions=` that does.
    levels: str = "train"  # The `levels=` that does.
    criteria: tuple[str, ...] = tuple(CRITERION_LABELS)
    splits: tuple[str, ...] = SPLITS  # The columns that are among the measures.
    unstored: tuple[str, ...] = ()  # Criteria that `score` gives, but that are not among the measures.
    restricted: bool = False  # The greedy choice ranges over seen actions, not over all.
    on_all_actions: str | None = None  # The group that takes its place under `actions="all"`, if another does.
    experienced: bool = True  # Experience visits its states. If not, they count equally under weights="experience".
    has_episodes: bool = False  # Its cells also have a return and a success: those of episodes in its `levels`.
    repeats: Callable[[Task], bool] | None = None  # Whether, in a task, it equals another group and so is not stored.
    missing: str = ""  # Why a task may have no such pair, and the way out.


def _level_group(levels: str, splits: tuple[str, ...]) -> Group:
    return Group(
        f"{levels}_levels",
        f"{levels} levels",
        lambda task: task.levels.states(levels)[:, None],
        states="seen",
        actions=("seen", "all"),
        levels=levels,
        splits=splits,
        experienced=False,
        has_episodes=True,
        missing=f'this task has no {levels} levels. Use a family, as in make_task("mazes", {levels}_levels=50).',
    )


GROUPS = {
    group.name: group
    for group in (
        Group(
            "seen",
            "seen states",
            lambda task: task.holdout.seen_actions,
            states="seen",
            actions=("seen",),
            restricted=True,
            has_episodes=True,
            on_all_actions="seen_all_actions",
            missing="this task has no training levels, and so no gaps. Ask for some with levels=.",
        ),
        Group(
            "seen_all_actions",
            "seen states, all actions",
            lambda task: task.holdout.seen_actions | task.holdout.graded_actions,
            states="seen",
            actions=("all",),
            unstored=ACTION_CRITERIA,
            repeats=lambda task: bool(task.holdout.seen_actions[task.holdout.seen_states].all()),
        ),
        Group(
            "held_out_actions",
            "held-out actions",
            lambda task: task.holdout.graded_actions,
            states="seen",
            actions=("held_out",),
            criteria=ACTION_CRITERIA,
            missing="this task holds out no action of a seen state. "
            'Use "corridor-actions", or make_task(..., held_out_actions=...).',
        ),
        Group(
            "held_out_states",
            "held-out states",
            lambda task: task.holdout.held_out_states[:, None],
            states="held_out",
            actions=("seen", "all"),
            experienced=False,
            missing='this task holds out no state. Use "four-rooms", or make_task(..., held_out_states=...).',
        ),
        # No measure mixes validation with test, so tuning on the one cannot look at the other.
        _level_group("validation", ("validation",)),
        _level_group("test", ("train", "test")),
    )
}


class ScoreCell(NamedTuple):
    """A group on the observations of one column: a split, the shown images, or a shift."""

    group: str
    split: str

    def measure(self, criterion: str) -> str:
        """The name of its stored score, such as `accuracy_seen_test`."""
        return f"{criterion}_{self.group}_{self.split}"

    def on_all_actions(self) -> "ScoreCell":
        """The cell that grades the same states when the agent may choose any action."""
        return self._replace(group=GROUPS[self.group].on_all_actions or self.group)


@dataclass(frozen=True)
class Axis:
    """A held-out cell, and the familiar cell that a gap compares it with."""

    name: str
    label: str
    held_out: ScoreCell
    familiar: ScoreCell
    held_out_words: str  # Each side as it reads after "on".
    familiar_words: str
    # The first is the default criterion. A second stands in for it where an agent has no values.
    headlines: tuple[str, ...] = ("accuracy",)
    # "main" moves one thing, and every summary has it. "paper" is the paper's own gap, and "part" a term of one.
    kind: Literal["main", "paper", "part"] = "main"
    # Compare only the states that have a score on both sides. Otherwise the gap would include a change of states.
    same_states: bool = False

    @property
    def criteria(self) -> tuple[str, ...]:
        return GROUPS[self.held_out.group].criteria

    @property
    def episode_criteria(self) -> tuple[str, ...]:
        """Success and return, if an episode can be played on each side. None can stay within held-out states."""
        has_episodes = all(GROUPS[cell.group].has_episodes for cell in (self.held_out, self.familiar))
        return EPISODE_CRITERIA if has_episodes else ()

    def measure(self, criterion: str | None = None) -> str:
        """The name of its stored gap, such as `state_gap_accuracy`; by default in the headline criterion."""
        return f"{self.name}_gap_{criterion or self.headlines[0]}"

    def on_all_actions(self) -> "Axis":
        """The same gap when the agent may choose any action on both sides."""
        return replace(self, held_out=self.held_out.on_all_actions(), familiar=self.familiar.on_all_actions())

    def on_shown_images(self) -> "Axis":
        """The same gap with shown images in place of training images. A state may have none."""
        held_out, familiar = (
            cell._replace(split=SHOWN) if cell.split == "train" else cell for cell in (self.held_out, self.familiar)
        )
        return replace(self, held_out=held_out, familiar=familiar, same_states=True)

    def under(self, shift: str) -> "Axis":
        """The shift gap of one shift."""
        return replace(self, held_out=self.held_out._replace(split=shifted(shift)))


def telling_first(axis: Axis, gaps: Mapping[str, float]) -> list[str]:
    """The criteria of whole episodes in which `gaps` has this axis. Success leads, unless only the return has a gap."""
    found = {each: abs(gaps[name]) for each in axis.episode_criteria if (name := axis.measure(each)) in gaps}
    return sorted(found, key=lambda criterion: found[criterion] < _NOTICEABLE)


_NOTICEABLE = 0.02
SHOWN = "shown"  # A column beside the splits: the training observations whose images the experience showed.
SHIFTED = "shifted"  # A column for the test images under each shift. With no shift named, it is their mean.
TRAINING = ScoreCell("seen", "train")  # What the agent learned from.


def shifted(shift: str) -> str:
    """The column of one shift."""
    return f"{SHIFTED}@{shift}"


AXES = {
    axis.name: axis
    for axis in (
        Axis(
            "observation",
            "observation gap",
            ScoreCell("seen", "test"),
            TRAINING,
            "test observations",
            "training observations",
        ),
        Axis("state", "state gap", ScoreCell("held_out_states", "train"), TRAINING, "held-out states", "seen states"),
        Axis(
            "action",
            "action gap",
            ScoreCell("held_out_actions", "train"),
            TRAINING,
            "held-out actions",
            "seen actions in the same states",
            headlines=("q_mse", "false_choice"),
            same_states=True,
        ),
        Axis("level", "level gap", ScoreCell("test_levels", "train"), TRAINING, "test levels", "training levels"),
        Axis(
            "shift",
            "shift gap",
            ScoreCell("seen", SHIFTED),
            ScoreCell("seen", "test"),
            "shifted observations",
            "unshifted observations",
        ),
        Axis(
            "paper_state",
            "paper's state gap",
            ScoreCell("held_out_states", "test"),
            TRAINING,
            "test observations of held-out states",
            "training observations of seen states",
            kind="paper",
        ),
        Axis(
            "paper_action",
            "paper's action gap",
            ScoreCell("held_out_actions", "test"),
            ScoreCell("held_out_actions", "train"),
            "held-out actions and test observations",
            "held-out actions and training observations",
            headlines=("q_mse",),
            kind="paper",
        ),
        Axis(
            "held_out_state_observation",
            "observation gap in held-out states",
            ScoreCell("held_out_states", "test"),
            ScoreCell("held_out_states", "train"),
            "test observations of held-out states",
            "training observations of held-out states",
            kind="part",
        ),
    )
}
MAIN_AXES = tuple(axis for axis in AXES.values() if axis.kind == "main")
