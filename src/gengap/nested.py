"""Observations as environments give them: arrays, numbers and strings, alone or in dictionaries and tuples.

Each array, number or string is a *leaf*. A *batch* of observations has the same dictionaries and tuples as one of them,
and a first axis on every leaf. A batch of strings is a list.
"""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError

Observation = Any
Batch = Any
Leaf = NDArray[Any] | list[str]  # Of a batch.

_LONGEST_KEY = 1024  # Bytes. A larger array is hashed, so that the keys of many pictures take little memory.


def key_of(observation: Observation) -> Hashable:
    """A hashable value that is equal for equal observations. It is safe to keep if the observation changes later."""
    if isinstance(observation, np.ndarray):
        if not observation.ndim:
            return observation.item()  # type: ignore[no-any-return]
        if observation.dtype.hasobject:  # Its bytes are addresses in memory.
            raise _unusable(observation)
        return observation.shape, _shortened(observation.tobytes())
    if isinstance(observation, str | int | float | np.number | np.bool_):
        return observation
    if isinstance(observation, tuple):
        return tuple([key_of(part) for part in observation])
    if isinstance(observation, Mapping):
        return frozenset([(name, key_of(part)) for name, part in observation.items()])
    return key_of(_as_numbers(observation))


def copy_of(observation: Observation) -> Observation:
    """A copy in NumPy arrays and strings. Some environments write each observation over the last one."""
    return map_leaves(lambda leaf: leaf if isinstance(leaf, str) else _as_numbers(leaf).copy(), observation)


