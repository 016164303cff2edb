"""Asking an agent for its outputs, whatever its framework, and checking them."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.scores.plan import GradedObservations
from gengap.tasks import Task
from gengap.tasks.outputs import DIVERGED, NotFiniteError, as_array

_BATCH_VALUES = 2**21  # A default batch holds at most 8 MB of float32, however large an observation is.
_BATCH_OBSERVATIONS = 1024
_LARGEST_VALUE = 1e100  # Beyond this, sums of squared errors could overflow.
_NEAR_HALF_OVERFLOW = 1e4  # Half precision ends at 65,504.

Check = Callable[[NDArray[Any], int, int], NDArray[np.float64]]


def outputs(
    agent: Any, check: Check, task: Task, split: str, graded: GradedObservations, batch_size: int | None
) -> NDArray[np.float64]:
    """[n, A]: the agent's checked outputs on `graded` observations of `split`."""
    n_actions = task.mdp.n_actions
    if hasattr(agent, "values_at"):
        # Built-in agents work from image rows, which spares building the pixels.
        return check(as_array(agent.values_at(task, split, graded.rows)), len(graded.rows), n_actions)
    parts: list[NDArray[np.float64]] = []
    with _grading_mode(agent) as call:
        for batch in batches(task, split, graded.rows, batch_size):
            with nullcontext() if parts else _checking_weights(agent):
                output = call(batch)
            parts.append(check(as_array(output), len(batch), n_actions))
    return np.concatenate(parts)


def batches(task: Task, split: str, rows: NDArray[np.integer], batch_size: int | None = None) -> Iterator[NDArray[Any]]:
    """The observations that `rows` of `split` stand for, a batch at a time."""
    size = batch_size or max(1, min(_BATCH_OBSERVATIONS, _BATCH_VALUES // task.observation_size))
    return (task.observe(rows[start : start + size], split) for start in range(0, len(rows), size))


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
    """Whether the unusable entries of [n, A] values stand below sane ones, as a mask does, and not from an overflow."""
    values = output.astype(np.float64)
    kept = ~(values <= -_LARGEST_VALUE)
    return bool(
        output.dtype != np.float16 and kept.any(axis=1).all() and (np.abs(values[kept]) < _NEAR_HALF_OVERFLOW).all()
    )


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
            raise NotFiniteError(f"The agent's {type(holder).__name__} has weights that are NaN. {DIVERGED}")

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
