"""A task's environment as pure functions for JAX, as gymnax, PureJaxRL, purejaxql and rejax expect them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap import nested
from gengap.errors import InputError, check_choice
from gengap.mdps.jax_sampling import JaxDistributions, JaxSampler
from gengap.mdps.sampling import choose
from gengap.tasks.base import BaseTask
from gengap.tasks.envs.jax_spaces import jax_space
from gengap.tasks.envs.jax_types import EnvParams, EnvState, StepInfo, check_values
from gengap.tasks.envs.recorder import StepRecorder, training_only
from gengap.tasks.envs.rules import Rules
from gengap.tasks.visits import Visits

_LARGEST_INT = 2**31 - 1


class JaxEnv:
    """`reset` and `step` work under jit, vmap and scan. It takes `TaskEnv`'s options, except shift and render_mode.

    A pick that is forbidden, or is no action, is always replaced by an allowed one, as with `restrict="replace"`. An
    agent that follows `action_mask` is never overruled.

    Args:
        step_values: how many values `step` returns. PureJaxRL, purejaxql, rejax and gymnax 0.x expect 5, with `done`.
            gymnax 1.x expects 6, with `terminated` and `truncated`.
    """

    def __init__(self, task: BaseTask, split: str = "train", *, step_values: int = 5, **options: Any) -> None:
        self._rules = rules = Rules(task, split, **options)
        if rules.render_mode is not None or rules.is_shifted:
            raise InputError(
                "The JAX environment takes no render_mode and no shift, since neither can be compiled. Use "
                "task.make_env for those, or evaluate(shifts=) for exact returns under a shift."
            )
        if step_values not in (5, 6):
            raise InputError(f"step_values is {step_values!r}, but it must be 5, or 6 for the wrappers of gymnax 1.x.")
        self.task, self.split, self.name, self.num_actions = task, split, task.name, task.mdp.n_actions
        self._step_values = step_values
        starts, seeds = rules.starts, np.array(rules.starts.seeds)
        arrays = {
            "sampler": JaxSampler.of(rules.sampler),
            "allowed": rules.allowed,
            "tables": task.format.tables(split),
            "level_seeds": np.where(seeds > _LARGEST_INT, -1, seeds).astype(np.int32),
            "level_weights": starts.weights.astype(np.float32),
            "default_weights": starts.default_weights.astype(np.float32),
            "starts": JaxDistributions.of(starts.within_level),
        }
        with jax.ensure_compile_time_eval():  # The environment may be made inside a jitted function.
            arrays = jax.tree.map(jnp.asarray, arrays)
            self.default_params = EnvParams(
                **arrays,
                levels=jax.jit(JaxDistributions.from_weights)(arrays["level_weights"]),
                max_steps_in_episode=rules.max_episode_steps or _LARGEST_INT,
            )

    def reset(
        self, key: Array, params: EnvParams | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Any, EnvState]:
        """The first observation of an episode, and the environment's state. `options` may name its "level", by seed."""
        params = params or self.default_params
        bits = jax.random.bits(key, (2 + self.task.observation_model.row_size,), jnp.uint32)
        for name in options or ():
            check_choice("reset option", name, ["level"])
        seed = (options or {}).get("level")
        level = params.levels.pick(0, bits[0]) if seed is None else self._index_of(seed, params)
        state = params.starts.pick(level, bits[1])
        row = self._draw_row(params, state, bits[2:])
        return self._observe_live(row, params), EnvState(state, row, jnp.int32(0), level)

    def step(self, key: Array, state: EnvState, action: Any, params: EnvParams | None = None) -> tuple[Any, ...]:
        """The observation, the state, the reward, `done` and `info`. Once done, the first two are of a new episode.

        In `info`, `terminated` and `truncated` say why it is done, and `discount` is 0 only when terminated.
        `observe(info["next_row"])` is what the step led to, even when done. `state`, `row`, `level` (a seed) and
        `level_index` say where the step was taken. `action` is the one taken, and `replaced` is true if the agent
        picked another.

        With `step_values=6`, `terminated` and `truncated` take the place of `done`, and `info` also holds what the step
        led to, as `final_observation`.
        """
        params, action = params or self.default_params, jnp.asarray(action)
        if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(f"The action is {action.dtype} {action.shape}, but it must be one whole number. Use vmap.")
        bits = jax.random.bits(key, (4 + len(state.row),), jnp.uint32)
        allowed = params.allowed[state.state]
        replaced = ~(allowed & (jnp.arange(self.num_actions) == action)).any()
        action = jnp.where(replaced, choose(allowed, _uniform(bits[0]), jnp), action).astype(jnp.int32)
        reached, reward, terminated, truncated = params.sampler.step(state.state, action, state.time, bits[1])
        if params.max_steps_in_episode != self.task.horizon:  # The user's limit replaces the levels' own horizons.
            truncated = (state.time + 1 >= params.max_steps_in_episode) & ~terminated
        done = terminated | truncated

        level = jnp.where(done, params.levels.pick(0, bits[2]), state.level_index)
        shown = jnp.where(done, params.starts.pick(level, bits[3]), reached)
        # These two rows share their draws, so they are the same row unless the episode is done.
        next_row = jnp.where(terminated, -1, self._draw_row(params, reached, bits[4:]))
        row = self._draw_row(params, shown, bits[4:])
        observation, following = (
            self._observe_live(row, params),
            EnvState(shown, row, jnp.where(done, 0, state.time + 1), level),
        )

        info = StepInfo(
            terminated=terminated,
            truncated=truncated,
            discount=1 - terminated.astype(jnp.float32),
            state=state.state,
            level=params.level_seeds[state.level_index],
            level_index=state.level_index,
            action=action,
            replaced=replaced,
            **{f"row_{place}": entry for place, entry in enumerate(state.row)},
            **{f"next_row_{place}": entry for place, entry in enumerate(next_row)},
        )
        if self._step_values == 5:
            return observation, following, reward, done, info
        info["final_observation"] = self.observe(next_row, params)
        return observation, following, reward, terminated, truncated, info

    def observe(self, row: Array, params: EnvParams | None = None) -> Any:
        """The observation that `row` [K] stands for. A terminal state's is blank."""
        return nested.item(self.task.format.render((params or self.default_params).tables, row[None], jnp), 0)

    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> Array:
        """[A]: the actions that may be taken now."""
        return (params or self.default_params).allowed[state.state]

    def action_space(self, params: EnvParams | None = None) -> Any:
        return jax_space(self._rules.spaces()[1])

    def observation_space(self, params: EnvParams | None = None) -> Any:
        return jax_space(self.task.observation_space)

    def visits(self, infos: Mapping[str, Any] | None = None) -> Visits:
        """Experience for `evaluate`, from the `info` of steps as scan and vmap stack it.

        Without `infos` the steps are unknown, and `evaluate` can check only the task and the split.
        """
        recorder, rules = StepRecorder(self._rules), self._rules
        if infos is None:
            if (rules.allowed != self.task.holdout.allowed).any() and rules.split == rules.levels == "train":
                raise InputError("With restrict=False the environment shows what is held out. Train on one without it.")
            return training_only(replace(recorder.visits(), counted=False))
        infos = StepInfo(infos)  # A wrapper may have copied it into a plain dict.
        try:
            states, actions, rows, replaced = (np.ravel(infos[name]) for name in ("state", "action", "row", "replaced"))
        except KeyError as missing:
            raise InputError(f"The infos have no {missing}. Give the last value of step, stacked.") from None
        recorder.add(states.astype(np.int64) * self.num_actions + actions, rows)
        # We do not know which axis is time, so we cannot tell which steps came last.
        return training_only(replace(recorder.visits(), latest=None, replaced=int(replaced.sum())))

    def _index_of(self, seed: Any, params: EnvParams) -> Array:
        index_of = self._rules.starts.index_of
        if not isinstance(seed, Array):
            return jnp.int32(index_of(seed))
        if seed.shape:
            raise InputError(f'The option "level" has shape {seed.shape}, but it must be one level\'s seed. Use vmap.')
        check_values(lambda value: index_of(value.item()), seed)
        return jnp.argmax(params.level_seeds == seed).astype(jnp.int32)

    def _observe_live(self, row: Array, params: EnvParams) -> Any:
        return nested.item(self.task.format.render(params.tables, row[None], jnp, all_live=True), 0)

    def _draw_row(self, params: EnvParams, state: Array, bits: Array) -> Array:
        model = self.task.observation_model
        return model.draw(params.tables, state[None], _uniform(bits)[None], jnp)[0].astype(jnp.int32)


def _uniform(bits: Array) -> Array:
    """Floats in [0, 1)."""
    return (bits >> 9).astype(jnp.float32) * 2.0**-23
