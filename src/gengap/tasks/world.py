"""What the single and the vector environment share: one split of a task, and the rules of acting in it."""

import inspect
from typing import Any

import numpy as np
from gymnasium import spaces

from gengap.errors import InputError, check_choice, check_count, unknown_name
from gengap.tasks.experience import Visits
from gengap.tasks.making import make_task
from gengap.tasks.task import Task

RENDER_MODES = ("rgb_array", "ansi")
RENDER_FPS = 4


class World:
    """The checked arguments of an environment, its spaces, and its count of visits."""

    def __init__(
        self,
        task: Any,
        split: str,
        restrict: bool,
        max_episode_steps: int | None,
        render_mode: str | None,
        arguments: dict[str, Any],
    ) -> None:
        self.task = task = _task_from(task, arguments)
        self.split = task.split(split)
        if not isinstance(restrict, bool | np.bool_):
            raise InputError(f"restrict is {restrict!r}, but it must be true or false.")
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.step_limit = np.inf if max_episode_steps is None else check_count("max_episode_steps", max_episode_steps)
        restricted = restrict and split == "train"
        self.start = task.holdout.start if restricted else task.mdp.start
        self.allowed = task.holdout.allowed | (not restricted)  # [S, A]
        self.frames = task.format.frames(split)  # [N, P]
        self.counts = np.zeros(self.allowed.shape, dtype=np.int64)

    def spaces(self) -> tuple[spaces.Box, spaces.Discrete]:
        """The spaces of one observation and one action."""
        layout = self.task.layout
        return spaces.Box(*layout.bounds(), layout.shape, layout.dtype.type), spaces.Discrete(self.task.mdp.n_actions)

    def visits(self) -> Visits:
        """A copy of the counts so far."""
        if self.split.name != "train":
            raise InputError(
                f"This environment shows {self.split.name} images, so its visits are not training experience: an agent "
                'that learned from it has no observation gap to measure. Train on split="train", and give that one.'
            )
        return Visits(self.task.fingerprint, self.counts.copy())

    def unknown_action(self, action: object) -> InputError:
        """The error for what is not an action."""
        last = self.task.mdp.n_actions - 1
        return InputError(f"The action is {action!r}, but it must be a whole number from 0 to {last}.")

    def forbidden_action(self, state: int, action: int) -> InputError:
        """The error for a pair that training may not see."""
        why = "is held out" if self.task.holdout.held_out_actions[state, action] else "could enter a held-out state"
        return InputError(
            f"Action {action} in state {state} {why}, so training may not take it. Choose among "
            f'{np.flatnonzero(self.allowed[state]).tolist()}, which info["action_mask"] and action_masks() mark. '
            "To roll out an agent that is already trained, make the environment with restrict=False."
        )


def _task_from(task: Any, arguments: dict[str, Any]) -> Task:
    known = [*inspect.signature(make_task).parameters, "split", "restrict", "max_episode_steps", "render_mode"]
    for name in arguments:
        if name not in known:
            raise unknown_name("environment argument", name, known)
    if task is None:
        raise InputError('The environment needs a task: a Task, or whatever make_task takes, such as task="corridor".')
    if not isinstance(task, Task):
        return make_task(task, **arguments)
    if arguments:
        raise InputError(f"The task is already made, so {', '.join(arguments)} cannot apply. Give that to make_task.")
    return task
