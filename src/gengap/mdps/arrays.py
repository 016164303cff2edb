"""Checking the arrays that describe an MDP, and bringing every form of them to one."""

import reprlib
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gengap.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
_Array = TypeVar("_Array", bound=np.ndarray)

MAX_STATES = 250_000
MAX_PAIRS = 2_000_000
MAX_OUTCOMES = 20_000_000  # Pairs times the most next states that any one pair has.
MAX_REWARD = 1e15
SUM_TOLERANCE = 1e-5  # Wide enough for float32, and for thirds typed to six decimals.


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
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a rectangular array. Give every row the same length.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} is {reprlib.repr(value)}, but it must hold real numbers only.")
    return array


def whole_numbers(name: str, value: Any) -> Ints:
    """`value` as an integer array. 3.0 passes, as files often store it so; 3.5 and True do not."""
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


def transition_shape(transitions: Any) -> tuple[int, int]:
    """(S, A) of [S, A, S] probabilities, [S, A] next states or a sparse [S * A, S] matrix."""
    shape = transitions.shape
    if sparse.issparse(transitions):
        if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
            raise InputError(f"Sparse transitions have shape {shape}, but must be [S * A, S], with row s * A + a.")
        return shape[1], shape[0] // shape[1]
    if len(shape) not in (2, 3) or 0 in shape or (len(shape) == 3 and shape[0] != shape[2]):
        action_first = len(shape) == 3 and shape[1] == shape[2]
        raise InputError(
            f"transitions has shape {shape}, but it must be [S, A, S] probabilities or [S, A] next states."
            + (" If yours is [A, S, S], pass transitions.transpose(1, 0, 2)." if action_first else "")
        )
    return shape[0], shape[1]


def transition_matrix(transitions: Any, terminal: Mask, n_actions: int) -> sparse.csr_array:
    """The checked [S * A, S] matrix: sorted, with no zeros or repeats stored, and with terminal states absorbing."""
    n_states = len(terminal)
    live = np.repeat(~terminal, n_actions)
    pair, following, probability = _entries(transitions, live, n_actions)
    kept = live[pair]
    pair, following, probability = pair[kept], following[kept], probability[kept].astype(np.float64)

    def place(index: int) -> str:
        return f"state {index // n_actions} and action {index % n_actions}"

    bad = np.flatnonzero(~np.isfinite(probability) | (probability < 0))
    if bad.size:
        raise InputError(
            f"A transition probability of {place(pair[bad[0]])} is {probability[bad[0]]}, but must be from 0 to 1."
        )
    totals = np.bincount(pair, probability, minlength=len(live))
    bad = np.flatnonzero(live & (np.abs(totals - 1) > SUM_TOLERANCE))
    if bad.size:
        raise InputError(
            f"The transition probabilities of {place(bad[0])} sum to {totals[bad[0]]:.8g}, but must sum to 1. "
            "Normalize them, or list the state as terminal."
        )
    ended = np.flatnonzero(~live)
    matrix = sparse.csr_array(
        (
            np.concatenate([probability / _divisor(totals)[pair], np.ones(len(ended))]),
            (
                np.concatenate([pair, ended]).astype(np.int32),
                np.concatenate([following, ended // n_actions]).astype(np.int32),
            ),
        ),
        shape=(len(live), n_states),
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    check_size(n_states, n_actions, int(np.diff(matrix.indptr).max()))
    for part in (matrix.data, matrix.indices, matrix.indptr):
        frozen(part)
    return matrix


def _entries(transitions: Any, live: Mask, n_actions: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(pair, next state, probability) of every outcome."""
    n_states = len(live) // n_actions
    if sparse.issparse(transitions):
        listed = transitions.tocoo()
        return listed.row, listed.col, numbers("transitions", listed.data)
    if transitions.ndim == 3:
        flat = transitions.reshape(len(live), n_states)
        pair, following = np.nonzero(flat)
        return pair, following, flat[pair, following]
    following = transitions.ravel()
    valid = (following >= 0) & (following < n_states) & (following == np.floor(following))
    bad = np.flatnonzero(live & ~valid)
    if bad.size:
        raise InputError(
            f"transitions[{bad[0] // n_actions}, {bad[0] % n_actions}] is {following[bad[0]]}, but an [S, A] array "
            f"holds next states, from 0 to {n_states - 1}. Give probabilities as [S, A, S]."
        )
    return np.arange(len(live)), np.where(live, following, 0).astype(np.int64), np.ones(len(live))


def _divisor(totals: Any) -> Any:
    # Sums that are off by rounding alone are left be, so that saving and loading an MDP changes no bit of it.
    return np.where(np.abs(totals - 1) > 1e-13, totals, 1.0)


def reward_table(rewards: Any, terminal: Mask, n_actions: int) -> Floats:
    """The checked [S, A] rewards, zero in terminal states."""
    table = numbers("rewards", rewards)
    if table.shape != (len(terminal), n_actions):
        raise InputError(
            f"rewards has shape {table.shape}, but the transitions have {len(terminal)} states and {n_actions} "
            f"actions, so it must be {(len(terminal), n_actions)}."
            + (" For [S, A, S] rewards, pass (transitions * rewards).sum(axis=2)." if table.ndim == 3 else "")
        )
    table = np.where(terminal[:, None], 0.0, np.ascontiguousarray(table, dtype=np.float64))
    bad = np.argwhere(~(np.abs(table) <= MAX_REWARD))
    if bad.size:
        state, action = bad[0]
        raise InputError(
            f"rewards[{state}, {action}] is {table[state, action]}, but rewards must be finite and within "
            f"±{MAX_REWARD:g}. To forbid an action, give it a large finite cost."
        )
    return frozen(table)


def start_distribution(start: Any, terminal: Mask) -> Floats:
    """A state or [S] probabilities, as checked [S] probabilities."""
    given = numbers("start", start)
    if given.ndim == 0:
        weights = state_mask("start", given, len(terminal)).astype(np.float64)
    elif given.shape == terminal.shape:
        weights = given.astype(np.float64)
    else:
        raise InputError(
            f"start has shape {given.shape}, but it must be one state, or a probability for each of the "
            f"{len(terminal)} states."
        )
    if not np.all(weights >= 0) or not abs(weights.sum() - 1) <= SUM_TOLERANCE:
        raise InputError(
            f"The start probabilities sum to {weights.sum():.8g} and the least is {weights.min():.8g}, "
            "but they must sum to 1 with none below 0."
        )
    ended = np.flatnonzero(terminal & (weights > 0))
    if ended.size:
        raise InputError(f"start includes terminal {some(ended)}. Start where the agent can still act.")
    return frozen(weights / _divisor(weights.sum()))
