"""Many copies of a task's environment, stepped as arrays."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.mdps.sampling import choose
from gengap.observations import Rows
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.base import BaseEnv
from gengap.tasks.envs.recorder import StepRecorder
from gengap.tasks.envs.rendering import render
from gengap.tasks.envs.rules import RENDER_FPS, RENDER_MODES, Rules

MAX_COPIES = 1_000_000
_PENDING_STEPS = 4096  # Steps reach the recorder in batches, which costs less than half as much.

_METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}
if hasattr(gymnasium.vector, "AutoresetMode"):  # From Gymnasium 1.1 on. Before that, next-step was the only mode.
    _METADATA["autoreset_mode"] = gymnasium.vector.AutoresetMode.NEXT_STEP


class TaskVectorEnv(BaseEnv, VectorEnv[Any, Any, NDArray[Any]]):
    """`num_envs` copies of `TaskEnv`, with the same arguments. They share the task, its images and one generator.

    A copy whose episode has ended is reset by the next step, which ignores its action, pays 0 and counts no visit.
    """

    metadata = _METADATA

    def __init__(self, task: BaseTask, split: str = "train", *, num_envs: int = 1, **options: Any) -> None:
        self.num_envs = check_count("num_envs", num_envs, 1, MAX_COPIES)
        self._rules = rules = Rules(task, split, **options)
        self.task = task
        self.split = split
        self.render_mode = rules.render_mode
        self.single_observation_space, self.single_action_space = rules.spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._states: NDArray[np.int64] | None = None
        self._rows = np.zeros((self.num_envs, rules.task.observation_model.row_size), dtype=np.int32)
        self._steps = np.zeros(self.num_envs, dtype=np.int64)
        self._ended = np.zeros(0, dtype=np.intp)  # The copies that the next step resets.
        self._all = np.ones(self.num_envs, dtype=bool)
        self._frames = rules.task.format.frames(split)
        self._recorder = StepRecorder(rules)
        self._pending: list[tuple[NDArray[np.int64], Rows]] = []  # Pairs and rows. A copy that was reset has pair -1.

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode in every copy. `options` may name a "level" or a "state": one for all, or one for each."""
        if isinstance(seed, list | tuple) or (isinstance(options, dict) and "reset_mask" in options):
            raise InputError(
                "The copies share one generator and are reset together, so reset() takes one seed and no reset_mask. "
                'For those, use gymnasium.make_vec(..., vectorization_mode="sync").'
            )
        starts, (states, levels) = self._rules.starts, self._rules.read_options(options, self.num_envs)
        super().reset(seed=seed)
        self._steps[:] = 0
        self._ended = self._ended[:0]
        if levels is not None:
            states = starts.within_level.pick(levels, self.np_random.random(self.num_envs))
        elif states is None:
            states = starts.draw(self.np_random, self.num_envs)
        return self._enter(states, self._ended)

    def step(self, actions: Any) -> tuple[Any, NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Take one action in each copy. If one of them is refused, no copy moves."""
        rules, states, ended = self._rules, self._current(), self._ended
        actions, draws = self._actions_to_take(actions), self.np_random.random(self.num_envs)
        next_states, rewards, terminated, truncated = rules.sampler.step(states, actions, self._steps, draws)
        self._steps += 1
        if not rules.uses_horizons:
            truncated = (self._steps >= rules.step_limit) & ~terminated
        pairs = states * self.task.mdp.n_actions + actions
        if ended.size:  # These copies begin a new episode in place of the step.
            next_states[ended] = rules.starts.draw(self.np_random, ended.size)
            rewards[ended] = terminated[ended] = truncated[ended] = self._steps[ended] = 0
            pairs[ended] = -1
        self._pending.append((pairs, self._rows))
        if len(self._pending) * self.num_envs > _PENDING_STEPS:
            self._flush()
        (self._ended,) = (terminated | truncated).nonzero()
        observations, info = self._enter(next_states, *terminated.nonzero())
        if rules.replaces:
            info |= {"action": actions, "_action": pairs >= 0}
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """[num_envs, A]: the actions that may be taken now."""
        return self._rules.allowed[self._current()]

    def render(self) -> Any:
        """A tuple with a frame for each copy, or None without a render mode."""
        if self.render_mode is None:
            return None
        shown = zip(self._current().tolist(), self._rows.tolist(), strict=True)
        return tuple(render(self._rules.task, self.split, state, rows, self.render_mode) for state, rows in shown)

    def _current(self) -> NDArray[np.int64]:
        if self._states is None:
            raise gymnasium.error.ResetNeeded("No episode has begun. Call reset() first.")
        return self._states

    def _flush(self) -> None:
        if self._pending:
            pairs, rows = map(np.concatenate, zip(*self._pending, strict=True))
            self._recorder.add(pairs[pairs >= 0], rows.compress(pairs >= 0, axis=0))
            self._pending = []

    def _actions_to_take(self, given: Any) -> NDArray[np.int64]:
        """Each copy's pick if it is allowed. Otherwise its replacement, or an error."""
        rules, states, n_actions = self._rules, self._current(), self.task.mdp.n_actions
        actions = np.asarray(given)
        if actions.shape != (self.num_envs,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"The actions are {actions.dtype} of shape {actions.shape}, but they must be {self.num_envs} whole "
                "numbers, one for each copy."
            )
        actions = actions.astype(np.int64)
        actions[self._ended] = 0
        (unknown,) = (actions.view(np.uint64) >= n_actions).nonzero()  # As unsigned, a negative number is huge.
        if unknown.size:
            raise rules.unknown_action(int(actions[unknown[0]]))
        is_allowed = rules.allowed.take(states * n_actions + actions)
        is_allowed[self._ended] = True
        (forbidden,) = (~is_allowed).nonzero()
        if forbidden.size:
            if not rules.replaces:
                raise rules.forbidden_action(int(states[forbidden[0]]), int(actions[forbidden[0]]))
            actions[forbidden] = choose(rules.allowed[states[forbidden]], self.np_random.random(forbidden.size))
            self._recorder.replaced += forbidden.size
        return actions

    def _enter(self, states: NDArray[np.int64], terminal: NDArray[np.intp]) -> tuple[Any, dict[str, Any]]:
        """Move to `states`, and return fresh observations with their `info`. `terminal` lists the copies that ended."""
        rules, task, model = self._rules, self._rules.task, self._rules.task.observation_model
        self._states = states
        self._rows = model.draw(model.tables(self.split), states, self.np_random.random(self._rows.shape))
        self._rows[terminal] = -1
        if self._frames is None:
            observations = task.observe(self._rows, self.split)
        else:  # A faster way to the same observations.
            observations = self._frames.take(self._rows, axis=0).reshape(self.num_envs, *task.format.shape)
            observations[terminal] = 0
        info = {
            "state": states.copy(),
            "level": rules.seed_of_state.take(states),
            "action_mask": rules.allowed.take(states, axis=0).view(np.int8),
        }
        # Gymnasium's convention: "_key" marks the copies that report "key".
        return observations, info | {f"_{name}": self._all.copy() for name in info}
