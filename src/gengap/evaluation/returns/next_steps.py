"""The next step against a cause, where what is known of this agent allows a better one than the cause's usual remedy.

Each function gives at most two short sentences, or "" to leave the usual remedy. `CAUSES` says which cause uses which.
"""

from typing import NamedTuple

from gengap.observations import LabelledImages
from gengap.observations.captions import model_summary
from gengap.tasks import Task
from gengap.text import counted, number, percent

_LONGER = 4  # How many times as long an agent is told to train.
_MORE = 10  # How many times as many levels or images it is told to train on.
_STEPS_FOR_WARPS = 10_000  # The recipe for images helps in a run this long, and not in one of a quarter as many steps.
_MANY_MISTAKES = 0.25
_MOSTLY_SHOWN = 0.9
_DEFAULT_VIEWS = {"mazes": "centred", "mazes-all": "centred", "key-door": "centred"}
_DEFAULT_VIEWS |= {"sokoban": "map", "frozen-lake": "map"}


class TrainedBy(NamedTuple):
    """How an agent was made, which decides the steps that its user can take."""

    library: str = ""  # "gengap", "sb3" or "chat". It is empty if nothing is known.
    agent: str = ""  # The name of a built-in agent.
    budget: str = ""  # The argument that sets the length of its training,
    length: int = 0  # and the value that this had.
    is_plain: bool = False  # Whether it is a built-in agent that learned offline, with only its length changed.


class Situation(NamedTuple):
    """What a next step may depend on. Accuracies are on what the agent learned from."""

    task: Task
    trained_by: TrainedBy
    shift: str | None  # The one under which it is diagnosed.
    accuracy: float | None
    margin: str  # What is printed after the accuracy, if it was sampled.
    ceiling: float  # The best accuracy with no memory. It is 1 for an agent that played, which may have a memory.
    missed_states: int  # The training states in which its experience never acts,
    missed_share: float  # and the share of its mistakes in training that are there.
    shown_share: float | None  # Of the training images.

    def is_as_studied(self, *tasks: str) -> bool:
        """Whether it is plain DQN on one of `tasks` with its usual data, as in the study of the recipe."""
        task = self.task
        shown = model_summary(task.observation_model)
        usual_data = shown.get("fixed") or (shown["dataset"].startswith("mnist") and not shown.get("cue"))
        return self.trained_by.is_plain and self.trained_by.agent == "dqn" and task.name in tasks and bool(usual_data)


def against_fit(case: Situation) -> str:
    trained_by = case.trained_by
    if trained_by.library == "chat":
        return 'Try a stronger model, or fine-tune this one on task.prompts("train").'
    if case.accuracy is None:
        return ""
    if case.ceiling < 1 and 1 - case.ceiling >= (1 - case.accuracy) / 2:  # Most of its mistakes cannot be avoided.
        how = "sb3-contrib's RecurrentPPO" if trained_by.library == "sb3" else "a recurrent network"
        return (
            f"Give it a memory, such as {how}, and grade it through agent=. Some states look alike, so without one "
            f"no training accuracy can pass {number(case.ceiling)}."
        )
    if case.missed_share > _MANY_MISTAKES:
        return (
            f"Collect more experience: it never acted in {counted(case.missed_states, 'training state')}, and "
            f"{percent(case.missed_share)} of its mistakes in training are there."
        )
    how = f", with {trained_by.budget}={_LONGER * trained_by.length:_}" if trained_by.length else ""
    return f"Train for longer{how}: its training accuracy is {number(case.accuracy)}{case.margin}."


def against_level(case: Situation) -> str:
    seen = len(set(case.task.level_seeds("train")))
    if case.trained_by.library == "chat":  # Nothing says that it ever trained on this task's levels.
        levels = max(100, _MORE * seen)
        return f'Try a stronger model, or make the task with levels={levels:_} and fine-tune on task.prompts("train").'
    if not seen:  # The agent was not trained here, so every level is new to it.
        return "Train it on this family: make the task with levels=100."
    if _shows_map(case.task):
        return 'Make the task with view="centred", in which the same surroundings look the same all over the map.'
    step = f"Train on more levels: it has seen {seen:,}, so try {_MORE * seen:,}."
    if case.is_as_studied("mazes"):
        return f'{step} Or train with recipe="general", which helped DQN on new mazes in gengap\'s studies.'
    return step


def against_observation(case: Situation) -> str:
    task = case.task
    if case.trained_by.library == "chat":
        return (
            "Fine-tune it on prompts with varied symbols, so that it learns to read the legend. For text, the option "
            "images_per_class=20 of make_task gives 20 training legends."
        )
    if task.corruption:
        return (
            "Make the task with corruption=0: shuffled labels can be learned by heart, but say nothing of new images."
        )
    if case.shown_share is not None and case.shown_share < _MOSTLY_SHOWN:
        return f"Collect more experience: it has met only {percent(case.shown_share)} of the training images."
    if not isinstance(model := task.observation_model, LabelledImages):
        return ""
    each, most = model.images_per_class, min(len(rows) for rows in model.dataset.class_rows("train"))
    more = min(_MORE * each, most * 4 // 5)  # Validation needs the rest.
    if more < 2 * each:
        return "Vary its training images by augmentation, or use a larger dataset."
    step = f"Train on more images: it has {each:,} of each class, so try images_per_class={more:_}."
    # Where states or actions are held out too, the recipe can harm those.
    if case.is_as_studied("corridor") and case.trained_by.length >= _STEPS_FOR_WARPS:
        return f'{step} Or train with recipe="general", which helped DQN on new digits in gengap\'s studies.'
    return step


def against_shift(case: Situation) -> str:
    if str(case.shift).startswith("cue:"):
        return "Train on data in which the colour does not give the answer away, or take the colour out of its input."
    return ""


def _shows_map(task: Task) -> bool:
    """Whether it shows a built-in grid from above, and could show it centred on the agent instead."""
    family, _, options = task.levels.name.partition(":")
    if family not in _DEFAULT_VIEWS:
        return False
    named = next((view for view in ("map", "cent") if f"view={view}" in options.replace(" ", "")), None)
    return str(task.levels.options.get("view") or named or _DEFAULT_VIEWS[family]).lower() == "map"
