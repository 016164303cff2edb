"""What `gymnasium.make` and `make_vec` call: environments that first make their task.

Minari datasets store the names of these classes, so the names cannot change.
"""

import inspect
import sys
from dataclasses import replace
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from gengap.errors import InputError, check_choice
from gengap.tasks.envs import single, vector
from gengap.tasks.making import make_task
from gengap.tasks.task import Task

_OPTIONS = ("played", "level_weights", "shift", "restrict", "max_episode_steps", "render_mode")


class TaskEnv(single.TaskEnv):
    """`task` is a `Task`, or the first argument of `make_task`; its others may follow as keywords.

    The `seed` among them picks the images, while `reset(seed=...)` fixes only what happens in episodes. `levels` is
    make_task's, unless it names a split; `played` names one beside it.
    """

    def __init__(self, task: Any = None, split: str = "train", **keywords: Any) -> None:
        made, options = _task_and_options(task, keywords)
        # The task's horizon must not cut episodes that the caller asked to be longer.
        is_overruled = _limit_asked_of_make() not in (None, made.horizon)
        self._own_limit = options.setdefault("max_episode_steps", None if is_overruled else made.horizon)
        self._spec: EnvSpec | None = None
        super().__init__(made, split, **options)

    @property
    def spec(self) -> EnvSpec | None:
        """Other libraries read the time limit here, which the registry cannot know before the task is made."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and replace(spec, max_episode_steps=self._own_limit)


class TaskVectorEnv(vector.TaskVectorEnv):
    """The same for `num_envs` copies. Gymnasium has no time limit to put around them, so they keep their own."""

    def __init__(self, task: Any = None, split: str = "train", *, num_envs: int = 1, **keywords: Any) -> None:
        made, options = _task_and_options(task, keywords)
        super().__init__(made, split, num_envs=num_envs, **{"max_episode_steps": made.horizon, **options})


def _limit_asked_of_make() -> int | None:
    """The `max_episode_steps` of the `gymnasium.make` call that is making a `TaskEnv`, if there is one.

    Gymnasium puts its `TimeLimit` around the environment afterwards, and does not pass the limit on. So it can only
    be read from that call's variables.
    """
    caller = sys._getframe(2)
    if caller.f_code is not gymnasium.make.__code__:
        return None
    limit: int | None = caller.f_locals["max_episode_steps"] or caller.f_locals["env_spec"].max_episode_steps
    return limit


def _task_and_options(task: Any, keywords: dict[str, Any]) -> tuple[Task, dict[str, Any]]:
    for name in keywords:
        check_choice("environment argument", name, [*inspect.signature(make_task).parameters, "split", *_OPTIONS])
    if isinstance(keywords.get("levels"), str) and "played" not in keywords:
        keywords["played"] = keywords.pop("levels")
    options = {"levels" if name == "played" else name: keywords[name] for name in _OPTIONS if name in keywords}
    arguments = {name: value for name, value in keywords.items() if name not in _OPTIONS}
    if task is None:
        raise InputError('The environment needs a task: a Task, or whatever make_task takes, such as task="corridor".')
    if not isinstance(task, Task):
        return make_task(task, **arguments), options
    if arguments:
        raise InputError(f"The task is already made, so {', '.join(arguments)} cannot apply. Give that to make_task.")
    return task, options
