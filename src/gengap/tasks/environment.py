"""A task as a Gymnasium environment."""

import operator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from gengap.tasks.experience import Visits
from gengap.tasks.registration import ANY_TASK_ID, ENTRY_POINT, VECTOR_ENTRY_POINT
from gengap.tasks.rendering import render
from gengap.tasks.sampling import Lottery
from gengap.tasks.task import Task
from gengap.tasks.world import RENDER_FPS, RENDER_MODES, World


class TaskEnv(gymnasium.Env[NDArray[Any], int]):
    """The task's MDP, seen only through the images of one split.

    Each step shows fresh images of the state, even where the state stays; a terminal state shows all zeros. The reward
    is the MDP's expected reward for the pair. `info` has the hidden `state` and an int8 `action_mask`.

    Args:
        task: a `Task`, or the first argument of `make_task`; its others may follow as keywords. The `seed` among them
            picks the images, while `reset(seed=...)` fixes only what happens in episodes.
        split: "train", "validation" or "test".
        restrict: on the train split, never start in a held-out state, and refuse held-out and blocked pairs.
        max_episode_steps: where episodes are truncated. Under `gymnasium.make`, its `TimeLimit` does that instead.
        render_mode: "rgb_array" or "ansi".
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(
        self,
        task: Any = None,
        split: str = "train",
        *,
        restrict: bool = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self._world = world = World(task, split, restrict, max_episode_steps, render_mode, arguments)
        self.task = world.task
        self.split = split
        self.render_mode = render_mode
        self.observation_space, self.action_space = world.spaces()  # type: ignore[assignment]
        self._masks = world.allowed.astype(np.int8)
        self._starts = Lottery(world.start)
        self._successors: dict[tuple[int, int], Lottery] = {}
        self._classes = list(zip(world.split.offsets.tolist(), world.split.sizes.tolist(), strict=False))
        self._state: int | None = None
        self._rows: list[int] = []
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Begin an episode. The count of visits carries on."""
        super().reset(seed=seed)
        self._steps = 0
        return self._enter(self._starts.pick(self.np_random.random()))

    def step(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Take an action. A step that ends the episode at the time limit is terminated, and not truncated."""
        world, mdp, state = self._world, self.task.mdp, self._current()
        if mdp.terminal[state]:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset() before the next step().")
        try:
            pair = state, operator.index(action)
        except TypeError:
            raise world.unknown_action(action) from None
        successors = self._successors.get(pair) or self._admit(*pair)
        world.counts[pair] += 1
        self._steps += 1
        next_state = successors.pick(self.np_random.random())
        observation, info = self._enter(next_state)
        terminated = mdp.terminal.item(next_state)
        truncated = self._steps >= world.step_limit and not terminated
        return observation, mdp.rewards.item(pair), terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """[A]: the actions that may be taken now, under the name that sb3-contrib's MaskablePPO looks for."""
        return self._world.allowed[self._current()].copy()

    def visits(self) -> Visits:
        """How often each pair has been taken since the environment was made: experience for `evaluate`."""
        return self._world.visits()

    def render(self) -> Any:
        """The images on show beside the hidden state, in the environment's render mode."""
        return render(self._world, self._current(), self._rows, self.render_mode)

    def _current(self) -> int:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("No episode has begun. Call reset() first.")
        return self._state

    def _admit(self, state: int, action: int) -> Lottery:
        """Check a pair on its first use, and keep where it leads."""
        mdp = self.task.mdp
        if not 0 <= action < mdp.n_actions:
            raise self._world.unknown_action(action)
        if not self._world.allowed[state, action]:
            raise self._world.forbidden_action(state, action)
        row = state * mdp.n_actions + action
        entries = slice(*mdp.transitions.indptr[row : row + 2])
        self._successors[state, action] = Lottery(mdp.transitions.data[entries], mdp.transitions.indices[entries])
        return self._successors[state, action]

    def _enter(self, state: int) -> tuple[NDArray[Any], dict[str, Any]]:
        task, draw = self.task, self.np_random.random
        self._state = state
        if task.mdp.terminal[state]:
            self._rows = [-1] * task.labels.shape[1]
            observation = np.zeros(task.layout.shape, task.layout.dtype)
        else:
            classes = [self._classes[label] for label in task.labels[state].tolist()]
            self._rows = [first + int(draw() * size) for first, size in classes]
            observation = self._world.frames.take(self._rows, axis=0).reshape(task.layout.shape)
        return observation, {"state": state, "action_mask": self._masks[state].copy()}


def spec_of(task: Task, max_episode_steps: int | None, **options: Any) -> EnvSpec:
    """A spec that makes the environment again: in plain data, as Minari needs, wherever the task's arguments are."""
    return EnvSpec(
        ANY_TASK_ID,
        entry_point=ENTRY_POINT,
        vector_entry_point=VECTOR_ENTRY_POINT,
        max_episode_steps=max_episode_steps,
        kwargs={**(task.arguments or {"task": task}), **options},
    )
