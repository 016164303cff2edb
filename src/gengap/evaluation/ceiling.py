"""The best score that any function of the observation can have, where states look alike."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import agents
from gengap.evaluation.axes import ROWS, SHOWN, ScoreCell
from gengap.evaluation.plan import GradedObservations, list_observations, made_of, observations_of
from gengap.evaluation.table import NotMeasuredError, ScoreTable
from gengap.mdps.arrays import Floats, Mask
from gengap.tasks import Task

_MOST_SUBSETS = 20_000  # Of actions, that the search for the best ranking may have to visit.
_FREE_CHOICE = 'Not measured: states that look alike allow different actions here, {}. Use actions="all".'

Looks = NDArray[np.intp]  # [n]: equal numbers for equal observations.


def ceiling(table: ScoreTable, criterion: str, cell: ScoreCell, weights: str | Floats) -> float:
    """The best `table.score` with these arguments. Such a function answers once for all observations of one look."""
    if criterion == "critic_mse":
        raise NotMeasuredError("Not measured: a critic's target depends on its policy, so critic_mse has no ceiling.")
    plan, truth, row = table.plan, table.task.truth, ROWS[cell.row]
    scored = ~np.isnan(table.state_scores(criterion, cell))
    shares = np.zeros(len(scored))
    shares[scored] = table.shares(criterion, cell, weights, scored)
    graded, looks = _observations(table, cell.split)
    kept = shares[graded.states] > 0
    states, looks = graded.states[kept], looks[kept]
    weight = (shares[states] / np.bincount(states)[states] / shares.sum())[:, None]  # [n, 1], summing to 1.

    pairs = plan.row_pairs[row.name][states]
    if criterion == "q_mse":
        return _spread(truth.q_star[states], weight * _each_alike(pairs), looks)
    is_restricted = row.restricted and table.ranks_actions and criterion != "false_choice"
    allowed = plan.choices[states] | (not is_restricted)
    if criterion == "value_mse":
        if _differ_in_choices(allowed, looks).any():
            raise NotMeasuredError(_FREE_CHOICE.format("so their best values have no closed form"))
        return _spread(truth.v_star[states, None], weight, looks)
    if criterion == "accuracy":
        return 1 - _least_cost(weight * ~truth.optimal[states], allowed, looks)
    costs = plan.regrets[states] if criterion == "regret" else _each_alike(pairs & ~truth.optimal[states])
    return _least_cost(weight * costs, allowed, looks)


def _spread(targets: Floats, weights: Floats, looks: Looks) -> float:
    """The least weighted squared error of one answer for each look and column: that of the weighted mean."""
    targets = targets - targets[_representatives(looks)]  # So that equal targets leave exactly no error.
    totals = _sums(weights, looks)
    means = _sums(weights * targets, looks) / np.where(totals > 0, totals, 1)
    return float((weights * (targets - means[looks]) ** 2).sum())


def _least_cost(costs: Floats, allowed: Mask, looks: Looks) -> float:
    """The least total of `costs`, [n, A], when each look ranks the actions and takes the first that is `allowed`."""
    mixed = _differ_in_choices(allowed, looks)
    total = _sums(np.where(allowed, costs, np.inf)[~mixed], looks[~mixed]).min(axis=1).sum()
    if not mixed.any():
        return float(total)
    costs, allowed, looks = costs[mixed], allowed[mixed], np.unique(looks[mixed], return_inverse=True)[1]
    n_looks, forbidden = looks.max() + 1, (~np.unique(allowed, axis=0)).sum(axis=1)
    if min(2 ** allowed.shape[1], sum(2**count for count in forbidden.tolist())) > _MOST_SUBSETS:
        raise NotMeasuredError(_FREE_CHOICE.format("and there are too many rankings to try"))

    @cache
    def after(ranked: frozenset[int]) -> Floats:
        """By look: the least cost of the observations that allow none of the actions `ranked` so far."""
        left = ~allowed[:, list(ranked)].any(axis=1)
        options = [
            np.bincount(looks, costs[:, action] * (left & allowed[:, action]), n_looks) + after(ranked | {action})
            for action in np.flatnonzero(allowed[left].any(axis=0)).tolist()
        ]
        return np.min(options, axis=0) if options else np.zeros(n_looks)

    return float(total + after(frozenset()).sum())


def _differ_in_choices(allowed: Mask, looks: Looks) -> Mask:
    """[n]: whether some observation of the same look allows other actions."""
    return np.isin(looks, looks[(allowed != allowed[_representatives(looks)]).any(axis=1)])


def _representatives(looks: Looks) -> NDArray[np.intp]:
    """[n]: the place of one observation of the same look."""
    places = np.zeros(looks.max() + 1, dtype=np.intp)
    places[looks] = np.arange(len(looks))
    return places[looks]


def _sums(values: Floats, looks: Looks) -> Floats:
    """[n, A] to [looks, A]."""
    return np.stack([np.bincount(looks, column) for column in values.T], axis=1)


def _each_alike(actions: Mask) -> Floats:
    return np.asarray(actions / actions.sum(axis=1, keepdims=True))


def _observations(table: ScoreTable, column: str) -> tuple[GradedObservations, Looks]:
    """The graded observations of a column, and their looks."""
    task, plan = table.task, table.plan
    if (name := table.shift_of(column)) is not None:
        try:
            task = task.shifted(table.shifts[name] or name)
        except InputError as error:
            raise NotMeasuredError(f"Not measured: a stored result keeps no images of {name}. Grade again.") from error
        graded = list_observations(task, "test", plan.graded_states)
        return graded, _numbered(agents.batches(task, "test", graded.rows))
    split = column if column != SHOWN and task.has_observation_gap else "train"
    graded = observations_of(task, split)
    if split not in plan.looks:
        plan.looks[split] = _looks(task, split, graded)
    kept = made_of(task, table.shown) if column == SHOWN and table.shown is not None else slice(None)
    return graded[kept], plan.looks[split][kept]


def _looks(task: Task, split: str, graded: GradedObservations) -> Looks:
    model = task.observation_model
    if task.levels is not None and not task.has_observation_gap:
        return task.levels.frame_of[graded.states].astype(np.intp)
    if model.joins_frames and model.row_size > 1:  # There are far fewer frames than combinations of them.
        used, places = np.unique(graded.rows, return_inverse=True)
        frames = _numbered(agents.batches(task, split, np.repeat(used[:, None], model.row_size, axis=1)))
        return _numbered([frames[places.reshape(graded.rows.shape)]])
    return _numbered(agents.batches(task, split, graded.rows))


def _numbered(batches: Iterable[NDArray[Any]]) -> Looks:
    """The looks of the arrays in `batches`, by a 64-bit hash of their bytes. Adding 0 turns -0.0 into 0.0."""
    hashes = [np.fromiter((hash(each.tobytes()) for each in batch + 0), np.int64) for batch in batches]
    # In order of appearance, since the hashes differ between processes, and the order of a sum moves its last bits.
    _, first, looks = np.unique(np.concatenate(hashes), return_index=True, return_inverse=True)
    return first[looks]
