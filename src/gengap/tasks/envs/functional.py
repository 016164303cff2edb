"""A task's environment as pure functions for JAX, in the convention of PureJaxRL and purejaxql."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.recorder import StepRecorder, training_only
from gengap.tasks.envs.rules import Rules, replacements
from gengap.tasks.visits import Visits

_RECORDED = ("state", "action", "row", "replaced")


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class EnvParams:
    """The task's tables. Pass them into a jitted function as an argument, or they are compiled in as constants."""

    successors: Array  # [S, A, B]
    edges: Array  # [S, A, B - 1]: the chances of the successors added up, in units of 2**-32.
    rewards: Array  # [S, A]
    terminal: Array  # [S]
    allowed: Array  # [S, A]
    starts: Array  # [n]
    start_edges: Array  # [n - 1], as `edges`; empty if the starts are equally likely.
    tables: dict[str, Array]  # Of the observation model.
    max_steps_in_episode: int = field(metadata={"static": True})

    def replace(self, **changes: Any) -> Self:
        return replace(self, **changes)


class EnvState(NamedTuple):
    state: Array  # The hidden state.
    row: Array  # [K]: its observation.
    time: Array  # The steps of this episode so far.


class Box(NamedTuple):
    low: float
    high: float
    shape: tuple[int, ...]
    dtype: Any


class Discrete(NamedTuple):
    n: int
    shape: tuple[int, ...] = ()
    dtype: Any = np.int32

    def sample(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.n)


