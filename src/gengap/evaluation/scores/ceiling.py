"""The best score that any function of the observation can have, where states look alike."""

from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.function import batches
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.scores.axes import GROUPS, SHOWN, ScoreCell
from gengap.evaluation.scores.plan import Appearances, GradedObservations, list_observations, made_of, observations_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.mdps.arrays import Floats, Mask
from gengap.observations import FixedObservations, LabelledImages
from gengap.tasks import Task

_MOST_SUBSETS = 20_000  # Of actions, that the search for the best ranking may have to visit.
_MIXER = 6364136223846793005  # An odd 64-bit number, by which hashes are chained.
_FREE_CHOICE = 'Not measured: states that look alike allow different actions here, {}. Use actions="all".'

Looks = NDArray[np.intp]  # [n]: equal numbers for equal observations.


def ceiling(table: ScoreTable, criterion: str, cell: ScoreCell, weights: str | Floats) -> float:
    """The best `table.score` with these arguments. Equal observations (one *look*) must get the same answer."""
    table.check_was_asked("a ceiling")
    if criterion == "critic_mse":
        raise NotMeasuredError("Not measured: a critic's target depends on its policy, so critic_mse has no ceiling.")
    plan, truth, group = table.plan, table.task.truth, GROUPS[cell.group]
    scored = ~np.isnan(table.state_scores(criterion, cell))
    shares = np.zeros(len(scored))
    shares[scored] = table.shares(criterion, cell, weights, scored)
    states, looks, chances = _appearances(table, cell.split)
    kept = shares[states] > 0
    states, looks, chances = states[kept], looks[kept], chances[kept]
    weight = (shares[states] * chances / shares.sum())[:, None]  # [n, 1], summing to 1.

    pairs = plan.group_pairs[group.name][states]
    if criterion == "q_mse":
        return _spread(truth.q_star[states], weight * _each_alike(pairs), looks)
    is_restricted = group.restricted and table.ranks_actions and criterion != "false_choice"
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


def _appearances(table: ScoreTable, column: str) -> Appearances:
    """How the states look in a column."""
    task, plan = table.task, table.plan
    if (name := table.shift_of(column)) is not None:
        try:
            task = task.shifted(table.shifts[name] or name)
        except InputError as error:
            raise NotMeasuredError(f"Not measured: a stored result keeps no images of {name}. Grade again.") from error
        graded = list_observations(task, "test", plan.graded_states)
        return _grouped(graded.states, _hashed(task, "test", graded.rows))
    if column == SHOWN and table.shown is not None:
        graded = observations_of(task, "train")[made_of(task, table.shown)]
        return _grouped(graded.states, _keys(task, "train", graded))
    split = column if task.has_observation_gap else "train"
    if split not in plan.appearances:
        graded = observations_of(task, split)
        plan.appearances[split] = _grouped(graded.states, _keys(task, split, graded))
    return plan.appearances[split]


def _grouped(states: NDArray[np.intp], keys: NDArray[np.integer]) -> Appearances:
    """Observations with equal `keys` are one look. All those that a state has to itself may be taken for one too."""
    # Looks are numbered by place, since hashes differ between processes, and the order of a sum moves its last bits.
    looks, is_shared = _representatives(np.unique(keys, return_inverse=True)[1]), np.zeros(len(states), dtype=bool)
    is_shared[looks[states != states[looks]]] = True
    shared, own = is_shared[looks], np.bincount(states[~is_shared[looks]])
    owners = np.flatnonzero(own)
    listed = np.concatenate([states[shared], owners])
    looks = np.unique(np.concatenate([looks[shared], len(states) + owners]), return_inverse=True)[1]
    return Appearances(
        listed, looks, np.concatenate([np.ones(shared.sum()), own[owners]]) / np.bincount(states)[listed]
    )


def _keys(task: Task, split: str, graded: GradedObservations) -> NDArray[np.integer]:
    """[n]: equal numbers for equal observations."""
    model = task.observation_model
    if isinstance(model, FixedObservations) and not model.is_shifted:
        return graded.rows[:, 0]
    if not model.joins_frames:
        return _hashed(task, split, graded.rows)
    # There are far fewer frames than combinations of them.
    used, frames = np.flatnonzero(np.bincount(graded.rows.ravel())), np.arange(model.n_frames(split), dtype=np.int64)
    if type(model) is not LabelledImages:  # A dataset holds no image twice.
        frames[used] = _hashed(task, split, np.repeat(used[:, None], model.row_size, axis=1))
    return reduce(lambda keys, column: keys * _MIXER + frames[column], graded.rows.T, np.zeros(1, dtype=np.int64))


def _hashed(task: Task, split: str, rows: NDArray[np.integer]) -> NDArray[np.int64]:
    """[n]: a 64-bit hash of each observation's bytes. Adding 0 turns -0.0 into 0.0."""
    if task.format.is_text:
        return np.fromiter((hash(text) for batch in batches(task, split, rows) for text in batch), np.int64)
    observations = (each for batch in batches(task, split, rows) for each in batch + 0)
    return np.fromiter((hash(each.tobytes()) for each in observations), np.int64)
