"""The eight turns and flips of a square grid, as an augmentation. Unlike a transform, each one renames the actions."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import jax.numpy as jnp
from jax import Array

from gengap.errors import InputError
from gengap.tasks import Task
from gengap.training.networks import Dropout, Network, Params
from gengap.training.recipes import grid_axis

# Whether to swap rows with columns, then to reverse the rows, then the columns.
_SYMMETRIES = tuple(product((False, True), repeat=3))
# What each of those three makes of up, down, left and right.
_RENAMED = ((2, 3, 0, 1), (1, 0, 2, 3), (0, 1, 3, 2))


@dataclass(frozen=True)
class Turned:
    """`network`, shown each eighth of a batch in another symmetry. Its outputs are put back in the actions' own order.

    A batch is already in random order, so each sample gets a random symmetry.
    """

    network: Network
    rows_axis: int  # Of a batch of observations. The columns follow.

    @classmethod
    def of(cls, network: Network, task: Task) -> Self:
        if (axis := grid_axis(task)) is None:
            raise InputError(
                "symmetries needs levels that are shown as square grids, with the actions up, down, left and right, "
                f"and {task.name} is not such a task. Leave it out."
            )
        return cls(network, 2 + axis)

    def init(self, key: Array, observation_shape: tuple[int, ...], outputs: int) -> Params:
        return self.network.init(key, observation_shape, outputs)

    def apply(self, params: Params, observations: Array, dropout: Dropout) -> Array:
        shown = jnp.concatenate(list(map(self._turn, jnp.array_split(observations, 8), _SYMMETRIES)))
        outputs = self.network.apply(params, shown, dropout).reshape(len(shown), 4, -1)
        return jnp.concatenate(list(map(_rename, jnp.array_split(outputs, 8), _SYMMETRIES))).reshape(len(shown), -1)

    def _turn(self, grids: Array, symmetry: tuple[bool, ...]) -> Array:
        (swap, *reverse), axes = symmetry, (self.rows_axis, self.rows_axis + 1)
        grids = grids.swapaxes(*axes) if swap else grids
        return jnp.flip(grids, [axis for axis, wanted in zip(axes, reverse, strict=True) if wanted])


def _rename(outputs: Array, symmetry: tuple[bool, ...]) -> Array:
    actions = [0, 1, 2, 3]
    for renamed, wanted in zip(_RENAMED, symmetry, strict=True):
        actions = [renamed[action] for action in actions] if wanted else actions
    return outputs[:, actions]
