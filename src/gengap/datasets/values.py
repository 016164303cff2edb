"""The values of images: deciding what is a pixel, so that every form of the same data agrees."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from gengap.datasets.limits import check_size
from gengap.datasets.readers.contents import Doubt
from gengap.errors import InputError

# How far 255 * value may lie from a whole number. A pixel written with three decimals is off by up to 0.1275.
GREY_LEVEL_TOLERANCE = 0.13
# Whole numbers that never reach the upper half of 0..255 are more likely counts or codes than pixels.
BRIGHT = 128
FEW_LEVELS = 8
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


def standardize(parts: dict[str, np.ndarray], pixels: bool | None, name: str, notes: list[str]) -> list[np.ndarray]:
    """All parts as uint8 if they are pixels, and as float32 if not. `pixels` overrules the guess."""
    if pixels is not None and not isinstance(pixels, bool):
        raise InputError(f"pixels is {pixels!r}, but it must be true or false. Leave it out to have it inferred.")
    arrays = list(parts.values())
    spans = {part: _brightness(images) for part, images in parts.items()}
    low = min(each.min() for each in spans.values())
    dimmest, high = min(each.max() for each in spans.values()), max(each.max() for each in spans.values())
    scale = 255 if high <= 1 else 1
    are_bytes, stated = all(images.dtype == np.uint8 for images in arrays), pixels
    # Rounding to 256 levels would leave dim values, as 16-bit images may hold, with next to nothing.
    too_dim = high <= 1 and any(_loses_detail(images) for images in arrays)
    if pixels is None:
        plausible = low >= 0 and high <= 255 and (high <= 1 or high >= BRIGHT or are_bytes) and not too_dim
        pixels = bool(plausible) and all(_on_grey_levels(images, scale) for images in arrays)
    elif pixels and (low < 0 or high > 255 or (too_dim and high < FEW_LEVELS / 255)):
        raise InputError(
            f"pixels is true, but the values of {name} run from {low:g} to {high:g}. Pixels run from 0 to 255 or "
            "from 0 to 1: rescale them, or leave the option out to use the values as they are."
        )

    unit_beside_bytes = low >= 0 and dimmest <= 1 and BRIGHT <= high <= 255
    for part in list(parts)[1:]:
        if unit_beside_bytes or _lie_apart(spans["train"], spans[part]):
            ranges = ", ".join(f"{key} from {each.min():.4g} to {each.max():.4g}" for key, each in spans.items())
            merely_dimmer = low >= 0 and dimmest > high / (4 if pixels else 1.5)
            if not (stated is False or merely_dimmer or (stated and are_bytes and not unit_beside_bytes)):
                raise InputError(
                    f"The parts of {name} are on different scales, which would pass for a gap: {ranges}. Scale both "
                    f"parts alike, or pass pixels={are_bytes and not unit_beside_bytes} if they are right as they are."
                )
            notes.append(Doubt(f"The {part} images are brighter or dimmer than the training images: {ranges}."))
    if not pixels:
        notes.append(f"The values, from {low:g} to {high:g}, are not taken for pixels and are used as they are.")
        # Adding zero turns -0.0 into 0.0, so that equal images have equal bytes.
        return [part.astype(np.float32) + np.float32(0) for part in arrays]
    if scale == 255:
        notes.append("The values are taken for pixels from 0 to 1.")
    return [_to_bytes(part, scale) for part in arrays]


def _brightness(images: np.ndarray) -> np.ndarray:
    """[3, N]: the least, the mean and the greatest value of each image. Only the mean tells an inverted image."""
    axes = tuple(range(1, images.ndim))
    return np.array([images.min(axes), images.mean(axes, np.float64), images.max(axes)], dtype=np.float64)


def _lie_apart(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether the images of two parts plainly differ in their least, mean or greatest values.

    Any other scale moves those for every image, which an outlier, a rare class or a few images by chance do not.
    """
    (low, middle, high), (their_low, their_middle, their_high) = (
        np.quantile(part, [0.1, 0.5, 0.9], axis=1) for part in (ours, theirs)
    )
    by_chance = (high - low + their_high - their_low) * 32 / min(ours.shape[1], theirs.shape[1]) ** 2
    separate = np.maximum(low - their_high, their_low - high) > by_chance
    sizeable = np.abs(middle - their_middle) > 0.1 * max(np.ptp(middle), np.ptp(their_middle))
    return bool(np.any(separate & sizeable))


def _loses_detail(images: np.ndarray) -> bool:
    """Whether rounding values from 0 to 1 to pixels merges them into just a few levels."""
    values = np.unique(next(_blocks(images)))
    return len(np.unique(np.rint(values * 255))) < min(len(values), FEW_LEVELS)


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