def map_leaves(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """The structure of `first`, in which each leaf is `function` of that leaf and of the same leaf in `others`."""
    if isinstance(first, np.ndarray):  # Most calls end here, and the test for a mapping is slow.
        return function(first, *others)
    if isinstance(first, Mapping):
        _check_alike(first, others, lambda other: isinstance(other, Mapping) and other.keys() == first.keys())
        return {name: map_leaves(function, part, *[other[name] for other in others]) for name, part in first.items()}
    if isinstance(first, tuple):
        _check_alike(first, others, lambda other: isinstance(other, tuple) and len(other) == len(first))
        return tuple(map_leaves(function, *parts) for parts in zip(first, *others, strict=True))
    return function(first, *others)


def leaves(nested: Any) -> list[Any]:
    """The leaves of an observation or a batch. A dictionary's come in the order of its keys, sorted."""
    if isinstance(nested, Mapping):
        return [leaf for name in sorted(nested, key=str) for leaf in leaves(nested[name])]
    return [leaf for part in nested for leaf in leaves(part)] if isinstance(nested, tuple) else [nested]


def stack(observations: Sequence[Observation]) -> Batch:
    """One or more observations as a batch. They must agree in structure and in each leaf's shape."""
    return map_leaves(_stack_leaf, *observations)


def concatenate(batches: Sequence[Batch]) -> Batch:
    """One or more batches, one after another."""

    def join(*parts: Any) -> Leaf:
        return [text for part in parts for text in part] if isinstance(parts[0], list) else np.concatenate(parts)

    return map_leaves(join, *batches)


def take(batch: Batch, indices: Any) -> Batch:
    """A new batch of the observations at `indices` [n]."""
    return map_leaves(
        lambda leaf: [leaf[index] for index in indices] if isinstance(leaf, list) else leaf.take(indices, axis=0), batch
    )


def item(batch: Batch, index: int) -> Observation:
    """One observation of a batch. Its arrays are views of the batch's."""
    return map_leaves(lambda leaf: leaf[index], batch)


def length(batch: Batch) -> int:
    """The number of observations in a batch."""
    return len(leaves(batch)[0])


def keys_of(batch: Batch) -> list[bytes]:
    """A key for each observation. Keys can be compared between batches of one `layout`, but not with `key_of`."""

    def of_leaf(leaf: Leaf) -> list[bytes]:
        if isinstance(leaf, list):  # Hashes have one length, so joined keys show where each string ends.
            return [hashlib.sha256(text.encode(errors="surrogatepass")).digest() for text in leaf]
        return [_shortened(each.tobytes()) for each in leaf]

    return [b"".join(parts) for parts in zip(*map(of_leaf, leaves(batch)), strict=True)]


def equal(first: Batch, second: Batch) -> bool:
    """Whether two batches have the same layout and the same values."""
    return layout(first) == layout(second) and all(map(np.array_equal, leaves(first), leaves(second)))


def layout(batch: Batch) -> Any:
    """The structure of a batch, with each leaf's dtype and shape in words, such as {"image": "uint8[7, 7, 3]"}."""
    return map_leaves(lambda leaf: "str" if isinstance(leaf, list) else f"{leaf.dtype}{list(leaf.shape[1:])}", batch)


def byte_count(batch: Batch) -> int:
    """The memory that a batch takes, with one byte for each character of a string."""
    return sum(sum(map(len, leaf)) if isinstance(leaf, list) else leaf.nbytes for leaf in leaves(batch))


def to_arrays(batch: Batch, name: str) -> tuple[Any, dict[str, NDArray[Any]]]:
    """A batch as JSON data and arrays, to be saved with no pickle. The arrays' names start with `name`."""
    if isinstance(batch, np.ndarray):
        return name, {name: batch}
    if isinstance(batch, list):
        return {"strings": batch}, {}
    is_tuple = isinstance(batch, tuple)
    parts = [to_arrays(part, f"{name}/{place}") for place, part in enumerate(batch if is_tuple else batch.values())]
    about = {"keys": None if is_tuple else list(batch), "parts": [about for about, _ in parts]}
    return about, {key: array for _, arrays in parts for key, array in arrays.items()}


def from_arrays(about: Any, arrays: Mapping[str, NDArray[Any]]) -> Batch:
    """The batch that `to_arrays` was given."""
    if isinstance(about, str):
        return arrays[about]
    if "strings" in about:
        return about["strings"]
    parts = tuple(from_arrays(part, arrays) for part in about["parts"])
    return parts if about["keys"] is None else dict(zip(about["keys"], parts, strict=True))


def read_only(batch: Batch) -> Batch:
    """`batch`, whose arrays can no longer be written to."""
    for leaf in leaves(batch):
        if isinstance(leaf, np.ndarray):
            leaf.flags.writeable = False
    return batch


def _shortened(content: bytes) -> bytes:
    return content if len(content) <= _LONGEST_KEY else hashlib.sha256(content).digest()


def _stack_leaf(*parts: Any) -> Leaf:
    if isinstance(parts[0], str):
        _check_alike(parts[0], parts, lambda part: isinstance(part, str))
        return list(map(str, parts))
    arrays = [_as_numbers(part) for part in parts]
    _check_alike(arrays[0], arrays, lambda array: array.shape == arrays[0].shape)
    return np.array(arrays)


def _as_numbers(leaf: Any) -> NDArray[Any]:
    try:
        array = np.asarray(leaf)
    except ValueError:  # Lists of several lengths.
        raise _unusable(leaf) from None
    if array.dtype.kind not in "biuf":
        raise _unusable(leaf)
    return array


def _unusable(leaf: Any) -> InputError:
    return InputError(
        f"An observation holds {_in_words(leaf)}, but it can only hold arrays of numbers, numbers, strings, and "
        "dictionaries or tuples of these. Convert it to one of them, the same in every state."
    )


def _check_alike(first: Any, others: Sequence[Any], is_alike: Callable[[Any], bool]) -> None:
    for other in others:
        if not is_alike(other):
            raise InputError(
                f"One observation holds {_in_words(first)} where another holds {_in_words(other)}. All must have the "
                "same structure and shapes: pad them to one size."
            )


def _in_words(part: Any) -> str:
    if isinstance(part, Mapping):
        return f"a dictionary with the keys {list(part)}"
    if isinstance(part, tuple):
        return f"a tuple of {len(part)}"
    if isinstance(part, np.ndarray):
        return f"an array of {part.dtype} with the shape {part.shape}"
    return f"a value of the type {type(part).__name__}"
