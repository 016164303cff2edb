"""The MDPs, datasets and code that a study names. They are read once, and workers get that copy."""

import os
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from gengap.datasets import load_dataset
from gengap.datasets.catalogue import NAMES
from gengap.errors import InputError
from gengap.mdps import BUILTIN_PROBLEMS, load_problem
from gengap.references import resolve
from gengap.studies.spec import user_code
from gengap.studies.spec.identity import canonical
from gengap.tasks import Task, make_task

_NAMES = {"task": tuple(BUILTIN_PROBLEMS), "dataset": tuple(NAMES)}


@dataclass
class Inputs:
    """What a worker needs beyond gengap itself."""

    folder: Path  # Of the study file.
    loaded: dict[str, Any] = field(default_factory=dict)  # Problems and datasets, by how the file names them.
    sources: dict[str, user_code.Source] = field(default_factory=dict)
    _code: dict[str, tuple[str, Any]] = field(default_factory=dict)

    def load(self, arguments: dict[str, Any]) -> None:
        """Read the task and the dataset of `arguments`, with paths taken from the study file's folder."""
        for kind, read in (("task", load_problem), ("dataset", load_dataset)):
            if (value := arguments[kind]) is None:
                continue
            if not isinstance(value, str if kind == "task" else str | dict):
                raise InputError(f"{kind} is {value!r}, but it must be a name or a path, in quotes.")
            comes_with_gengap = value in _NAMES["task"] if kind == "task" else value == "mnist-small"
            if not comes_with_gengap and (key := canonical([kind, value])) not in self.loaded:
                self.loaded[key] = read(value if value in _NAMES[kind] else _beside(value, self.folder))

    def code(self, reference: str) -> tuple[str, Any]:
        """The hash of the source behind `module:name`, and the object. Each is read and imported once."""
        if reference not in self._code:
            self._add_source(reference)
            try:
                found = resolve(reference)
            except InputError:
                raise
            except (Exception, SystemExit) as error:
                raise InputError(
                    f"Importing {reference} raised {type(error).__name__}: {error}. Fix the module, and put any code "
                    'that should run only as a script under `if __name__ == "__main__":`.'
                ) from error
            # Importing may have added to sys.path, and brought more of the user's modules into view.
            self._code[reference] = self._add_source(reference), found
        return self._code[reference]

    def _add_source(self, reference: str) -> str:
        sources = user_code.gather(reference, self.folder, self.sources)
        self.sources.update(user_code.portable(sources))
        user_code.activate(self.sources)
        return user_code.source_hash(sources)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_code": {}}  # A worker imports for itself, from `sources`.

    def make_task(self, arguments: dict[str, Any], seed: int) -> Task:
        """The task of `arguments`, from what `load` read."""
        found = {kind: self.loaded.get(canonical([kind, arguments[kind]]), arguments[kind]) for kind in _NAMES}
        return make_task(**{**arguments, **found}, seed=seed)

    def install(self) -> None:
        """In a worker, which serves one study: make these the inputs of its jobs."""
        # JAX would otherwise claim most of a GPU's memory, and leave none for a second worker or for PyTorch.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        user_code.activate(self.sources)
        _INSTALLED[:] = [self]


_INSTALLED: list[Inputs] = []


def installed() -> Inputs:
    """The inputs that this worker was given."""
    return _INSTALLED[0]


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
