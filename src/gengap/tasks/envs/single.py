"""A task as a Gymnasium environment."""

import operator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from gengap import nested
from gengap.mdps.sampling import choose
from gengap.registration import ANY_TASK_ID, ENTRY_POINT, VECTOR_ENTRY_POINT
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.base import BaseEnv
from gengap.tasks.envs.recorder import StepRecorder
from gengap.tasks.envs.rendering import render
from gengap.tasks.envs.rules import RENDER_FPS, RENDER_MODES, Rules

_PENDING_NUMBERS = 4096  # Steps reach the recorder in batches: one at a time, NumPy would cost more than the step.


class TaskEnv(BaseEnv, gymnasium.Env[Any, int]):
    """The task's MDP, seen only through the observations of one split.

    Each step draws a fresh observation, even where the state stays the same. The reward is the expected reward of the
    state and action, at that step of the episode. `info` has the hidden `state`, the seed of its `level`, and an int8
    `action_mask`.

    Args:
        split: "train", "validation" or "test".

    Keyword Args:
        levels (str): whose levels are played, if not those of `split`. `gymnasium.make` calls this `played`, because
            its `levels` goes to `make_task`.
        level_weights (Any): how often each level is played, as `set_level_weights` takes it.
        shift (str): a shift of the observations, such as "rotate:30".
        restrict (bool | str): by default the train split never starts in a held-out state, and refuses held-out and
            blocked pairs. With "replace", an allowed action is drawn in place of such a pick, and `info["action"]` is
            the one taken. False opens the whole MDP, as the other splits always do.
        max_episode_steps (int): where episodes are truncated; None or -1 for nowhere. With the default, `task.horizon`,
            each level is truncated at its own horizon.
        render_mode (str): "rgb_array" shows the images beside a map, and "ansi" gives the map as text.
    """

    metadata = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}  # noqa: RUF012

    def __init__(self, task: BaseTask, split: str = "train", **options: Any) -> None:
        self._rules = rules = Rules(task, split, **options)
        self.task = task
        self.split = split
        self.render_mode = rules.render_mode
        self.observation_space, self.action_space = rules.spaces()  # type: ignore[assignment]
        self._masks = rules.allowed.astype(np.int8)
        self._frames = rules.task.format.frames(split) if rules.task.observation_model.draws_uniformly else None
        self._ranges: dict[int, list[tuple[int, int]]] = {}
        self._recorder = StepRecorder(rules)
        self._pending: list[int] = []  # For each step: its state, its action and its row.
        self._state: int | None = None
        self._rows: list[int] = []
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode. `options` may name its "level", by seed, or its "state". Recorded visits are kept."""
        starts, (states, levels) = self._rules.starts, self._rules.read_options(options, 1)
        super().reset(seed=seed)
        self._steps = 0
        if states is not None:
            return self._enter(states.item())
        if levels is not None:
            return self._enter(starts.within_level.pick_one(levels.item(), self.np_random.random()))
        return self._enter(starts.draw_one(self.np_random))

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take an action. A step that ends the episode at the time limit is terminated, and not truncated."""
        rules, state = self._rules, self._current()
        if self.task.mdp.terminal.item(state):
            raise gymnasium.error.ResetNeeded("The episode has ended. Call reset() before the next step().")
        action = self._action_to_take(state, action)
        self._pending += (state, action, *self._rows)
        if len(self._pending) > _PENDING_NUMBERS:
            self._flush()
        draw = self.np_random.random()
        next_state, reward, terminated, truncated = rules.sampler.step_one(state, action, self._steps, draw)
        self._steps += 1
        if not rules.uses_horizons:
            truncated = self._steps >= rules.step_limit and not terminated
        observation, info = self._enter(next_state)
        if rules.replaces:
            info["action"] = action
        return observation, reward, terminated, truncated, info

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

    def _action_to_take(self, state: int, picked: Any) -> int:
        """The agent's pick if it is allowed. Otherwise its replacement, or an error."""
        rules = self._rules
        try:
            action = operator.index(picked)
        except TypeError:
            raise rules.unknown_action(picked) from None
        if not 0 <= action < self.task.mdp.n_actions:
            raise rules.unknown_action(action)
        if rules.allowed.item(state, action):
            return action
        if not rules.replaces:
            raise rules.forbidden_action(state, action)
        self._recorder.replaced += 1
        return int(choose(rules.allowed[state], self.np_random.random()))

    def _enter(self, state: int) -> tuple[Any, dict[str, Any]]:
        """Move to `state`, and return a fresh observation of it with its `info`."""
        task, draw = self._rules.task, self.np_random.random
        self._state = state
        if self._frames is None or task.mdp.terminal.item(state):
            rows = task.draw_rows(np.array([state]), self.split, draw((1, task.observation_model.row_size)))
            self._rows, observation = rows[0].tolist(), nested.item(task.observe(rows, self.split), 0)
        else:  # A shortcut to the same observation, which is several times faster.
            self._rows = [first + int(draw() * size) for first, size in self._ranges.get(state) or self._look_up(state)]
            observation = self._frames.take(self._rows, axis=0).reshape(task.format.shape)
        level = self._rules.seed_of_state.item(state)
        return observation, {"state": state, "level": level, "action_mask": self._masks[state].copy()}

    def _look_up(self, state: int) -> list[tuple[int, int]]:
        """For each frame of the state's observation: the first that it may be, and how many choices there are."""
        tables = self._rules.task.observation_model.tables(self.split)
        self._ranges[state] = list(zip(tables["first"][state].tolist(), tables["sizes"][state].tolist(), strict=True))
        return self._ranges[state]


def make_env(task: BaseTask, split: str, **options: Any) -> TaskEnv:
    """An environment with a spec from which Gymnasium can make it again.

    If the task was made from plain data, the spec holds that data and not the task, because Minari stores it as JSON.
    """
    env = TaskEnv(task, split, **{"max_episode_steps": task.horizon, **options})
    restrict = "replace" if env._rules.replaces else bool(options.get("restrict", True))
    kept: dict[str, Any] = {"split": split, "restrict": restrict, "render_mode": env.render_mode}
    if options.get("level_weights") is not None:
        kept["level_weights"] = env.level_weights.tolist()
    # A spec also holds the arguments of make_task, which has a `levels` of its own. So ours is called "played" there.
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
