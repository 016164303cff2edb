"""The keys that a study file may set, and reading their values as they were meant."""

import inspect
import math
from contextlib import suppress
from dataclasses import fields
from typing import Any

from gengap.errors import InputError
from gengap.tasks import make_task
from gengap.training.settings import TrainSettings

# Every argument of make_task and train is a key, with no list to keep up to date here.
TASK_DEFAULTS: dict[str, Any] = {
    name: None if parameter.default is parameter.empty else parameter.default
    for name, parameter in inspect.signature(make_task).parameters.items()
    if name != "seed"
}
TRAIN_DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(TrainSettings)}
DEFAULTS = TASK_DEFAULTS | TRAIN_DEFAULTS
OWN = "settings."  # Marks the keywords of a user's agent.

_KINDS = {name: type(default) for name, default in DEFAULTS.items()} | {
    "gradient_steps": int,
    "online_episodes": int,
    "held_out_states": float,  # A share, where it is not a list.
    "held_out_actions": float,
    "seeds": int,
}


def as_meant(key: str, value: Any) -> Any:
    """`value` in the type that `key` takes, if it plainly means one: "0.001", "true", 1e4. Others are checked later."""
    _check_plain(key, value)
    kind = _KINDS.get(key)
    if key.startswith("held_out_") and isinstance(value, list):
        return [
            [_number(part, int) for part in item] if isinstance(item, list) else _number(item, int) for item in value
        ]
    if key.startswith("held_out_") and not isinstance(value, str):
        return value  # A bare 1 could be a state or a share. make_task says so.
    if kind in (int, float):
        return _number(value, kind)
    if kind is bool and isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip().lower(), value)
    return value.strip() if isinstance(value, str) and not key.startswith(OWN) else value


def _number(value: Any, kind: type) -> Any:
    number = value
    if isinstance(value, str):
        with suppress(ValueError):
            number = float(value)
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
