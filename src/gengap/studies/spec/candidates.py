"""From one combination of a study's settings to exactly what is trained, by gengap's trainer or a user's function."""

import inspect
import sys
from typing import Any

from gengap.errors import InputError
from gengap.references import is_reference, resolve
from gengap.studies.spec.identity import candidate_id
from gengap.studies.spec.keys import LOG, LOG_KEYS, OWN, TASK_DEFAULTS, TRAIN_DEFAULTS, is_optional, part_of
from gengap.studies.spec.manifest import Call, Candidate
from gengap.studies.spec.user_code import UserCode
from gengap.tasks import Task
from gengap.training.recipes import ingredients, plan_recipe
from gengap.training.settings import PARTS, SETTINGS, TrainSettings
from gengap.version import METHOD_VERSION

# They change what an agent sees, but not the task's fingerprint.
_FORMAT_KEYS = ("observation_format", "observation_dtype", "channels")


def resolve_candidate(
    given: dict[str, Any], task: Task, code: UserCode, hashes: dict[str, str], columns: set[str]
) -> tuple[Candidate, set[str]]:
    """The candidate with the study file's settings `given`, and those of their keys that have an effect.

    `hashes` are those of the task's own code. An optional setting at its default is listed only if it is in `columns`.
    """
    fallback = None
    if is_reference(agent := given.get("agent", "")) and not _is_agent(agent, code):
        used = _keys_taken(agent, given)
        keywords = {key.removeprefix(OWN): given[key] for key in used if key not in LOG_KEYS}
        function, settings, identity = agent, {"agent": agent, **keywords}, {"agent": agent, "keywords": keywords}
        parts = [name for name in PARTS if not (is_optional(name) and OWN + name in given)]
    else:
        resolved, plain, given, used = _for_trainer(given, task)
        function, parts, keywords = None, list(PARTS), resolved.changed()
        settings, identity = resolved.as_dict() | {"recipe": given.get("recipe", "none")}, dict(keywords)
        settings = {key: settings[key] for key in settings if not is_optional(key) or key in {*columns, *keywords}}
        if plain is not None:
            fallback = identity["fallback"] = plain.changed()
            settings["fallback"] = True
        if resolved.optimizer is not None:
            # gengap 0.1 showed an optimizer transposed matrices, so its runs are not pooled with these.
            identity["optimizer_sees"] = "inputs by outputs"
    # Optax is gengap's own dependency, so it has no more part in an identity than JAX has.
    named = [
        value for name in parts if is_reference(value := settings.get(name, "")) and not value.startswith("optax:")
    ]
    hashes = hashes | {reference: code.hash(reference) for reference in named}
    added = {key: given[key] for key in used if key in LOG_KEYS or part_of(key)}
    log = {key.removeprefix(LOG): value for key, value in added.items() if key in LOG_KEYS}
    if is_reference(policy := log.get("policy", "")):
        hashes[policy] = code.hash(policy)
    arguments = {
        part: {key.removeprefix(f"{part}_"): value for key, value in added.items() if part_of(key) == part}
        for part in map(part_of, added)
        if part
    }
    for part, values in arguments.items():
        _check_arguments(part, settings[part], values)
    formats = {key: given[key] for key in _FORMAT_KEYS if given.get(key, TASK_DEFAULTS[key]) != TASK_DEFAULTS[key]}
    call = Call(function, keywords, log, arguments, uses_code=bool(hashes), fallback=fallback)
    candidate = Candidate(candidate_id(identity | added | formats, hashes, METHOD_VERSION), {}, settings | added, call)
    return candidate, {*used, "agent", *TASK_DEFAULTS}


def _is_agent(reference: str, code: UserCode) -> bool:
    """Whether it names an `Agent` for gengap's trainer. If so it has imported that class, and JAX with it."""
    code.hash(reference)
    found, base = resolve(reference), sys.modules.get("gengap.training.agents.base")
    return base is not None and issubclass(found if isinstance(found, type) else type(found), base.Agent)


def _for_trainer(
    given: dict[str, Any], task: Task
) -> tuple[TrainSettings, TrainSettings | None, dict[str, Any], list[str]]:
    """The trainer's settings, those to fall back on, `given` with the agent's default log, and the keys in effect."""
    for part in ("network", "transform", "loss"):
        if not isinstance(given.get(part, ""), str):
            raise InputError(f'{part} is {given[part]!r}, but it must be a name or "module:name".')
    has_log, recipe = any(key in LOG_KEYS for key in given), given.get("recipe", "none")
    keys = [key for key in given if key in SETTINGS and not (has_log and key == "random_episodes")]
    asked = TrainSettings(**{key: given[key] for key in keys})
    idle = asked.replace(**ingredients(task, asked, recipe)).idle(task)
    asked = TrainSettings(**{key: given[key] for key in keys if key not in idle})
    resolved, plain = plan_recipe(task, asked, recipe, given.get("fallback", True))
    given = {LOG + name: value for name, value in resolved.of_agent.log.items()} | given
    log = [key for key in given if key in LOG_KEYS]
    arguments = [key for key in given if part_of(key) and is_reference(getattr(resolved, part_of(key)))]
    of_recipe = ["recipe"] if recipe == "none" else ["recipe", "fallback"]
    return resolved, plain, given, [*asked.given, *of_recipe, *log, *arguments]


def _check_arguments(part: str, reference: str, arguments: dict[str, Any]) -> None:
    found = resolve(reference)
    try:
        signature = inspect.signature(found)
        (signature.bind if inspect.isclass(found) else signature.bind_partial)(**arguments)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{reference} cannot take {', '.join(f'{part}_{name}' for name in arguments)}: {error}. "
            f"Name a class or a function, and give each argument of it as {part}_NAME."
        ) from error


def _keys_taken(reference: str, given: dict[str, Any]) -> list[str]:
    """The keys that a user's function gets: all of [settings], and the training settings and log that it accepts."""
    if not callable(function := resolve(reference)):
        raise InputError(f"{reference} is not a function. An agent is `def train(task, record, **settings)`.")
    if shared := [key for key in given if OWN + key in given and key in (*TASK_DEFAULTS, *LOG_KEYS)]:
        raise InputError(f"{shared[0]} is both the study's and under [settings]. Rename your agent's keyword.")
    signature = inspect.signature(function)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    offered = [key for key in given if key in TRAIN_DEFAULTS and key != "agent" and OWN + key not in given]
    keys = [key for key in offered if takes_any or key in signature.parameters]
    keys += [key for key in given if key.startswith(OWN)]
    log = [key for key in given if key in LOG_KEYS and "experience" in signature.parameters]
    try:
        signature.bind(
            "task",
            "record",
            **dict.fromkeys(["experience" if key in log else key.removeprefix(OWN) for key in keys + log]),
        )
    except TypeError as error:
        raise InputError(
            f"{reference} cannot be called with a task, `record` and the study's [settings]: {error}. "
            f"It takes {signature}."
        ) from error
    return keys + log
