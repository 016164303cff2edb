"""An agent's state, and the step of the optimizer that changes it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from gengap.errors import InputError
from gengap.training.agents.context import Context
from gengap.training.networks import Params

_ADAM = optax.scale_by_adam(b1=0.9, b2=0.999, eps=1e-8)

# A gradient's norm costs a pass over every weight, so only one step in so many is measured.
_MEASURE_EVERY = 16
_MEASURES_KEPT = 8


class Learner(NamedTuple):
    """All that learning changes. `_replace` gives an altered copy."""

    params: Params
    target: Any  # An earlier copy of `params`: see `Agent.refresh`.
    extra: Any  # Any other pytree that the agent keeps.
    optimizer_state: Any
    steps: Array  # Of the optimizer.
    recent: Array  # [kept, 2]: a ring of the latest measured losses and gradient norms.

    @classmethod
    def of(cls, params: Params, context: Context, extra: Any = None) -> Self:
        """`params`, ready for their first step."""
        counters = jax.device_put((np.int32(0), np.zeros((_MEASURES_KEPT, 2), np.float32)))
        return cls(params, params, extra, start_optimizer(params, context), *counters)

    def minimize(self, loss: Callable[[Params], Array], context: Context) -> Self:
        """The state after one step down `loss`, a function of the parameters."""
        return self.descend(jax.value_and_grad(lambda params: one_number(loss(params))), context)

    def descend(
        self,
        loss_and_gradient: Callable[[Params], tuple[Array, Params]],
        context: Context,
        loss_alone: Callable[[Params], Array] | None = None,
    ) -> Self:
        """`minimize`, for an agent that has its own way to the gradient.

        Reading the loss changes how XLA fuses, and so rounds, the gradient. With `loss_alone`, measured steps take a
        pass of their own instead.
        """
        loss, gradient = loss_and_gradient(self.params)

        def measure() -> Array:
            both = jnp.stack([loss if loss_alone is None else loss_alone(self.params), _norm(gradient)])
            return self.recent.at[self.steps // _MEASURE_EVERY % _MEASURES_KEPT].set(both)

        recent = jax.lax.cond(self.steps % _MEASURE_EVERY == 0, measure, lambda: self.recent)
        # Optax's line searches, and its schedules that watch the loss, ask for these.
        about = {"value": loss, "grad": gradient, "value_fn": lambda params: loss_and_gradient(params)[0]}
        if (limit := context.rates.clip_norm) is not None:
            scale = limit / jnp.maximum(_norm(gradient), limit)
            gradient = jax.tree.map(lambda g: g * scale, gradient)
        params, optimizer_state = step_optimizer(self.params, self.optimizer_state, gradient, context, **about)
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


@jax.jit
def start_optimizer(params: Params, context: Context) -> Any:
    return (_ADAM if context.optimizer is None else _own_optimizer(context)).init(params)


def step_optimizer(params: Params, state: Any, gradient: Params, context: Context, **about: Any) -> tuple[Params, Any]:
    """One step, by default of Adam. L2 joins the gradient ahead of it; decoupled weight decay joins the step after."""
    rates = context.rates
    gradient = jax.tree.map(lambda g, w: g + rates.l2 * w, gradient, params)
    if context.optimizer is not None:
        updates, state = _own_optimizer(context).update(gradient, state, params, **about)
        return optax.apply_updates(params, updates), state
    rate = rates.learning_rate if context.schedule is None else context.schedule(state.count)
    direction, state = _ADAM.update(gradient, state)
    return jax.tree.map(lambda w, d: w - rate * (d + rates.weight_decay * w), params, direction), state


def _own_optimizer(context: Context) -> optax.GradientTransformationExtraArgs:
    assert context.optimizer is not None
    rate = context.rates.learning_rate if context.schedule is None else context.schedule.__call__  # type: ignore[operator]
    return optax.with_extra_args_support(context.optimizer(rate))


def _norm(gradient: Params) -> Array:
    return jnp.sqrt(sum(jnp.vdot(leaf, leaf) for leaf in jax.tree.leaves(gradient)))
