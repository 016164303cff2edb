"""Gymnasium's spaces in the form that JAX libraries expect.

rejax and the wrappers of PureJaxRL test for gymnax's own classes, so those are used if gymnax is installed. gengap
cannot require gymnax, which holds Gymnasium at an older version. Without it, the classes below stand in.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import jax
import numpy as np
from gymnasium import spaces
from jax import Array

from gengap.errors import InputError


class Box(NamedTuple):
    low: Any
    high: Any
    shape: tuple[int, ...]
    dtype: Any


class Discrete(NamedTuple):
    n: int
    shape: tuple[int, ...] = ()
    dtype: Any = np.int32

    def sample(self, key: Array) -> Array:
        return jax.random.randint(key, (), 0, self.n)


class Dict(NamedTuple):
    spaces: dict[str, Any]


class Tuple(NamedTuple):
    spaces: list[Any]


def jax_space(space: spaces.Space[Any]) -> Any:
    """`space` with the dtypes that JAX gives its members: 32 bits in place of 64, unless x64 is enabled."""
    classes = import_module("gymnax.environments.spaces") if find_spec("gymnax") else sys.modules[__name__]

    def box(low: Any, high: Any) -> Any:
        low, high = (
            bound.flat[0].item() if bound.min() == bound.max() else bound for bound in map(np.array, (low, high))
        )
        return classes.Box(low, high, space.shape, jax.dtypes.canonicalize_dtype(space.dtype))

    match space:
        case spaces.Box():
            return box(space.low, space.high)
        case spaces.Discrete():
            return box(space.start, space.start + space.n - 1) if space.start else classes.Discrete(int(space.n))
        case spaces.MultiDiscrete():
            return box(space.start, space.start + space.nvec - 1)
        case spaces.MultiBinary():
            return box(0, 1)
        case spaces.Dict():
            return classes.Dict({name: jax_space(part) for name, part in space.items()})
        case spaces.Tuple():
            return classes.Tuple([jax_space(part) for part in space])
    raise InputError(f"The observation space holds {space}, which JAX has no space for. Use task.make_vector_env.")
