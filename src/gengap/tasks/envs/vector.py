"""Many copies of a task's environment, stepped as arrays."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.observations import Rows
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.recorder import Recording, StepRecorder
from gengap.tasks.envs.rendering import render
from gengap.tasks.envs.rules import RENDER_FPS, RENDER_MODES, Rules, replacements

MAX_COPIES = 1_000_000
_PENDING_STEPS = 4096  # Steps reach the recorder in batches, which costs less than half as much.

_METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": RENDER_FPS}
if hasattr(gymnasium.vector, "AutoresetMode"):  # From Gymnasium 1.1 on. Before that, next-step was the only mode.
    _METADATA["autoreset_mode"] = gymnasium.vector.AutoresetMode.NEXT_STEP


class TaskVectorEnv(Recording, VectorEnv[NDArray[Any], Any, NDArray[Any]]):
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
        successors, chances = task.mdp.successors()
        self._successors = successors.reshape(rules.allowed.size, -1).astype(np.int64)
        self._edges = np.cumsum(chances.reshape(rules.allowed.size, -1), axis=1)[:, :-1].copy()
        self._starts = np.flatnonzero(rules.start)
        self._start_edges = np.cumsum(rules.start[self._starts])[:-1]
        self._states: NDArray[np.int64] | None = None
        self._rows = np.zeros((self.num_envs, rules.task.observation_model.row_size), dtype=np.int32)
        self._steps = np.zeros(self.num_envs, dtype=np.int64)
        self._ended = np.zeros(0, dtype=np.intp)  # The copies that the next step resets.
        self._all = np.ones(self.num_envs, dtype=bool)
        self._frames = rules.task.format.frames(split)
        self._recorder = StepRecorder(rules)
        self._pending: list[tuple[NDArray[np.int64], Rows]] = []  # Pairs and rows. A copy that was reset has pair -1.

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
        self._ended = self._ended[:0]
        return self._enter(self._draw_starts(self.num_envs) if chosen is None else chosen, self._ended)

    def step(self, actions: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], dict[str, Any]]:
        """Take one action in each copy. If one of them is refused, no copy moves."""
        rules, mdp, ended = self._rules, self.task.mdp, self._ended
        pairs = self._checked_pairs(actions)
        draws = self.np_random.random((self.num_envs, 1))
        if self._edges.size:
            next_states = self._successors[pairs, (self._edges.take(pairs, axis=0) <= draws).sum(axis=1)]
        else:
            next_states = self._successors.take(pairs)
        rewards = mdp.rewards.take(pairs)
        self._steps += 1
        if ended.size:
            next_states[ended], rewards[ended], self._steps[ended], pairs[ended] = (
                self._draw_starts(ended.size),
                0,
                0,
                -1,
            )
        self._pending.append((pairs, self._rows))
        if len(self._pending) * self.num_envs > _PENDING_STEPS:
            self._flush()
        terminated = mdp.terminal.take(next_states)
        truncated = (self._steps >= rules.step_limit) & ~terminated
        (self._ended,) = (terminated | truncated).nonzero()
        observations, info = self._enter(next_states, *terminated.nonzero())
        if rules.replaces:
            info |= {"action": pairs % mdp.n_actions, "_action": pairs >= 0}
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

    def _checked_pairs(self, given: Any) -> NDArray[np.int64]:
        """Each copy's state * A + action."""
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
        pairs = states * n_actions + actions
        is_allowed = rules.allowed.take(pairs)
        is_allowed[self._ended] = True
        (forbidden,) = (~is_allowed).nonzero()
        if forbidden.size:
            if not rules.replaces:
                raise rules.forbidden_action(*divmod(int(pairs[forbidden[0]]), n_actions))
            taken = replacements(rules.allowed[states[forbidden]], self.np_random.random(forbidden.size))
            pairs[forbidden] = states[forbidden] * n_actions + taken
            self._recorder.replaced += forbidden.size
        return pairs

    def _draw_starts(self, count: int) -> NDArray[np.int64]:
        return self._starts[self._start_edges.searchsorted(self.np_random.random(count), side="right")]

    def _enter(self, states: NDArray[np.int64], terminal: NDArray[np.intp]) -> tuple[NDArray[Any], dict[str, Any]]:
        """Show `states`, which are terminal in the copies `terminal`."""
        task, model = self._rules.task, self._rules.task.observation_model
        self._states = states
        self._rows = model.draw(model.tables(self.split), states, self.np_random.random(self._rows.shape))
        self._rows[terminal] = -1
        if self._frames is None:
            observations = task.observe(self._rows, self.split)
        else:
            observations = self._frames.take(self._rows, axis=0)
            observations[terminal] = 0
        masks = self._rules.allowed.take(states, axis=0).view(np.int8)
        # Gymnasium's convention: "_key" marks the copies that report "key".
        info = {
            "state": states.copy(),
            "action_mask": masks,
            "_state": self._all.copy(),
            "_action_mask": self._all.copy(),
        }
        return observations.reshape(self.num_envs, *task.format.shape), info
