"""Behaviour policies, as probabilities over the actions that a state allows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gengap.errors import InputError, check_choice

if TYPE_CHECKING:
    from gengap.tasks.task import Task

Policy = str | ArrayLike | Callable[[NDArray[Any]], Any] | None
POLICIES = ("random", "optimal")
_SUM_TOLERANCE = 1e-3  # Wide enough for a softmax in half precision.


def policy_table(task: "Task", policy: Any, epsilon: float) -> NDArray[np.float64]:
    """π(a | s), [S, A], of a named policy or a user's table. Only the rows of seen states are filled."""
    states = np.flatnonzero(task.holdout.seen_states)
    allowed = task.holdout.allowed[states]
    if policy is None or isinstance(policy, str):
        weights: NDArray[Any] = allowed
        if policy is not None and check_choice("policy", policy, POLICIES) == "optimal":
            # Under an unsound hold-out a state may allow no optimal action; it then takes the best that it has.
            q_star = np.where(allowed, task.truth.q_star[states], -np.inf)
            weights = task.truth.optimal[states] | (q_star == q_star.max(axis=1, keepdims=True))
    else:
        weights = as_probabilities(policy, task.mdp.n_states, task.mdp.n_actions, states)
    table = np.zeros(task.mdp.rewards.shape)
    table[states] = among_allowed(task, states, weights, epsilon)
    return table


def as_probabilities(output: Any, count: int, n_actions: int, used: NDArray[np.integer]) -> NDArray[np.float64]:
    """The rows `used` of a policy's [count] actions or [count, A] probabilities, as probabilities."""
    if hasattr(output, "detach"):
        output = output.detach().cpu()
    wanted = f"{count} actions, or probabilities of shape ({count}, {n_actions})"
    try:
        array = np.asarray(output, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The policy gives a {type(output).__name__}, but it must give {wanted}.") from error
    if array.shape not in ((count,), (count, n_actions)):
        raise InputError(f"The policy gives an array of shape {array.shape}, but it must give {wanted}.")
    array = array[used]
    if array.ndim == 1:
        chosen = array[:, None] == np.arange(n_actions)
        if not chosen.any(axis=1).all():
            stray = array[~chosen.any(axis=1)][0]
            raise InputError(f"The policy gives action {stray:g}, but actions run from 0 to {n_actions - 1}.")
        return chosen.astype(np.float64)
    valid = (array >= 0).all(axis=1) & (np.abs(array.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if not valid.all():
        raise InputError(
            f"The policy gives {array[~valid][0].tolist()}, but probabilities are not negative and sum to 1. "
            "If these are values or logits, give their argmax or softmax."
        )
    return array


def among_allowed(
    task: "Task", states: NDArray[np.integer], weights: NDArray[Any], epsilon: float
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
