"""Choosing the route for a run, and compiling its loop."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, cast

import jax
from jax import Array

from gengap.errors import InputError
from gengap.training.agent import Agent
from gengap.training.loop import advance
from gengap.training.networks import MLP, Params, no_dropout, splits_by_image
from gengap.training.routes import FastRoute, PlainRoute, Route, choose_capacities
from gengap.training.runtime import compiler_options
from gengap.training.settings import TrainSettings
from gengap.training.update import Learner


class Shortcuts(NamedTuple):
    """The fast route's options; `FastRoute` explains them."""

    images_per_class: int
    table_targets: bool
    capacities: tuple[int, ...]


def choose_shortcuts(
    agent: Agent, settings: TrainSettings, images: int, images_per_class: int, observations: int, batched: bool
) -> Shortcuts | None:
    """The shortcuts that pay with this many training images and distinct observations. None: the plain route."""
    # The plain route passes this many observations through each target network. A table must be smaller to gain.
    target_rows = min(settings.batch_size * settings.target_update_steps, 2**16)
    if agent.transform is not None or not splits_by_image(agent.network) or images > target_rows // 2:
        return None
    # Under vmap every branch of a switch runs, so looking for repeats would only add work.
    # A convolutional trunk serves every position of an observation at once, which saves more than that would.
    capacities = () if batched or type(agent.network) is not MLP else choose_capacities(images, settings.batch_size)
    return Shortcuts(images_per_class, observations <= target_rows, capacities)


@dataclass(frozen=True)
class Program:
    """All that shapes a run's compiled code, apart from the sizes of its arrays."""

    agent: Agent
    shortcuts: Shortcuts | None
    observation_shape: tuple[int, ...]
    n_actions: int
    batch_size: int
    double: bool
    drops_out: bool
    conservative: bool

    @property
    def learner(self) -> Learner:
        route: Route = PlainRoute(self.agent.network, self.agent.transform)
        if self.shortcuts is not None:
            route = FastRoute(cast(MLP, self.agent.network), *self.shortcuts)
        return Learner(route, self.agent.loss, self.n_actions, self.double, self.drops_out, self.conservative)


# A loaded loop takes about 25 MB, so only the latest few stay in memory. The others come back from the disk cache.
@lru_cache(maxsize=6)
def compiled_loop(program: Program, shapes: Hashable, batched: bool = False) -> Any:
    """`advance` for one run or, if `batched`, for a stack of them. It reuses the memory of the progress it is given.

    `shapes` only tells the cached loops apart, so that each holds one compiled program.
    """
    loop = partial(advance, program.learner, program.batch_size)
    return jax.jit(
        jax.vmap(loop, in_axes=(0, 0, None)) if batched else loop, donate_argnums=0, compiler_options=compiler_options()
    )


@lru_cache(maxsize=6)
def compiled_init(agent: Agent, observation_shape: tuple[int, ...], n_actions: int) -> Callable[[Array], Params]:
    """From a key to the first parameters. A network or transform that gives the wrong shape is refused here."""
    outputs = n_actions * agent.loss.outputs_per_action

    def init(key: Array) -> Params:
        params = agent.network.init(key, observation_shape, outputs)
        observations = jax.ShapeDtypeStruct((3, *observation_shape), "float32")
        shape = jax.eval_shape(lambda batch: agent.network.apply(params, batch, no_dropout), observations).shape
        if shape != (3, outputs):
            raise InputError(f"The network gives the shape {shape} for 3 observations, but must give {(3, outputs)}.")
        if (
            agent.transform
            and (shape := jax.eval_shape(agent.transform, key, observations).shape) != observations.shape
        ):
            raise InputError(f"The transform turns the shape {observations.shape} into {shape}, but must keep it.")
        return params

    return jax.jit(init)
