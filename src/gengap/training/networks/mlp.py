"""The paper's network: a multilayer perceptron."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from gengap.training.networks.base import Dropout, Params, no_dropout

_glorot_uniform = jax.nn.initializers.glorot_uniform()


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


def plain_layout(params: Params) -> Params:
    """`params` as anyone would write them: each built-in network's matrices in one list, "weights", [inputs, outputs].

    For speed, `MLP` itself keeps its first matrix in blocks and the later ones transposed.
    """

    def plain(part: Any) -> Any:
        if not _is_built_in(part):
            return part
        rest = {name: value for name, value in part.items() if name not in ("first", "later")}
        return rest | {"weights": [jnp.vstack(part["first"]), *(matrix.T for matrix in part["later"])]}

    return jax.tree.map(plain, params, is_leaf=_is_built_in)


def stored_layout(plain: Params, like: Params) -> Params:
    """Undoes `plain_layout`, where `like` shows the layout to return to. A tree in that layout stays as it is."""

    def stored(model: Any, part: Any) -> Any:
        if not _is_built_in(model) or _is_built_in(part):
            return part
        first, *later = part["weights"]
        rest = {name: value for name, value in part.items() if name != "weights"}
        return rest | {"first": jnp.split(first, len(model["first"])), "later": [matrix.T for matrix in later]}

    return jax.tree.map(stored, like, plain, is_leaf=_is_built_in)


def _is_built_in(part: Any) -> bool:
    return isinstance(part, dict) and {"first", "later", "biases"} <= part.keys()
