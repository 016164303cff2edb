"""What the first argument of `make_task` stands for: one MDP or a family's levels, and the defaults that go with it."""

from dataclasses import dataclass
from typing import Any

from gengap.datasets import Dataset
from gengap.errors import InputError
from gengap.levels import Levels, is_family, load_levels
from gengap.mdps import Problem, load_problem

_LEVEL_DEFAULTS = {"gradient_steps": 10_000, "online_episodes": 2_000}


@dataclass(frozen=True)
class Source:
    problem: Problem
    levels: Levels | None
    training_defaults: dict[str, Any]
    held_out_states: Any = ()  # A list or a share.
    held_out_actions: Any = ()
    dataset: Dataset | None = None  # It paints the levels' tiles.


def load_source(task: Any, choice: dict[str, Any], seed: int) -> Source:
    """`choice` holds the arguments of `load_levels` that were given."""
    if is_family(task):
        task = load_levels(task, **choice, seed=seed)
    elif choice:
        raise InputError(
            f"{' and '.join(choice)} cannot apply to {load_problem(task).name}, which is one MDP. Leave that out, or "
            'use a family of levels: "mazes", "key-door", "minigrid:ID", or a function from a seed to a gengap.Level.'
        )
    if isinstance(task, Levels):
        return Source(Problem(task.name, task.mdp), task, _LEVEL_DEFAULTS)
    problem = load_problem(task)
    budget = {"gradient_steps": problem.gradient_steps, "online_episodes": 250}  # Table 1.
    return Source(problem, None, budget, problem.held_out_states, problem.held_out_actions)
