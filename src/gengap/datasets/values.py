"""The values and the shape of images: deciding what is a pixel, so that every form of the same data agrees."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from gengap.datasets.limits import check_size
from gengap.errors import InputError, check_count

# How far 255 * value may lie from a whole number. A pixel written with three decimals is off by up to 0.1275.
GREY_LEVEL_TOLERANCE = 0.13
# Whole numbers that never reach the upper half of 0..255 are more likely counts or codes than pixels.
BRIGHT = 128
BLOCK_VALUES = 2**20
LARGEST_VALUE = float(np.finfo(np.float32).max)


def as_images(images: ArrayLike, what: str) -> np.ndarray:
    """`images` as a finite real array of [N, at least one more axis]."""
    try:
        array = np.asarray(images)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} do not form one array ({error}). Give all images the same shape.") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} have the type {array.dtype}, but they must be real numbers in one array [N, ...].")
    if array.ndim < 2 or array.size == 0:
        raise InputError(
            f"{what} have the shape {array.shape}. Give [N, ...]: at least one image, of one value or more."
        )
    check_size(what, array.shape, array.itemsize)
    # The extremes are NaN if any value is.
    if array.dtype.kind == "f" and not max(abs(float(array.min())), abs(float(array.max()))) <= LARGEST_VALUE:
        row = next(row for row, image in enumerate(array) if not float(np.abs(image).max()) <= LARGEST_VALUE)
        raise InputError(
            f"{what} hold a value that is NaN, infinite or too large for float32, in image {row} (counting from 0). "
            "Remove that image or fill the value in."
        )
    return array


def standardize(parts: list[np.ndarray], pixels: bool | None, name: str, notes: list[str]) -> list[np.ndarray]:
    """All parts as uint8 if they are pixels, and as float32 if not. `pixels` overrules the guess."""
    if pixels is not None and not isinstance(pixels, bool):
        raise InputError(f"pixels is {pixels!r}, but it must be true or false. Leave it out to have it inferred.")
    ranges = [(float(part.min()), float(part.max())) for part in parts]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if pixels is not False and low >= 0 and BRIGHT <= high <= 255 and min(top for _, top in ranges) <= 1:
        raise InputError(
            f"One part of {name} has values up to {high:g}, and the other only up to 1. Scale both parts alike, "
            "or pass pixels=False if they are right as they are."
        )
    scale = 255 if high <= 1 else 1
    if pixels is None:
        plausible = high <= 1 or high >= BRIGHT or all(part.dtype == np.uint8 for part in parts)
        pixels = low >= 0 and high <= 255 and plausible and all(_on_grey_levels(part, scale) for part in parts)
    elif pixels and (low < 0 or high > 255):
        raise InputError(
            f"pixels is true, but the values of {name} run from {low:g} to {high:g}. Pixels run from 0 to 255 or "
            "from 0 to 1: rescale them, or leave the option out to use the values as they are."
        )
    if not pixels:
        notes.append(f"The values, from {low:g} to {high:g}, are not taken for pixels and are used as they are.")
        # Adding zero turns -0.0 into 0.0, so that equal images have equal bytes.
        return [part.astype(np.float32) + np.float32(0) for part in parts]
    if scale == 255:
        notes.append("The values are taken for pixels from 0 to 1.")
    return [_to_bytes(part, scale) for part in parts]


def _blocks(images: np.ndarray) -> Iterator[np.ndarray]:
    """`images` as float32, a few at a time, to keep temporary arrays small."""
    step = max(BLOCK_VALUES // images[0].size, 1)
    for start in range(0, len(images), step):
        yield images[start : start + step].astype(np.float32)


def _on_grey_levels(images: np.ndarray, scale: int) -> bool:
    if images.dtype.kind != "f":
        return True
    tolerance = GREY_LEVEL_TOLERANCE if scale == 255 else 1e-3
    return all(np.abs(block * scale - np.rint(block * scale)).max() <= tolerance for block in _blocks(images))


def _to_bytes(images: np.ndarray, scale: int) -> np.ndarray:
    if images.dtype.kind != "f" and scale == 1:
        return images.astype(np.uint8, copy=False)
    return np.concatenate([np.rint(block * scale).astype(np.uint8) for block in _blocks(images)])


def shape_images(
    parts: list[np.ndarray], image_shape: Sequence[int] | None, name: str, notes: list[str]
) -> list[np.ndarray]:
    """All parts in one image shape: as given, else without axes of length 1, and square where flat pixels allow it."""
    shapes = [tuple(length for length in part.shape[1:] if length != 1) or (1,) for part in parts]
    shape, size = shapes[0], math.prod(shapes[0])
    if odd := next((other for other in shapes if other != shape and other != (size,)), None):
        raise InputError(
            f"The training images of {name} have the shape {shape}, but those of another part have {odd}. "
            "Give all images the same shape."
        )
    if image_shape is not None:
        if not isinstance(image_shape, list | tuple) or not 1 <= len(image_shape) <= 8:
            raise InputError(f"image_shape is {image_shape!r}, but it must be a list of lengths, such as [28, 28].")
        shape = tuple(check_count("A length in image_shape", length) for length in image_shape)
        if math.prod(shape) != size:
            raise InputError(
                f"image_shape is {list(shape)}, which makes {math.prod(shape):,} values, but each image of {name} "
                f"has {size:,}. Give lengths whose product is {size:,}."
            )
    elif len(shape) == 1 and parts[0].dtype == np.uint8 and size > 1 and math.isqrt(size) ** 2 == size:
        shape = (math.isqrt(size),) * 2
        notes.append(f"Rows of {size:,} pixels are taken for images of {shape[0]}×{shape[1]}.")
    return [part.reshape(len(part), *shape) for part in parts]
