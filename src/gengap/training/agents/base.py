"""The interface of an agent: its state, its update, its way of acting and what it gives the grader."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from gengap.evaluation import Evaluation, evaluate
from gengap.tasks import Task, Visits
from gengap.training.bits import below, uniform
from gengap.training.context import Context, Steps, View
from gengap.training.learner import Learner
from gengap.training.networks import Params


class ByImage(NamedTuple):
    """Values as `head` of the sum of each image's `embed`, so that grading embeds no image twice."""

    embed: Callable[[Params, Array], list[Array]]  # [n, *image_shape] -> an [n, width] for each position.
    head: Callable[[Params, Array], Array]  # [B, width] -> [B, A]


class Agent(ABC):
    """All that the loops know of an agent. Define `init`, `update` and `values`; the rest have defaults.

    The *state* is whatever learning changes. Its *parameters*, any pytree of float32 arrays, are what is graded.
    """

    has_values: bool = True  # False where `values` only ranks the actions.
    lowers_untaken: bool = True  # Whether an action that is never taken may sink without end, as under CQL.
    by_image: ByImage | None = None
    loop: ModuleType | None = None  # One with the functions of `loops.off_policy`, in place of that.

    # These are traced and compiled, so they must be pure functions of arrays.

    @abstractmethod
    def init(self, key: Array, observation_shape: tuple[int, ...], n_actions: int) -> Params:
        """The first parameters."""

    @abstractmethod
    def update(self, state: Learner, steps: Steps, context: Context) -> Learner:
        """The state after learning from one batch."""

    @abstractmethod
    def values(self, params: Params, observations: Array) -> Array:
        """[B, *observation_shape] -> [B, A]. The highest is the agent's choice."""

    def refresh(self, state: Learner, context: Context) -> Learner:
        """Called before the first update, then every `target_update_steps`."""
        return state._replace(target=state.params)

    def act(self, state: Learner, view: View, context: Context) -> Array:
        """Online: [B] actions, each an allowed one."""
        return epsilon_greedy(self.values(state.params, view.observations), view, context.rates.epsilon)

    # These run as plain Python, between compiled calls.

    def start(self, params: Params, context: Context) -> Learner:
        """The state to learn from, given the first parameters."""
        return Learner.of(params, context)

    def checkpoint(self, state: Learner, context: Context) -> tuple[Learner, Params]:
        """The state to go on with, and the parameters to grade."""
        return state, state.params

    def grade(self, task: Task, q: Any, visits: Visits) -> Evaluation:
        """The evaluation at a checkpoint. `q` is `values` with that checkpoint's parameters."""
        return evaluate(task, q=q, experience=visits)


def epsilon_greedy(values: Array, view: View, epsilon: Array) -> Array:
    """[B]: the allowed action of the highest value or, with chance `epsilon`, any allowed one."""
    # Between checkpoints the values may have blown up. Even then the choice must be an allowed one.
    greedy = jnp.argmax(jnp.where(view.allowed, jnp.nan_to_num(values), -jnp.inf), axis=1)
    place = below(view.bits[:, 1], view.allowed.sum(axis=1))
    random = jnp.sum(jnp.cumsum(view.allowed, axis=1) <= place[:, None], axis=1)
    return jnp.where(uniform(view.bits[:, 0]) < epsilon, random, greedy)
