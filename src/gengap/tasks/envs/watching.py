"""A wrapper that deals out a split's levels and records the play, so that any loop can be graded."""

import operator
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from gengap.errors import InputError, check_choice
from gengap.observations import SPLITS
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.single import TaskEnv


class Watcher(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Made by `task.watch`. `episodes` holds what has been played, as the dictionaries that `evaluate` takes."""

    def __init__(self, task: BaseTask, env: gymnasium.Env[Any, Any], split: str) -> None:
        _check_env(task, env)
        super().__init__(env)
        self.episodes: list[dict[str, Any]] = []
        self._task, self._split = task, check_choice("split", split, SPLITS)
        levels = task.levels
        played = levels.played_in(split)
        self._dealt = [*zip(levels.seeds[played].tolist(), levels.horizons[played].tolist(), strict=True)]
        if not self._dealt:
            raise InputError(f"This task has no {split} levels to watch. Ask make_task for some, or use another split.")
        self._is_own = isinstance(env.unwrapped, TaskEnv)
        if isinstance(env.unwrapped, TaskEnv):
            self._split = env.unwrapped.split  # It decides the images, and `split` then only picks the levels.
        self._episode: dict[str, Any] | None = None
        self._horizon = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin the next level. A level counts as dealt once it has had a step, so a spare reset skips none."""
        if options:
            raise InputError(f"reset got the options {options!r}, but a watcher picks each level itself. Give none.")
        level, self._horizon = self._dealt[len(self.episodes) % len(self._dealt)]
        if self._is_own:
            observation, info = self.env.reset(seed=seed, options={"level": level})
        else:
            observation, info = self.env.reset(seed=level if self._task.levels.is_family else seed)
        if self._episode is not None:
            del self._episode["running"]
        about = {"level": level, "split": self._split, "fingerprint": self._task.fingerprint}
        self._episode = {**about, "actions": [], "rewards": [], "terminated": False, "running": True}
        if (state := self._state(observation, info)) is not None:
            self._episode["states"] = [state]
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step and record it. The episode is truncated at its level's horizon."""
        if (episode := self._episode) is None:
            raise gymnasium.error.ResetNeeded("No episode is running. Call reset() before the next step().")
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._is_own and info.get("action", action) != action:
            raise InputError("The environment replaced an action of the agent's. Make it with restrict=False.")
        if not episode["actions"]:
            self.episodes.append(episode)
        episode["actions"].append(operator.index(np.asarray(action).item()))
        episode["rewards"].append(float(reward))
        episode["terminated"] = bool(terminated)
        # A toy-text episode may end in a state where others go on. The model has an extra state for that ending.
        if (state := self._state(observation, info)) is not None and terminated == self._task.mdp.terminal[state]:
            episode["states"].append(state)
        truncated = truncated or (len(episode["actions"]) >= self._horizon and not terminated)
        if terminated or truncated:
            del episode["running"]
            self._episode = None
        return observation, reward, terminated, truncated, info

    def _state(self, observation: Any, info: dict[str, Any]) -> int | None:
        """The task's number for the current state, if the environment tells it. Otherwise the model is followed."""
        if self._is_own:
            return int(info["state"])
        is_toy_text = not self._task.levels.is_family and isinstance(self.env.observation_space, spaces.Discrete)
        return int(observation) if is_toy_text else None


def _check_env(task: BaseTask, env: Any) -> None:
    if not isinstance(env, gymnasium.Env):
        raise InputError(
            f"env is a {type(env).__name__}, but it must be a single Gymnasium environment. For a vector environment, "
            "watch each of its copies."
        )
    if env.action_space != spaces.Discrete(task.mdp.n_actions):
        raise InputError(
            f"The environment has the actions {env.action_space}, but the task has {task.mdp.n_actions}. Watch the "
            "environment that the task was made from, and put any other wrapper around the watcher."
        )
    if isinstance(inner := env.unwrapped, TaskEnv):
        if inner.task.fingerprint != task.fingerprint or inner.record().shifted:
            raise InputError("The environment is of another task, or is shifted. Use this task's make_env(split).")
    elif task.has_observation_gap:
        raise InputError("This task shows images of its own, which the environment lacks. Watch task.make_env(split).")
