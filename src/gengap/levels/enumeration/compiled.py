"""A `Simulator` whose states are JAX arrays. Its steps are compiled, and many run in one call."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, unknown_name
from gengap.levels.enumeration.simulator import Simulator, SimulatorWorld, Successor, check_chances, listed_outcomes
from gengap.levels.enumeration.table import Move, RealStep, as_reward

# Each size is compiled once. A level's search mostly finds a few dozen states at a time, and a call has a fixed cost.
_BATCH_SIZES = (64, 256)
_MOVES_A_CALL = 128


class CompiledWorld(SimulatorWorld):
    """It keeps a state as bytes: those of the leaves that count, and then those of the ignored ones."""

    def __init__(self, simulator: Simulator, goal: Callable[[float, dict[str, Any]], Any] | None, like: Any) -> None:
        super().__init__(simulator, goal)
        self._like = like
        try:
            # A reset may give Python numbers where a step gives arrays, so a step's result sets the types.
            shapes = jax.eval_shape(lambda state, action: listed_outcomes(simulator.step(state, action))[0][1], like, 0)
        except jax.errors.JAXTypeError as error:
            raise InputError(
                f"The state of {self.name} holds JAX arrays, but its step cannot be compiled ({type(error).__name__}). "
                "Write it with jnp.where in place of if, or keep the state in NumPy arrays."
            ) from error
        paths, tree = jax.tree.flatten_with_path(shapes)
        self._tree: Any = tree
        self._names = [jax.tree_util.keystr(path, simple=True, separator=".") or "state" for path, _ in paths]
        self._leaves = [leaf for _, leaf in paths]
        self._ignored = _named_by(simulator.ignore, self._names)
        stored = dict(zip(self._names, jax.eval_shape(self._as_arrays, shapes), strict=True))
        fields = [(name, stored[name].dtype, stored[name].shape) for name in self._names]
        self._record = np.dtype(sorted(fields, key=lambda field: field[0] in self._ignored))
        self._key_size = self._record.itemsize - sum(self._record[name].itemsize for name in self._ignored)

        every_action = jax.vmap(self._outcomes, in_axes=(None, 0))
        self._expand_batch = jax.jit(jax.vmap(lambda arrays: every_action(arrays, jnp.arange(self.n_actions))))
        self._play_moves = jax.jit(partial(jax.lax.scan, self._one_move))
        self._begin = jax.jit(lambda state: (kept := self._as_arrays(state), simulator.observe(self._as_state(kept))))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.simulator, self.goal, self._like)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Pauses the search for reference cycles. A table has none, but its many small objects would set it off."""
        was_on = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if was_on:
                gc.enable()

    def _as_arrays(self, state: Any) -> list[Any]:
        pairs = zip(self._tree.flatten_up_to(state), self._leaves, strict=True)
        return [jax.random.key_data(leaf) if _is_key(like) else jnp.asarray(leaf, like.dtype) for leaf, like in pairs]

    def _as_state(self, arrays: Sequence[Any]) -> Any:
        pairs = zip(arrays, self._leaves, strict=True)
        return self._tree.unflatten([jax.random.wrap_key_data(each) if _is_key(like) else each for each, like in pairs])

    def _outcomes(self, arrays: Sequence[Any], action: Any) -> Any:
        """The states, observations, rewards, terminations and chances of one action's K outcomes, each [K, ...]."""
        listed = [
            (self._as_arrays(state), self.simulator.observe(state), reward, terminated, chance)
            for chance, state, reward, terminated in listed_outcomes(
                self.simulator.step(self._as_state(arrays), action)
            )
        ]
        return jax.tree.map(lambda *parts: jnp.stack([jnp.asarray(part) for part in parts]), *listed)

    def _one_move(self, arrays: Sequence[Any], move: Any) -> tuple[Any, Any]:
        outcome = jax.tree.map(lambda part: part[move[1]], self._outcomes(arrays, move[0]))
        return outcome[0], outcome

    def _start(self, seed: int, watchful: bool) -> tuple[RealStep, Any]:
        arrays, shown = jax.tree.map(np.asarray, self._begin(self.simulator.reset(seed)))
        (own,) = self._as_bytes([each[None] for each in arrays])
        observation = _plain(shown, ...)
        return RealStep(own[: self._key_size], lambda: observation, extras=self._extras(own) if watchful else None), own

    def _expand(self, states: list[Any], time: int, watchful: bool) -> Iterator[Iterable[Successor]]:
        few, many = _BATCH_SIZES
        size = few if len(states) <= many // 2 else many
        for first in range(0, len(states), size):
            batch = states[first : first + size]
            padded = np.frombuffer(b"".join(batch + batch[:1] * (size - len(batch))), self._record)
            found = self._expand_batch([padded[name] for name in self._names])
            chances = np.asarray(found[-1])[: len(batch)]  # [states, actions, K]
            if (count := chances.shape[2]) > 1 or (chances != 1).any():
                for listed in np.unique(chances.reshape(-1, count), axis=0):
                    check_chances(listed.tolist())
            moves = [(action, index) for action in range(self.n_actions) for index in range(count)]
            steps = self._steps(_first_rows(found, chances.size, axes=3), [time] * chances.size, watchful)
            for _ in batch:
                yield [(move, step, own) for move, (step, own) in zip(moves, steps, strict=False) if step.chance > 0]

    def play(self, seed: int, moves: Sequence[Move], watchful: bool = False) -> Iterator[RealStep]:
        step, own = self._start(seed, watchful)
        yield step
        for first in range(0, len(moves), _MOVES_A_CALL):
            some, padded = moves[first : first + _MOVES_A_CALL], np.zeros((_MOVES_A_CALL, 2), np.int32)
            padded[: len(some)] = some
            record = np.frombuffer(own, self._record)
            _, found = self._play_moves([record[name][0] for name in self._names], padded)
            found = _first_rows(found, len(some), axes=1)
            for step, after in self._steps(found, range(first + 1, first + len(some) + 1), watchful):
                own = after
                yield step
                if step.ending is not None:
                    return

    def _steps(self, found: Any, times: Sequence[int], watchful: bool) -> Iterator[tuple[RealStep, bytes]]:
        """Each row of what `_outcomes` gives, as a step and its state."""
        arrays, observations, rewards, ends, chances = found
        if rewards.size != len(times) or not np.isfinite(rewards).all():
            for reward in rewards:
                as_reward(reward)
        numbers = rewards.astype(float).ravel().tolist(), ends.astype(bool).ravel().tolist(), chances.tolist()
        rows = zip(self._as_bytes(arrays), *numbers, times, strict=True)
        for index, (own, reward, has_ended, chance, time) in enumerate(rows):
            observe, extras = partial(_plain, observations, index), self._extras(own) if watchful else None
            yield self._step(own[: self._key_size], observe, reward, has_ended, chance, time, extras), own

    def _as_bytes(self, arrays: Sequence[NDArray[Any]]) -> list[bytes]:
        records = np.empty(len(arrays[0]), self._record)
        for name, array in zip(self._names, arrays, strict=True):
            records[name] = array
        return records.view(f"V{self._record.itemsize}").tolist()  # type: ignore[no-any-return]

    def _extras(self, own: bytes) -> dict[str, Any]:
        record = np.frombuffer(own, self._record)
        return {name: tuple(record[name].ravel().tolist()) for name in self._ignored}


def _first_rows(tree: Any, count: int, axes: int) -> Any:
    """The leaves in NumPy, with their first `axes` axes made one, and without the padding after `count` rows."""
    return jax.tree.map(lambda leaf: np.asarray(leaf).reshape(-1, *leaf.shape[axes:])[:count], tree)


def _named_by(ignore: Sequence[str], names: list[str]) -> list[str]:
    """The leaves that `ignore` names, or that lie within a field that it names."""
    within = {path: [name for name in names if f"{name}.".startswith(f"{path}.")] for path in ignore}
    for path, leaves in within.items():
        if not leaves:
            raise unknown_name("field in ignore=,", path, names)
    return [name for name in names if any(name in leaves for leaves in within.values())]


def _is_key(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def _plain(observations: Any, index: Any) -> Any:
    """One observation of a batch. A dataclass, such as a Flax struct, becomes a dictionary of its fields."""
    if isinstance(observations, np.ndarray):
        return observations[index]
    if isinstance(observations, tuple | list):
        return tuple(_plain(part, index) for part in observations)
    fields = observations if isinstance(observations, dict) else vars(observations)
    return {name: _plain(part, index) for name, part in fields.items()}
