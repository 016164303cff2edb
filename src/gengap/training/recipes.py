"""Recipes: settings chosen to suit what a task shows. Choosing them needs no JAX, and reads no ground truth."""

from numbers import Real
from typing import Any

from gengap.errors import InputError, check_choice
from gengap.mdps.sources.gridworld import ACTION_NAMES
from gengap.tasks import Task
from gengap.training.agents import BUILT_IN
from gengap.training.settings import NETWORKS

RECIPES = ("none", "general")
_SYMMETRIC_FAMILIES = ("mazes", "mazes-all", "key-door")

# Stored runs are known by these settings and not by the recipe's name, so a change here makes them stale.
_FOR_ALL = {"layer_norm": True, "anneal": True}
_FOR_IMAGES = {"network": "conv", "transform": "warp", "transform_half": True, "l2": 0.001}
_L2_FOR_UNTAKEN_ACTIONS = 0.01  # It lowers their error, but may leave the network blind to the images.
_FOR_GRIDS = {"symmetries": True, "learning_rate": 0.003}


def with_recipe(task: Task, keywords: dict[str, Any]) -> dict[str, Any]:
    """The trainer's `keywords`, with their `recipe` replaced by its ingredients. One that is given stays as it is."""
    given = dict(keywords)
    if (name := given.pop("recipe", None)) is None or check_choice("recipe", name, RECIPES) == "none":
        return given
    agent = given.get("agent", "dqn")
    if not isinstance(agent, str) or agent not in BUILT_IN or "symmetries" in BUILT_IN[agent].refuses:
        raise InputError(f"recipe is for built-in agents that learn from a replay, and not {agent!r}. Leave it out.")
    found = _FOR_ALL | (_FOR_GRIDS if _shows_grids(task) else _FOR_IMAGES if _shows_images(task) else {})
    if "l2" in found and task.holdout.held_out_actions.any():
        found["l2"] = _L2_FOR_UNTAKEN_ACTIONS
    is_schedule = not isinstance(given.get("learning_rate", 0), Real)
    if given.get("regime") == "online" or given.get("optimizer") or is_schedule:
        found = {key: value for key, value in found.items() if key not in ("anneal", "learning_rate")}
    if given.get("network", "mlp") not in NETWORKS:
        del found["layer_norm"]
    if given.get("transform", "") in (None, "none"):
        found.pop("transform_half", None)
    return found | given


def grid_axis(task: Task) -> int | None:
    """The axis of an image's rows, if it shows a level as a square grid in which the actions are the four moves."""
    model = task.numeric_model
    shape = model.shape[1:]
    if not task.levels.is_family or task.mdp.action_names != ACTION_NAMES or len(shape) not in (2, 3):
        return None
    axis = int(len(shape) == 3 and not model.channels_last)
    return axis if shape[axis] == shape[axis + 1] else None


def _shows_grids(task: Task) -> bool:
    """Whether its rules are known to be the same in every direction, and a tile is one pixel, with no top or side."""
    if not task.levels.is_family or task.levels.name.partition(":")[0] not in _SYMMETRIC_FAMILIES:
        return False
    return grid_axis(task) == 0 and task.numeric_model.shape[1:3] == task.levels.frames.shape[1:]


def _shows_images(task: Task) -> bool:
    """Whether it shows a dataset's pictures, large enough for the convolutional network."""
    model = task.numeric_model
    if len(model.shape) == 4 and model.channel_order is None:
        return False
    sides = model.shape[1:3] if model.channels_last else model.shape[1:][-2:]
    return not task.levels.is_family and task.has_observation_gap and len(model.shape) in (3, 4) and min(sides) >= 9
