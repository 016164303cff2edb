"""A task as a Gymnasium environment."""

import operator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from gengap.registration import ANY_TASK_ID, ENTRY_POINT, VECTOR_ENTRY_POINT
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.recorder import Recording, StepRecorder
from gengap.tasks.envs.rendering import render
from gengap.tasks.envs.rules import RENDER_FPS, RENDER_MODES, Rules, replacements
from gengap.tasks.sampling import Categorical

_PENDING_NUMBERS = 4096  # Steps reach the recorder in batches: one at a time, NumPy would cost more than the step.


class TaskEnv(Recording, gymnasium.Env[NDArray[Any], int]):
    """The task's MDP, seen only through the images of one split.

    Each step shows fresh images of the state, even where the state stays; a terminal state shows all zeros. The reward
    is the MDP's expected reward for the pair. `info` has the hidden `state` and an int8 `action_mask`.

    Args:
        split: "train", "validation" or "test".
        levels: whose levels are played, if not those of `split`.
        shift: a shift of the observations, such as "rotate:30".
        restrict: on the train split, never start in a held-out state, and refuse held-out and blocked pairs. With
            "replace", an allowed action is drawn in place of such a pick, and `info["action"]` is the one taken.
        max_episode_steps: where episodes are truncated; None or -1 for nowhere. Under `gymnasium.make`, its
            `TimeLimit` does that instead.
        render_mode: "rgb_array" or "ansi".
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, task: BaseTask, split: str = "train", **options: Any) -> None:
        self._rules = rules = Rules(task, split, **options)
        self.task = task
        self.split = split
        self.render_mode = rules.render_mode
        self.observation_space, self.action_space = rules.spaces()  # type: ignore[assignment]
        self._masks = rules.allowed.astype(np.int8)
        self._starts = Categorical(rules.start)
        self._successors: dict[tuple[int, int], Categorical] = {}
        self._frames = rules.task.format.frames(split) if rules.task.observation_model.draws_uniformly else None
        self._ranges: dict[int, list[tuple[int, int]]] = {}
        self._recorder = StepRecorder(rules)
        self._pending: list[int] = []  # For each step: its state, its action and its row.
        self._state: int | None = None
        self._rows: list[int] = []
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Begin an episode, in `options["state"]` if that is given. The record of visits carries on."""
        chosen = self._rules.chosen_starts(options, 1)
        super().reset(seed=seed)
        self._steps = 0
        return self._enter(self._starts.pick(self.np_random.random()) if chosen is None else chosen.item())

    def step(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Take an action. A step that ends the episode at the time limit is terminated, and not truncated."""
        rules, mdp, state = self._rules, self.task.mdp, self._current()
        if mdp.terminal[state]:
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset() before the next step().")
        try:
            pair = state, operator.index(action)
        except TypeError:
            raise rules.unknown_action(action) from None
        if rules.replaces and 0 <= pair[1] < mdp.n_actions and not rules.allowed[pair]:
            pair = state, int(replacements(rules.allowed[state], self.np_random.random()))
            self._recorder.replaced += 1
        successors = self._successors.get(pair) or self._admit(*pair)
        self._pending += pair
        self._pending += self._rows
        if len(self._pending) > _PENDING_NUMBERS:
            self._flush()
        self._steps += 1
        next_state = successors.pick(self.np_random.random())
        observation, info = self._enter(next_state)
        if rules.replaces:
            info["action"] = pair[1]
        terminated = mdp.terminal.item(next_state)
        truncated = self._steps >= rules.step_limit and not terminated
        return observation, mdp.rewards.item(pair), terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """[A]: the actions that may be taken now, under the name that sb3-contrib's MaskablePPO looks for."""
        return self._rules.allowed[self._current()].copy()

    def render(self) -> Any:
        """The images on show beside the hidden state, in the environment's render mode."""
        return render(self._rules.task, self.split, self._current(), self._rows, self.render_mode)

    def _current(self) -> int:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("No episode has begun. Call reset() first.")
        return self._state

    def _flush(self) -> None:
        steps = np.array(self._pending, dtype=np.int64).reshape(-1, 2 + self._rules.task.observation_model.row_size)
        self._recorder.add(steps[:, 0] * self.task.mdp.n_actions + steps[:, 1], steps[:, 2:])
        self._pending = []

    def _admit(self, state: int, action: int) -> Categorical:
        """Check a pair on its first use, and keep where it leads."""
        mdp = self.task.mdp
        if not 0 <= action < mdp.n_actions:
            raise self._rules.unknown_action(action)
        if not self._rules.allowed[state, action]:
            raise self._rules.forbidden_action(state, action)
        row = state * mdp.n_actions + action
        entries = slice(*mdp.transitions.indptr[row : row + 2])
        self._successors[state, action] = Categorical(mdp.transitions.data[entries], mdp.transitions.indices[entries])
        return self._successors[state, action]

    def _enter(self, state: int) -> tuple[NDArray[Any], dict[str, Any]]:
        task, draw = self._rules.task, self.np_random.random
        self._state = state
        if task.mdp.terminal[state]:
            self._rows = [-1] * task.observation_model.row_size
            observation = np.zeros(task.format.shape, task.format.dtype)
        elif self._frames is None:
            rows = task.draw_rows(np.array([state]), self.split, draw((1, task.observation_model.row_size)))
            self._rows, observation = rows[0].tolist(), task.observe(rows, self.split)[0]
        else:  # The same draw and the same observation, several times faster.
            self._rows = [first + int(draw() * size) for first, size in self._ranges.get(state) or self._look_up(state)]
            observation = self._frames.take(self._rows, axis=0).reshape(task.format.shape)
        return observation, {"state": state, "action_mask": self._masks[state].copy()}

    def _look_up(self, state: int) -> list[tuple[int, int]]:
        tables = self._rules.task.observation_model.tables(self.split)
        self._ranges[state] = list(zip(tables["first"][state].tolist(), tables["sizes"][state].tolist(), strict=True))
        return self._ranges[state]


def make_env(task: BaseTask, split: str, **options: Any) -> TaskEnv:
    """An environment whose spec makes it again: in plain data, as Minari needs, wherever the task's arguments are."""
    env = TaskEnv(task, split, **{"max_episode_steps": task.horizon, **options})
    restrict = "replace" if env._rules.replaces else bool(options.get("restrict", True))
    kept = {"split": split, "restrict": restrict, "render_mode": env.render_mode}
    # In a spec, `levels` is make_task's.
    kept |= {
        key: options[name] for key, name in (("played", "levels"), ("shift", "shift")) if options.get(name) is not None
    }
    env.spec = EnvSpec(
        ANY_TASK_ID,
        entry_point=ENTRY_POINT,
        vector_entry_point=VECTOR_ENTRY_POINT,
        max_episode_steps=env._rules.max_episode_steps,
        kwargs={**(task.arguments or {"task": task}), **kept},
    )
    return env
