"""Dropout masks from 64 random bits a step."""

import math

import jax.numpy as jnp
from jax import Array

from gengap.training.networks import Dropout


def _mix(bits: Array) -> Array:
    """MurmurHash3's 32-bit finalizer: a bijection in which every input bit flips each output bit half the time."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def make_dropout(salts: Array, rate: Array) -> Dropout:
    """Inverted dropout for one forward pass, with a mask of its own for every sample and every call.

    Drawing each unit from JAX's generator would take longer than the layer's matrix product. So the units of the pass
    are numbered, and each number is hashed with `salts`, two random uint32 that are drawn anew every step.
    """
    units_so_far = 0

    def dropout(activations: Array) -> Array:
        nonlocal units_so_far
        size = math.prod(activations.shape)
        units = jnp.arange(size, dtype=jnp.uint32).reshape(activations.shape) + jnp.uint32(units_so_far)
        units_so_far += size
        bits = _mix(_mix(units + salts[0]) ^ salts[1])
        kept = bits >= (rate * 2.0**32).astype(jnp.uint32)
        return jnp.where(kept, activations * (1 / (1 - rate)), 0.0)

    return dropout
