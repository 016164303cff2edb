"""The limits on an MDP's size, and checks of the arrays that users give."""

import reprlib
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, plain_scalar

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
_Array = TypeVar("_Array", bound=np.ndarray)

MAX_STATES = 1_000_000
MAX_PAIRS = 8_000_000
MAX_OUTCOMES = 20_000_000  # Pairs times the most next states that any one pair has.
MAX_REWARD = 1e15


def frozen(array: _Array) -> _Array:
    """`array`, made read-only: solutions and fingerprints are cached, so what they stand on must not move."""
    array.setflags(write=False)
    return array


def check_size(n_states: int, n_actions: int, branching: int = 1) -> None:
    """Refuse an MDP past the size limits. Call it before allocating anything of that size."""
    pairs = n_states * n_actions
    for count, limit, noun in [
        (n_states, MAX_STATES, "states"),
        (pairs, MAX_PAIRS, "state-action pairs"),
        (pairs * branching, MAX_OUTCOMES, f"outcomes ({pairs:,} pairs, each with room for {branching:,} next states)"),
    ]:
        if count > limit:
            raise InputError(f"The MDP has {count:,} {noun}, but the limit is {limit:,}. Use a smaller MDP.")


def numbers(name: str, value: Any) -> np.ndarray:
    """`value` as an array of real numbers."""
    try:
        array = np.asarray(value.tolist() if isinstance(value, np.ndarray) and value.dtype == object else value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a rectangular array. Give every row the same length.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} is {reprlib.repr(value)}, but it must hold real numbers only.")
    return array


def whole_numbers(name: str, value: Any) -> Ints:
    """`value` as an integer array. 3.0 passes, as files often store it so; 3.5 and True do not."""
    value = plain_scalar(value)
    if isinstance(value, Iterable) and not isinstance(value, np.ndarray | str | bytes | dict):
        value = list(value)
    array = numbers(name, value)
    if array.dtype.kind == "b" or not np.all((np.abs(array.astype(float)) < 2.0**53) & (array == np.floor(array))):
        raise InputError(f"{name} is {reprlib.repr(value)}, but it must hold whole numbers.")
    return array.astype(np.int64)


def state_mask(name: str, states: Any, n_states: int) -> Mask:
    """A list of state numbers, or a boolean [S] array, as a boolean [S] array."""
    if isinstance(states, np.ndarray | list | tuple):
        array = numbers(name, states)
        if array.dtype.kind == "b" and array.shape == (n_states,):
            return array.copy()
    listed = whole_numbers(name, () if states is None else states)
    if listed.ndim > 1:
        raise InputError(
            f"{name} has shape {listed.shape}, but it must be a flat list of state numbers. "
            "In a grid, the cell (row, column) is state row * columns + column."
        )
    if listed.shape == (n_states,) and n_states > 2 and np.isin(listed, (0, 1)).all():
        raise InputError(
            f"{name} has a 0 or a 1 for each state, which could be flags or state numbers. "
            "Give a boolean array, or list the states' numbers once each."
        )
    outside = listed[(listed < 0) | (listed >= n_states)]
    if outside.size:
        raise InputError(f"{name} names state {outside[0]}, but the states are 0 to {n_states - 1}.")
    mask = np.zeros(n_states, dtype=bool)
    mask[listed] = True
    return mask


def some(items: Iterable[object], noun: str = "state") -> str:
    """The first few of `items`, for a message: "state 3" or "states 3, 4, 5, 6, 7 and 12 more"."""
    listed = [str(item) for item in items]
    more = f" and {len(listed) - 5:,} more" if len(listed) > 5 else ""
    return f"{noun}{'s' * (len(listed) > 1)} {', '.join(listed[:5])}{more}"
