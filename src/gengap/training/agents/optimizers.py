"""One step of the optimizer: the built-in Adam, or the user's own from Optax."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import optax
from optax.contrib import ScheduleFreeState, schedule_free_eval_params

from gengap.training.agents.context import Context
from gengap.training.networks import Params, plain_layout, stored_layout

_ADAM = optax.scale_by_adam(b1=0.9, b2=0.999, eps=1e-8)


@dataclass(frozen=True)
class LossAtStep:
    """What Optax's line searches, and its schedules that watch the loss, ask for."""

    value: jax.Array
    gradient: Params
    function: Callable[[Params], jax.Array]


@jax.jit
def start_optimizer(params: Params, context: Context) -> Any:
    """The optimizer's state before its first step."""
    if context.optimizer is None:
        return _ADAM.init(params)
    return _own_optimizer(context).init(_shown(params, context))


def step_optimizer(
    params: Params, state: Any, gradient: Params, context: Context, loss: LossAtStep | None = None
) -> tuple[Params, Any]:
    """The parameters and the optimizer's state after one step.

    L2 is added to the gradient before the optimizer sees it. Decoupled weight decay is added to Adam's step afterwards.
    """
    rates = context.rates
    gradient = jax.tree.map(lambda g, w: g + rates.l2 * w, gradient, params)
    if context.optimizer is None:
        rate = rates.learning_rate if context.schedule is None else context.schedule(state.count)
        direction, state = _ADAM.update(gradient, state)
        return jax.tree.map(lambda w, d: w - rate * (d + rates.weight_decay * w), params, direction), state
    assert loss is not None
    updates, state = _own_optimizer(context).update(
        _shown(gradient, context),
        state,
        _shown(params, context),
        value=loss.value,
        grad=_shown(loss.gradient, context),
        value_fn=lambda shown: loss.function(stored_layout(shown, params)),
    )
    return optax.apply_updates(params, stored_layout(updates, params)), state


def params_to_grade(params: Params, state: Any, context: Context) -> Params:
    """The parameters that stand for what was learned.

    A schedule-free optimizer takes its gradients at one point and means another, an average, to be evaluated.
    """
    parts = jax.tree.leaves(state, is_leaf=lambda part: isinstance(part, ScheduleFreeState))
    for free in (part for part in parts if isinstance(part, ScheduleFreeState)):

        def averaged(z: Any, y: Any, free: ScheduleFreeState = free) -> Any:
            return y if _is_masked(z) else schedule_free_eval_params(free._replace(z=z), y)

        params = stored_layout(jax.tree.map(averaged, free.z, _shown(params, context), is_leaf=_is_masked), params)
    return params


def _own_optimizer(context: Context) -> optax.GradientTransformationExtraArgs:
    assert context.optimizer is not None
    rate = context.rates.learning_rate if context.schedule is None else context.schedule.__call__  # type: ignore[operator]
    return optax.with_extra_args_support(context.optimizer(rate))


def _shown(params: Params, context: Context) -> Params:
    """`params` as the user's optimizer sees them. Muon and others take a matrix to be whole, and [inputs, outputs]."""
    return plain_layout(params) if context.optimizer_sees_plain else params


def _is_masked(part: Any) -> bool:
    """Whether `optax.masked` or `optax.partition` keeps this parameter from the optimizer."""
    return isinstance(part, optax.MaskedNode)
