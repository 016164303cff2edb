"""The interface of a network, and the built-in ones: the paper's MLP and a small convolutional network."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.errors import InputError
from gengap.observations import channels_first

Params = Any  # A pytree of float32 arrays.
Dropout = Callable[[Array], Array]

_glorot_uniform = jax.nn.initializers.glorot_uniform()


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


@dataclass(frozen=True)
class MLP:
    """`depth` hidden layers of `width` ReLU units, with Glorot-uniform weights and zero biases (Table 1).

    The first layer's matrix is kept as one block for each image of an observation. Its output is the sum of each
    image's own `embed`, which is what lets the fast route compute it once per distinct image.
    """

    depth: int = 2
    width: int = 256
    layer_norm: bool = False

    def init(self, key: Array, observation_shape: tuple[int, ...], outputs: int) -> Params:
        positions, *image_shape = observation_shape
        sizes = [positions * math.prod(image_shape), *[self.width] * self.depth, outputs]
        first, *later = (
            _glorot_uniform(jax.random.fold_in(key, layer), (sizes[layer], sizes[layer + 1]), jnp.float32)
            for layer in range(self.depth + 1)
        )
        params = {
            "first": jnp.split(first, positions),
            # As [outputs, inputs]: a gradient with only a few columns, like the last layer's, is slow to compute.
            "later": [weights.T for weights in later],
            "biases": [jnp.zeros(size, jnp.float32) for size in sizes[1:]],
        }
        if self.layer_norm:
            params["gains"] = [jnp.ones(self.width, jnp.float32) for _ in range(self.depth)]
            params["shifts"] = [jnp.zeros(self.width, jnp.float32) for _ in range(self.depth)]
        return params

    def features(self, params: Params, images: Array) -> Array:
        """[n, *image_shape] -> [n, F]: what the first layer sees of each image."""
        return images.reshape(len(images), -1)

    def embed(self, params: Params, features: Array, position: int) -> Array:
        """[n, F] -> [n, width]: each image's share of the first layer, when it stands at `position`."""
        return features @ params["first"][position]

    def embed_all(self, params: Params, images: Array) -> list[Array]:
        """[n, *image_shape] -> an [n, width] for each position."""
        features = self.features(params, images)
        return [self.embed(params, features, position) for position in range(len(params["first"]))]

    def head(self, params: Params, embedded: Array, dropout: Dropout) -> Array:
        """[B, width] -> [B, outputs]: everything after the first layer's sum."""
        return self._dense(params, len(params["later"]), self._hidden(params, embedded, dropout))

    def apply(self, params: Params, observations: Array, dropout: Dropout = no_dropout) -> Array:
        return self.head(params, self._first(params, observations), dropout)

    def last_hidden(self, params: Params, observations: Array) -> Array:
        """[B, *observation_shape] -> [B, width]."""
        return self._hidden(params, self._first(params, observations), no_dropout)

    def _first(self, params: Params, observations: Array) -> Array:
        shares = [
            self.embed(params, self.features(params, observations[:, position]), position)
            for position in range(observations.shape[1])
        ]
        return sum(shares[1:], shares[0])

    def _hidden(self, params: Params, embedded: Array, dropout: Dropout) -> Array:
        x = embedded
        for layer in range(len(params["later"])):
            x = self._dense(params, layer, x) if layer else x + params["biases"][0]
            if self.layer_norm:
                # The variance in two passes. JAX's own takes one, which loses digits where the mean is large.
                mean = x.mean(axis=-1, keepdims=True)
                variance = jnp.square(x - mean).mean(axis=-1, keepdims=True)
                x = jax.nn.standardize(x, mean=mean, variance=variance, epsilon=1e-5)
                x = x * params["gains"][layer] + params["shifts"][layer]
            x = dropout(jax.nn.relu(x))
        return x

    def _dense(self, params: Params, layer: int, x: Array) -> Array:
        return jnp.einsum("bi,oi->bo", x, params["later"][layer - 1]) + params["biases"][layer]


