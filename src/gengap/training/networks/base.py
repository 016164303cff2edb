"""The interface of a network."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

from jax import Array

from gengap.errors import InputError

Params = Any  # A pytree of float32 arrays.
Dropout = Callable[[Array], Array]


@runtime_checkable
class Network(Protocol):
    """What the trainer asks of a network. An observation is [K, *image_shape]: the K images that show a state.

    One that also has `last_hidden(params, observations)`, [B, F], gives features to losses, runs and the probe.
    """

    def init(self, key: Array, observation_shape: tuple[int, ...], outputs: int) -> Params:
        """The first parameters."""

    def apply(self, params: Params, observations: Array, dropout: Dropout) -> Array:
        """[B, *observation_shape] -> [B, outputs]. `dropout(x)` drops units in the loss and is x everywhere else."""


def no_dropout(activations: Array) -> Array:
    """The `dropout` of targets, acting and grading."""
    return activations


def last_hidden(network: Network, params: Params, observations: Array) -> Array:
    """[B, F]: the features of a network that has them."""
    if not hasattr(network, "last_hidden"):
        raise InputError("The network has no features. Give it a method last_hidden(params, observations).")
    return network.last_hidden(params, observations)
