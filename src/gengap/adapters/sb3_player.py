"""Any Stable-Baselines3 model with discrete actions, as an agent that plays."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from gengap import nested
from gengap.adapters.sb3_images import CnnImages, CnnSpace
from gengap.adapters.sb3_provenance import fingerprint_of, open_sources, provenance_of_model
from gengap.errors import InputError
from gengap.evaluation.agents.player import Player
from gengap.evaluation.checks.environments import Source, name_of
from gengap.evaluation.checks.provenance import Provenance
from gengap.tasks.outputs import DIVERGED, NotFiniteError, as_array

# The work of one wrapper on a batch: (observations, what it kept from the last step) -> (observations, what it keeps).
Stage = Callable[[Any, Any], tuple[Any, Any]]


def sb3_agent(model: Any, *, env: Any = None, deterministic: bool = True, masks: Any = None) -> Player:
    """For `evaluate(task, agent=...)`: the model as its own `predict` plays, with the memory of a RecurrentPPO.

    It repeats what the environment's `VecFrameStack`, `VecNormalize`, `VecTransposeImage`, `FrameStackObservation` and
    `CnnImages` do to the observations.

    Args:
        env: The environment with those wrappers, for a model that was loaded without one.
        deterministic: As in `evaluate_policy`. False lets the model sample its actions, or a DQN explore.
        masks: For MaskablePPO, a function from the task's observations to [n, A] allowed actions; or False for no mask.
            It is not needed in a task's own environment, whose mask only keeps training within the hold-out.
    """
    if not hasattr(model, "get_vec_normalize_env") or not isinstance(model.action_space, gymnasium.spaces.Discrete):
        raise InputError(
            f"model is a {type(model).__name__}, but it must be a Stable-Baselines3 model with discrete actions. For "
            "any other agent, give evaluate(agent=) a function (observations, memory) -> (actions, memory)."
        )
    return _SB3Player(model, model.get_env() if env is None else env, deterministic, masks)


def has_memory(model: Any) -> bool:
    """Whether a model in training is recurrent or sees a stack of frames, so that it must play to be graded."""
    stages = [*_single_stages(open_sources(model.get_env())), *_vector_stages(model.get_env())]
    return hasattr(model.policy, "lstm_actor") or any("FrameStack" in name for name, _ in stages)


class _SB3Player(Player):
    def __init__(self, model: Any, env: Any, deterministic: bool, masks: Any) -> None:
        self._model, self._env, self._masks = model, env, masks
        self.repeats, self.draws = deterministic, "none" if deterministic else "own"
        sources = open_sources(env)
        self.fingerprint = fingerprint_of(sources)
        self._followed = [*_single_stages(sources), *_vector_stages(env)]
        _check_masks(model, masks, sources)

    @property
    def function(self) -> Callable[..., tuple[Any, Any]]:
        return self._act

    def provenance(self) -> Provenance:
        known = provenance_of_model(self._model, has_values=False, env=self._env)
        follows = tuple(name for name, _ in self._followed)
        is_stacked = any("FrameStack" in name for name in follows)  # No single observation looks like a stack.
        last = () if is_stacked else known.last_observations
        return replace(known, follows=(*follows, CnnImages.__name__), last_observations=last)

    def _act(self, observations: Any, memory: Any) -> tuple[Any, Any]:
        """The memory holds what each wrapper keeps, and the model's own state."""
        model, space = self._model, self._model.observation_space
        kept, state = ([None] * len(self._followed), None) if memory is None else (list(memory[0]), memory[1])
        options = {"action_masks": as_array(self._masks(observations)).astype(bool)} if self._masks else {}
        if isinstance(space, CnnSpace) and not any(name == CnnImages.__name__ for name, _ in self._followed):
            observations = space.convert(observations)
        for place, (_, stage) in enumerate(self._followed):
            observations, kept[place] = stage(observations, kept[place])
        if memory is None:
            _check_shapes(space, observations)
            if not all(weights.isfinite().all() for weights in model.policy.parameters()):  # An argmax would hide it.
                raise NotFiniteError(f"The model's weights are not finite. {DIVERGED}")
        # A DQN's `predict` explores in a whole batch or not at all. So its exploration is given as probabilities.
        exploration = getattr(model, "exploration_rate", None)
        actions, state = model.predict(
            observations, state, deterministic=self.repeats or exploration is not None, **options
        )
        if exploration is not None and not self.repeats:
            count = int(model.action_space.n)
            actions = (1 - exploration) * np.eye(count)[actions] + exploration / count
        return actions, (kept, state)


