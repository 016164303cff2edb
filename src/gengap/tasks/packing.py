"""A task as plain data, so that a saved run opens without the files that its task was made from."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gengap.levels import Drawing, Levels
from gengap.mdps import BUILTIN_PROBLEMS, Grid, Problem, TabularMDP, builtin_problem
from gengap.mdps.arrays import frozen
from gengap.observations import unpack_model
from gengap.tasks.making import make_task
from gengap.tasks.task import Task

_MDP_ARRAYS = ("chances", "successors", "offsets", "rewards", "start", "terminal", "walls")
_TASK_ARRAYS = (*_MDP_ARRAYS, "held_out_states", "held_out_actions")
_LEVEL_ARRAYS = ("seeds", "splits", "offsets", "level_start", "goal", "frames", "frame_of")
_LEVEL_FACTS = ("name", "horizon", "tile_kinds", "family_notes")
_DRAWING_ARRAYS = ("stages", "places", "arrows", "facing")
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
    if (levels := task.levels).is_family:
        about["levels"] = {name: getattr(levels, name) for name in _LEVEL_FACTS}
        arrays |= {f"levels/{name}": getattr(levels, name) for name in _LEVEL_ARRAYS}
        for name in _DRAWING_ARRAYS:  # They differ in shape from level to level, so they are joined flat.
            parts = [getattr(drawing, name, None) for drawing in levels.drawings]
            about["levels"][name] = [None if part is None else part.shape for part in parts]
            arrays[f"levels/{name}"] = np.concatenate(
                [np.zeros(0, np.uint8), *(p.ravel() for p in parts if p is not None)]
            )
    return about, arrays


def _unpack_levels(mdp: TabularMDP, about: dict[str, Any], arrays: dict[str, Any]) -> Levels:
    def parts(name: str) -> list[Any]:
        ends = np.cumsum([0 if shape is None else math.prod(shape) for shape in about[name]])
        pieces = zip(np.split(arrays[f"levels/{name}"], ends[:-1]), about[name], strict=True)
        return [None if shape is None else piece.reshape(shape) for piece, shape in pieces]

    drawings = zip(*map(parts, _DRAWING_ARRAYS), strict=True)
    fields: dict[str, Any] = {name: frozen(arrays[f"levels/{name}"]) for name in _LEVEL_ARRAYS}
    fields |= {name: about[name] for name in _LEVEL_FACTS}
    return Levels(mdp=mdp, drawings=tuple(None if each[0] is None else Drawing(*each) for each in drawings), **fields)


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
    source = _unpack_levels(mdp, about["levels"], arrays) if "levels" in about else Problem(about["name"], mdp)
    if "training_defaults" not in about and about["name"] in BUILTIN_PROBLEMS:  # Early files hold none.
        source = replace(builtin_problem(about["name"]), mdp=mdp)
    own = {
        name.removeprefix("model/"): array
        for name, array in arrays.items()
        if name not in _TASK_ARRAYS and not name.startswith("levels/")
    }
    task = make_task(
        source,
        held_out_states=arrays["held_out_states"].tolist(),
        held_out_actions=arrays["held_out_actions"].tolist(),
        observations=unpack_model(about, own),
        **{name: about["arguments"][name] for name in _ARGUMENTS},
    )
    return replace(task, **{name: about[name] for name in ("name", "horizon", "training_defaults") if name in about})
