"""An agent's state, and how one gradient step changes it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.training.agents.context import Context
from gengap.training.agents.optimizers import LossAtStep, start_optimizer, step_optimizer
from gengap.training.networks import Params

# A gradient's norm costs a pass over every weight, so only one step in so many is measured.
_MEASURE_EVERY = 16
_MEASURES_KEPT = 8


class Learner(NamedTuple):
    """Everything that learning changes. `_replace` gives an altered copy."""

    params: Params
    target: Any  # An earlier copy of `params`: see `Agent.refresh`.
    extra: Any  # Any other pytree that the agent keeps.
    optimizer_state: Any
    steps: Array  # Of the optimizer.
    recent: Array  # [kept, 2]: a ring of the latest measured losses and gradient norms.

    @classmethod
    def of(cls, params: Params, context: Context, extra: Any = None) -> Self:
        """The state before the first step, with these parameters."""
        counters = jax.device_put((np.int32(0), np.zeros((_MEASURES_KEPT, 2), np.float32)))
        return cls(params, params, extra, start_optimizer(params, context), *counters)

    def minimize(self, loss: Callable[[Params], Array], context: Context) -> Self:
        """The state after one step down `loss`, a function of the parameters."""
        return self.descend(jax.value_and_grad(lambda params: one_number(loss(params))), context)

    def descend(self, loss_and_gradient: Callable[[Params], tuple[Array, Params]], context: Context) -> Self:
        """Like `minimize`, for an agent that computes the gradient itself."""
        loss, gradient = loss_and_gradient(self.params)

        def measure() -> Array:
            slot = self.steps // _MEASURE_EVERY % _MEASURES_KEPT
            return self.recent.at[slot].set(jnp.stack([loss, _norm(gradient)]))

        recent = jax.lax.cond(self.steps % _MEASURE_EVERY == 0, measure, lambda: self.recent)
        at_step = LossAtStep(loss, gradient, lambda params: loss_and_gradient(params)[0])
        if (limit := context.rates.clip_norm) is not None:
            scale = limit / jnp.maximum(_norm(gradient), limit)
            gradient = jax.tree.map(lambda g: g * scale, gradient)
        params, optimizer_state = step_optimizer(self.params, self.optimizer_state, gradient, context, at_step)
        return self._replace(params=params, optimizer_state=optimizer_state, steps=self.steps + 1, recent=recent)

    def progress(self) -> dict[str, float]:
        """The mean loss and gradient norm of the latest measured steps, if there were any."""
        recent = np.asarray(self.recent)[: -(-int(self.steps) // _MEASURE_EVERY)].astype(float)
        with np.errstate(invalid="ignore"):
            return (
                dict(zip(("loss", "gradient_norm"), recent.mean(axis=0).tolist(), strict=True)) if len(recent) else {}
            )


def one_number(loss: Array) -> Array:
    if loss is None or jnp.shape(loss) != ():
        found = "nothing" if loss is None else f"the shape {jnp.shape(loss)}"
        raise InputError(f"The loss returned {found}, not one number. Return its mean over the batch.")
    return loss


def _norm(gradient: Params) -> Array:
    return jnp.sqrt(sum(jnp.vdot(leaf, leaf) for leaf in jax.tree.leaves(gradient)))
