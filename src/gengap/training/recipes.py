"""Recipes: settings chosen to suit what a task shows. Choosing them needs no JAX."""

from typing import Any

from gengap.errors import InputError, check_choice
from gengap.mdps.sources.gridworld import ACTION_NAMES
from gengap.observations import PaintedTiles
from gengap.tasks import Task
from gengap.training.settings import TrainSettings
from gengap.training.settings.base import check_flag

RECIPES = ("none", "general")
_SYMMETRIC_FAMILIES = ("mazes", "mazes-all", "key-door")

# A study knows its runs by these settings, not by the recipe's name. After a change here it trains them again.
_FOR_ALL = {"layer_norm": True, "anneal": True}
_FOR_IMAGES = {"network": "conv", "transform": "warp", "transform_half": True, "l2": 0.001}
_L2_FOR_UNTAKEN_ACTIONS = 0.01  # It lowers their error, but may leave the network blind to the images.
_FOR_GRIDS = {"symmetries": True, "learning_rate": 0.003}


def plan_recipe(
    task: Task, given: TrainSettings, recipe: str | None, fallback: bool = True
) -> tuple[TrainSettings, TrainSettings | None]:
    """The settings with the recipe's ingredients added, and those of the run to fall back on, if there is to be one."""
    chosen = given.replace(**ingredients(task, given, recipe)).resolved(task)
    plain = given.without_idle(task).resolved(task)  # A setting may have had its effect only through an ingredient.
    return chosen, plain if check_flag("fallback", fallback) and plain != chosen else None


def ingredients(task: Task, given: TrainSettings, recipe: str | None) -> dict[str, Any]:
    """What `recipe` adds to the settings that are `given`. It never overrides one, or adds one that has no effect."""
    if recipe is None or check_choice("recipe", recipe, RECIPES) == "none":
        return {}
    if "symmetries" not in given.of_agent.names:
        raise InputError(
            f"recipe is for built-in agents that learn from a replay, and not {given.agent!r}. Leave it out."
        )
    found = _FOR_ALL | (_FOR_GRIDS if _shows_grids(task) else _FOR_IMAGES if _shows_images(task) else {})
    if "l2" in found and task.holdout.held_out_actions.any():
        found["l2"] = _L2_FOR_UNTAKEN_ACTIONS
    if given.regime == "online" or given.optimizer is not None:  # Its rates were found for Adam, offline.
        found = {name: value for name, value in found.items() if name not in ("anneal", "learning_rate")}
    found = {name: value for name, value in found.items() if name not in given.given}
    idle = given.replace(**found).idle(task)
    return {name: value for name, value in found.items() if name not in idle}


def grid_axis(task: Task) -> int | None:
    """The axis of an image's rows, if it shows a level as a square grid in which the actions are the four moves."""
    model = task.numeric_model
    shape = model.shape[1:]
    if _shows_labels(task) or task.mdp.action_names != ACTION_NAMES or len(shape) not in (2, 3):
        return None
    axis = int(len(shape) == 3 and not model.channels_last)
    return axis if shape[axis] == shape[axis + 1] else None


def _shows_labels(task: Task) -> bool:
    """Whether each state is shown as samples of its class in a dataset, and not as a view of the level."""
    return task.has_observation_gap and not isinstance(task.observation_model, PaintedTiles)


def _shows_grids(task: Task) -> bool:
    """Whether its rules are known to be the same in every direction, and a tile is one pixel, with no top or side."""
    if task.levels.name.partition(":")[0] not in _SYMMETRIC_FAMILIES:
        return False
    return grid_axis(task) == 0 and task.numeric_model.shape[1:3] == task.levels.frames.shape[1:]


def _shows_images(task: Task) -> bool:
    """Whether it shows a dataset's pictures, large enough for the convolutional network."""
    model = task.numeric_model
    if not _shows_labels(task) or len(model.shape) not in (3, 4):
        return False
    if len(model.shape) == 4 and model.channel_order is None:
        return False
    return min(model.shape[1:3] if model.channels_last else model.shape[-2:]) >= 9
