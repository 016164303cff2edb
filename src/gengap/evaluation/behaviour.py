"""From an agent's outputs on single observations to what it does, and how far off it is, in each state."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.plan import GradedObservations, GradingPlan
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


def greedy_behaviour(
    q: Floats, graded: GradedObservations, plan: GradingPlan, truth: Truth, has_values: bool
) -> Behaviour:
    """The behaviour of an agent that is greedy in `q`, [n, A]. Ties go to the lowest action."""
    each = np.arange(len(q))
    greedy = seen_greedy = q.argmax(axis=1)
    if plan.restricts_actions:
        seen_greedy = np.where(plan.choices[graded.states], q, -np.inf).argmax(axis=1)

    def value_errors(actions: NDArray[np.intp]) -> Floats | None:
        return _state_means((q[each, actions] - truth.v_star[graded.states]) ** 2, graded, plan) if has_values else None

    return Behaviour(
        policy=_action_shares(greedy, graded, plan),
        seen_policy=_action_shares(seen_greedy, graded, plan),
        value_errors=value_errors(greedy),
        seen_value_errors=value_errors(seen_greedy),
        q_errors=_state_means((q - truth.q_star[graded.states]) ** 2, graded, plan) if has_values else None,
        observation_actions=seen_greedy.astype(np.int32),
        observation_regrets=plan.regrets[graded.states, seen_greedy].astype(np.float32),
        observation_margins=_margins(q, seen_greedy, graded, truth),
    )


def policy_behaviour(probabilities: Floats, graded: GradedObservations, plan: GradingPlan, truth: Truth) -> Behaviour:
    """The behaviour of an agent that draws actions from `probabilities`, [n, A].

    A policy does not say what it would do with fewer actions, so it is always graded on all of them.
    """
    policy = _state_means(probabilities, graded, plan)
    policy[~policy.any(axis=1), 0] = 1.0
    likeliest = probabilities.argmax(axis=1)
    return Behaviour(
        policy=policy,
        seen_policy=policy,
        observation_actions=likeliest.astype(np.int32),
        observation_regrets=(probabilities * plan.regrets[graded.states]).sum(axis=1).astype(np.float32),
        observation_margins=_margins(probabilities, likeliest, graded, truth),
    )


def _margins(
    outputs: Floats, chosen: NDArray[np.intp], graded: GradedObservations, truth: Truth
) -> NDArray[np.float32]:
    """[n]: how far the agent rates its choice above the best-rated optimal action; 0 where it chose well."""
    margins = np.zeros(len(chosen))
    wrong = np.flatnonzero(~truth.optimal[graded.states, chosen])
    rivals = np.where(truth.optimal[graded.states[wrong]], outputs[wrong], -np.inf).max(axis=1)
    margins[wrong] = outputs[wrong, chosen[wrong]] - rivals
    return margins.clip(-1e38, 1e38).astype(np.float32)


def _state_means(values: Floats, graded: GradedObservations, plan: GradingPlan) -> Floats:
    """[n, ...] to [S, ...]; states that are not graded get zeros."""
    means = np.zeros((len(plan.choices), *values.shape[1:]))
    means[graded.distinct_states] = (np.add.reduceat(values, graded.starts, axis=0).T / graded.counts).T
    return means


def _action_shares(actions: NDArray[np.intp], graded: GradedObservations, plan: GradingPlan) -> Floats:
    """[S, A]: how often each action is chosen in each state."""
    shape = plan.choices.shape
    counts = np.bincount(graded.states * shape[1] + actions, minlength=plan.choices.size).reshape(shape)
    counts[~counts.any(axis=1), 0] = 1  # A state that is not graded is terminal or out of reach: any action will do.
    return counts / counts.sum(axis=1, keepdims=True)
