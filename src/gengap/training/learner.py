"""An agent's state, and the step of the optimizer that changes it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import optax
from jax import Array

from gengap.training.context import Context
from gengap.training.networks import Params

_ADAM = optax.scale_by_adam(b1=0.9, b2=0.999, eps=1e-8)


class Learner(NamedTuple):
    """All that learning changes. `_replace` gives an altered copy."""

    params: Params
    target: Any  # An earlier copy of `params`: see `Agent.refresh`.
    optimizer_state: Any
    extra: Any  # Any other pytree that the agent keeps.

    @classmethod
    def of(cls, params: Params, context: Context, extra: Any = None) -> Self:
        """`params`, ready for their first step."""
        return cls(params, params, start_optimizer(params, context), extra)

    def minimize(self, loss: Callable[[Params], Array], context: Context) -> Self:
        """The state after one step down `loss`, a function of the parameters."""
        return self.descend(*jax.value_and_grad(loss)(self.params), context)

    def descend(self, loss: Array, gradient: Params, context: Context) -> Self:
        """`minimize`, for an agent that has the loss and its gradient already."""
        params, optimizer_state = step_optimizer(self.params, self.optimizer_state, gradient, context)
        return self._replace(params=params, optimizer_state=optimizer_state)


@jax.jit
def start_optimizer(params: Params, context: Context) -> Any:
    return _ADAM.init(params)


def step_optimizer(params: Params, state: Any, gradient: Params, context: Context) -> tuple[Params, Any]:
    """One step of Adam. L2 joins the gradient ahead of it; decoupled weight decay joins the step after it."""
    rates = context.rates
    gradient = jax.tree.map(lambda g, w: g + rates.l2 * w, gradient, params)
    direction, state = _ADAM.update(gradient, state)
    return jax.tree.map(lambda w, d: w - rates.learning_rate * (d + rates.weight_decay * w), params, direction), state
