"""A task and settings as the arrays that the compiled loop starts from."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.evaluation.provenance import visit_counts
from gengap.tasks import Experience, Task, stream
from gengap.training import interaction
from gengap.training.agent import make_agent
from gengap.training.blank_pixels import BlankWeights, live_pixels
from gengap.training.loop import Fixed, Keys, Progress
from gengap.training.networks import MLP, Network, Params, splits_by_image
from gengap.training.program import Program, choose_shortcuts, compiled_init
from gengap.training.replay import fill_replay
from gengap.training.routes import Emission
from gengap.training.settings import TrainSettings
from gengap.training.update import Rates, Tables, start_adam


@dataclass
class Setup:
    """A run that is ready for its first step."""

    program: Program
    fixed: Fixed
    progress: Progress
    blank: BlankWeights | None

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """With `program`, this decides what is compiled."""
        return tuple(leaf.shape for leaf in jax.tree.leaves((self.progress, self.fixed)))

    def whole_params(self, progress: Progress) -> Params:
        """A copy of the network's parameters at `progress`, with the rows of blank pixels back in."""
        params = jax.tree.map(np.array, progress.weights.params)
        return params if self.blank is None else self.blank.restore(params, self.fixed.rates, progress.updates)


def set_up(
    task: Task, settings: TrainSettings, seed: int, log: Experience | None, batched: bool = False, plain: bool = False
) -> Setup:
    """`settings` must be resolved. `batched` is for vmap, and `plain` turns the shortcuts off, to check them."""
    agent, m = make_agent(settings, task), task.images_per_class
    emission = _emission(task)
    observation_shape = (task.labels.shape[1], *task.image_shape)
    observations = len(emission.seen_states) * m ** observation_shape[0]
    shortcuts = None if plain else choose_shortcuts(agent, settings, len(emission.images), m, observations, batched)
    program = Program(
        agent,
        shortcuts,
        observation_shape,
        task.mdp.n_actions,
        settings.batch_size,
        settings.double,
        drops_out=settings.dropout > 0,
        conservative=settings.cql > 0,
    )

    params = compiled_init(agent, observation_shape, task.mdp.n_actions)(_key(seed, "weights"))
    if settings.dropout > 0 and not splits_by_image(agent.network):
        _check_drops_out(agent.network, params, observation_shape)
    blank = None
    if shortcuts is not None and type(agent.network) is MLP and not batched:
        flat = np.asarray(emission.images).reshape(len(emission.images), -1)
        live = live_pixels(flat)
        if not live.all():
            params, blank = BlankWeights.set_aside(params, live)
            emission = emission._replace(images=jax.device_put(flat[:, live]))

    online = settings.regime == "online"
    fixed = Fixed(
        _tables(task, emission),
        _rates(settings),
        Keys(*(_key(seed, name) for name in Keys._fields)),
        interaction.make_dynamics(task) if online else None,
    )
    log = _first_experience(task, settings, seed, log)
    episode, spare = None, 0
    if fixed.dynamics is not None:
        bits = stream(seed, "first-sight").bit_generator.random_raw(1 + observation_shape[0]).astype(np.uint32)
        episode = interaction.first_episode(fixed.dynamics, log, settings.replay_episodes, bits)
        spare = interaction.EPISODE_STEPS * min(settings.replay_episodes + 1, settings.online_episodes or 0)
    # The loop's first act is to copy the target network, so only the shape of this matters.
    frozen = jax.tree.map(_zeros, jax.eval_shape(program.learner.route.freeze, params, emission))
    return Setup(program, fixed, Progress(start_adam(params), frozen, fill_replay(task, log, spare), episode), blank)


def _check_drops_out(network: Network, params: Params, observation_shape: tuple[int, ...]) -> None:
    """Refuse a user's network on which the dropout setting would not do what it says."""
    batch, shapes = 1009, []  # A prime that no layer is likely to have for its width.

    def dropout(activations: Array) -> Array:
        shapes.append(activations.shape)
        return activations

    observations = jax.ShapeDtypeStruct((batch, *observation_shape), "float32")
    jax.eval_shape(lambda observations: network.apply(params, observations, dropout), observations)
    if not any(math.prod(shape) % batch == 0 for shape in shapes):
        raise InputError(
            "dropout is above 0, but the network never calls dropout(x) on a whole batch. Call it in apply, and "
            "outside any vmap over the batch, in which every sample would get the same mask; or set dropout=0."
        )


def _zeros(like: Any) -> Array:
    return jax.device_put(np.zeros(like.shape, like.dtype))


def _key(seed: int, name: str) -> Array:
    bits = stream(seed, f"training/{name}").bit_generator.random_raw(2).astype(np.uint32)
    return jax.random.wrap_key_data(jax.device_put(bits), impl="threefry2x32")


def _first_experience(task: Task, settings: TrainSettings, seed: int, log: Experience | None) -> Experience:
    if log is None and settings.regime == "online":
        return task.collect(settings.random_episodes, max_steps=interaction.EPISODE_STEPS, seed=seed)
    if log is None:
        return task.collect(settings.random_episodes, seed=seed)
    if not isinstance(log, Experience):
        raise InputError(
            f"experience is a {type(log).__name__}, but it must be a log from task.collect() or load_log()."
        )
    visit_counts(task, log)  # Refuses another task's log, an empty one, and one that breaks the hold-out.
    return log


def _emission(task: Task) -> Emission:
    seen_states = np.flatnonzero(task.holdout.seen_states)
    classes, places = np.unique(task.labels[seen_states], return_inverse=True)
    split = task.split("train")
    rows = (split.offsets[classes, None] + np.arange(task.images_per_class)).ravel()
    # Terminal states keep row 0. Their targets are looked up like any other, then multiplied by a discount of 0.
    first_rows = np.zeros(task.labels.shape, np.int32)
    first_rows[seen_states] = places.reshape(len(seen_states), -1) * task.images_per_class
    seen_index = np.zeros(task.mdp.n_states, np.int32)
    seen_index[seen_states] = np.arange(len(seen_states))
    images = split.images[rows].reshape(len(rows), *task.image_shape)
    return Emission(*jax.device_put((images, first_rows, seen_states.astype(np.int32), seen_index)))


def _tables(task: Task, emission: Emission) -> Tables:
    discounts = np.where(task.mdp.terminal, 0, task.mdp.discount).astype(np.float32)
    arrays = (discounts, task.holdout.allowed, task.truth.optimal, task.truth.q_star.astype(np.float32))
    return Tables(emission, *jax.device_put(arrays))


def _rates(settings: TrainSettings) -> Rates:
    values = (getattr(settings, name) for name in Rates._fields)
    return Rates(*jax.device_put([np.int32(v) if isinstance(v, int) else np.float32(v) for v in values]))
