"""The MDPs, datasets and code that a study names. They are read once, and workers get that copy."""

import json
import os
from pathlib import Path, PurePath
from typing import Any

import gymnasium
import numpy as np

from gengap import nested
from gengap.datasets import load_dataset
from gengap.datasets.catalogue import NAMES
from gengap.errors import InputError, check_choice
from gengap.levels import is_family
from gengap.levels.environments import gymnasium_id
from gengap.mdps import BUILTIN_PROBLEMS, load_problem
from gengap.observations import SPLITS
from gengap.references import is_reference, resolve
from gengap.studies.spec.identity import canonical
from gengap.studies.spec.keys import SAME, SEED
from gengap.studies.spec.user_code import UserCode
from gengap.tasks import Task, make_task

_MOST_KEPT_BYTES = 2**27
_BYTES_A_PAIR = 200  # Roughly what a task, with its solution, holds for each state and action.


class Inputs:
    """What a worker needs beyond gengap itself. `folder` is that of the study file."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.code = folder, UserCode(folder)
        self.arguments: dict[str, dict[str, Any]] = {}  # Of `make_task`, by the keys of `Manifest.tasks`.
        self.shifts: dict[str, Any] = {}  # Each by its hash in `LinePlan.outputs`.
        self.test_sets: dict[str, dict[str, Any]] = {}  # Likewise.
        self._loaded: dict[str, Any] = {}  # Problems and datasets, by how the file names them.
        self._walked: dict[str, Task] = {}  # Tasks of enumerated environments, by their arguments and seed.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_walked": {}}  # They hold the user's environment, which may not survive a copy.

    def has_levels(self, arguments: dict[str, Any]) -> bool:
        """Whether `arguments` name a family of levels, and not one MDP."""
        self._registering_code(task := arguments["task"])  # Finding out may make the environment.
        return is_family(task.replace(SEED, "0") if isinstance(task, str) else task, arguments)

    def make_task(self, key: str, seed: int) -> Task:
        """One seed of one of the study's tasks."""
        return self._make(self.arguments[key], seed)

    def first_task(self, given: dict[str, Any]) -> tuple[Task, dict[str, Any], dict[str, str]]:
        """The task of seed 0, the arguments that make any seed's task, and hashes of the user's code that they name."""
        arguments = {name: value for name, value in given.items() if name != SAME}
        hashes = self.code_hashes(arguments)
        task = self._make(arguments, 0)
        if same := given.get(SAME):
            arguments |= _drawn(task, same, SEED in arguments["task"])
            task = self._make(arguments, 0)
        return task, arguments, hashes

    def code_hashes(self, arguments: dict[str, Any]) -> dict[str, str]:
        """A hash of each piece of the user's code that `arguments` of `make_task` name."""
        own = [arguments.get(name) for name in ("observations", "state", "goal")]
        own += [*self._registering_code(arguments["task"]), *[arguments["task"]] * self.has_levels(arguments)]
        return {each: self.code.hash(each) for each in map(str, own) if is_reference(each)}

    def test_set(self, arguments: dict[str, Any], task: Task) -> dict[str, Any]:
        """A test set's `arguments` as `evaluate` takes them, for one seed's task."""
        source = arguments["task"].replace(SEED, str(task.seed))
        is_loaded = not (task.levels.is_family or is_family(source))
        return arguments | {"task": self._load("task", source) if is_loaded else source}

    def _registering_code(self, task: Any) -> list[str]:
        """The code behind an id such as "my_envs:Hall-v0", which names the module that registers it. It is imported."""
        module, colon, name = gymnasium_id(task).rpartition(":")
        if not colon:
            return []
        self.code.hash(registering := f"{module}:__name__")
        entry_point = getattr(gymnasium.registry.get(name), "entry_point", None)
        if not is_reference(entry_point):
            return [registering]
        self.code.hash(str(entry_point))
        return [registering, str(entry_point)]

    def _make(self, arguments: dict[str, Any], seed: int) -> Task:
        """Walking an environment is slow, so its tasks are kept for the runs that follow, while there is room."""
        if (key := canonical([arguments, seed])) in self._walked:
            return self._walked[key]
        named = {kind: arguments[kind] for kind in ("task", "dataset", "observations") if kind in arguments}
        named = json.loads(json.dumps(named).replace(SEED, str(seed)))
        if is_family(named["task"], arguments):
            arguments = arguments | {"task": named.pop("task")}
        task = make_task(**arguments | {kind: self._load(kind, value) for kind, value in named.items()}, seed=seed)
        if task.levels.picture_of_seed and sum(map(_bytes_of, [task, *self._walked.values()])) <= _MOST_KEPT_BYTES:
            self._walked[key] = task
        return task

    def _load(self, kind: str, value: Any) -> Any:
        if value in (None, "mnist-small") or (kind == "task" and value in [*BUILTIN_PROBLEMS]):
            return value
        if not isinstance(value, str | dict if kind == "dataset" else str):
            raise InputError(f"{kind} is {value!r}, but it must be a name or a path, in quotes.")
        if kind == "observations" and is_reference(value):
            return found() if isinstance(found := resolve(value), type) else found
        if (key := canonical([kind, value])) not in self._loaded:
            read: Any = {"task": load_problem, "dataset": load_dataset, "observations": _load_array}[kind]
            self._loaded[key] = read(value if value in [*NAMES] else beside(value, self.folder))
        return self._loaded[key]


def _bytes_of(task: Task) -> int:
    frames = sum(np.asarray(leaf).nbytes for leaf in nested.leaves(task.levels.frames))
    return frames + _BYTES_A_PAIR * task.mdp.rewards.size


def _drawn(task: Task, names: Any, mdp_is_drawn: bool) -> dict[str, Any]:
    """Arguments of `make_task` that give every seed what the seed of `task` drew for the options `names`."""
    options: dict[str, dict[str, Any]] = {
        "held_out_states": {"held_out_states": np.flatnonzero(task.holdout.held_out_states).tolist()},
        "held_out_actions": {"held_out_actions": np.argwhere(task.holdout.held_out_actions).tolist()},
    }
    if task.levels.is_family:  # A plain MDP's one level has no seed to list.
        options["levels"] = {f"{each}_levels".removeprefix("train_"): list(task.level_seeds(each)) for each in SPLITS}
    chosen = [check_choice(f"{SAME} entry", name, options) for name in (names if isinstance(names, list) else [names])]
    if mdp_is_drawn or ("levels" in options and "levels" not in chosen):
        raise InputError(f'{SAME} needs one MDP for all seeds. Take {SEED} out of the task, or list "levels" too.')
    return {argument: value for name in chosen for argument, value in options[name].items()}


def _load_array(path: str) -> Any:
    try:
        return np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f'observations must be an .npy file or "module:name", but {path} gave: {error}') from error


def without_folders(value: Any) -> Any:
    """A task or a dataset as results show it. An absolute path is cut to its file name, since results are shared."""
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    if isinstance(value, str) and PurePath(value).is_absolute():
        return PurePath(value).name
    return value


def beside(value: Any, folder: Path) -> Any:
    """`value`, with paths taken from `folder`, and descriptions such as "maze:rows=9" left alone."""
    if isinstance(value, dict):
        paths = [key for key in ("path", "test_path") if value.get(key) and isinstance(value[key], str)]
        return value | {key: str(folder / os.path.expanduser(value[key])) for key in paths}
    path = folder / os.path.expanduser(value)
    looks_like_path = ":" not in value and (Path(value).suffix or len(Path(value).parts) > 1)
    return str(path) if value and (looks_like_path or os.path.exists(path) or os.path.exists(value)) else value
