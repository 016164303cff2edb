"""From an agent's outputs on single observations to what it does, and how far off it is, in each state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.layout import Layout, Observations

if TYPE_CHECKING:
    from gengap.mdps import Truth

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Behaviour:
    """An agent on one split. Every score of that split is read from these arrays.

    Entries for states and pairs are means over the state's graded observations. "seen" marks
    a choice among the seen actions of a seen state; the rest range over all actions.
    """

    policy: Floats  # [S, A]
    seen_policy: Floats  # [S, A]
    value_errors: Floats | None = None  # [S], squared; None without values, like the next two.
    seen_value_errors: Floats | None = None  # [S]
    q_errors: Floats | None = None  # [S, A]
    observation_actions: NDArray[np.int32] | None = None  # [n]: the likeliest "seen" choice on each observation.
    observation_regrets: NDArray[np.float32] | None = None  # [n]: the expected regret on each.
    observation_margins: NDArray[np.float32] | None = None  # [n]: the lead of that choice over the optimal actions.


def greedy_behaviour(q: Floats, shown: Observations, layout: Layout, truth: "Truth", has_values: bool) -> Behaviour:
    """The behaviour of an agent that is greedy in `q`, [n, A]. Ties go to the lowest action."""
    each = np.arange(len(q))
    greedy = seen_greedy = q.argmax(axis=1)
    if layout.restricts_actions:
        seen_greedy = np.where(layout.choices[shown.states], q, -np.inf).argmax(axis=1)

    def value_errors(actions: NDArray[np.intp]) -> Floats | None:
        return _state_means((q[each, actions] - truth.v_star[shown.states]) ** 2, shown, layout) if has_values else None

    return Behaviour(
        policy=_action_shares(greedy, shown, layout),
        seen_policy=_action_shares(seen_greedy, shown, layout),
        value_errors=value_errors(greedy),
        seen_value_errors=value_errors(seen_greedy),
        q_errors=_state_means((q - truth.q_star[shown.states]) ** 2, shown, layout) if has_values else None,
        observation_actions=seen_greedy.astype(np.int32),
        observation_regrets=layout.regrets[shown.states, seen_greedy].astype(np.float32),
        observation_margins=_margins(q, seen_greedy, shown, truth),
    )


def policy_behaviour(probabilities: Floats, shown: Observations, layout: Layout, truth: "Truth") -> Behaviour:
    """The behaviour of an agent that draws actions from `probabilities`, [n, A].

    A policy does not say what it would do with fewer actions, so it is always graded on all of them.
    """
    policy = _state_means(probabilities, shown, layout)
    policy[~policy.any(axis=1), 0] = 1.0
    likeliest = probabilities.argmax(axis=1)
    return Behaviour(
        policy=policy,
        seen_policy=policy,
        observation_actions=likeliest.astype(np.int32),
        observation_regrets=(probabilities * layout.regrets[shown.states]).sum(axis=1).astype(np.float32),
        observation_margins=_margins(probabilities, likeliest, shown, truth),
    )


def state_scores(behaviour: Behaviour, criterion: str, row: str, layout: Layout, truth: "Truth") -> Floats:
    """[S]: the score of each state in `row`, and NaN elsewhere (g_acc, g_mse and g_act of the paper's section 3)."""
    among_seen = row == "seen"
    policy = behaviour.seen_policy if among_seen else behaviour.policy
    if criterion == "accuracy":
        scores = np.minimum((policy * truth.optimal).sum(axis=1), 1.0)  # Tied shares can sum to just over 1.
    elif criterion == "regret":
        scores = (policy * layout.regrets).sum(axis=1)
    elif criterion == "value_mse":
        scores = behaviour.seen_value_errors if among_seen else behaviour.value_errors
    elif criterion == "q_mse":
        assert behaviour.q_errors is not None
        scores = _action_means(behaviour.q_errors, layout.row_actions[row])
    else:
        scores = _action_means(behaviour.policy, layout.row_actions[row] & ~truth.optimal)
    return np.where(layout.row_states[row], scores, np.nan)


def _margins(outputs: Floats, chosen: NDArray[np.intp], shown: Observations, truth: "Truth") -> NDArray[np.float32]:
    """[n]: how far the agent rates its choice above the best-rated optimal action; 0 where it chose well."""
    margins = np.zeros(len(chosen))
    wrong = np.flatnonzero(~truth.optimal[shown.states, chosen])
    rivals = np.where(truth.optimal[shown.states[wrong]], outputs[wrong], -np.inf).max(axis=1)
    margins[wrong] = outputs[wrong, chosen[wrong]] - rivals
    return margins.clip(-1e38, 1e38).astype(np.float32)


def _state_means(values: Floats, shown: Observations, layout: Layout) -> Floats:
    """[n, ...] to [S, ...]; states that are never shown get zeros."""
    means = np.zeros((len(layout.choices), *values.shape[1:]))
    means[layout.shown_states] = (np.add.reduceat(values, shown.starts, axis=0).T / shown.counts).T
    return means


def _action_shares(actions: NDArray[np.intp], shown: Observations, layout: Layout) -> Floats:
    """[S, A]: how often each action is chosen in each state."""
    shape = layout.choices.shape
    counts = np.bincount(shown.states * shape[1] + actions, minlength=layout.choices.size).reshape(shape)
    counts[~counts.any(axis=1), 0] = 1  # A state that is never shown is terminal or out of reach: any action will do.
    return counts / counts.sum(axis=1, keepdims=True)


def _action_means(values: Floats, actions: NDArray[np.bool_]) -> Floats:
    """[S]: the mean over each state's `actions`, or NaN where it has none."""
    counts = actions.sum(axis=1)
    return np.divide((values * actions).sum(axis=1), counts, out=np.full(len(counts), np.nan), where=counts > 0)
