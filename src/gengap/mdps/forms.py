"""Bringing every form of an MDP's transitions, rewards and start to one checked form."""

from typing import Any

import numpy as np
from scipy import sparse

from gengap.errors import InputError, check_choice
from gengap.mdps.arrays import MAX_REWARD, Floats, Mask, check_size, frozen, numbers, some, state_mask
from gengap.mdps.rounding import rounding_of

ORDERS = ("state-first", "action-first")


def by_pair(transitions: Any, order: str | None) -> tuple[Any, str, bool]:
    """Transitions as [S, A] next states or [S * A, S] probabilities, their `order`, and whether that was assumed."""
    if order is not None:
        check_choice("order", order, ORDERS)
    listed = _is_sparse_list(transitions)
    if not listed and not sparse.issparse(transitions):
        transitions = numbers("transitions", transitions)
    shape = _shape(transitions)
    if len(shape) == 2 and 0 not in shape and order != "action-first":
        if sparse.issparse(transitions) and shape[0] % shape[1]:
            raise InputError(f"Sparse transitions have shape {shape}, but must be [S * A, S], with row s * A + a.")
        return transitions, "state-first", False
    fitting = [name for name, size in zip(ORDERS, shape, strict=False) if shape[2:] == (size,) and 0 not in shape]
    if not fitting or order not in (None, *fitting):
        raise InputError(
            f"transitions has shape {shape}{f' and order is {order!r}' if order else ''}, but it must be probabilities "
            "as [S, A, S] (state-first) or [A, S, S] (action-first), or [S, A] next states."
        )
    # Toolboxes list a sparse matrix for each action, so only a dense cube leaves any doubt.
    guessed = (
        not order and not listed and len(fitting) == 2 and not np.array_equal(transitions, transitions.swapaxes(0, 1))
    )
    order = order or fitting[-1 if listed else 0]
    return _rows_by_pair("transitions", transitions, order), order, guessed


def _is_sparse_list(value: Any) -> bool:
    is_list = isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    )
    return is_list and any(sparse.issparse(item) for item in value)


def _shape(value: Any) -> tuple[int, ...]:
    if not _is_sparse_list(value):
        return tuple(value.shape)
    shapes = {tuple(np.shape(item)) for item in value}
    if len(shapes) > 1:
        raise InputError(
            f"The list's matrices have the shapes {sorted(shapes)}. Give one [S, S] matrix for each action."
        )
    return len(value), *shapes.pop()


