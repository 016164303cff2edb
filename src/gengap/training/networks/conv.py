"""A small convolutional network."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from gengap.errors import InputError
from gengap.observations import are_channels_last, colour_channels
from gengap.training.networks.base import Params
from gengap.training.networks.mlp import MLP

_glorot_uniform = jax.nn.initializers.glorot_uniform()


@dataclass(frozen=True)
class ConvNet(MLP):
    """Two ReLU convolutions of stride 2 (8 filters of 5×5, then 16 of 3×3), shared by the images, ahead of the MLP."""

    channels: str | None = None  # Of images with three axes: "first" or "last". None is for colour pictures.

    def _is_channels_first(self, image_shape: Sequence[int]) -> bool:
        channels = self.channels or colour_channels(image_shape)
        return len(image_shape) == 3 and not are_channels_last(image_shape, channels)

    def init(self, key: Array, observation_shape: tuple[int, ...], outputs: int) -> Params:
        positions, *image_shape = observation_shape
        shape = [*image_shape[1:], image_shape[0]] if self._is_channels_first(image_shape) else image_shape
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
        axes = (1, 2, 3, 0) if self._is_channels_first(images.shape[1:]) else (3, 1, 2, 0)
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
