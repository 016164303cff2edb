"""Observation transforms: functions (key, observations [B, K, *image_shape]) -> observations, used in updates only.

Each image gets its own draw. Where an image is moved, its edge is repeated, as DrQ does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.observations import are_channels_last, colour_channels
from gengap.training.observation_table import lookup

Transform = Callable[[Array, Array], Array]

KNOTS = 4  # The elastic part of a warp is drawn at this many places each way, and is smooth between them.


def random_shift(key: Array, observations: Array, pixels: int = 2, channels_last: bool | None = None) -> Array:
    """Move each image by up to `pixels` whole pixels in each direction."""

    def crop(image: Array, corner: Array) -> Array:
        padded = jnp.pad(image, [(pixels, pixels), (pixels, pixels), (0, 0)], mode="edge")
        return jax.lax.dynamic_slice(padded, (corner[0], corner[1], jnp.int32(0)), image.shape)

    def shift(images: Array) -> Array:
        return jax.vmap(crop)(images, jax.random.randint(key, (len(images), 2), 0, 2 * pixels + 1, jnp.int32))

    return _on_images(shift, observations, channels_last)


def noise(key: Array, observations: Array, deviation: float = 0.2, channels_last: bool | None = None) -> Array:
    """Add Gaussian noise. Pixels stay in [0, 1], and other features within the batch's range."""
    noisy = observations + deviation * jax.random.normal(key, observations.shape, observations.dtype)
    return noisy.clip(observations.min(initial=0), observations.max(initial=1))


def warp(
    key: Array,
    observations: Array,
    degrees: float = 15,
    scale: float = 0.1,
    move: float = 0.04,
    elastic: float = 0.12,
    channels_last: bool | None = None,
) -> Array:
    """A small affine map plus a smooth elastic one, with bilinear interpolation.

    Each part is uniform up to its limit, either way: a turn of `degrees`, a change of size by the share `scale`,
    and moves of the whole (`move`) and of each knot (`elastic`), as shares of the image's side.
    """

    def change(images: Array) -> Array:
        n, height, width, _ = images.shape
        draws = jax.random.uniform(key, (2, n, 2 + KNOTS**2), jnp.float32, -1, 1)
        angle, size = math.radians(degrees) * draws[0, :, 0], 1 + scale * draws[1, :, 0]
        cos, sin = jnp.cos(angle) / size, jnp.sin(angle) / size
        linear = jnp.stack([jnp.stack([cos, sin], 1), jnp.stack([-sin, cos], 1)])
        sides = np.array([height, width], np.float32)[:, None, None]
        centres = (sides - 1) / 2 + move * sides * draws[:, :, 1:2]
        weights = jnp.concatenate([linear, centres, elastic * sides * draws[:, :, 2:]], 2)
        # The condition is always true. Without a branch here, XLA looks the batch's images up again for every pixel,
        # which takes four times as long. The arrays are flat because those pass into a branch with no copy.
        branches = partial(_resampled, images.shape), lambda flat, _: jnp.zeros_like(flat)
        return jax.lax.cond(jnp.isfinite(angle[0]), *branches, images.reshape(n, -1), weights).reshape(images.shape)

    return _on_images(change, observations, channels_last)


TRANSFORMS: dict[str, Callable[..., Array]] = {
    "random-shift": random_shift,
    "random-rotate": partial(warp, degrees=30, scale=0, move=0, elastic=0),
    "random-scale": partial(warp, degrees=0, scale=0.25, move=0, elastic=0),
    "noise": noise,
    "warp": warp,
}


@cache
def built_in_transform(name: str, channels_last: bool) -> Transform:
    """The same object each time, so that runs share a compiled program."""
    return partial(TRANSFORMS[name], channels_last=channels_last)


@dataclass(frozen=True)
class OnHalf:
    """`transform`, on one of each two neighbouring observations. The others stay plain.

    Targets can then come from plain images, free of the transform's noise. Were no plain image trained on, such targets
    would be biased, and the values would run away. After "Stabilizing Deep Q-Learning with ConvNets and Vision
    Transformers under Data Augmentation".
    """

    transform: Transform
    by_image: bool  # Whether it can be given an observation's images one by one.

    def __call__(self, key: Array, observations: Array) -> Array:
        own_key, coin_key = jax.random.split(key)
        pairs = jnp.arange(0, len(observations), 2)
        rows = pairs + jax.random.randint(coin_key, pairs.shape, 0, 2)  # The last of an odd count may be out of range.
        changed = self.transform(own_key, observations.at[rows].get(mode="clip"))
        return observations.at[rows].set(changed, unique_indices=True, indices_are_sorted=True, mode="drop")


def _basis(height: int, width: int) -> NDArray[np.float32]:
    """[3 + KNOTS², pixels]: a pixel's row and column from the centre, 1, and each knot's weight there."""
    rows, columns = np.indices((height, width)).reshape(2, -1)
    bumps = (np.exp(-2 * (np.linspace(0, KNOTS - 1, n) - np.arange(KNOTS)[:, None]) ** 2) for n in (height, width))
    weights = np.kron(*(bump / bump.sum(axis=0) for bump in bumps))
    return np.vstack([rows - (height - 1) / 2, columns - (width - 1) / 2, np.ones(len(rows)), weights], dtype="float32")


def _resampled(shape: tuple[int, ...], flat: Array, weights: Array) -> Array:
    """Flattened images of `shape`, each pixel taken from the row and column that `weights @ basis` gives."""
    n, height, width, channels = shape
    basis = _basis(height, width)
    rows, columns = (weights[0] @ basis).clip(0, height - 1), (weights[1] @ basis).clip(0, width - 1)
    top, left = jnp.minimum(jnp.floor(rows), height - 2), jnp.minimum(jnp.floor(columns), width - 2)
    corners = (top * width + left).astype(jnp.int32) + height * width * jnp.arange(n, dtype=jnp.int32)[:, None]
    down, right = rows - top, columns - left

    def interpolate(pixels: Array) -> Array:
        # With the same indices into shifted copies of one channel, XLA makes a single vectorized loop.
        a, b, c, d = (lookup(pixels[step:][: len(pixels) - width - 1], corners) for step in (0, 1, width, width + 1))
        upper, lower = a + right * (b - a), c + right * (d - c)
        return upper + down * (lower - upper)

    return jnp.stack([interpolate(flat.ravel()[each::channels]) for each in range(channels)], -1).reshape(n, -1)


def _on_images(change: Callable[[Array], Array], observations: Array, channels_last: bool | None) -> Array:
    """`change` takes images as [n, height, width, channels]."""
    shape = observations.shape[2:]
    if len(shape) not in (2, 3):
        raise InputError(
            f"The transform needs images, with a height and a width, but the dataset has the shape {shape}. "
            'Use transform="noise", or leave the transform out.'
        )
    images = observations.reshape(-1, *shape, *(1,) * (len(shape) == 2))
    if channels_last is None:  # Called from a user's own transform.
        channels_last = are_channels_last(shape, colour_channels(shape))
    channels = 1 if len(shape) == 3 and not channels_last else 3
    return jnp.moveaxis(change(jnp.moveaxis(images, channels, 3)), 3, channels).reshape(observations.shape)
