"""Calling a user's function or module as grading needs it, whether it is written in NumPy, PyTorch or JAX.

No framework is imported here. If the user has not imported one, the agent cannot be written in it.
"""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from gengap import nested
from gengap.errors import InputError
from gengap.tasks.outputs import DIVERGED, NotFiniteError


@contextmanager
def calling(function: Any, may_remember: bool = True) -> Iterator[Callable[..., Any]]:
    """`function`, ready to be called on NumPy batches. Its first call is watched for faults that outputs do not show.

    A PyTorch module gets tensors for its first argument and its keywords. It is in evaluation mode meanwhile, and so
    is the module of a bound method. Unless `may_remember`, a recurrent PyTorch layer that runs is refused.
    """
    torch, owner = sys.modules.get("torch"), getattr(function, "__self__", function)
    is_module = torch is not None and isinstance(owner, torch.nn.Module)
    takes_tensors = is_module and (function is owner or function.__name__ in ("forward", "_wrapped_call_impl"))
    is_first = True

    def call(observations: nested.Batch, *others: Any, **keywords: Any) -> Any:
        nonlocal is_first
        if takes_tensors:
            observations, keywords = nested.map_leaves(lambda leaf: _as_tensor(leaf, owner), (observations, keywords))
        if not is_first:
            return function(observations, *others, **keywords)
        is_first = False
        with _watching(owner, may_remember):
            return function(observations, *others, **keywords)

    with ExitStack() as stack:
        if torch is not None:
            stack.enter_context(torch.no_grad())
        if is_module:
            stack.enter_context(evaluation_mode(owner))
        yield call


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


@contextmanager
def _watching(owner: Any, may_remember: bool) -> Iterator[None]:
    """Checks the weights of `owner`, and each PyTorch module that runs meanwhile."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if jax is not None:  # For an Equinox module, or any other pytree that can be called.
        _check_weights(owner, (leaf for leaf in jax.tree.leaves(owner) if isinstance(leaf, jax.Array)))
    if torch is None:
        yield
        return

    def check_module(module: Any, *inputs: Any) -> None:
        weights = (*module.parameters(), *module.buffers())
        _check_weights(module, (each for each in weights if not torch.nn.parameter.is_lazy(each)))
        if not may_remember and isinstance(module, torch.nn.RNNBase | torch.nn.RNNCellBase):
            raise InputError(
                f"The agent runs a recurrent layer ({type(module).__name__}), but q= and policy= ask about single "
                "observations, so it would have no memory. Let it play: evaluate(task, agent=...) takes a function "
                "(observations, memory) -> (actions, memory), such as gengap.adapters.sb3_agent(model)."
            )

    if isinstance(owner, torch.nn.Module):
        check_module(owner)
    with torch.nn.modules.module.register_module_forward_pre_hook(check_module), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Using `torch.compile.*global hooks")
        yield


def _check_weights(holder: Any, weights: Iterable[Any]) -> None:
    """Refuses NaN weights. An argmax turns their outputs into a healthy-looking action."""
    if any((each != each).any() for each in weights):  # Only NaN differs from itself, in every framework.
        raise NotFiniteError(f"The agent's {type(holder).__name__} has weights that are NaN. {DIVERGED}")


def _as_tensor(leaf: nested.Leaf, module: Any) -> Any:
    """An array on the module's device, with floats in the module's precision. Strings stay as they are."""
    if not isinstance(leaf, np.ndarray):
        return leaf
    tensor = sys.modules["torch"].tensor(leaf)
    for weights in (*module.parameters(), *module.buffers()):
        if weights.is_floating_point():
            return tensor.to(weights.device, weights.dtype if tensor.is_floating_point() else tensor.dtype)
    return tensor
