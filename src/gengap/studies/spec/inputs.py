"""The MDPs, datasets and code that a study names. They are read once, and workers get that copy."""

import os
from pathlib import Path, PurePath
from typing import Any

from gengap.datasets import load_dataset
from gengap.datasets.catalogue import NAMES
from gengap.errors import InputError
from gengap.mdps import BUILTIN_PROBLEMS, load_problem
from gengap.studies.spec.identity import canonical
from gengap.studies.spec.user_code import UserCode
from gengap.tasks import Task, make_task

_NAMES = {"task": tuple(BUILTIN_PROBLEMS), "dataset": tuple(NAMES)}


class Inputs:
    """What a worker needs beyond gengap itself. `folder` is that of the study file."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.code = folder, UserCode(folder)
        self.arguments: dict[str, dict[str, Any]] = {}  # Of `make_task`, by the keys of `Manifest.tasks`.
        self._loaded: dict[str, Any] = {}  # Problems and datasets, by how the file names them.

    def load(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`arguments` with their task and dataset read, and paths taken from the study file's folder."""
        found = dict(arguments)
        for kind, read in (("task", load_problem), ("dataset", load_dataset)):
            if (value := arguments[kind]) is None or value in (_NAMES[kind] if kind == "task" else ["mnist-small"]):
                continue
            if not isinstance(value, str if kind == "task" else str | dict):
                raise InputError(f"{kind} is {value!r}, but it must be a name or a path, in quotes.")
            if (key := canonical([kind, value])) not in self._loaded:
                self._loaded[key] = read(value if value in _NAMES[kind] else _beside(value, self.folder))
            found[kind] = self._loaded[key]
        return found

    def make_task(self, key: str, seed: int) -> Task:
        """One seed of one of the study's tasks."""
        return make_task(**self.arguments[key], seed=seed)


def without_folders(value: Any) -> Any:
    """A task or a dataset as results show it: an absolute path says too much about the machine, and keeps its name."""
    if isinstance(value, dict):
        return {key: without_folders(item) for key, item in value.items()}
    if isinstance(value, str) and PurePath(value).is_absolute():
        return PurePath(value).name
    return value


def _beside(value: Any, folder: Path) -> Any:
    """`value`, with paths taken from `folder`, and descriptions such as "maze:rows=9" left alone."""
    if isinstance(value, dict):
        paths = [key for key in ("path", "test_path") if value.get(key) and isinstance(value[key], str)]
        return value | {key: str(folder / os.path.expanduser(value[key])) for key in paths}
    path = folder / os.path.expanduser(value)
    looks_like_path = ":" not in value and (Path(value).suffix or len(Path(value).parts) > 1)
    return str(path) if value and (looks_like_path or os.path.exists(path) or os.path.exists(value)) else value
