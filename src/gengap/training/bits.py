"""Randomness in the compiled loops: they draw uint32 for many steps at once, and turn them into what a step needs."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.streams import stream


def as_key(bits: Array) -> Array:
    """A JAX key from two random uint32."""
    return jax.random.wrap_key_data(bits, impl="threefry2x32")


def stream_key(seed: int, name: str) -> Array:
    """The key of the trainer's stream called `name`, under `seed`."""
    return as_key(jax.device_put(stream(seed, f"training/{name}").bit_generator.random_raw(2).astype(np.uint32)))


def random_bits(key: Array, *shape: int) -> Array:
    """Random uint32. They are drawn in one row, which compiles ten times as fast as drawing them in their shape."""
    return jax.random.bits(key, (math.prod(shape),), jnp.uint32).reshape(shape)


def below(bits: Array, limit: Array | int) -> Array:
    """Whole numbers from 0 to `limit` − 1. They are uniform to within `limit` / 2³²."""
    return (bits % jnp.asarray(limit).astype(jnp.uint32)).astype(jnp.int32)


def uniform(bits: Array) -> Array:
    """Floats in [0, 1)."""
    return (bits >> 8).astype(jnp.float32) * 2.0**-24


def shuffles(bits: Array) -> Array:
    """[n, size] random uint32 -> n random orders of range(size).

    Each index replaces the low bits of its random number, so that one plain sort gives the order.
    """
    size = bits.shape[1]
    low = jnp.uint32(2 ** (size - 1).bit_length() - 1)
    return (jnp.sort(bits & ~low | jnp.arange(size, dtype=jnp.uint32), stable=False) & low).astype(jnp.int32)
