"""Logging episodes of a behaviour policy."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_count, check_number
from gengap.streams import stream, uniform
from gengap.tasks.base import BaseTask
from gengap.tasks.logs.behaviour import Policy, among_allowed, policy_table
from gengap.tasks.logs.steps import Arrays
from gengap.tasks.outputs import as_array, check_policy
from gengap.tasks.sampling import Categorical, uniforms

MAX_LOG_STEPS = 20_000_000
_EPISODES = 50  # Table 1.
_RANDOM_REPEATS = 20

# A walk takes a start state and a uniform draw for each step that it may take. It returns its moves, each coded as
# action * S + next state, so that one draw settles both the action and where it leads.
_Walk = Callable[[int, Iterator[float]], list[int]]


def collect(task: BaseTask, episodes: int | None, max_steps: int, policy: Policy, epsilon: float, seed: int) -> Arrays:
    """The arrays of the log that `Task.collect` describes."""
    max_steps = check_count("max_steps", max_steps, 1, MAX_LOG_STEPS)
    epsilon = check_number("epsilon", epsilon, 0.0, 1.0)
    if episodes is None and task.levels.is_family and (policy is None or isinstance(policy, str)) and not epsilon:
        return _every_pair(task, policy_table(task, policy, epsilon) > 0, seed)
    episodes = check_count("episodes", _EPISODES if episodes is None else episodes, 1, MAX_LOG_STEPS)
    if callable(policy):
        walk = _observing_walk(task, policy, epsilon, stream(seed, "log-images"))
    else:
        walk = _tabular_walk(task, policy_table(task, policy, epsilon))
    draws = uniforms(stream(seed, "log-steps"))
    start = Categorical(task.holdout.start)
    moves: list[int] = []  # Each episode's start state, then its moves.
    firsts = []
    for episode in range(episodes):
        firsts.append(len(moves))
        moves.append(start.pick(next(draws)))
        moves += walk(moves[-1], islice(draws, max_steps))
        if len(moves) - len(firsts) > MAX_LOG_STEPS:
            raise InputError(
                f"After {episode + 1:,} of {episodes:,} episodes the log is past its limit of {MAX_LOG_STEPS:,} "
                "steps. Use fewer episodes, or a lower max_steps."
            )
    actions, states = np.divmod(np.array(moves), task.mdp.n_states)
    return _episodes(task, states, actions, firsts, seed)


def _every_pair(task: BaseTask, pairs: NDArray[np.bool_], seed: int) -> Arrays:
    """An episode of one step for each of `pairs` [S, A]; or several, since one outcome would pass for a sure one."""
    successors, probabilities = task.mdp.successors()
    following, chances = successors[pairs], probabilities[pairs]
    repeats = _RANDOM_REPEATS if (np.count_nonzero(chances, axis=1) > 1).any() else 1
    repeats = max(1, min(repeats, MAX_LOG_STEPS // len(chances)))
    # Evenly spaced draws give each outcome its share of the repeats, to within one.
    draws = (uniform(stream(seed, "log-steps"), (len(chances), 1)) + np.arange(repeats)) / repeats
    outcomes = (np.cumsum(chances, axis=1)[:, None, :-1] <= draws[..., None]).sum(axis=2)
    states, actions = (part.repeat(repeats) for part in np.nonzero(pairs))
    next_states = np.take_along_axis(following, outcomes, axis=1).ravel()
    visited = np.column_stack([states, next_states]).ravel()
    return _episodes(task, visited, actions.repeat(2), np.arange(0, len(visited), 2), seed)


def _episodes(
    task: BaseTask, states: NDArray[np.integer], actions: NDArray[np.integer], firsts: Any, seed: int
) -> Arrays:
    """The log of episodes that begin at `firsts`, and pass through `states`, each entered by its entry of `actions`."""
    rows = task.draw_rows(
        states, "train", uniform(stream(seed, "log-images"), (len(states), task.observation_model.row_size))
    )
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


def _moves_from(task: BaseTask, state: int, probabilities: NDArray[np.float64]) -> Categorical:
    """The moves out of `state` when its actions have these probabilities."""
    transitions, n_actions = task.mdp.transitions, task.mdp.n_actions
    bounds = transitions.indptr[state * n_actions : (state + 1) * n_actions + 1]
    entries = slice(bounds[0], bounds[-1])
    actions = np.repeat(np.arange(n_actions), np.diff(bounds))
    codes = actions * task.mdp.n_states + transitions.indices[entries]
    return Categorical(probabilities[actions] * transitions.data[entries], codes)


def _tabular_walk(task: BaseTask, table: NDArray[np.float64]) -> _Walk:
    n_states, terminal = task.mdp.n_states, task.mdp.terminal.tolist()
    choices: list[Categorical | None] = [None] * n_states

    def walk(state: int, draws: Iterator[float]) -> list[int]:
        moves = []
        for draw in draws:
            choice = choices[state]
            if choice is None:
                choice = choices[state] = _moves_from(task, state, table[state])
            move = choice.outcomes[bisect_right(choice.edges, draw)]  # `pick`, inlined for speed.
            moves.append(move)
            state = move % n_states
            if terminal[state]:
                break
        return moves

    return walk


def _observing_walk(
    task: BaseTask, policy: Callable[[NDArray[Any]], Any], epsilon: float, images: np.random.Generator
) -> _Walk:
    """`images` is a twin of the stream that the log's rows come from, so the policy sees the images that are logged."""
    shape = (1, task.observation_model.row_size)

    def walk(state: int, draws: Iterator[float]) -> list[int]:
        moves = []
        for draw in draws:
            here = np.array([state])
            observation = task.observe(task.draw_rows(here, "train", uniform(images, shape)), "train")
            weights = check_policy(as_array(policy(observation)), 1, task.mdp.n_actions)
            moves.append(_moves_from(task, state, among_allowed(task, here, weights, epsilon)[0]).pick(draw))
            state = moves[-1] % task.mdp.n_states
            if task.mdp.terminal[state]:
                break
        uniform(images, shape)  # The episode's last observation, on which nobody acts.
        return moves

    return walk
