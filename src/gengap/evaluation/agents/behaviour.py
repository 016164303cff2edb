"""From an agent's outputs on single observations to what it does, and how far off it is, in each state."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.scores.plan import GradedObservations, plan_of
from gengap.mdps import Truth
from gengap.mdps.arrays import Floats, Mask
from gengap.tasks import Task

# How an agent chooses. The first two kinds can be restricted to some of the actions, and a bare policy cannot.
AgentKind = Literal["greedy", "masked_policy", "policy"]
Picks = NDArray[Any]  # [n]: a greedy agent's actions; or [n, A]: another's probabilities.


class Outputs(NamedTuple):
    """What an agent says of n observations."""

    kind: AgentKind
    choices: Floats  # [n, A]: the numbers that it is greedy in, or its probabilities.
    values: Floats | None = None  # [n, A]
    critic: Floats | None = None  # [n]


@dataclass(frozen=True, eq=False)
class Behaviour:
    """An agent on the observations of one column. Every score of that column is read from these arrays.

    The entry of a state or a pair is a mean over that state's observations, or 0 if it has none. In the fields whose
    name begins with "seen", the agent chooses among a seen state's seen actions. In the others it chooses freely.
    """

    policy: Floats  # [S, A]
    seen_policy: Floats  # [S, A]
    visited: Mask | None = None  # [S]: the states in which an agent that plays was met. None for one that was asked.
    wasted: Floats | None = None  # [S]: the share of a language model's replies that name no action.
    value_errors: Floats | None = None  # [S], squared. This and the next two are None if the agent has no values.
    seen_value_errors: Floats | None = None  # [S]
    q_errors: Floats | None = None  # [S, A]
    critic_errors: Floats | None = None  # [S], squared, against the exact value of `seen_policy`.
    estimates: Floats | None = None  # [S]: what the agent expects, by its critic or else by its choice's value.
    observation_actions: NDArray[np.int32] | None = None  # [n]: the likeliest "seen" choice on each observation.
    observation_choices: NDArray[np.float32] | None = None  # [n, A]: the numbers that a greedy agent is greedy in.
    observation_regrets: NDArray[np.float32] | None = None  # [n]: the expected regret on each.
    observation_margins: NDArray[np.float32] | None = None  # [n]: the lead of that choice over the optimal actions.


def behaviour_of(task: Task, outputs: Outputs, graded: GradedObservations, by_observation: bool = True) -> Behaviour:
    """The behaviour that `outputs` on `graded` amount to. Unless `by_observation`, it keeps nothing of size n."""
    plan, truth = plan_of(task), task.truth

    def means(numbers: Floats) -> Floats:
        """[n, ...] to [S, ...]; states that are not graded get zeros."""
        found = np.zeros((task.mdp.n_states, *numbers.shape[1:]))
        if len(numbers) > len(graded.starts):
            numbers = (np.add.reduceat(numbers, graded.starts, axis=0).T / graded.counts).T
        found[graded.distinct_states] = numbers
        return found

    def each(by_state: NDArray[Any]) -> NDArray[Any]:
        """[S, ...] to [n, ...], several times as fast as indexing."""
        return by_state.take(graded.states, axis=0)

    def policy_of(picks: Picks) -> Floats:
        if picks.ndim == 2:
            return means(picks)
        shape = truth.q_star.shape
        counts = np.bincount(graded.states * shape[1] + picks, minlength=truth.q_star.size).reshape(shape)
        return np.asarray(counts / np.maximum(np.einsum("sa->s", counts), 1)[:, None])

    picks = seen_picks = _picks(outputs, None)
    policy = seen_policy = policy_of(picks)
    if plan.restricts_actions and outputs.kind != "policy":
        seen_picks = _picks(outputs, each(plan.choices))
        seen_policy = policy_of(seen_picks)
    found: dict[str, Any] = {}
    if (values := outputs.values) is not None:
        chosen, v_star = _expected(picks, values), each(truth.v_star)
        found["q_errors"], found["estimates"] = means((values - each(truth.q_star)) ** 2), means(chosen)
        found["value_errors"] = found["seen_value_errors"] = means((chosen - v_star) ** 2)
        if seen_picks is not picks:
            found["seen_value_errors"] = means((_expected(seen_picks, values) - v_star) ** 2)
    if (critic := outputs.critic) is not None:
        found["estimates"] = means(critic)
        # A critic learns the value of the policy as it played in training, which is under the mask if it took one.
        if (own_q := plan.returns.own_q(seen_policy)) is not None:
            found["critic_errors"] = means((critic - _expected(seen_picks, each(own_q))) ** 2)
    if by_observation:
        likeliest = seen_picks if seen_picks.ndim == 1 else seen_picks.argmax(axis=1)
        found["observation_actions"] = likeliest.astype(np.int32)
        if outputs.kind == "greedy":
            found["observation_choices"] = outputs.choices.clip(-1e38, 1e38).astype(np.float32)
        found["observation_regrets"] = _expected(seen_picks, each(plan.regrets)).astype(np.float32)
        found["observation_margins"] = _margins(outputs.choices, likeliest, graded, truth)
    return Behaviour(policy, seen_policy, **found)


def _picks(outputs: Outputs, allowed: Mask | None) -> Picks:
    """What the agent picks among all actions, or among the `allowed` ones. A greedy tie goes to the lowest action."""
    choices = outputs.choices
    if outputs.kind == "greedy":
        return np.asarray((choices if allowed is None else np.where(allowed, choices, -np.inf)).argmax(axis=1))
    if allowed is None:
        return choices
    kept = np.where((choices * allowed).any(axis=1, keepdims=True), choices, 1.0) * allowed
    return np.asarray(kept / kept.sum(axis=1, keepdims=True))


def _expected(picks: Picks, table: Floats) -> Floats:
    """[n]: the mean of `table`, [n, A], under `picks`."""
    if picks.ndim == 2:
        return np.asarray(np.einsum("na,na->n", picks, table))
    return table.take(np.arange(0, table.size, table.shape[1]) + picks)


def _margins(
    outputs: Floats, chosen: NDArray[np.intp], graded: GradedObservations, truth: Truth
) -> NDArray[np.float32]:
    """[n]: how far the agent rates its choice above the best-rated optimal action; 0 where it chose well."""
    margins = np.zeros(len(chosen))
    wrong = np.flatnonzero(~truth.optimal[graded.states, chosen])
    rivals = np.where(truth.optimal[graded.states[wrong]], outputs[wrong], -np.inf).max(axis=1)
    margins[wrong] = outputs[wrong, chosen[wrong]] - rivals
    return margins.clip(-1e38, 1e38).astype(np.float32)