def _rows_by_pair(name: str, outcomes: Any, order: str) -> sparse.coo_array:
    """A number for each state, action and next state, in either order, as [S * A, S]."""
    outer, inner, n_states = _shape(outcomes)
    check_size(n_states, outer * inner // n_states)
    if isinstance(outcomes, np.ndarray) and outcomes.ndim == 3:
        first, second, following = np.nonzero(outcomes)
        values = outcomes[first, second, following]
    else:
        stacked = sparse.vstack([sparse.coo_array(matrix) for matrix in outcomes], format="coo")
        (first, second), following, values = np.divmod(stacked.row, inner), stacked.col, numbers(name, stacked.data)
    pair = first * inner + second if order == "state-first" else second * outer + first
    return sparse.coo_array((values.astype(np.float64), (pair, following)), shape=(outer * inner, n_states))


def size_of(transitions: Any) -> tuple[int, int]:
    """The numbers of states and actions, (S, A), of transitions in the form that `by_pair` returns."""
    rows, columns = transitions.shape
    return (columns, rows // columns) if sparse.issparse(transitions) else (rows, columns)


def transition_matrix(transitions: Any, terminal: Mask, n_actions: int) -> tuple[sparse.csr_array, float]:
    """The checked [S * A, S] matrix, and the `rounding_of` its entries.

    It is sorted, with no zeros or repeats stored, and with terminal states absorbing.
    """
    if sparse.issparse(transitions):
        matrix, rounding = _from_probabilities(transitions, terminal, n_actions)
    else:
        matrix, rounding = _from_next_states(transitions, terminal), 0.0
    for part in (matrix.data, matrix.indices, matrix.indptr):
        frozen(part)
    return matrix, rounding


def _from_probabilities(transitions: Any, terminal: Mask, n_actions: int) -> tuple[sparse.csr_array, float]:
    n_states, live, listed = len(terminal), np.repeat(~terminal, n_actions), transitions.tocoo()
    pair, following, probability = listed.row, listed.col, numbers("transitions", listed.data)
    kept = live[pair]
    pair, following, probability = pair[kept], following[kept], probability[kept].astype(np.float64)

    def place(index: int) -> str:
        return f"state {index // n_actions} and action {index % n_actions}"

    bad = np.flatnonzero(~np.isfinite(probability) | (probability < 0))
    if bad.size:
        raise InputError(
            f"A transition probability of {place(pair[bad[0]])} is {probability[bad[0]]}, but must be from 0 to 1."
        )
    rounding = rounding_of(probability)
    totals = np.bincount(pair, probability, minlength=len(live))
    bad = np.flatnonzero(live & (np.abs(totals - 1) > _sum_tolerance(rounding)))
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
    return matrix, rounding


def _from_next_states(transitions: np.ndarray, terminal: Mask) -> sparse.csr_array:
    n_states, n_actions = transitions.shape
    live = np.repeat(~terminal, n_actions)
    following = transitions.ravel()
    valid = (following >= 0) & (following < n_states) & (following == np.floor(following))
    bad = np.flatnonzero(live & ~valid)
    if bad.size:
        raise InputError(
            f"transitions[{bad[0] // n_actions}, {bad[0] % n_actions}] is {following[bad[0]]}, but an [S, A] array "
            f"holds next states, from 0 to {n_states - 1}. Give probabilities as [S, A, S]."
        )
    rows = np.arange(len(live) + 1, dtype=np.int32)
    following = np.where(live, following, rows[:-1] // n_actions).astype(np.int32)
    return sparse.csr_array((np.ones(len(live)), following, rows), shape=(len(live), n_states))


def _sum_tolerance(rounding: float) -> float:
    return max(1e-5, 2 * rounding)  # Wide enough for thirds typed to six decimals.


def _divisor(totals: Any) -> Any:
    # Sums that are off by rounding alone are left be, so that saving and loading an MDP changes no bit of it.
    return np.where(np.abs(totals - 1) > 1e-13, totals, 1.0)


def reward_table(rewards: Any, transitions: sparse.csr_array, terminal: Mask, order: str) -> tuple[Floats, float]:
    """The checked [S, A] expected rewards, zero in terminal states, and the `rounding_of` those given."""
    n_states, n_actions = shape = size_of(transitions)
    given = rewards if _is_sparse_list(rewards) else numbers("rewards", rewards)
    by_outcome = (*(shape if order == "state-first" else shape[::-1]), n_states)
    if _shape(given) == by_outcome:
        paid = _rows_by_pair("rewards", given, order).tocsr()[*transitions.nonzero()]
        table = np.add.reduceat(paid * transitions.data, transitions.indptr[:-1]).reshape(shape)
    elif _shape(given) == shape:
        table, paid = given, given[~terminal]
    else:
        raise InputError(
            f"rewards has shape {_shape(given)}, but the transitions have {n_states} states and {n_actions} actions, "
            f"so it must be {shape}, or {by_outcome} with a reward for each next state."
        )
    table = np.where(terminal[:, None], 0.0, np.ascontiguousarray(table, dtype=np.float64))
    bad = np.argwhere(~(np.abs(table) <= MAX_REWARD))
    if bad.size:
        state, action = bad[0]
        raise InputError(
            f"rewards[{state}, {action}] is {table[state, action]}, but rewards must be finite and within "
            f"±{MAX_REWARD:g}. To forbid an action, give it a large finite cost."
        )
    return frozen(table), rounding_of(paid)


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
    if not np.all(weights >= 0) or not abs(weights.sum() - 1) <= _sum_tolerance(rounding_of(weights)):
        raise InputError(
            f"The start probabilities sum to {weights.sum():.8g} and the least is {weights.min():.8g}, "
            "but they must sum to 1 with none below 0."
        )
    ended = np.flatnonzero(terminal & (weights > 0))
    if ended.size:
        raise InputError(f"start includes terminal {some(ended)}. Start where the agent can still act.")
    return frozen(weights / _divisor(weights.sum()))
