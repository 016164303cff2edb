"""Turning a state, whatever it is made of, into a value that can be compared and hashed."""

from collections import deque
from collections.abc import Hashable, Mapping, Set
from enum import Enum
from typing import Any

import numpy as np

from gengap.errors import InputError

_ATOMS = (bool, int, float, str, bytes, type(None), np.generic, Enum, type)


def state_key(value: Any) -> Hashable:
    """Equal for equal states, and safe to keep if the state changes later. An object counts by its attributes."""
    try:
        return _key(value)
    except RecursionError:
        raise InputError(
            f"The state is a {type(value).__name__} that refers to itself. Give plain values, such as a tuple."
        ) from None


def _key(value: Any) -> Hashable:
    if isinstance(value, _ATOMS):
        return value
    if isinstance(value, tuple | list | deque):
        return tuple([_key(part) for part in value])
    if isinstance(value, Set):
        return frozenset(value)
    if isinstance(value, Mapping):
        return frozenset([(name, _key(part)) for name, part in value.items()])
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        # A position is often a tuple at the reset and an array afterwards, so small arrays count as tuples.
        return _key(array.tolist()) if array.size <= 8 or array.dtype.hasobject else (array.shape, array.tobytes())
    if fields := fields_of(value):
        return type(value).__name__, _key(fields)
    return value if isinstance(value, Hashable) else repr(value)


def fields_of(value: Any) -> dict[str, Any]:
    """The named parts of a dictionary, a tuple or an object. A plain tuple's are named by their positions."""
    if isinstance(value, _ATOMS) or hasattr(value, "__array__") or callable(value):
        return {}
    if isinstance(value, Mapping):
        return {str(name): part for name, part in value.items()}
    if isinstance(value, tuple | list):
        return dict(zip(getattr(value, "_fields", map(str, range(len(value)))), value, strict=True))
    slots = [name for name in getattr(value, "__slots__", ()) if hasattr(value, name)]
    return {name: getattr(value, name) for name in slots} | getattr(value, "__dict__", {})
