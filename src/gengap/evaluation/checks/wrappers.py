"""Judging an agent's environment by what it does: a copy of it, wrappers and all, plays beside the task's own."""

import copy
import math
from collections.abc import Container, Sequence
from typing import Any, Literal

import gymnasium
import numpy as np

from gengap import nested
from gengap.evaluation.checks.environments import Source, name_of
from gengap.streams import stream
from gengap.tasks import Task
from gengap.tasks.envs.single import TaskEnv, make_env

# "play" means other observations, actions or endings. It is "unknown" if the environment cannot be tried.
Difference = Literal["none", "rewards", "play", "unknown"]

_OPTIMAL_STEPS, _RANDOM_STEPS = 200, 40  # The optimal episode reaches rewards and endings that random play would miss.


def difference_from(task: Task, source: Source, followed: Container[str]) -> Difference:
    """How an environment differs from `task`. An adapter repeats the work of the `followed` wrappers."""
    others = [wrapper for wrapper in source.wrappers if name_of(wrapper) not in followed]
    if source.env is None or (isinstance(source.env, TaskEnv) and not others):
        return "none"
    found = _difference(task, source.env, others)
    if found == "play" and len(others) < len(source.wrappers):  # The task may have been made through them all.
        return _difference(task, source.env, source.wrappers)
    return found


def _difference(task: Task, inner: gymnasium.Env[Any, Any], wrappers: Sequence[Any]) -> Difference:
    levels = task.levels
    if isinstance(inner, TaskEnv):  # Two fresh ones with one seed draw the same starts, images and outcomes.
        own, env = (make_env(inner.task, inner.task.levels.home, restrict=False) for _ in range(2))
        seeds, options = [0, 1], [None, None]
    elif levels.is_family and not task.has_observation_gap and task.sampler.successors.most_outcomes == 1:
        own, env = make_env(task, levels.home, restrict=False), None
        seeds = [levels.level_seeds(levels.home)[place] for place in (0, -1)]
        options = [{"level": seed} for seed in seeds]  # type: ignore[misc]
    else:
        return "unknown"
    try:
        played: Any = copy.deepcopy(inner) if env is None else env
        copies = {id(inner): played}
        for wrapper in wrappers:
            played = copy.deepcopy(wrapper, copies | {id(wrapper.env): played})
        found = [_play_both(played, own, seeds[each], options[each], is_optimal=not each) for each in range(2)]
    except Exception:  # The user's code may fail in any way when it is copied, or is given a plain action.
        return "unknown"
    return "play" if "play" in found else "rewards" if "rewards" in found else "none"


def _play_both(env: gymnasium.Env[Any, Any], own: TaskEnv, seed: int, options: Any, is_optimal: bool) -> Difference:
    """Takes the same actions in `env` and in the task's `own` environment, for one episode."""
    rng, optimal, found = stream(0, "wrappers"), own.task.truth.optimal, "none"
    shown, (expected, info) = env.reset(seed=seed)[0], own.reset(seed=seed, options=options)
    for _ in range(_OPTIMAL_STEPS if is_optimal else _RANDOM_STEPS):
        if not _same_values(shown, expected):
            return "play"
        action = int(optimal[info["state"]].argmax() if is_optimal else rng.integers(optimal.shape[1]))
        shown, paid, has_ended, is_cut, _ = env.step(action)
        expected, reward, terminated, truncated, info = own.step(action)
        if not math.isclose(float(paid), reward, rel_tol=1e-4, abs_tol=1e-6):
            found = "rewards"
        if has_ended != terminated and not is_cut:
            return "play"
        if terminated or truncated or is_cut:
            break
    return found  # type: ignore[return-value]


def _same_values(first: nested.Observation, second: nested.Observation) -> bool:
    """Shapes may differ, because an agent that is given the wrong shape fails loudly."""
    parts = [[np.ravel(leaf) for leaf in nested.leaves(each)] for each in (first, second)]
    return len(parts[0]) == len(parts[1]) and all(map(np.array_equal, *parts))
