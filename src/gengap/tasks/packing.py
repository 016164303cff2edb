"""A task as plain data, so that a saved run opens without the files that its task was made from."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from gengap import nested
from gengap.levels import Drawing, Levels
from gengap.mdps import BUILTIN_PROBLEMS, Grid, Problem, TabularMDP, builtin_problem
from gengap.mdps.arrays import frozen
from gengap.mdps.endings import goal_mask
from gengap.mdps.horizons import HORIZON
from gengap.observations import FixedObservations, LabelledImages, OneHotTiles, ScaledBytes, pack_model, unpack_model
from gengap.tasks.making import make_task
from gengap.tasks.task import Task

_MDP_ARRAYS = ("chances", "successors", "offsets", "rewards", "start", "terminal", "walls")
_TASK_ARRAYS = (*_MDP_ARRAYS, "held_out_states", "held_out_actions")
_PAIR_ARRAYS = ("reward_slopes", "random_rewards")
_LEVEL_ARRAYS = ("seeds", "splits", "offsets", "level_start", "frame_of", "goal", "horizons", *_PAIR_ARRAYS)
_LEVEL_FACTS = ("name", "tile_kinds", "family_notes")
_DRAWING_ARRAYS = ("stages", "places", "arrows", "facing")
_ARGUMENTS = ("seed", "allow_unsound", "observation_format", "observation_dtype", "channels")


def pack_task(task: Task) -> tuple[dict[str, Any], dict[str, Any]]:
    """JSON data and arrays from which `unpack_task` makes the same task."""
    mdp, (about, arrays) = task.mdp, pack_model(task.observation_model)
    # A model's array may have the name of one of the task's.
    arrays = {f"model/{name}" if name in _TASK_ARRAYS else name: array for name, array in arrays.items()}
    arguments = {
        "seed": task.seed,
        "allow_unsound": not task.holdout.sound,
        "channels": task.observation_model.stated_channels,
    }
    if not task.format.is_raw:
        arguments |= {"observation_format": task.format.name, "observation_dtype": task.format.dtype.name}
    about |= {
        "name": task.name,
        "discount": mdp.discount,
        "action_names": mdp.action_names,
        "rounding": mdp.rounding,
        "horizon": task.horizon,
        "training_defaults": task.training_defaults,
        "arguments": about.get("arguments", {}) | arguments,
    }
    arrays |= {
        **_pack_mdp(mdp),
        "held_out_states": np.flatnonzero(task.holdout.held_out_states),
        "held_out_actions": np.argwhere(task.holdout.held_out_actions),
    }
    options = dict(task.levels.options)
    if task.levels.is_family:
        about["levels"], level_arrays = _pack_levels(task.levels)
        arrays |= {f"levels/{name}": array for name, array in level_arrays.items()}
    elif task.goal is not None:
        about["given_goal" if task.levels.has_given_goal else "goal"] = np.flatnonzero(task.goal).tolist()
        options.pop("goal", None)
    # A plain MDP's goal is saved above. Any other goal or state is code, of which only the fact is kept.
    about["options"] = {name: None if name in ("goal", "state") else value for name, value in options.items()}
    return about, arrays


def _pack_mdp(mdp: TabularMDP) -> dict[str, Any]:
    return {
        "chances": mdp.transitions.data,
        "successors": mdp.transitions.indices,
        "offsets": mdp.transitions.indptr,
        "rewards": mdp.rewards,
        "start": mdp.start,
        "terminal": np.flatnonzero(mdp.terminal),
        **({} if mdp.grid is None else {"walls": mdp.grid.walls}),
    }


def _unpack_mdp(about: dict[str, Any], arrays: dict[str, Any]) -> TabularMDP:
    rewards = arrays["rewards"]
    matrix = sparse.csr_array(
        (arrays["chances"], arrays["successors"], arrays["offsets"]), (rewards.size, len(rewards))
    )
    matrix.check_format(full_check=True)
    return TabularMDP(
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


def _pack_levels(levels: Levels) -> tuple[dict[str, Any], dict[str, Any]]:
    facts = {name: getattr(levels, name) for name in _LEVEL_FACTS} | {"proxies": list(levels.proxies)}
    arrays = {name: array for name in _LEVEL_ARRAYS if (array := getattr(levels, name)) is not None}
    facts["frames"], frames = nested.to_arrays(levels.frames, "frames")
    facts["is_raw"], arrays = levels.is_raw, arrays | frames
    for name in _DRAWING_ARRAYS:  # They differ in shape from level to level, so they are joined flat.
        parts = [getattr(drawing, name, None) for drawing in levels.drawings]
        facts[name] = [None if part is None else part.shape for part in parts]
        arrays[name] = np.concatenate([np.zeros(0, np.uint8), *(part.ravel() for part in parts if part is not None)])
    for number, proxy in enumerate(levels.proxies.values()):
        arrays |= {f"proxy{number}/{name}": array for name, array in _pack_mdp(proxy).items()}
    return facts, arrays


def _unpack_levels(mdp: TabularMDP, about: dict[str, Any], arrays: dict[str, Any]) -> Levels:
    facts = about["levels"]

    def parts(name: str) -> list[Any]:
        ends = np.cumsum([0 if shape is None else math.prod(shape) for shape in facts[name]])
        pieces = zip(np.split(arrays[name], ends[:-1]), facts[name], strict=True)
        return [None if shape is None else piece.reshape(shape) for piece, shape in pieces]

    drawings = zip(*map(parts, _DRAWING_ARRAYS), strict=True)
    fields: dict[str, Any] = {name: frozen(arrays[name]) if name in arrays else None for name in _LEVEL_ARRAYS}
    fields |= {name: facts[name] for name in _LEVEL_FACTS}
    fields["frames"] = nested.read_only(nested.from_arrays(facts.get("frames", "frames"), arrays))
    fields["is_raw"] = facts.get("is_raw", False)
    if fields["horizons"] is None:  # Release 0.1 had one horizon for all levels.
        fields["horizons"] = frozen(np.full(len(fields["seeds"]), facts["horizon"]))
    fields["proxies"] = {
        name: _unpack_mdp(about, _under(f"proxy{number}/", arrays))
        for number, name in enumerate(facts.get("proxies", ()))
    }
    return Levels(mdp=mdp, drawings=tuple(None if each[0] is None else Drawing(*each) for each in drawings), **fields)


def _unpack_problem(mdp: TabularMDP, about: dict[str, Any]) -> Problem:
    problem = Problem(about["name"], mdp)
    if about["name"] in BUILTIN_PROBLEMS:  # Early files hold neither its goal nor its training defaults.
        problem = replace(builtin_problem(about["name"]), mdp=mdp)
    goal = goal_mask(mdp, about["goal"]) if "goal" in about else problem.goal
    return replace(problem, goal=goal, horizon=about.get("horizon", HORIZON))


def _under(prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def unpack_task(about: dict[str, Any], arrays: dict[str, Any]) -> Task:
    """The task that `pack_task` was given."""
    mdp = _unpack_mdp(about, arrays)
    source = _unpack_levels(mdp, about, _under("levels/", arrays)) if "levels" in about else _unpack_problem(mdp, about)
    own = {
        name.removeprefix("model/"): array
        for name, array in arrays.items()
        if name not in _TASK_ARRAYS and not name.startswith("levels/")
    }
    build = partial(
        make_task,
        source,
        goal=about.get("given_goal"),
        held_out_states=arrays["held_out_states"].tolist(),
        held_out_actions=arrays["held_out_actions"].tolist(),
        observations=unpack_model(about, own),
    )
    arguments = {name: value for name, value in about["arguments"].items() if name in _ARGUMENTS}
    task = build(**arguments) if "channels" in arguments else _as_first_released(build, arguments)
    task = replace(task, levels=replace(task.levels, options={**task.levels.options, **about.get("options", {})}))
    return replace(task, **{name: about[name] for name in ("name", "training_defaults") if name in about})


def _as_first_released(build: partial[Task], arguments: dict[str, Any]) -> Task:
    """A task saved by release 0.1, which took the layout from the shape and scaled all bytes for built-in agents."""
    model = build.keywords["observations"]
    if type(model) is FixedObservations:
        model = ScaledBytes(model.distinct, model.frame_of)
    is_labelled = isinstance(model, LabelledImages)
    shape = (
        model.dataset.image_shape if is_labelled else build(**arguments | {"observation_format": "flat"}).image_shape
    )
    if len(shape) == 3 and not isinstance(model, OneHotTiles):
        arguments = arguments | {"channels": "first" if shape[2] > 4 and shape[0] <= shape[2] else "last"}
    return build(**arguments, observations=model)
