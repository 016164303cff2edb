"""The training observations on the device: the tables of the task's observation model, and indices into them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from gengap.observations import ObservationModel
from gengap.observations.arrays import as_float
from gengap.tasks import Task
from gengap.training.bits import below, uniform


def lookup(table: Array, indices: Array) -> Array:
    """table[indices], without the code for indices that are negative or out of range."""
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def padded(task: Task, array: NDArray[Any]) -> NDArray[Any]:
    """`array` with its last row repeated up to a round length, at most a quarter longer.

    Each seed draws levels of other sizes, and round lengths let them share a compiled program. One MDP needs none.
    """
    if not task.levels.is_family:
        return array
    missing = -len(array) % (1 << max(0, len(array).bit_length() - 3))
    return np.pad(array, [(0, missing)] + [(0, 0)] * (array.ndim - 1), "edge")


class ObservationIndex(NamedTuple):
    """A batch of observations, as indices into an `ObservationTable`."""

    states: Array  # [B]
    picks: Array  # [B, K]: the observation model's row, counted from the state's first one.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ObservationTable:
    """The observations of the train split, for any observation model.

    In the usual case an observation is K frames side by side, each drawn evenly from `choices` frames. Then only the
    frames of seen states are kept, and the fast route can apply. For other models `choices` is None.
    """

    arrays: dict[str, Array]  # The model's tables: "frames" [n, *image_shape], "first" [S, K], and any others.
    seen_states: Array  # [seen]
    seen_index: Array  # [S]: a seen state's place in `seen_states`.
    model: type[ObservationModel] = field(metadata={"static": True})
    choices: int | None = field(metadata={"static": True})

    @classmethod
    def of(cls, task: Task) -> Self:
        model, seen_states = task.numeric_model, np.flatnonzero(task.holdout.seen_states).astype(np.int32)
        arrays, choices = model.tables("train"), None
        seen_index = np.zeros(task.mdp.n_states, np.int32)
        seen_index[seen_states] = np.arange(len(seen_states))
        if model.draws_uniformly and model.joins_frames and np.ptp(arrays["sizes"]) == 0:
            choices = int(arrays["sizes"][0, 0])
            kept = np.unique(np.unique(arrays["first"][seen_states])[:, None] + np.arange(choices))
            # Terminal states keep row 0. Their targets are looked up like any other, and get a discount of 0.
            first = np.zeros_like(arrays["first"])
            first[seen_states] = np.searchsorted(kept, arrays["first"][seen_states])
            arrays = {"frames": arrays["frames"][padded(task, kept)], "first": padded(task, first)}
        arrays, *seen = jax.device_put((arrays, padded(task, seen_states), padded(task, seen_index)))
        return cls(arrays, seen[0], seen[1], type(model), choices)

    @property
    def positions(self) -> int:
        """K: how many frames make one observation. `draw` takes as many random uint32."""
        return self.arrays["first"].shape[1]

    @property
    def n_frames(self) -> int:
        return len(self.arrays["frames"])

    def frames(self, rows: Array | None = None) -> Array:
        """The frames at `rows`, or all of them, as float32."""
        return jnp.asarray(as_float(self.arrays["frames"] if rows is None else lookup(self.arrays["frames"], rows)))

    def with_frames(self, frames: Array) -> Self:
        return replace(self, arrays=self.arrays | {"frames": frames})

    def draw(self, state: Array, bits: Array) -> ObservationIndex:
        """One fresh observation of one state."""
        if self.choices is not None:
            return ObservationIndex(state, below(bits, self.choices))
        [row] = self.model.draw(self.arrays, state[None], uniform(bits)[None], jnp)
        return ObservationIndex(state, row.astype(jnp.int32) - self.arrays["first"][state])

    def rows(self, shown: ObservationIndex) -> Array:
        """[B, K]"""
        return lookup(self.arrays["first"], shown.states) + shown.picks

    def observe(self, shown: ObservationIndex) -> Array:
        """[B, images, *image_shape]"""
        rows = self.rows(shown)
        return self.model.render(self.arrays, rows, jnp) if self.choices is None else self.frames(rows)


def picks_of(task: Task, states: NDArray[np.integer], rows: NDArray[np.integer]) -> NDArray[np.integer]:
    """A log's [T, K] rows of the train split, as picks."""
    arrays = task.numeric_model.tables("train")
    # A terminal state shows nothing (row -1); any pick will do for it, since its discount is 0.
    return np.where(rows < 0, arrays["sizes"][states] - 1, rows - arrays["first"][states])
