"""The numeric view: a user's own observations, encoded as built-in agents learn best from them.

Each leaf of an observation (see `gengap.nested`) is encoded by one of four rules:

- Floats stay as they are.
- uint8 values are pixels if they reach 128, and are scaled to [0, 1].
- Other whole numbers are codes. They become one-hot, over the values that occur in each channel of a grid, or at each
  position of a vector. If that would take too much memory, they are divided by their greatest size.
- Strings become codes, one at each position: characters if all strings have one length, and words otherwise.

An observation of several leaves is their encodings, flattened and joined. The view changes how well built-in agents
learn, and nothing else: a user's agent never gets it.
"""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.errors import InputError
from gengap.observations.arrays import as_float

MAX_ENCODED_BYTES = 2**31
LEAST_WHITE = 128  # Codes are small numbers, and nearly every set of pictures has a pixel this bright.
_MOST_ONE_HOT_VALUES = 2**16  # In one observation. A network's first layer has a row of weights for each.
_WORD = re.compile(r"[^\W_]+|\S")

# A leaf of a batch -> [n, ...] as float32, or as uint8 in which 255 stands for 1.
LeafEncoder = Callable[[Any], NDArray[Any]]


def are_pixels(leaf: nested.Leaf) -> bool:
    """Whether a leaf of all the task's observations is taken for 8-bit pixels."""
    return isinstance(leaf, np.ndarray) and leaf.dtype == np.uint8 and bool(leaf.max(initial=0) >= LEAST_WHITE)


class Encoder:
    """Encodes batches like `known`, which holds every observation of a task. `channels` is "first", "last" or None."""

    def __init__(self, known: nested.Batch, channels: str | None) -> None:
        self._encoders = [_leaf_encoder(leaf, channels) for leaf in nested.leaves(known)]
        one = self(nested.take(known, [0]))
        if (size := one.nbytes * nested.length(known)) > MAX_ENCODED_BYTES:
            raise InputError(
                f"Encoded for built-in agents, the observations take {size:,} bytes, but the limit is "
                f"{MAX_ENCODED_BYTES:,}. Use fewer levels or smaller observations."
            )
        # The order of an encoded image's three axes. A grid of single codes gains its channels at the end.
        self.channels = "last" if np.ndim(nested.leaves(known)[0][0]) == 2 else channels

    def __call__(self, batch: nested.Batch) -> NDArray[Any]:
        """[n, ...]: float32, or uint8 in which 255 stands for 1."""
        parts = [encode(leaf) for encode, leaf in zip(self._encoders, nested.leaves(batch), strict=True)]
        if len(parts) == 1 and parts[0].ndim > 1:
            return parts[0]
        if any(part.dtype != np.uint8 for part in parts):
            parts = [as_float(part) for part in parts]
        return np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])


def _leaf_encoder(known: nested.Leaf, channels: str | None) -> LeafEncoder:
    if isinstance(known, list):
        return _text_encoder(known)
    if known.dtype.kind == "f":
        return partial(np.asarray, dtype=np.float32)
    if are_pixels(known):
        return partial(np.asarray, dtype=np.uint8)
    return _code_encoder(known, channels)


def _code_encoder(known: NDArray[Any], channels: str | None) -> LeafEncoder:
    axis = 1 if known.ndim == 4 and channels == "first" else -1
    by_channel = np.moveaxis(_with_channels(known), axis, 0)
    values = [np.unique(channel) for channel in by_channel]
    # A channel that never varies says nothing, and is left out.
    kept = [channel for channel, each in enumerate(values) if len(each) > 1] or range(len(values))
    sources = np.array([channel for channel in kept for _ in values[channel]], np.intp)
    codes = np.array([code for channel in kept for code in values[channel]], known.dtype)
    size = known[0].size // max(len(values), 1) * len(codes)
    if size > _MOST_ONE_HOT_VALUES or size * len(known) > MAX_ENCODED_BYTES:
        return partial(_divided, max(abs(int(known.min())), int(known.max()), 1))
    return partial(_one_hot, sources, codes, axis)


def _with_channels(leaf: NDArray[Any]) -> NDArray[Any]:
    """Single numbers [n] and grids [n, H, W] have one channel. In vectors [n, D], each position is a channel."""
    return leaf[..., None] if leaf.ndim in (1, 3) else leaf


def _one_hot(sources: NDArray[np.intp], codes: NDArray[Any], axis: int, leaf: Any) -> NDArray[np.uint8]:
    """Output channel c marks where the input's channel `sources[c]` holds `codes[c]`."""
    given = np.moveaxis(_with_channels(np.asarray(leaf)), axis, -1)
    marks = np.empty((*given.shape[:-1], len(codes)), np.uint8)
    for channel in np.unique(sources):  # One at a time, so that no temporary array is larger than the result.
        first, end = np.searchsorted(sources, [channel, channel + 1])
        np.equal(given[..., channel, None], codes[first:end], out=marks[..., first:end].view(np.bool_))
    marks *= 255
    return np.moveaxis(marks, -1, axis)


def _divided(divisor: int, leaf: Any) -> NDArray[np.float32]:
    return np.asarray(leaf, np.float32) / np.float32(divisor)


def _text_encoder(known: list[str]) -> LeafEncoder:
    texts = sorted(set(known))
    split: Callable[[str], list[str]] = list if len(set(map(len, texts))) == 1 else _WORD.findall
    tokens = [split(text) for text in texts]
    vocabulary = {token: code for code, token in enumerate(sorted(set().union(*tokens)), start=1)}
    as_codes = partial(_text_codes, split, vocabulary, max(1, *map(len, tokens)))
    return partial(_chained, as_codes, _code_encoder(as_codes(texts), None))


def _text_codes(split: Callable[[str], list[str]], vocabulary: dict[str, int], width: int, texts: Any) -> NDArray[Any]:
    """[n, width]: each token's code. It is 0 past the end of a text, and -1 for a token that the task never shows."""
    codes = np.zeros((len(texts), width), np.int32)
    for row, text in zip(codes, texts, strict=True):
        tokens = split(text)[:width]
        row[: len(tokens)] = [vocabulary.get(token, -1) for token in tokens]
    return codes


def _chained(first: LeafEncoder, second: LeafEncoder, leaf: Any) -> NDArray[Any]:
    return second(first(leaf))
