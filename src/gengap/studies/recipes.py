"""From one combination of a study's settings to exactly what is trained, for built-in agents and for users' own."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gengap.errors import InputError
from gengap.references import is_reference, resolve
from gengap.studies.identity import recipe_id
from gengap.studies.inputs import Inputs
from gengap.studies.keys import OWN, TASK_DEFAULTS, TRAIN_DEFAULTS
from gengap.tasks import Task
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

# They change what an agent sees, but not the task's fingerprint.
_FORMAT_KEYS = ("observation_format", "observation_dtype")


@dataclass(frozen=True)
class Recipe:
    """Everything about a run but its task."""

    id: str
    settings: dict[str, Any]  # Resolved. For a user's agent: "agent", and the keywords that it is called with.
    keys_in_effect: frozenset[str]  # Of the study file's.


class Recipes:
    """Makes the recipes of one study, reading and importing each piece of users' code once."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._code: dict[str, tuple[str, Any]] = {}

    def make(self, given: dict[str, Any], task: Task) -> Recipe:
        """The recipe for the study file's settings `given`, on `task`."""
        formats = {key: given[key] for key in _FORMAT_KEYS if given.get(key, TASK_DEFAULTS[key]) != TASK_DEFAULTS[key]}
        if is_reference(agent := given.get("agent")):
            used = _keys_taken(str(agent), self._find(str(agent))[1], given)
            keywords = {key.removeprefix(OWN): given[key] for key in used}
            settings, identity = {"agent": agent, **keywords}, {"agent": agent, "keywords": keywords}
            references = [agent]
        else:
            resolved = TrainSettings(**{key: given[key] for key in given if key in TRAIN_DEFAULTS}).resolved(task)
            settings, identity = resolved.as_dict(), resolved.changed()
            used = [key for key in given if key in TRAIN_DEFAULTS and key not in resolved.unused()]
            references = []
            for part in ("network", "transform", "loss"):
                if not isinstance(settings[part], str | None):
                    raise InputError(f'{part} is {settings[part]!r}, but it must be a name or "module:name".')
        references += [value for key, value in settings.items() if key in TRAIN_DEFAULTS and is_reference(value)]
        code = {str(reference): self._find(str(reference))[0] for reference in references}
        in_effect = frozenset([*used, "agent", *TASK_DEFAULTS])
        return Recipe(recipe_id(identity | formats, code, METHOD_VERSION), settings, in_effect)

    def _find(self, reference: str) -> tuple[str, Any]:
        """The hash of the source behind `reference`, and the object."""
        if reference not in self._code:
            self._inputs.add_code(reference)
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
            self._code[reference] = self._inputs.add_code(reference), found
        return self._code[reference]


def _keys_taken(reference: str, function: Callable[..., Any], given: dict[str, Any]) -> list[str]:
    """The keys that a user's function is called with: all of [settings], and the training settings that it accepts."""
    if not callable(function):
        raise InputError(f"{reference} is not a function. An agent is `def train(task, record, **settings)`.")
    signature = inspect.signature(function)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    offered = [key for key in given if key in TRAIN_DEFAULTS and key != "agent" and OWN + key not in given]
    keys = [key for key in offered if takes_any or key in signature.parameters]
    keys += [key for key in given if key.startswith(OWN)]
    try:
        signature.bind("task", "record", **{key.removeprefix(OWN): given[key] for key in keys})
    except TypeError as error:
        raise InputError(
            f"{reference} cannot be called with a task, `record` and the study's [settings]: {error}. "
            f"It takes {signature}."
        ) from error
    return keys
