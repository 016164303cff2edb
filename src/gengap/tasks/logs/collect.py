"""Logging episodes of a behaviour policy.

A task's default log is part of what defines the task. So the order in which draws are used here must never change.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_count, check_number
from gengap.mdps.sampling import Distributions
from gengap.streams import stream, uniform
from gengap.tasks.base import BaseTask
from gengap.tasks.logs.behaviour import Policy, among_allowed, policy_table
from gengap.tasks.logs.steps import Arrays
from gengap.tasks.outputs import as_array, check_policy

MAX_LOG_STEPS = 20_000_000
_EPISODES = 50  # Table 1.
_RANDOM_REPEATS = 20

# Takes a state and its position among all the states that the log has visited. Returns the A + 1 edges, from 0 to 1,
# that divide this interval among the actions in proportion to their probabilities.
_ActionEdges = Callable[[int, int], list[float]]


def collect(task: BaseTask, episodes: int | None, max_steps: int, policy: Policy, epsilon: float, seed: int) -> Arrays:
    """The arrays of the log that `Task.collect` describes."""
    task.start("train")  # Refuses a task with no training levels.
    max_steps = check_count("max_steps", max_steps, 1, MAX_LOG_STEPS)
    epsilon = check_number("epsilon", epsilon, 0.0, 1.0)
    if episodes is None and task.logs_each_pair and (policy is None or isinstance(policy, str)) and not epsilon:
        return _every_pair(task, policy_table(task, policy, epsilon) > 0, seed)
    episodes = check_count("episodes", _EPISODES if episodes is None else episodes, 1, MAX_LOG_STEPS)
    if callable(policy):
        action_edges = _ask_function(task, policy, epsilon, seed)
    else:
        action_edges = _look_up_table(policy_table(task, policy, epsilon))
    return _walks(task, action_edges, episodes, max_steps, seed)


def _walks(task: BaseTask, action_edges: _ActionEdges, episodes: int, max_steps: int, seed: int) -> Arrays:
    """Episodes from the training starts, one after another."""
    starts, successors = Distributions(task.holdout.start[None]), Distributions(task.mdp.transitions)
    n_actions, terminal = task.mdp.n_actions, task.mdp.terminal.tolist()
    draws = _uniforms(stream(seed, "log-steps"))
    states: list[int] = []
    actions: list[int] = []  # The action that led to each of `states`, or 0 at the start of an episode.
    firsts = []
    for episode in range(episodes):
        firsts.append(len(states))
        state = starts.pick_one(0, next(draws))
        states.append(state)
        actions.append(0)
        for draw in islice(draws, max_steps):
            edges = action_edges(state, len(states) - 1)
            action = bisect_right(edges, draw) - 1
            # Where the draw falls within the action's own part is uniform again, and that picks the next state.
            rest = (draw - edges[action]) / (edges[action + 1] - edges[action])
            state = successors.pick_one(state * n_actions + action, rest)
            states.append(state)
            actions.append(action)
            if terminal[state]:
                break
        if len(states) - len(firsts) > MAX_LOG_STEPS:
            raise InputError(
                f"After {episode + 1:,} of {episodes:,} episodes the log is past its limit of {MAX_LOG_STEPS:,} "
                "steps. Use fewer episodes, or a lower max_steps."
            )
    return _as_log(task, np.array(states), np.array(actions), firsts, seed)


def _every_pair(task: BaseTask, pairs: NDArray[np.bool_], seed: int) -> Arrays:
    """An episode of one step for each of `pairs` [S, A].

    If some outcome is random, each pair is repeated, because a learner would take a single outcome for a sure one.
    """
    successors, rows = Distributions(task.mdp.transitions), np.flatnonzero(pairs)
    repeats = _RANDOM_REPEATS if (np.diff(successors.bounds)[rows] > 1).any() else 1
    repeats = max(1, min(repeats, MAX_LOG_STEPS // len(rows)))
    # Evenly spaced draws give each outcome its share of the repeats, to within one.
    draws = (uniform(stream(seed, "log-steps"), (len(rows), 1)) + np.arange(repeats)) / repeats
    states, actions = np.divmod(rows.repeat(repeats), task.mdp.n_actions)
    visited = np.column_stack([states, successors.pick(rows.repeat(repeats), draws.ravel())]).ravel()
    return _as_log(task, visited, actions.repeat(2), np.arange(0, len(visited), 2), seed)


def _as_log(
    task: BaseTask, states: NDArray[np.integer], actions: NDArray[np.integer], firsts: Any, seed: int
) -> Arrays:
    """The log of episodes that pass through `states`, with an observation drawn for each.

    `actions[i]` led to `states[i]`, except at the positions `firsts`, where an episode begins.
    """
    draws = uniform(stream(seed, "log-images"), (len(states), task.observation_model.row_size))
    rows = task.draw_rows(states, "train", draws)
    is_first = np.zeros(len(states), dtype=bool)
    is_first[firsts] = True
    is_last = np.roll(is_first, -1)
    return {
        "states": states[~is_last].astype(np.int32),
        "actions": actions[~is_first].astype(np.int32),
        "next_states": states[~is_first].astype(np.int32),
        "truncated": (is_last & ~task.mdp.terminal[states])[~is_first],
        "image_rows": rows[~is_last],
        "next_image_rows": rows[~is_first],
    }


def _look_up_table(table: NDArray[np.float64]) -> _ActionEdges:
    edges_of = cache(lambda state: _edges(table[state]))
    return lambda state, position: edges_of(state)


def _ask_function(task: BaseTask, policy: Callable[[Any], Any], epsilon: float, seed: int) -> _ActionEdges:
    """The function must see the observations that will be logged, so it follows the stream that `_as_log` uses."""
    images, drawn = stream(seed, "log-images"), 0

    def action_edges(state: int, position: int) -> list[float]:
        nonlocal drawn
        # An episode's last observation has a position too, though nobody acts on it. Its draws are skipped.
        draws = uniform(images, (position + 1 - drawn, task.observation_model.row_size))[-1:]
        drawn, here = position + 1, np.array([state])
        observation = task.observe(task.draw_rows(here, "train", draws), "train")
        weights = check_policy(as_array(policy(observation)), 1, task.mdp.n_actions)
        return _edges(among_allowed(task, here, weights, epsilon)[0])

    return action_edges


def _edges(probabilities: NDArray[np.float64]) -> list[float]:
    totals = np.cumsum(probabilities)
    return [0.0, *(totals / totals[-1]).tolist()]


def _uniforms(rng: np.random.Generator) -> Iterator[float]:
    """Endless floats in [0, 1). They are drawn in blocks for speed, which has no effect on their values."""
    while True:
        yield from uniform(rng, 1024).tolist()
