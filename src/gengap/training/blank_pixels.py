"""Pixels that are blank in every training image get no TD gradient, so the fast route sets their weights aside.

Under L2 or weight decay those weights still move, and they matter on test images. They are stepped by the same Adam,
with a gradient of zero, in a loop of their own.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gengap.training.networks import Params
from gengap.training.runtime import compiler_options
from gengap.training.update import Rates, Weights, descend, start_adam

# The count of live pixels varies by seed. Blank ones top it up to a multiple of this, so that seeds share programs.
_MULTIPLE = 32


def live_pixels(images: NDArray[np.float32]) -> NDArray[np.bool_]:
    """[P]: the columns of [n, P] `images` to train on. Every column that is not all zero is among them."""
    live = np.any(images != 0, axis=0)
    wanted = max(_MULTIPLE, -(-int(live.sum()) // _MULTIPLE) * _MULTIPLE)
    live[np.flatnonzero(~live)[: wanted - live.sum()]] = True
    return live


@dataclass
class BlankWeights:
    """The first layer's rows for blank pixels."""

    live: NDArray[np.bool_]
    weights: Weights

    @classmethod
    def set_aside(cls, params: Params, live: NDArray[np.bool_]) -> tuple[Params, "BlankWeights"]:
        """The parameters to train, and the rest."""
        first = [np.asarray(block) for block in params["first"]]
        blank = cls(live, start_adam([jax.device_put(block[~live]) for block in first]))
        return {**params, "first": [jax.device_put(block[live]) for block in first]}, blank

    def restore(self, params: Params, rates: Rates, updates: Array) -> Params:
        """The whole network after `updates` steps, given its trained part."""
        if float(rates.l2) > 0 or float(rates.weight_decay) > 0:
            self.weights = _compiled_decay()(self.weights, rates, updates)
        first = []
        for trained, blank in zip(params["first"], self.weights.params, strict=True):
            block = np.empty((len(self.live), trained.shape[1]), np.float32)
            block[self.live], block[~self.live] = trained, blank
            first.append(block)
        return {**params, "first": first}


@cache
def _compiled_decay() -> Any:
    def decay(weights: Weights, rates: Rates, updates: Array) -> Weights:
        # One block after another, so that each stays in the CPU's cache for all its steps.
        blocks = [
            jax.lax.while_loop(
                lambda block: block.adam.count < updates,
                lambda block: descend(block, jnp.zeros_like(block.params), rates),
                Weights(params, weights.adam._replace(mu=mu, nu=nu)),
            )
            for params, mu, nu in zip(weights.params, weights.adam.mu, weights.adam.nu, strict=True)  # type: ignore
        ]
        mu, nu = [block.adam.mu for block in blocks], [block.adam.nu for block in blocks]
        return Weights([block.params for block in blocks], blocks[0].adam._replace(mu=mu, nu=nu))

    return jax.jit(decay, compiler_options=compiler_options())
