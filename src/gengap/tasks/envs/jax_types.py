"""The pytrees that the JAX environment takes and returns."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gengap.mdps.jax_sampling import JaxDistributions, JaxSampler
from gengap.tasks.envs.starts import as_weights, check_length, check_weights


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class EnvParams:
    """The task's tables. Pass them into a jitted function as an argument, or they are compiled in as constants."""

    sampler: JaxSampler
    allowed: Array  # [S, A]
    tables: dict[str, Any]  # For drawing and rendering observations.
    level_seeds: Array  # [L]. A seed that needs more than 31 bits is -1.
    level_weights: Array  # [L]: the chance of each level.
    default_weights: Array  # [L]. It is 0 for a level whose starts are all held out.
    levels: JaxDistributions  # `level_weights`, ready to draw from.
    starts: JaxDistributions  # A row for each level.
    max_steps_in_episode: int = dataclasses.field(metadata={"static": True})

    def replace(self, **changes: Any) -> Self:
        """A copy with other `level_weights` or another `max_steps_in_episode`.

        New weights keep every shape, so nothing is compiled again. They may be computed under jit.
        """
        if "level_weights" in changes:
            weights = self._chances(changes["level_weights"])
            changes |= {"level_weights": weights, "levels": JaxDistributions.from_weights(weights)}
        return dataclasses.replace(self, **changes)

    def _chances(self, given: Any) -> Array:
        if given is None:
            return self.default_weights
        if isinstance(given, jax.core.Tracer):
            check_length(given.shape, len(self.level_seeds))
        else:
            given = as_weights(given, self.level_seeds)
        can_start = self.default_weights > 0
        check_values(check_weights, given, can_start)
        weights = jnp.asarray(given / given.max(), jnp.float32) * can_start
        return weights / weights.sum()


class EnvState(NamedTuple):
    state: Array  # The hidden state.
    row: Array  # [K]: its observation.
    time: Array  # The steps of this episode so far.
    level_index: Array  # The place of its level in `level_seeds` and `level_weights`.


@jax.tree_util.register_pytree_with_keys_class
class StepInfo(dict[str, Any]):
    """A step's `info`. It holds only scalars, because purejaxql masks every entry with `done`.

    So a row of K numbers is held as "row_0", "row_1" and so on. `info["row"]` and `info["next_row"]` join them again.
    """

    def __missing__(self, name: str) -> Any:
        parts: list[Any] = []
        while f"{name}_{len(parts)}" in self:
            parts.append(self[f"{name}_{len(parts)}"])
        if not parts:
            raise KeyError(name)
        return (jnp if isinstance(parts[0], Array) else np).stack(parts, axis=-1)

    def __or__(self, other: Any) -> Any:
        return StepInfo({**self, **other})

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], tuple[str, ...]]:
        names = tuple(sorted(self))
        return [(jax.tree_util.DictKey(name), self[name]) for name in names], names

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: Any) -> Self:
        return cls(zip(names, values, strict=True))


def check_values(check: Callable[..., Any], *values: Any) -> None:
    """Call `check` now. Under jit the values are not known yet, so it is called when the compiled code runs."""
    if any(isinstance(value, jax.core.Tracer) for value in values):
        jax.debug.callback(check, *values)
    else:
        check(*values)
