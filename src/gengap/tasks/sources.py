"""What the first argument of `make_task` stands for: one MDP or a family's levels, and the defaults that go with it."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from gengap.datasets import Dataset, load_dataset
from gengap.errors import InputError, check_count
from gengap.levels import TILES, Levels, is_family, load_levels
from gengap.levels.loading import opened
from gengap.mdps import Problem, load_problem
from gengap.mdps.arrays import frozen
from gengap.mdps.endings import goal_mask, unnamed_goal
from gengap.mdps.horizons import MAX_HORIZON
from gengap.mdps.sources.loading import parse_options
from gengap.streams import stream, uniform

_LEVEL_DEFAULTS = {"gradient_steps": 10_000, "online_episodes": 2_000}
CARRIED_OVER = ("view", "horizon", "goal", "state", "action_words", "discount")  # They hold for test sets too.


@dataclass(frozen=True)
class TaskSource:
    """The levels of a task, and the defaults of `make_task` that go with them."""

    problem: Problem
    levels: Levels
    training_defaults: dict[str, Any]
    held_out_states: Any = ()  # A list or a share.
    held_out_actions: Any = ()
    dataset: Dataset | None = None  # It paints the levels' tiles.
    images_per_class: int = 10


def load_source(task: Any, choice: dict[str, Any], seed: int, horizon: Any, goal: Any) -> TaskSource:
    """`choice` holds the arguments of `load_levels` that were given. The others are those of `make_task`."""
    horizon = None if horizon is None else check_count("horizon", horizon, maximum=MAX_HORIZON)
    source = _source(task, choice, seed, horizon, goal)
    given = choice | {"horizon": horizon, "goal": goal} | ({"view": "text"} if source.levels.legend else {})
    options = {**source.levels.options, **{name: given[name] for name in CARRIED_OVER if given.get(name) is not None}}
    return replace(source, levels=replace(source.levels, options=options)) if options else source


def _source(task: Any, choice: dict[str, Any], seed: int, horizon: int | None, goal: Any) -> TaskSource:
    task, name = opened(task)
    if not (is_family(task, choice) or isinstance(task, Levels)):
        return _one_mdp(load_problem(task), choice, horizon, goal)
    source = _family(task, choice | {"goal": goal, "name": name, "horizon": horizon}, seed)
    if horizon is None:
        return source
    return replace(source, levels=replace(source.levels, horizons=frozen(np.full(len(source.levels.seeds), horizon))))


def _one_mdp(problem: Problem, choice: dict[str, Any], horizon: int | None, goal: Any) -> TaskSource:
    if choice:
        raise InputError(
            f"{' and '.join(choice)} cannot apply to {problem.name}, which is one MDP. Leave that out, or use a family "
            'of levels: "mazes", "key-door", "minigrid:ID", or a function from a seed to a gengap.Level.'
        )
    own_goal = unnamed_goal(problem.mdp) if problem.goal is None else problem.goal
    levels = Levels.of_mdp(problem.name, problem.mdp, own_goal, horizon or problem.horizon)
    if goal is not None:
        levels = replace(levels, goal=goal_mask(problem.mdp, goal), has_given_goal=True)
    budget = {"gradient_steps": problem.gradient_steps, "online_episodes": 250}  # The paper's Table 1.
    return TaskSource(problem, levels, budget, problem.held_out_states, problem.held_out_actions)


def _family(task: Any, choice: dict[str, Any], seed: int) -> TaskSource:
    if _is_mazes_all(task):
        return _mazes_all(task.strip().lower(), choice, seed)
    levels = task if isinstance(task, Levels) else load_levels(task, **choice, seed=seed)
    return TaskSource(
        Problem(levels.name, levels.mdp), levels, _LEVEL_DEFAULTS, images_per_class=1 if levels.legend else 10
    )


def underlying_family(task: Any) -> Any:
    """The family whose levels `task` has. That is `task` itself, except for "mazes-all", which is made of mazes."""
    if not _is_mazes_all(task):
        return task
    options = {"rows": 5, "columns": 5} | parse_options(task.strip().lower().partition(":")[2])
    return "mazes:" + ",".join(f"{option}={value}" for option, value in options.items())


def _is_mazes_all(task: Any) -> bool:
    return isinstance(task, str) and task.partition(":")[0].strip().lower() == "mazes-all"


def _mazes_all(name: str, choice: dict[str, Any], seed: int) -> TaskSource:
    """Small painted mazes, with states and actions held out. `name` may end in options of "mazes".

    The default log shows a pair in one painting. With several looks of each tile, DQN does not fit that reliably.
    """
    levels = replace(load_levels(underlying_family(name), **choice, seed=seed), name=name)
    return TaskSource(
        Problem(name, levels.mdp), levels, _LEVEL_DEFAULTS, 0.05, 0.05, _colour_tiles(), images_per_class=1
    )


@cache
def _colour_tiles() -> Dataset:
    """Images of one pixel: shades of blue for the floor, black for walls, green for the goal and red for the agent."""
    least = np.array([[0, 0, 0.4], [0, 0, 0], [0, 0.4, 0], [0.4, 0, 0]])
    spans = np.array([[0.3, 0.3, 0.6], [0.04, 0.04, 0.04], [0.3, 0.6, 0.3], [0.6, 0.3, 0.3]])
    kinds = np.arange(4).repeat(200)
    colours = least[kinds] + spans[kinds] * uniform(stream(0, "colour-tiles"), (len(kinds), 3))
    images = np.rint(255 * colours).astype(np.uint8).reshape(-1, 1, 1, 3)
    data = load_dataset((images[::2], kinds[::2], images[1::2], kinds[1::2]), image_shape=(1, 1, 3))
    return replace(data, name="colour-tiles", classes=TILES[:4], class_noun="kind")
