"""The keys that a study file may set, and reading their values as they were meant."""

import inspect
import math
import os
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from gengap.errors import InputError
from gengap.levels.environments import gymnasium_id
from gengap.references import is_reference
from gengap.studies.spec.typography import plain
from gengap.tasks import Task, make_task
from gengap.training.settings import DEFAULTS, PARTS, SETTINGS

OWN = "settings."  # Marks the keywords of a user's agent.
LOG = "log_"  # Marks the arguments of `Task.collect`.
SEED = "{seed}"  # Stands for each run's seed in the name of a task or a dataset.
SAME = "same_for_every_seed"
PATH_KEYS = ("task", "dataset", "observations")
OUTPUT_KEYS = ("shifts", "test_sets", "keep_weights")  # They change what is stored of a run, but not what it learns.

# Every argument of make_task and collect is a key, and its annotation says how to read it. So is each training setting.
_TASK = {name: each for name, each in inspect.signature(make_task).parameters.items() if name != "seed"}
_LOG = {LOG + name: each for name, each in inspect.signature(Task.collect).parameters.items() if name != "self"}
_ARGUMENTS = _TASK | _LOG
TASK_DEFAULTS: dict[str, Any] = {name: each.default for name, each in _TASK.items()} | {SAME: None}
TRAIN_DEFAULTS: dict[str, Any] = DEFAULTS | {"recipe": "none", "fallback": True}
LOG_KEYS = tuple(_LOG)
KEYS = (*TASK_DEFAULTS, *TRAIN_DEFAULTS, *LOG_KEYS, *OUTPUT_KEYS)

# The settings that have a column in the results of every study.
_ALWAYS = {
    *("task", "dataset", "images_per_class", "corruption", "held_out_states", "held_out_actions", "labels"),
    *("allow_unsound", "observation_format", "observation_dtype", "agent", "regime", "learning_rate", "l2", "dropout"),
    *("gradient_steps", "online_episodes", "quantiles", "bins", "batch_size", "target_update_steps", "epsilon"),
    *("random_episodes", "replay_episodes", "checkpoints", "double", "cql", "layer_norm", "weight_decay", "depth"),
    *("width", "network", "transform", "loss"),
}
_TYPES = {name: {*get_args(each.annotation), each.annotation, type(each.default)} for name, each in _ARGUMENTS.items()}
_TYPES |= {name: {setting.kind} for name, setting in SETTINGS.items()}
_TYPES |= {"seeds": {int}, "keep_weights": {bool}, "fallback": {bool}}
_NAME = re.compile(r"[A-Za-z][\w-]+(?=:|$)")  # A bare word, or the one that starts a description: "maze:rows=9".


def is_optional(key: str) -> bool:
    """Whether `key` has a column only in a study that uses it, and gives way to an agent's keyword of that name."""
    return key not in _ALWAYS


def part_of(key: str) -> str:
    """The part whose own argument `key` gives, as loss_weight gives the loss its `weight`; else nothing."""
    return next((part for part in PARTS if key.startswith(f"{part}_") and key not in KEYS), "")


def takes_list(key: str) -> bool:
    """Whether a list can be one value of `key`, rather than a sweep in the wrong place."""
    return (
        key.startswith("held_out_")
        or key.endswith("levels")
        or key in ("labels", "goal", "action_words", "shifts", "test_sets", SAME)
        or key not in KEYS
    )


def as_meant(key: str, value: Any) -> Any:
    """`value` in the type that `key` takes, if it plainly means one: "0.001", "true", 1e4. Others are checked later."""
    _check_plain(key, value)
    if key.startswith(OWN) or part_of(key):
        return value
    if key.startswith("held_out_") or key.endswith("levels"):
        if isinstance(value, list):
            return [
                [_number(part, int) for part in item] if isinstance(item, list) else _number(item, int)
                for item in value
            ]
        if key.endswith("levels"):
            return _number(value, int)
        return _number(value, float) if isinstance(value, str) else value  # A bare 1 could be a state or a share.
    for kind in (float, int):
        if kind in _TYPES.get(key, ()):
            return _number(value, kind)
    if bool in _TYPES.get(key, ()) and isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip().lower(), value)
    return value.strip() if isinstance(value, str) else value


def names_as_meant(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`given` with gengap's own names as it spells them. Files, code and what a user's agent gets stay as typed."""

    def named(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [named(key, item) for item in value]
        if isinstance(value, dict) and key == "dataset":
            return {name.lower(): item for name, item in value.items()}
        if not isinstance(value, str) or (
            key in PATH_KEYS and (os.path.exists(folder / value) or os.path.exists(value))
        ):
            return value
        text = plain(value).strip()
        if is_reference(text) or (key == "task" and gymnasium_id(text) == text.partition(",")[0]):
            return text
        return name[0].lower() + text[name.end() :] if (name := _NAME.match(text)) else value

    is_users = is_reference(named("agent", given.get("agent")))
    ours = [key for key in KEYS if key != "shifts" and (key == "agent" or not is_users or key not in TRAIN_DEFAULTS)]
    return {key: named(key, value) if key in ours else value for key, value in given.items()}


def spelt(key: str) -> str:
    """A key as gengap spells it: Learning-Rate is learning_rate."""
    return re.sub("[- ]", "_", key.lower())


def as_text(key: str, value: Any, may_be_empty: bool = False) -> str:
    """`value` without the spaces around it, if it is text."""
    if not isinstance(value, str) or not (may_be_empty or value.strip()):
        raise InputError(f"{key} is {value!r}, but it must be some text, in quotes.")
    return unicodedata.normalize("NFC", value.strip())  # macOS spells a file name's accents as separate characters.


def _number(value: Any, kind: type) -> Any:
    number = value
    if isinstance(value, str):
        with suppress(ValueError):
            number = float(plain(value))
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < 2**63:
        return value
    if kind is float:
        return float(number) + 0.0  # Adding zero turns -0.0 into 0.0.
    if isinstance(value, str) and "." in value and len(value.strip().partition(".")[2]) == 3:
        return value  # "10.000" is ten, or ten thousand.
    return int(number) if number == int(number) else number


def _check_plain(key: str, value: Any) -> None:
    if isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _check_plain(key, item)
    elif not isinstance(value, str | int | float) or (isinstance(value, float) and not math.isfinite(value)):
        raise InputError(f"{key} holds {value}, but a setting must be text, a finite number, true or false.")
