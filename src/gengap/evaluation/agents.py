"""Asking an agent for its outputs, whatever its framework, and checking them."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.layout import Observations

if TYPE_CHECKING:
    from gengap.tasks import Task

_BATCH_VALUES = 2**21  # A default batch holds at most 8 MB of float32, however large an observation is.
_BATCH_OBSERVATIONS = 1024
_PROBE_OBSERVATIONS = 8
_LARGEST_VALUE = 1e100  # Beyond this, sums of squared errors could overflow.
_NEAR_HALF_OVERFLOW = 1e4  # Half precision ends at 65,504.
_PROBABILITY_TOLERANCE = 1e-2  # Loose enough for a softmax in half precision.
_DIVERGED = "If training diverged, lower the learning rate."

Check = Callable[[NDArray[Any], int, int], NDArray[np.float64]]


class NotFiniteError(InputError):
    """The agent's outputs or weights are NaN or have overflowed: its training diverged."""


def outputs(
    agent: Any, check: Check, task: "Task", split: str, shown: Observations, batch_size: int | None
) -> NDArray[np.float64]:
    """[n, A]: the agent's checked outputs on the graded observations of `split`."""
    n_actions = task.mdp.n_actions
    if hasattr(agent, "values_at"):
        # Built-in agents work from image rows, which spares building the pixels.
        return check(_as_array(agent.values_at(task, split, shown.rows)), len(shown.rows), n_actions)
    size = batch_size or max(1, min(_BATCH_OBSERVATIONS, _BATCH_VALUES // task.observation_size))
    result = np.empty((len(shown.rows), n_actions))
    with _grading_mode(agent) as call:
        for start in range(0, len(result), size):
            rows = shown.rows[start : start + size]
            with _checking_weights(agent) if start == 0 else nullcontext():
                output = call(task.observe(rows, split))
            result[start : start + size] = check(_as_array(output), len(rows), n_actions)
    return result


def is_repeatable(q: Any, task: "Task", shown: Observations, batch_size: int | None) -> bool:
    """Whether `q` gives the same values twice. Dropout left on inside a function is the usual reason it does not."""
    if hasattr(q, "values_at"):
        return True
    rows = shown.rows[: min(batch_size or _PROBE_OBSERVATIONS, _PROBE_OBSERVATIONS)]
    with _grading_mode(q) as call:
        first, second = (
            check_values(_as_array(call(task.observe(rows, "train"))), len(rows), task.mdp.n_actions) for _ in range(2)
        )
    return bool(np.abs(first - second).max() <= 1e-4 * np.abs(first).max())  # Accelerators vary in the last bits.


def check_values(output: NDArray[Any], n: int, n_actions: int) -> NDArray[np.float64]:
    """The output of a q function as floats, if it is a finite [n, A] array."""
    if output.shape != (n, n_actions):
        advice = "Return one row for each observation and one column for each action."
        if output.shape == (n,):
            advice = "If these are actions, pass the function as policy= instead."
        elif output.ndim == 3 and len(output) == n:
            advice = "If these are quantiles or atoms, return their mean value for each action."
        raise InputError(
            f"q returned shape {output.shape} for {n} observations, but it must be {(n, n_actions)}. {advice}"
        )
    values = output.astype(np.float64)
    if not -_LARGEST_VALUE < values.min() <= values.max() < _LARGEST_VALUE:
        bad = values[~(np.abs(values) < _LARGEST_VALUE)][0]
        raise (InputError if _is_masked(output) else NotFiniteError)(
            f"q returned {bad:g}, but values must be finite and below {_LARGEST_VALUE:g} in size. If training "
            "diverged, lower the learning rate. If this masks an action, drop the mask: grading applies its own."
        )
    return values


def _is_masked(output: NDArray[Any]) -> bool:
    """Whether the unusable entries of [n, A] values stand below sane ones, as a mask does, and not from an overflow."""
    values = output.astype(np.float64)
    kept = ~(values <= -_LARGEST_VALUE)
    return bool(
        output.dtype != np.float16 and kept.any(axis=1).all() and (np.abs(values[kept]) < _NEAR_HALF_OVERFLOW).all()
    )


def check_policy(output: NDArray[Any], n: int, n_actions: int) -> NDArray[np.float64]:
    """The output of a policy as [n, A] probabilities, if it is [n] actions or such probabilities."""
    if np.isnan(output).any() or np.isposinf(output).any():
        raise NotFiniteError(
            f"policy returned {output.max():g}, but it must give actions, or probabilities that sum to 1. {_DIVERGED}"
        )
    if output.shape == (n, n_actions) and n_actions > 1:
        probabilities = output.astype(np.float64)
        valid = (probabilities.min(axis=1) >= 0) & (probabilities.max(axis=1) <= 1 + _PROBABILITY_TOLERANCE)
        totals = np.where(valid[:, None], probabilities, 0.0).sum(axis=1)
        valid &= np.abs(totals - 1) <= _PROBABILITY_TOLERANCE
        if not valid.all():
            row = np.array2string(probabilities[~valid][0], precision=3, threshold=12)
            raise InputError(
                f"policy returned the row {row}, but probabilities must be 0 or more and sum to 1. "
                "Apply a softmax to logits, and pass action values as q= instead."
            )
        return probabilities / totals[:, None]
    if output.shape not in ((n,), (n, 1)):
        raise InputError(
            f"policy returned shape {output.shape} for {n} observations, but it must be {(n,)} actions "
            f"or {(n, n_actions)} probabilities. It is called on a batch, not on one observation."
        )
    actions = output.reshape(n)
    if n_actions == 1 and output.ndim == 2 and (actions == 1).all():
        return np.ones((n, 1))
    valid = np.isin(actions, np.arange(n_actions))
    if not valid.all():
        raise InputError(
            f"policy returned the action {actions[~valid][0]}, but actions are whole numbers from 0 to {n_actions - 1}."
        )
    return np.eye(n_actions)[actions.astype(np.intp)]


def _as_array(output: Any) -> NDArray[Any]:
    torch = sys.modules.get("torch")  # If nobody has imported PyTorch, this is no tensor.
    if torch is not None and isinstance(output, torch.Tensor):
        output = output.detach().cpu()
        output = (output.float() if output.dtype == torch.bfloat16 else output).numpy()
    try:
        array = np.asarray(output)
        if array.dtype.kind == "V":  # JAX's bfloat16 and its kin.
            array = array.astype(np.float64)
    except (TypeError, ValueError, RuntimeError):
        array = np.array(None)
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"The agent returned a {type(output).__name__} that is not an array of real numbers. "
            "Wrap it in a function that returns one NumPy, PyTorch or JAX array."
        )
    return array


@contextmanager
def _grading_mode(agent: Any) -> Iterator[Callable[[NDArray[Any]], Any]]:
    """A function of NumPy batches. A PyTorch module, or a method of one, is in evaluation mode meanwhile."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield agent
        return
    owner = getattr(agent, "__self__", agent)
    with torch.no_grad():
        if not isinstance(owner, torch.nn.Module):
            yield agent
            return
        takes_tensors = agent is owner or agent.__name__ in ("forward", "_wrapped_call_impl")
        with evaluation_mode(owner):
            yield (lambda batch: agent(_as_tensor(batch, owner))) if takes_tensors else agent


@contextmanager
def _checking_weights(agent: Any) -> Iterator[None]:
    """Refuses NaN weights in the agent, and in any PyTorch module that runs meanwhile.

    An argmax turns their outputs into a healthy-looking action, so the outputs alone do not show them.
    """
    owner, torch, jax = getattr(agent, "__self__", agent), sys.modules.get("torch"), sys.modules.get("jax")

    def check(holder: Any, weights: Iterable[Any]) -> None:
        if any((each != each).any() for each in weights):  # Only NaN differs from itself, in every framework.
            raise NotFiniteError(f"The agent's {type(holder).__name__} has weights that are NaN. {_DIVERGED}")

    if jax is not None:  # An Equinox module, or any other callable pytree.
        check(owner, (leaf for leaf in jax.tree.leaves(owner) if isinstance(leaf, jax.Array)))
    if torch is None:
        yield
        return

    def check_module(module: Any, *inputs: Any) -> None:
        weights = (*module.parameters(), *module.buffers())
        check(module, (each for each in weights if not torch.nn.parameter.is_lazy(each)))

    if isinstance(owner, torch.nn.Module):
        check_module(owner)
        yield
        return
    with torch.nn.modules.module.register_module_forward_pre_hook(check_module), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using `torch.compile.*global hooks")
        yield


@contextmanager
def evaluation_mode(module: Any) -> Iterator[None]:
    """Turns off dropout and batch statistics in a PyTorch module, then puts back the mode of each of its parts."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        yield
    finally:
        for part, training in modes:
            part.training = training


def _as_tensor(batch: NDArray[Any], module: Any) -> Any:
    """`batch` on the module's device and, unless it is uint8, in the module's precision."""
    tensor = sys.modules["torch"].tensor(batch)
    for weights in (*module.parameters(), *module.buffers()):
        if weights.is_floating_point():
            return tensor.to(weights.device, weights.dtype if tensor.is_floating_point() else tensor.dtype)
    return tensor
