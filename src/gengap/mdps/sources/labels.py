"""Which classes of image each state shows."""

from typing import Any

import numpy as np

from gengap.errors import InputError, check_choice, check_count
from gengap.mdps.arrays import Ints, frozen, whole_numbers
from gengap.mdps.tabular import TabularMDP

MAX_LABELS = 32


def state_labels(mdp: TabularMDP, labels: Any, n_classes: int) -> Ints:
    """[S, K]: the class of each of the K images that a state shows.

    `labels` is "digits" or None (the state's number, written in base `n_classes`), "coordinates" (a cell's row, then
    its column, each written so), or an [S] or [S, K] array. A terminal state shows nothing, so its labels are not
    checked; those out of range become 0.
    """
    check_count("The number of classes", n_classes, minimum=2)
    if labels is None or isinstance(labels, str):
        table = _by_rule(mdp, "digits" if labels is None else labels, n_classes)
    else:
        table = whole_numbers("labels", labels)
    if table.ndim == 1:
        table = table[:, None]
    if table.ndim != 2 or len(table) != mdp.n_states or not 1 <= table.shape[1] <= MAX_LABELS:
        raise InputError(
            f"labels has shape {table.shape}, but it needs a row for each of the {mdp.n_states} states, terminal ones "
            f"included, of 1 to {MAX_LABELS} classes each."
        )
    outside = (table < 0) | (table >= n_classes)
    bad = np.argwhere(outside & ~mdp.terminal[:, None])
    if bad.size:
        raise InputError(
            f"State {bad[0, 0]} shows class {table[tuple(bad[0])]}, but the dataset has only {n_classes} classes, "
            f'0 to {n_classes - 1}. Use a dataset with more classes, or labels="digits", which needs only two.'
        )
    _refuse_twins(table, np.flatnonzero(~mdp.terminal))
    return frozen(np.where(outside, 0, table))


def _by_rule(mdp: TabularMDP, rule: str, base: int) -> Ints:
    states = np.arange(mdp.n_states)
    if check_choice("labels", rule, ["digits", "coordinates"]) == "digits":
        parts = [states]
    elif mdp.grid is None:
        raise InputError('labels is "coordinates", but this MDP is not a grid. Use "digits", or give an [S, K] array.')
    else:
        parts = list(np.divmod(states, mdp.grid.shape[1]))
    return np.hstack([_digits(part, base, int(part[~mdp.terminal].max())) for part in parts])


def _digits(values: Ints, base: int, largest: int) -> Ints:
    """[n, K]: `values` in `base`, most significant digit first, with just enough digits for `largest`."""
    width = 1
    while base**width <= largest:
        width += 1
    return values[:, None] // base ** np.arange(width - 1, -1, -1) % base


def _refuse_twins(table: Ints, states: Ints) -> None:
    ordered = states[np.lexsort(table[states].T)]
    twins = np.flatnonzero((table[ordered[1:]] == table[ordered[:-1]]).all(axis=1))
    if twins.size:
        first, second = ordered[twins[0] : twins[0] + 2]
        raise InputError(
            f"States {first} and {second} both have the labels {table[first].tolist()}, so no agent could tell them "
            'apart. Give each state labels of its own, or use labels="digits".'
        )