def _single_stages(sources: list[Source]) -> Iterator[tuple[str, Stage]]:
    """For the Gymnasium wrappers inside the vector environment, the innermost first."""
    for wrapper in sources[0].wrappers if sources else ():
        if type(wrapper) is CnnImages:
            yield name_of(wrapper), _stateless(wrapper.observation_space.convert)
        elif type(wrapper) is gymnasium.wrappers.FrameStackObservation:
            yield name_of(wrapper), _gymnasium_stack(wrapper)


def _vector_stages(env: Any) -> Iterator[tuple[str, Stage]]:
    """For Stable-Baselines3's wrappers around the vector environment, the innermost first."""
    from stable_baselines3.common import vec_env

    if not isinstance(env, vec_env.VecEnvWrapper):
        return
    yield from _vector_stages(env.venv)
    if type(env) is vec_env.VecNormalize:
        yield name_of(env), _stateless(env.normalize_obs)
    elif type(env) is vec_env.VecTransposeImage:
        yield name_of(env), _stateless(lambda batch: _transposed(env, batch))
    elif type(env) is vec_env.VecFrameStack:
        yield name_of(env), _vector_stack(env.stacked_obs)


def _stateless(function: Callable[[Any], Any]) -> Stage:
    return lambda observations, kept: (function(observations), None)


def _transposed(wrapper: Any, observations: Any) -> Any:
    _check_shapes(wrapper.venv.observation_space, observations)
    return wrapper.transpose_observations(observations)


def _vector_stack(original: Any) -> Stage:
    """A stack like the `original` StackedObservations, for a batch of any size."""

    def order(stack: Any) -> Any:
        if isinstance(stack.observation_space, gymnasium.spaces.Dict):
            return {key: order(part) for key, part in stack.sub_stacked_observations.items()}
        return "first" if stack.channels_first else "last"

    def stage(observations: Any, stack: Any) -> tuple[Any, Any]:
        count = nested.length(observations)
        if stack is not None:
            return stack.update(observations, np.zeros(count, dtype=bool), [{}] * count)[0], stack
        _check_shapes(original.observation_space, observations)
        stack = type(original)(count, original.n_stack, original.observation_space, order(original))
        return stack.reset(observations), stack

    return stage


def _gymnasium_stack(wrapper: Any) -> Stage:
    """The frames lie along a new first axis, the oldest first."""

    def stage(observations: Any, frames: list[Any] | None) -> tuple[Any, Any]:
        if frames is None:
            if _fits(wrapper.observation_space, observations):  # The task was made through this wrapper.
                return observations, None
            _check_shapes(wrapper.env.observation_space, observations)
            copies = [wrapper.padding_value] * nested.length(observations)
            frames = [observations if wrapper.padding_type == "reset" else nested.stack(copies)] * wrapper.stack_size
        frames = [*frames[1:], observations]
        return nested.map_leaves(lambda *leaves: np.stack(leaves, axis=1), *frames), frames

    return stage


def _fits(space: Any, observations: Any) -> bool:
    """Whether a batch has the shapes of `space`. Stable-Baselines3 moves an image's channels to the front itself."""
    if isinstance(space, gymnasium.spaces.Dict):
        has_keys = isinstance(observations, dict) and observations.keys() == space.spaces.keys()
        return has_keys and all(_fits(part, observations[key]) for key, part in space.spaces.items())
    shape = tuple(space.shape or ())
    shapes = (shape, (*shape[1:], shape[0])) if len(shape) == 3 else (shape,)
    return isinstance(observations, np.ndarray) and observations.shape[1:] in shapes


def _check_shapes(space: Any, observations: Any) -> None:
    if not _fits(space, observations):
        wanted = {key: part.shape for key, part in space.items()} if space.shape is None else space.shape
        raise InputError(
            f"The model needs observations of shape {wanted}, but gets {nested.layout(observations)} from this task. "
            "Grade it on the task it was trained on. If it learned behind a frame stack, pass that environment as "
            "sb3_agent(model, env=...). For any other wrapper, grade your own loop through task.watch."
        )


def _check_masks(model: Any, masks: Any, sources: list[Source]) -> None:
    """Refuses to drop a mask that is part of how the model plays."""
    takes_masks = "action_masks" in inspect.signature(model.predict).parameters
    if masks not in (None, False) and not (takes_masks and callable(masks)):
        raise InputError("masks is for a MaskablePPO, and must be a function from observations to allowed actions.")
    has_own_mask = not sources or any(
        each.visits is None
        or "ActionMasker" in each.untried
        or any(hasattr(type(wrapper), "action_masks") for wrapper in each.wrappers)
        for each in sources
    )
    if takes_masks and masks is None and has_own_mask:
        raise InputError(
            "The model plays under action masks that the task does not know. Pass masks=, a function from a batch of "
            "observations to [n, A] allowed actions, or masks=False for none. Or use task.watch in your own loop."
        )
