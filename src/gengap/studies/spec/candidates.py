"""From one combination of a study's settings to exactly what is trained, for built-in agents and for users' own."""

import inspect
from typing import Any

from gengap.errors import InputError
from gengap.references import is_reference, resolve
from gengap.studies.spec.identity import candidate_id
from gengap.studies.spec.keys import OWN, TASK_DEFAULTS, TRAIN_DEFAULTS
from gengap.studies.spec.user_code import UserCode
from gengap.tasks import Task
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION

# They change what an agent sees, but not the task's fingerprint.
_FORMAT_KEYS = ("observation_format", "observation_dtype")


def resolve_candidate(given: dict[str, Any], task: Task, code: UserCode) -> tuple[str, dict[str, Any], set[str]]:
    """The id and the resolved settings of the study file's settings `given`, and those of its keys that have an effect.

    The settings of a user's agent are "agent" and the keywords that it is called with.
    """
    if is_reference(agent := given.get("agent", "")):
        used = _keys_taken(agent, code, given)
        keywords = {key.removeprefix(OWN): given[key] for key in used}
        settings, identity = {"agent": agent, **keywords}, {"agent": agent, "keywords": keywords}
    else:
        for part in ("network", "transform", "loss"):
            if not isinstance(given.get(part, ""), str):
                raise InputError(f'{part} is {given[part]!r}, but it must be a name or "module:name".')
        resolved = TrainSettings(**{key: given[key] for key in given if key in TRAIN_DEFAULTS}).resolved(task)
        settings, identity = resolved.as_dict(), resolved.changed()
        used = [key for key in given if key in TRAIN_DEFAULTS and key not in resolved.unused()]
    references = [value for key, value in settings.items() if key in TRAIN_DEFAULTS and is_reference(value)]
    hashes = {reference: code.hash(reference) for reference in references}
    formats = {key: given[key] for key in _FORMAT_KEYS if given.get(key, TASK_DEFAULTS[key]) != TASK_DEFAULTS[key]}
    return candidate_id(identity | formats, hashes, METHOD_VERSION), settings, {*used, "agent", *TASK_DEFAULTS}


def _keys_taken(reference: str, code: UserCode, given: dict[str, Any]) -> list[str]:
    """The keys that a user's function is called with: all of [settings], and the training settings that it accepts."""
    code.hash(reference)
    if not callable(function := resolve(reference)):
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
