"""Pixels that are blank in every training image get no TD gradient, so the fast route sets their weights aside.

Under L2 or weight decay those weights still move, and they matter on test images. So at each checkpoint a separate loop
gives them the Adam steps that they missed, with a gradient of zero.
"""

from functools import cache
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.training.agents.context import Context
from gengap.training.agents.optimizers import start_optimizer, step_optimizer
from gengap.training.networks import Params
from gengap.training.runtime import compiled

# The number of pixels in use varies by seed. It is rounded up to a multiple of this, so that seeds share a program.
_MULTIPLE = 32


class BlankPixels(NamedTuple):
    """The first layer's rows for blank pixels, and the training images without those pixels."""

    live: Array  # [P] bool
    images: Array  # [n, live pixels]
    blocks: list[tuple[Array, Any]]  # For each position of an observation: the rows, and Adam's state.

    def catch_up(self, context: Context, updates: Array) -> Self:
        """These weights after `updates` steps in all."""
        if float(context.rates.l2) == float(context.rates.weight_decay) == 0:
            return self
        # One block after another, so that each stays in the CPU's cache for all its steps.
        return self._replace(blocks=[_compiled_decay()(block, context, updates) for block in self.blocks])

    def restore(self, params: Params) -> Params:
        """The whole network, given its trained part."""
        live, first = np.asarray(self.live), []
        for trained, (blank, _) in zip(params["first"], self.blocks, strict=True):
            block = np.empty((len(live), trained.shape[1]), np.float32)
            block[live], block[~live] = trained, blank
            first.append(block)
        return {**params, "first": first}


class NeedsAllPixels(Exception):
    """A user's loss called the whole network, so no weights can be set aside. It is raised in a trial of the update."""


def set_aside(params: Params, context: Context) -> tuple[Params, BlankPixels | None]:
    """Split an MLP's parameters into those that its training images can move, and those of blank pixels, if any."""
    flat: Any = np.asarray(context.table.arrays["frames"]).reshape(context.table.n_frames, -1)
    live: Any = flat.any(axis=0)
    wanted = max(_MULTIPLE, -(-int(live.sum()) // _MULTIPLE) * _MULTIPLE)
    live[np.flatnonzero(~live)[: wanted - live.sum()]] = True
    if live.all():
        return params, None
    first: list[Any] = [np.asarray(block) for block in params["first"]]
    blank = BlankPixels(
        live, flat[:, live], [(block[~live], start_optimizer(block[~live], context)) for block in first]
    )
    return jax.device_put(({**params, "first": [block[live] for block in first]}, blank))


@cache
def _compiled_decay() -> Any:
    def decay(block: tuple[Array, Any], context: Context, updates: Array) -> tuple[Array, Any]:
        return jax.lax.while_loop(
            lambda block: block[1].count < updates,
            lambda block: step_optimizer(*block, jnp.zeros_like(block[0]), context),
            block,
        )

    return compiled(decay)
