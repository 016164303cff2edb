"""Remedies that need no training. Each changes the policy of an agent that was asked, and solves for its return."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import softmax

from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.diagnosis import Remedy
from gengap.evaluation.returns.performance import Outcomes, optimal_outcomes
from gengap.evaluation.scores.plan import observations_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.mdps.arrays import Floats
from gengap.text import plain

_WORTH_SAYING = 0.1  # Of the lost return, the share that a remedy must win back.
_MOST_MENDED = 3  # States. They are named only if they win back this share of the lost return:
_MENDED_SHARE = 0.5
_RANDOM_CHANCES = (0.03, 0.1, 0.3)


def try_remedies(table: ScoreTable) -> dict[str, Remedy]:
    """Those that apply to this agent and win back a fair part of its lost return on the test split, by name."""
    if not table.performance.was_asked:  # What a player would do in other episodes is not known.
        return {}
    own = table.episode_score("return", _trial(table, "test"))
    lost = optimal_outcomes(table.task, _trial(table, "test")).mean - own
    found = {"sampling": _sampling(table), "masking": _masking(table), "mending": _mending(table, own, lost)}
    return {name: each for name, each in found.items() if each and each.expected_return > own + _WORTH_SAYING * lost}


def _sampling(table: ScoreTable) -> Remedy | None:
    """Chance breaks the loops in which a greedy agent sticks. The validation split chooses how much of it."""
    choices = table.behaviours["validation"].observation_choices
    if choices is None:  # A bare policy ranks no other action, so any of them may take the place of its own.
        return _tuned(table, _with_random_actions, _RANDOM_CHANCES, "it took a random action with chance {}")
    return _tuned(table, _softened, _temperatures(choices.astype(float)), "it sampled from a softmax at temperature {}")


def _tuned(
    table: ScoreTable, policy_at: Callable[[ScoreTable, str, float], Floats], settings: Iterable[float], words: str
) -> Remedy | None:
    returns = {each: _return_of(table, policy_at(table, "validation", each), "validation") for each in settings}
    best = max(returns, key=returns.__getitem__)
    if returns[best] <= table.episode_score("return", _trial(table, "validation")):
        return None
    return Remedy(words.format(plain(best)), _return_of(table, policy_at(table, "test", best), "test"), setting=best)


def _temperatures(choices: Floats) -> list[float]:
    """Six round numbers around the usual lead of the agent's first choice over its second."""
    leads = np.diff(np.sort(choices, axis=1)[:, -2:], axis=1)
    power = round(math.log10(np.median(leads[leads > 0]))) if leads.any() else 0
    return [float(f"{digit}e{each}") for each in range(power - 2, power + 1) for digit in (3, 10)]


def _softened(table: ScoreTable, split: str, temperature: float) -> Floats:
    """[S, A]: the softmax of the agent's values, averaged over each state's observations."""
    behaviour = table.behaviours[split]
    assert behaviour.observation_choices is not None
    graded = observations_of(table.task, split if table.task.has_observation_gap else "train")
    chances = softmax(behaviour.observation_choices.astype(float) / temperature, axis=1)
    policy = np.zeros_like(behaviour.policy)
    policy[graded.distinct_states] = np.add.reduceat(chances, graded.starts) / graded.counts[:, None]
    return policy


def _with_random_actions(table: ScoreTable, split: str, chance: float) -> Floats:
    return (1 - chance) * table.behaviours[split].policy + chance / table.task.mdp.n_actions


def _masking(table: ScoreTable) -> Remedy | None:
    """In each seen state the agent keeps to the actions that the hold-out allowed in training."""
    if not (table.ranks_actions and table.plan.restricts_actions):
        return None
    masked = table.behaviours["test"].seen_policy
    return Remedy("the actions that training never took were masked", _return_of(table, masked, "test"))


def _mending(table: ScoreTable, own: float, lost: float) -> Remedy | None:
    """Makes the agent optimal in one state after another: each time where its episodes gather the most regret."""
    plan = table.plan
    policy, start = plan.returns.completed(table.behaviours["test"].policy), plan.starts[plan.levels_of["test"]]
    states: list[int] = []
    # A few mistakes are a finding only if they are few among the states.
    for _ in range(min(_MOST_MENDED, int(plan.states_of(plan.levels_of["test"]).sum()) // 3)):
        costs = plan.returns.visits(policy, start) * (policy * plan.regrets).sum(axis=1)
        states.append(state := int(costs.argmax()))
        policy[state] = plan.returns.optimal_policy[state]
        if _is_ambiguous(table, state):
            return None
        if (mended := _return_of(table, policy, "test")) >= own + _MENDED_SHARE * lost:
            costliest = f"{len(states)} costliest mistakes were" if states[1:] else "costliest mistake were"
            return Remedy(f"its {costliest} fixed", mended, states=tuple(states))
    return None


def _is_ambiguous(table: ScoreTable, state: int) -> bool:
    """Whether the optimal action of `state` is wrong in a test state that looks the same. No agent could mend that."""
    if (looks := table.task.observation_model.look_of_state) is None:
        return False
    alike = (looks == looks[state]) & table.plan.states_of(table.plan.levels_of["test"])
    return not table.task.truth.optimal[alike, table.plan.returns.optimal_policy[state].argmax()].all()


def _trial(table: ScoreTable, split: str) -> Trial:
    return Trial(split, table.plan.levels_of[split])


def _return_of(table: ScoreTable, policy: Floats, split: str) -> float:
    return Outcomes.from_states(table.task, _trial(table, split), table.plan.returns.values(policy)).mean
