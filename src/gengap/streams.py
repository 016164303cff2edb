"""Independent streams of randomness, and draws from them that no NumPy release can change.

NumPy promises that a bit generator's raw output stays the same for ever, but not that `Generator.permutation`,
`choice` or `integers` do. Whatever a fingerprint stands for is therefore drawn from the raw output alone.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from gengap.errors import check_count

MAX_SEED = 2**63 - 1


def stream(seed: int, name: str) -> np.random.Generator:
    """The stream called `name` under `seed`. Drawing from one stream never moves another."""
    text = f"{check_count('seed', seed, 0, MAX_SEED)}/{name}"
    entropy = int.from_bytes(hashlib.sha256(text.encode()).digest(), "little")
    return np.random.Generator(np.random.PCG64(entropy))


def uniform(rng: np.random.Generator, shape: int | tuple[int, ...]) -> NDArray[np.float64]:
    """Floats in [0, 1), from the top 53 bits of each raw draw."""
    return (rng.bit_generator.random_raw(shape) >> np.uint64(11)) * 2.0**-53


def permutation(rng: np.random.Generator, shape: int | tuple[int, ...]) -> NDArray[np.intp]:
    """Random orders of 0..n-1 along the last axis of `shape`."""
    return np.argsort(rng.bit_generator.random_raw(shape), axis=-1, kind="stable")
