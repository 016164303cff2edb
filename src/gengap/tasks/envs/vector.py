"""Many copies of a task's environment, stepped as arrays."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.recorder import Recorder, training_only
from gengap.tasks.envs.rendering import render
from gengap.tasks.envs.rules import RENDER_FPS, RENDER_MODES, Rules
from gengap.tasks.visits import Visits

MAX_COPIES = 1_000_000

_METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}
if hasattr(gymnasium.vector, "AutoresetMode"):  # From Gymnasium 1.1 on. Before that, next-step was the only mode.
    _METADATA["autoreset_mode"] = gymnasium.vector.AutoresetMode.NEXT_STEP


class TaskVectorEnv(VectorEnv[NDArray[Any], Any, NDArray[Any]]):
    """`num_envs` copies of `TaskEnv`, with the same arguments. They share the task, its images and one generator.

    A copy whose episode has ended is reset by the next step, which ignores its action, pays 0 and counts no visit.
    """

    metadata = _METADATA

    def __init__(
        self,
        task: BaseTask,
        split: str = "train",
        *,
        num_envs: int = 1,
        restrict: bool = True,
        max_episode_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.num_envs = check_count("num_envs", num_envs, 1, MAX_COPIES)
        self._rules = rules = Rules(task, split, restrict, max_episode_steps, render_mode)
        self.task = task
        self.split = split
        self.render_mode = render_mode
        self.single_observation_space, self.single_action_space = rules.spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._successors, probabilities = (part.reshape(rules.allowed.size, -1) for part in task.mdp.successors())
        self._edges = np.cumsum(probabilities, axis=1)[:, :-1].copy()
        self._starts = np.flatnonzero(rules.start)
        self._start_edges = np.cumsum(rules.start[self._starts])[:-1]
        self._states: NDArray[np.int64] | None = None
        self._rows = np.zeros((self.num_envs, task.observation_model.row_size), dtype=np.int32)
        self._steps = np.zeros(self.num_envs, dtype=np.int64)
        self._frames = task.format.frames(split)
        self._recorder = Recorder(task, split)
        self._ended = np.zeros(self.num_envs, dtype=bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Begin an episode in every copy. `options["state"]` is where: one state for all, or one for each."""
        if isinstance(seed, list | tuple) or (isinstance(options, dict) and "reset_mask" in options):
            raise InputError(
                "The copies share one generator and are reset together, so reset() takes one seed and no reset_mask. "
                'For those, use gymnasium.make_vec(..., vectorization_mode="sync").'
            )
        chosen = self._rules.chosen_starts(options, self.num_envs)
        super().reset(seed=seed)
        self._steps[:] = 0
        self._ended[:] = False
        return self._enter(self._draw_starts(self.num_envs) if chosen is None else chosen)

    def step(self, actions: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Take one action in each copy. If one of them is refused, no copy moves."""
        rules, mdp, states = self._rules, self.task.mdp, self._current()
        live = ~self._ended
        actions = self._checked(actions, states, live)
        self._recorder.add(states[live], actions[live], self._rows.compress(live, axis=0))
        pairs = states * mdp.n_actions + actions
        slots = (self._edges.take(pairs, axis=0) <= self.np_random.random((self.num_envs, 1))).sum(axis=1)
        next_states = self._successors[pairs, slots].astype(np.int64)
        rewards = mdp.rewards.take(pairs)
        self._steps += 1
        if not live.all():
            next_states[self._ended] = self._draw_starts(int(self._ended.sum()))
            rewards[self._ended] = self._steps[self._ended] = 0
        terminated = mdp.terminal[next_states]
        truncated = (self._steps >= rules.step_limit) & ~terminated
        self._ended = terminated | truncated
        observations, info = self._enter(next_states)
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """[num_envs, A]: the actions that may be taken now."""
        return self._rules.allowed[self._current()]

    def visits(self) -> Visits:
        """What has been done, over all copies, since the environment was made: experience for `evaluate`."""
        return training_only(self.record())

    def record(self) -> Visits:
        """The same on any split. It never raises, so it is safe to call in another library's worker process."""
        return self._recorder.visits()

    def render(self) -> Any:
        """A tuple with a frame for each copy, or None without a render mode."""
        if self.render_mode is None:
            return None
        shown = zip(self._current().tolist(), self._rows.tolist(), strict=True)
        return tuple(render(self.task, self.split, state, rows, self.render_mode) for state, rows in shown)

    def _current(self) -> NDArray[np.int64]:
        if self._states is None:
            raise gymnasium.error.ResetNeeded("No episode has begun. Call reset() first.")
        return self._states

    def _checked(self, given: Any, states: NDArray[np.int64], live: NDArray[np.bool_]) -> NDArray[np.int64]:
        actions = np.asarray(given)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"The actions are {actions.dtype} of shape {actions.shape}, but they must be {self.num_envs} whole "
                "numbers, one for each copy."
            )
        unknown = live & ((actions < 0) | (actions >= self.task.mdp.n_actions))
        if unknown.any():
            raise self._rules.unknown_action(int(actions[unknown][0]))
        actions = np.where(live, actions, 0).astype(np.int64, copy=False)
        forbidden = live & ~self._rules.allowed[states, actions]
        if forbidden.any():
            raise self._rules.forbidden_action(int(states[forbidden][0]), int(actions[forbidden][0]))
        return actions

    def _draw_starts(self, count: int) -> NDArray[np.int64]:
        return self._starts[np.searchsorted(self._start_edges, self.np_random.random(count), side="right")]

    def _enter(self, states: NDArray[np.int64]) -> tuple[NDArray[Any], dict[str, Any]]:
        self._states = states
        self._rows = self.task.draw_rows(states, self.split, self.np_random.random(self._rows.shape))
        if self._frames is None:
            observations = self.task.observe(self._rows, self.split)
        else:
            observations = self._frames.take(self._rows, axis=0)
            observations[self._rows[:, 0] < 0] = 0
        info = {"state": states.copy(), "action_mask": self._rules.allowed.take(states, axis=0).view(np.int8)}
        # Gymnasium's convention: "_key" marks the copies that report "key".
        info |= {f"_{key}": np.ones(self.num_envs, dtype=bool) for key in info}
        return observations.reshape(self.num_envs, *self.task.format.shape), info
