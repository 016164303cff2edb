"""The MDPs, datasets and code that a study names. They are read once, and workers get that copy."""

import os
import uuid
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from gengap.datasets import load_dataset
from gengap.datasets.catalogue import NAMES
from gengap.errors import InputError
from gengap.mdps import BUILTIN_PROBLEMS, load_problem
from gengap.studies import user_code
from gengap.studies.identity import canonical
from gengap.tasks import Task, make_task

_NAMES = {"task": tuple(BUILTIN_PROBLEMS), "dataset": tuple(NAMES)}
_KEPT_STUDIES = 4  # A cluster's workers outlive a study, and may serve a few at once.


@dataclass
class Inputs:
    """What a worker needs beyond gengap itself."""

    loaded: dict[str, Any] = field(default_factory=dict)  # Problems and datasets, by how the file names them.
    sources: dict[str, user_code.Source] = field(default_factory=dict)
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    def load(self, arguments: dict[str, Any], folder: Path) -> None:
        """Read the task and the dataset of `arguments`, with paths taken from `folder`."""
        for kind, read in (("task", load_problem), ("dataset", load_dataset)):
            value = arguments[kind]
            if not isinstance(value, str if kind == "task" else str | dict):
                raise InputError(f"{kind} is {value!r}, but it must be a name or a path, in quotes.")
            comes_with_gengap = value in _NAMES["task"] if kind == "task" else value == "mnist-small"
            if not comes_with_gengap and (key := canonical([kind, value])) not in self.loaded:
                self.loaded[key] = read(value if value in _NAMES[kind] else _beside(value, folder))

    def add_code(self, reference: str, folder: Path) -> str:
        """Read the source behind `module:name`, and return its hash."""
        sources = user_code.gather(reference, folder)
        self.sources.update(user_code.portable(sources))
        return user_code.source_hash(sources)

    def make_task(self, arguments: dict[str, Any], seed: int) -> Task:
        """The task of `arguments`, from what `load` read."""
        found = {kind: self.loaded.get(canonical([kind, arguments[kind]]), arguments[kind]) for kind in _NAMES}
        return make_task(**{**arguments, **found}, seed=seed)

    def install(self) -> None:
        """Make these inputs known to the jobs of this process."""
        _INSTALLED[self.token] = self
        for token in list(_INSTALLED)[:-_KEPT_STUDIES]:
            del _INSTALLED[token]


_INSTALLED: dict[str, Inputs] = {}


def installed(token: str) -> Inputs:
    """The inputs that this worker was given under `token`, with their code ready to import."""
    if token not in _INSTALLED:
        raise RuntimeError(f"This worker no longer has the study's inputs. It serves {_KEPT_STUDIES} studies at most.")
    user_code.activate(_INSTALLED[token].sources)
    return _INSTALLED[token]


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
    looks_like_path = ":" not in value and any(mark in value for mark in "./\\")
    return str(path) if value and (looks_like_path or os.path.exists(path) or os.path.exists(value)) else value