class JaxEnv:
    """`reset` and `step` work under jit, vmap and scan. It takes `levels`, `restrict` and `max_episode_steps`.

    Compiled code cannot raise an error. So a pick that is forbidden, or is no action, is always replaced by an allowed
    one, as with `restrict="replace"`. An agent that follows `action_mask` is never overruled.
    """

    def __init__(self, task: BaseTask, split: str = "train", **options: Any) -> None:
        self._rules = rules = Rules(task, split, **options)
        if rules.render_mode is not None or rules.is_shifted:
            raise InputError(
                "The JAX environment takes no render_mode and no shift, since neither can be compiled. Use "
                "task.make_env for those, or evaluate(shifts=) for exact returns under a shift."
            )
        self.task, self.split, self.name, self.num_actions = task, split, task.name, task.mdp.n_actions
        tables, frames = task.observation_model.tables(split), task.format.frames(split)
        self._joins_frames = frames is not None
        successors, chances = task.mdp.successors()
        starts = np.flatnonzero(rules.start)
        weights = rules.start[starts]
        arrays = {
            "successors": successors,
            "edges": _edges(chances),
            "rewards": task.mdp.rewards.astype(np.float32),
            "terminal": task.mdp.terminal,
            "allowed": rules.allowed,
            "starts": starts.astype(np.int32),
            "start_edges": _edges(weights[:1] if np.allclose(weights, weights[0], rtol=1e-9, atol=0) else weights),
            "tables": tables if frames is None else tables | {"frames": frames},
        }
        with jax.ensure_compile_time_eval():
            self.default_params = EnvParams(
                **jax.tree.map(jnp.asarray, arrays), max_steps_in_episode=rules.max_episode_steps or 2**31 - 1
            )

    def reset(self, key: Array, params: EnvParams | None = None) -> tuple[Array, EnvState]:
        """The first observation of an episode, and the environment's state."""
        params = params or self.default_params
        bits = jax.random.bits(key, (1 + params.tables["first"].shape[1],), jnp.uint32)
        state = _start(params, bits[0])
        row = self._draw_row(params, state, bits[1:])
        return self.observe(row, params), EnvState(state, row, jnp.int32(0))

    def step(
        self, key: Array, state: EnvState, action: Any, params: EnvParams | None = None
    ) -> tuple[Array, EnvState, Array, Array, dict[str, Array]]:
        """The observation, the state, the reward, `done` and `info`. Once done, the first two are of a new episode.

        `info` tells `terminated` from `truncated`, and `discount` is 0 only for the first. `observe(info["next_row"])`
        is what the step led to, even when done. `state`, `row` and `action` are the step's own, and `replaced` says
        whether the action is another than the one picked.
        """
        params, here, action = params or self.default_params, state.state, jnp.asarray(action)
        if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(f"The action is {action.dtype} {action.shape}, but it must be one whole number. Use vmap.")
        bits = jax.random.bits(key, (3 + len(state.row),), jnp.uint32)
        allowed = params.allowed[here]
        replaced = ~(allowed & (jnp.arange(self.num_actions) == action)).any()
        action = jnp.where(replaced, replacements(allowed, _uniform(bits[0]), jnp), action).astype(jnp.int32)
        reached = params.successors[here, action, (params.edges[here, action] <= bits[1]).sum()]
        terminated = params.terminal[reached]
        truncated = (state.time + 1 >= params.max_steps_in_episode) & ~terminated
        done = terminated | truncated
        next_row = jnp.where(terminated, -1, self._draw_row(params, reached, bits[3:]))
        shown = jnp.where(done, _start(params, bits[2]), reached)
        # The two rows of a truncated step share their draws, which keeps the chances of each.
        row = self._draw_row(params, shown, bits[3:])
        info = {
            "terminated": terminated,
            "truncated": truncated,
            "discount": 1 - terminated.astype(jnp.float32),
            "next_row": next_row,
            **dict(zip(_RECORDED, (here, action, state.row, replaced), strict=True)),
        }
        following = EnvState(shown, row, jnp.where(done, 0, state.time + 1))
        return self._render(row, params), following, params.rewards[here, action], done, info

    def observe(self, row: Array, params: EnvParams | None = None) -> Array:
        """The observation that `row` [K] stands for; zeros for a terminal state."""
        return jnp.where(row[0] < 0, 0, self._render(row, params or self.default_params))

    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> Array:
        """[A]: the actions that may be taken now."""
        return (params or self.default_params).allowed[state.state]

    def action_space(self, params: EnvParams | None = None) -> Discrete:
        return Discrete(self.num_actions)

    def observation_space(self, params: EnvParams | None = None) -> Box:
        format = self.task.format
        return Box(*format.bounds(), format.shape, format.dtype)

    def visits(self, infos: Mapping[str, Any] | None = None) -> Visits:
        """Experience for `evaluate`, from the `info` of steps as scan and vmap stack it.

        With none, as when the environment itself is given as experience, it vouches only for its task and split.
        """
        recorder, rules = StepRecorder(self._rules), self._rules
        if infos is None:
            if (rules.allowed != self.task.holdout.allowed).any() and rules.split == rules.levels == "train":
                raise InputError("With restrict=False the environment shows what is held out. Train on one without it.")
            return training_only(replace(recorder.visits(), counted=False))
        if missing := [name for name in _RECORDED if name not in infos]:
            raise InputError(f"The infos have no {', '.join(missing)}. Give the fifth value of step, stacked.")
        states, actions, rows, replaced = (np.ravel(infos[name]) for name in _RECORDED)
        recorder.add(states.astype(np.int64) * self.num_actions + actions, rows)
        # Which axis is time is not known here, so neither are the latest steps.
        return training_only(replace(recorder.visits(), latest=None, replaced=int(replaced.sum())))

    def _draw_row(self, params: EnvParams, state: Array, bits: Array) -> Array:
        model = self.task.observation_model
        return model.draw(params.tables, state[None], _uniform(bits)[None], jnp)[0].astype(jnp.int32)

    def _render(self, row: Array, params: EnvParams) -> Array:
        task = self.task
        if self._joins_frames:
            return params.tables["frames"][row].reshape(task.format.shape)
        return task.format.arrange(task.observation_model.render(params.tables, row[None], jnp), jnp)[0]


def _edges(chances: Any) -> Any:
    """In whole numbers, since float32 could not tell apart the chances of a million starts."""
    return np.minimum(np.rint(np.cumsum(chances, axis=-1)[..., :-1] * 2**32), 2**32 - 1).astype(np.uint32)


def _uniform(bits: Array) -> Array:
    return (bits >> 9).astype(jnp.float32) * 2.0**-23


def _start(params: EnvParams, bits: Array) -> Array:
    if params.start_edges.size:
        return params.starts[jnp.searchsorted(params.start_edges, bits, side="right")]
    return params.starts[bits % len(params.starts)]