@dataclass(frozen=True)
class ConvNet(MLP):
    """Two ReLU convolutions of stride 2 (8 filters of 5×5, then 16 of 3×3), shared by the images, ahead of the MLP."""

    def init(self, key: Array, observation_shape: tuple[int, ...], outputs: int) -> Params:
        positions, *image_shape = observation_shape
        shape = [*image_shape[1:], image_shape[0]] if channels_first(image_shape) else image_shape
        if len(shape) not in (2, 3) or min(shape[:2]) < 9:
            raise InputError(
                f'network="conv" needs images of at least 9×9, but the dataset has the shape {tuple(image_shape)}. '
                'Use network="mlp".'
            )
        channels = shape[2] if len(shape) == 3 else 1
        keys = jax.random.split(key, 3)
        trunk = [
            {"kernel": _glorot_uniform(layer_key, sizes, jnp.float32), "bias": jnp.zeros(sizes[-1], jnp.float32)}
            for layer_key, sizes in zip(keys[:2], [(5, 5, channels, 8), (3, 3, 8, 16)], strict=True)
        ]
        size = self.features({"trunk": trunk}, jnp.zeros((1, *image_shape), jnp.float32)).shape[1]
        return {"trunk": trunk, **super().init(keys[2], (positions, size), outputs)}

    def features(self, params: Params, images: Array) -> Array:
        axes = (1, 2, 3, 0) if channels_first(images.shape[1:]) else (3, 1, 2, 0)
        x = (images if images.ndim == 4 else images[..., None]).transpose(axes)
        for layer in params["trunk"]:
            x = jax.nn.relu(_convolve(x, layer["kernel"]) + layer["bias"][:, None, None, None])
        return x.reshape(-1, len(images)).T


def _convolve(x: Array, kernel: Array) -> Array:
    """[channels, height, width, n] under a [size, size, channels, filters] kernel, with stride 2 and no padding.

    Written as one matrix product over patches: on a CPU, the gradient of XLA's own convolution is far slower.
    """
    size, filters = len(kernel), kernel.shape[-1]
    channels, height, width, n = x.shape
    rows, columns = (height - size) // 2 + 1, (width - size) // 2 + 1
    # Even and odd pixels get axes of their own, so that a patch is a plain slice and not a strided one.
    x = jnp.pad(x, [(0, 0), (0, height % 2), (0, width % 2), (0, 0)])
    x = x.reshape(channels, -(-height // 2), 2, -(-width // 2), 2, n)
    phases = [[x[:, :, row, :, column] for column in range(2)] for row in range(2)]
    patches = jnp.concatenate(
        [
            phases[row % 2][column % 2][:, row // 2 : row // 2 + rows, column // 2 : column // 2 + columns]
            for row in range(size)
            for column in range(size)
        ]
    )
    return (kernel.reshape(-1, filters).T @ patches.reshape(len(patches), -1)).reshape(filters, rows, columns, n)


def plain_layout(params: Params) -> Params:
    """`params` in NumPy. The matrices of each built-in network become one list, "weights", of [inputs, outputs]."""

    def is_built_in(part: Any) -> bool:
        return isinstance(part, dict) and {"first", "later", "biases"} <= part.keys()

    def plain(part: Any) -> Any:
        part = jax.tree.map(np.array, part)
        if is_built_in(part):
            part["weights"] = [np.vstack(part.pop("first")), *(matrix.T for matrix in part.pop("later"))]
        return part

    return jax.tree.map(plain, params, is_leaf=is_built_in)


def last_hidden(network: Network, params: Params, observations: Array) -> Array:
    """[B, F]: the features of a network that has them."""
    if not hasattr(network, "last_hidden"):
        raise InputError("The network has no features. Give it a method last_hidden(params, observations).")
    return network.last_hidden(params, observations)


def splits_by_image(network: Network) -> bool:
    """Whether `apply` is known to be `head` of summed `embed`s. A user's subclass may have changed that."""
    return type(network) in (MLP, ConvNet)
