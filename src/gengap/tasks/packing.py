"""A task as plain data, so that a saved run opens without the files that its task was made from."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gengap.mdps import BUILTIN_PROBLEMS, Grid, Problem, TabularMDP, builtin_problem
from gengap.observations import unpack_model
from gengap.tasks.making import make_task
from gengap.tasks.task import Task

_MDP_ARRAYS = ("chances", "successors", "offsets", "rewards", "start", "terminal", "walls")
_TASK_ARRAYS = (*_MDP_ARRAYS, "held_out_states", "held_out_actions")
_ARGUMENTS = ("seed", "allow_unsound", "observation_format", "observation_dtype")


def pack_task(task: Task) -> tuple[dict[str, Any], dict[str, Any]]:
    """JSON data and arrays from which `unpack_task` makes the same task."""
    mdp, (about, arrays) = task.mdp, task.observation_model.pack()
    # A model's array may have the name of one of the task's.
    arrays = {f"model/{name}" if name in _TASK_ARRAYS else name: array for name, array in arrays.items()}
    values = (task.seed, not task.holdout.sound, task.format.name, task.format.dtype.name)
    about |= {
        "name": task.name,
        "discount": mdp.discount,
        "action_names": mdp.action_names,
        "rounding": mdp.rounding,
        "horizon": task.horizon,
        "training_defaults": task.training_defaults,
        "arguments": about.get("arguments", {}) | dict(zip(_ARGUMENTS, values, strict=True)),
    }
    arrays |= {
        "chances": mdp.transitions.data,
        "successors": mdp.transitions.indices,
        "offsets": mdp.transitions.indptr,
        "rewards": mdp.rewards,
        "start": mdp.start,
        "terminal": np.flatnonzero(mdp.terminal),
        "held_out_states": np.flatnonzero(task.holdout.held_out_states),
        "held_out_actions": np.argwhere(task.holdout.held_out_actions),
        **({} if mdp.grid is None else {"walls": mdp.grid.walls}),
    }
    return about, arrays


def unpack_task(about: dict[str, Any], arrays: dict[str, Any]) -> Task:
    """The task that `pack_task` was given."""
    rewards = arrays["rewards"]
    matrix = sparse.csr_array(
        (arrays["chances"], arrays["successors"], arrays["offsets"]), (rewards.size, len(rewards))
    )
    matrix.check_format(full_check=True)
    mdp = TabularMDP(
        matrix,
        rewards,
        arrays["start"],
        arrays["terminal"].tolist(),
        about["discount"],
        action_names=about["action_names"],
        grid=Grid(arrays["walls"]) if "walls" in arrays else None,
        infer_terminal=False,
        rounding=about.get("rounding", 0.0),
    )
    pairs = tuple((state, action) for state, action in arrays["held_out_actions"].tolist())
    problem = Problem(about["name"], mdp, None, tuple(arrays["held_out_states"].tolist()), pairs)
    if problem.name in BUILTIN_PROBLEMS:  # Early files hold no defaults.
        problem = replace(problem, gradient_steps=builtin_problem(problem.name).gradient_steps)
    own = {name.removeprefix("model/"): array for name, array in arrays.items() if name not in _TASK_ARRAYS}
    arguments = {name: about["arguments"][name] for name in _ARGUMENTS}
    task = make_task(problem, observations=unpack_model(about, own), **arguments)
    return replace(task, **{name: about[name] for name in ("horizon", "training_defaults") if name in about})
