"""Observation transforms: functions (key, observations [B, K, *image_shape]) -> observations, used in updates only."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from gengap.errors import InputError
from gengap.observations import channels_first

Transform = Callable[[Array, Array], Array]


def random_shift(key: Array, observations: Array, pixels: int = 2) -> Array:
    """Move each image by its own offset of up to `pixels` in each direction, repeating the edge as DrQ does."""
    batch, positions, *image_shape = observations.shape
    if len(image_shape) not in (2, 3):
        raise InputError(
            f'transform="random-shift" needs images, with a height and a width, but the dataset '
            f"has the shape {tuple(image_shape)}. Leave the transform out."
        )
    images = observations.reshape(batch * positions, *image_shape)
    first = channels_first(image_shape)
    images = jnp.moveaxis(images, 1, -1) if first else images
    padding = [(0, 0), (pixels, pixels), (pixels, pixels), (0, 0)][: images.ndim]
    corners = jax.random.randint(key, (len(images), 2), 0, 2 * pixels + 1, jnp.int32)

    def crop(image: Array, corner: Array) -> Array:
        return jax.lax.dynamic_slice(image, (corner[0], corner[1], jnp.int32(0))[: image.ndim], images.shape[1:])

    shifted = jax.vmap(crop)(jnp.pad(images, padding, mode="edge"), corners)
    return (jnp.moveaxis(shifted, -1, 1) if first else shifted).reshape(observations.shape)
