"""Reading what a user's function returns. `collect` and `evaluate` take the same policies because both check here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError

DIVERGED = "If training diverged, lower the learning rate."
_PROBABILITY_TOLERANCE = 1e-2  # Loose enough for a softmax in half precision.
_LARGEST_VALUE = 1e100  # Beyond this, sums of squared errors could overflow.
_NEAR_HALF_OVERFLOW = 1e4  # Half precision ends at 65,504.


class NotFiniteError(InputError):
    """The agent's outputs or weights are NaN or have overflowed: its training diverged."""


def check_policy(output: NDArray[Any], n: int, n_actions: int, name: str = "policy") -> NDArray[np.float64]:
    """The output of a policy as [n, A] probabilities, if it is [n] actions or such probabilities."""
    if np.isnan(output).any() or np.isposinf(output).any():
        raise NotFiniteError(
            f"{name} returned {output.max():g}, but it must give actions, or probabilities that sum to 1. {DIVERGED}"
        )
    if output.shape == (n, n_actions) and n_actions > 1:
        probabilities = output.astype(np.float64)
        valid = (probabilities.min(axis=1) >= 0) & (probabilities.max(axis=1) <= 1 + _PROBABILITY_TOLERANCE)
        totals = np.where(valid[:, None], probabilities, 0.0).sum(axis=1)
        valid &= np.abs(totals - 1) <= _PROBABILITY_TOLERANCE
        if not valid.all():
            row = np.array2string(probabilities[~valid][0], precision=3, threshold=12)
            raise InputError(
                f"{name} returned the row {row}, but probabilities must be 0 or more and sum to 1. "
                "Apply a softmax to logits. Give the argmax of action values, or grade them as q=."
            )
        return probabilities / totals[:, None]
    if output.shape not in ((n,), (n, 1)):
        raise InputError(
            f"{name} returned shape {output.shape} for {n} observations, but it must be {(n,)} actions "
            f"or {(n, n_actions)} probabilities. It is called on a batch, not on one observation."
        )
    actions = output.reshape(n)
    if n_actions == 1 and output.ndim == 2 and (actions == 1).all():
        return np.ones((n, 1))
    chosen = actions[:, None] == np.arange(n_actions)
    valid = chosen.any(axis=1)
    if not valid.all():
        raise InputError(
            f"{name} returned the action {actions[~valid][0]}, but actions are whole numbers from 0 to {n_actions - 1}."
        )
    return chosen.astype(np.float64)


def check_values(output: NDArray[Any], n: int, n_actions: int, name: str = "q") -> NDArray[np.float64]:
    """The output of a q function as floats, if it is a finite [n, A] array."""
    if output.shape != (n, n_actions):
        advice = "Return one row for each observation and one column for each action."
        if output.shape == (n,):
            advice = "If these are actions, pass the function as policy= instead."
        elif output.ndim == 3 and len(output) == n:
            advice = "If these are quantiles or atoms, return their mean value for each action."
        raise InputError(
            f"{name} returned shape {output.shape} for {n} observations, but it must be {(n, n_actions)}. {advice}"
        )
    values = output.astype(np.float64)
    if not -_LARGEST_VALUE < values.min() <= values.max() < _LARGEST_VALUE:
        bad = values[~(np.abs(values) < _LARGEST_VALUE)][0]
        raise (InputError if _is_masked(output) else NotFiniteError)(
            f"{name} returned {bad:g}, but values must be finite and below {_LARGEST_VALUE:g} in size. If training "
            "diverged, lower the learning rate. If this masks an action, drop the mask: grading applies its own."
        )
    return values


def _is_masked(output: NDArray[Any]) -> bool:
    """Whether [n, A] values look masked and not diverged: some entries are hugely negative, and the rest are sane."""
    values = output.astype(np.float64)
    kept = ~(values <= -_LARGEST_VALUE)
    return bool(
        output.dtype != np.float16 and kept.any(axis=1).all() and (np.abs(values[kept]) < _NEAR_HALF_OVERFLOW).all()
    )


def check_critic(output: NDArray[Any], n: int, n_actions: int) -> NDArray[np.float64]:
    if output.shape not in ((n,), (n, 1)):
        raise InputError(
            f"critic returned shape {output.shape} for {n} observations, but it must be {(n,)}: one value for each. "
            "Pass action values as q=."
        )
    return check_values(output.reshape(n, 1), n, 1, "critic")[:, 0]


def as_array(output: Any) -> NDArray[Any]:
    """The output of a function of any framework as a NumPy array of real numbers."""
    torch = sys.modules.get("torch")  # If nobody has imported PyTorch, this is no tensor.
    if torch is not None and isinstance(output, torch.Tensor):
        output = output.detach().cpu()
        output = (output.float() if output.dtype == torch.bfloat16 else output).numpy()
    try:
        array = np.asarray(output)
        if array.dtype.kind in "VOU" and array.ndim:  # JAX's bfloat16, or a table's numbers as objects or text.
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"The agent returned a {type(output).__name__} that is not an array of real numbers. "
            "Wrap it in a function that returns one NumPy, PyTorch or JAX array."
        )
    return array
