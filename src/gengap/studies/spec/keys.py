"""The keys that a study file may set, and reading their values as they were meant."""

import inspect
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from gengap.errors import InputError
from gengap.references import is_reference
from gengap.studies.spec.typography import plain
from gengap.tasks import make_task
from gengap.training.settings import TrainSettings

# Every argument of make_task and train is a key, and its annotation says how to read it: no list is kept here.
_TASK = {name: each for name, each in inspect.signature(make_task).parameters.items() if name != "seed"}
_TRAIN = dict(inspect.signature(TrainSettings).parameters)
TASK_DEFAULTS: dict[str, Any] = {
    name: None if each.default is each.empty else each.default for name, each in _TASK.items()
}
TRAIN_DEFAULTS: dict[str, Any] = {name: each.default for name, each in _TRAIN.items()}
DEFAULTS = TASK_DEFAULTS | TRAIN_DEFAULTS
# Keyword-only arguments have a column only in a study that gives them, so that adding one changes no older table.
OPTIONAL_KEYS = {name for name, each in (_TASK | _TRAIN).items() if each.kind is each.KEYWORD_ONLY}
OWN = "settings."  # Marks the keywords of a user's agent.
PATH_KEYS = ("task", "dataset")

_TYPES = {name: set(get_args(each.annotation) or [each.annotation]) for name, each in (_TASK | _TRAIN).items()}
_TYPES["seeds"] = {int}
_NAME = re.compile(r"[A-Za-z][\w-]+(?=:|$)")  # A bare word, or the one that starts a description: "maze:rows=9".


def takes_list(key: str) -> bool:
    """Whether a list can be one value of `key`, rather than a sweep in the wrong place."""
    is_scalar = _TYPES[key] <= {int, float, bool, str, type(None)}
    return not (is_scalar or isinstance(DEFAULTS[key], str) or key in (*PATH_KEYS, "loss"))


def as_meant(key: str, value: Any) -> Any:
    """`value` in the type that `key` takes, if it plainly means one: "0.001", "true", 1e4. Others are checked later."""
    _check_plain(key, value)
    if key.startswith(OWN):
        return value
    if key.startswith("held_out_"):
        if isinstance(value, list):
            return [
                [_number(part, int) for part in item] if isinstance(item, list) else _number(item, int)
                for item in value
            ]
        return _number(value, float) if isinstance(value, str) else value  # A bare 1 could be a state or a share.
    for kind in (float, int):
        if kind in _TYPES[key]:
            return _number(value, kind)
    if bool in _TYPES[key] and isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip().lower(), value)
    return value.strip() if isinstance(value, str) else value


def names_as_meant(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`given` with gengap's own names as it spells them. Files, code and what a user's agent gets stay as typed."""

    def spelt(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [spelt(key, item) for item in value]
        if isinstance(value, dict) and key == "dataset":
            return {name.lower(): item for name, item in value.items()}
        if not isinstance(value, str) or (
            key in PATH_KEYS and (os.path.exists(folder / value) or os.path.exists(value))
        ):
            return value
        text = plain(value).strip()
        if is_reference(text):
            return text
        return name[0].lower() + text[name.end() :] if (name := _NAME.match(text)) else value

    ours = [*TASK_DEFAULTS, "agent"] if is_reference(spelt("agent", given.get("agent"))) else DEFAULTS
    return {key: spelt(key, value) if key in ours else value for key, value in given.items()}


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
