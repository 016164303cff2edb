"""The interface of an agent: its state, its update, its way of acting and what it gives the grader."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

from gengap.errors import InputError
from gengap.evaluation import Evaluation, evaluate
from gengap.tasks import Task, Visits
from gengap.training.agents.context import Context, Steps, View
from gengap.training.agents.learner import Learner
from gengap.training.agents.optimizers import params_to_grade
from gengap.training.bits import below, uniform
from gengap.training.networks import Params


class ByImage(NamedTuple):
    """A network split in two: each image is embedded alone, and a head reads the sum. Grading then embeds each once."""

    embed: Callable[[Params, Array], list[Array]]  # [n, *image_shape] -> an [n, width] for each position.
    heads: dict[str, Callable[[Params, Array], Array]]  # [B, width] -> what the agent's method of that name gives.


class Agent(ABC):
    """An agent, as the training loops see it. Define `init`, `update` and `values`; the rest have defaults.

    The *state* is whatever learning changes. Its *parameters*, any pytree of float32 arrays, are what is graded.
    """

    has_values: bool = True  # False where `values` only ranks the actions.
    has_critic: bool = False  # Whether `grade` also grades a method `critic`, which gives [B, 1] state values.
    lowers_untaken: bool = True  # Whether an untaken action's value may fall without end, and not be divergence.
    by_image: ByImage | None = None
    loop: ModuleType | None = None  # A module like `loops.off_policy`, to train in. None means that one.

    @property
    def has_preferences(self) -> bool:
        return type(self).preferences is not Agent.preferences

    # The methods from here on are compiled, so they must be pure functions of arrays.

    @abstractmethod
    def init(self, key: Array, observation_shape: tuple[int, ...], n_actions: int) -> Params:
        """The first parameters."""

    @abstractmethod
    def update(self, state: Learner, steps: Steps, context: Context) -> Learner:
        """The state after learning from one batch."""

    @abstractmethod
    def values(self, params: Params, observations: Array) -> Array:
        """[B, *observation_shape] -> [B, A]."""

    def preferences(self, params: Params, observations: Array) -> Array:
        """[B, A]: the agent takes the action that is highest here. `values` is still what is compared with q*."""
        return self.values(params, observations)

    def features(self, params: Params, observations: Array) -> Array:
        """[B, F]: the last hidden layer, for `run.features` and the probe."""
        raise InputError(f"{type(self).__name__} has no features. Give it a method features(params, observations).")

    def refresh(self, state: Learner, context: Context) -> Learner:
        """Moves the target: before the first update and every `target_update_steps`, or with `polyak` after each."""
        if (share := context.rates.polyak) is None:
            return state._replace(target=state.params)
        return state._replace(target=optax.incremental_update(state.params, state.target, share))

    def act(self, state: Learner, view: View, context: Context) -> Array:
        """Online: [B] actions, each an allowed one."""
        return epsilon_greedy(self.preferences(state.params, view.observations), view, context.rates.epsilon)

    # The methods from here on run as plain Python, between compiled calls.

    def start(self, params: Params, context: Context) -> Learner:
        """The state to learn from, given the first parameters."""
        return Learner.of(params, context)

    def checkpoint(self, state: Learner, context: Context) -> tuple[Learner, Params]:
        """The state to go on with, and the parameters to grade."""
        return state, params_to_grade(state.params, state.optimizer_state, context)

    def grade(self, task: Task, q: Any, visits: Visits, **options: Any) -> Evaluation:
        """The evaluation at a checkpoint. `q` is `values` with its parameters, and `q.of(name)` any other method."""
        return evaluate(task, q=q, experience=visits, **options)


def epsilon_greedy(values: Array, view: View, epsilon: Array) -> Array:
    """[B]: the allowed action of the highest value or, with chance `epsilon`, any allowed one."""
    # Between checkpoints the values may have blown up. Even then the choice must be an allowed one.
    greedy = jnp.argmax(jnp.where(view.allowed, jnp.nan_to_num(values), -jnp.inf), axis=1)
    place = below(view.bits[:, 1], view.allowed.sum(axis=1))
    random = jnp.sum(jnp.cumsum(view.allowed, axis=1) <= place[:, None], axis=1)
    return jnp.where(uniform(view.bits[:, 0]) < epsilon, random, greedy)
