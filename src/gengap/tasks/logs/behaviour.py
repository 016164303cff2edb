"""Behaviour policies, as probabilities over the actions that a state allows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_choice
from gengap.mdps import graphs
from gengap.tasks.base import BaseTask
from gengap.tasks.outputs import as_array, check_policy

Policy = str | ArrayLike | Callable[[NDArray[Any]], Any] | None
POLICIES = ("random", "optimal")


def policy_table(task: BaseTask, policy: Any, epsilon: float) -> NDArray[np.float64]:
    """π(a | s), [S, A], of a named policy or a user's table. Only the rows of seen states are filled."""
    states = np.flatnonzero(task.holdout.seen_states)
    allowed = task.holdout.allowed[states]
    if policy is None or isinstance(policy, str):
        weights: NDArray[Any] = allowed
        if policy is not None and check_choice("policy", policy, POLICIES) == "optimal":
            weights = _best_allowed(task)[states]
    else:
        given, (n_states, n_actions) = as_array(policy), task.mdp.rewards.shape
        if given.shape not in ((n_states,), (n_states, 1), (n_states, n_actions)):
            raise InputError(
                f"policy is a table of shape {given.shape}, but it must be {n_states} actions, one for each state, or "
                f"probabilities of shape {(n_states, n_actions)}."
            )
        weights = check_policy(given[states], len(states), n_actions)
    table = np.zeros(task.mdp.rewards.shape)
    table[states] = among_allowed(task, states, weights, epsilon)
    return table


def _best_allowed(task: BaseTask) -> NDArray[np.bool_]:
    # Under an unsound hold-out a state may allow no optimal action; it then takes the best that it has.
    mdp, q_star = task.mdp, np.where(task.holdout.allowed, task.truth.q_star, -np.inf)
    best = task.holdout.allowed & (task.truth.optimal | (q_star == q_star.max(axis=1, keepdims=True)))
    if mdp.discount < 1:
        return best
    # With no discount, a free step in a circle ties with the best action, but never collects its value.
    onward = graphs.advancing(mdp, best)
    return np.where((graphs.endless(mdp, best) & onward.any(axis=1))[:, None], onward, best)


def among_allowed(
    task: BaseTask, states: NDArray[np.integer], weights: NDArray[Any], epsilon: float
) -> NDArray[np.float64]:
    """`weights` [n, A] rescaled over the allowed actions of `states`, with a share `epsilon` spread evenly on them."""
    allowed = task.holdout.allowed[states]
    kept = np.where(allowed, weights, 0.0)
    totals = kept.sum(axis=1, keepdims=True)
    if not totals.all():
        row = int(np.argmin(totals))
        raise InputError(
            f"In state {states[row]} the policy takes only actions that are held out or blocked, and a log may hold "
            f"none. Give probabilities that leave some weight on one of {np.flatnonzero(allowed[row]).tolist()}."
        )
    return (1 - epsilon) * kept / totals + epsilon * allowed / allowed.sum(axis=1, keepdims=True)
