"""The shape of images, and the order of their colour channels."""

import math
from collections.abc import Sequence

import numpy as np

from gengap.datasets.readers.contents import Doubt
from gengap.errors import InputError, check_count

MOST_CHANNELS = 4
SAMPLE_VALUES = 2**20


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
        if len(shape) == 3 and 1 < min(shape[0], shape[2]) <= MOST_CHANNELS < max(shape[0], shape[2]):
            return [_with_channels(part, shape, notes) for part in parts]
    elif len(shape) == 1 and parts[0].dtype == np.uint8 and size > 1 and math.isqrt(size) ** 2 == size:
        shape = (math.isqrt(size),) * 2
        notes.append(f"Rows of {size:,} pixels are taken for images of {shape[0]}×{shape[1]}.")
    return [part.reshape(len(part), *shape) for part in parts]


def _with_channels(images: np.ndarray, shape: tuple[int, ...], notes: list[str]) -> np.ndarray:
    """Colour images in `shape`, whether their source has the channels first, as CIFAR's rows do, or last."""
    wanted = "first" if shape[0] < shape[2] else "last"
    channels, height, width = shape if wanted == "first" else (shape[2], *shape[:2])
    shapes = {"first": (channels, height, width), "last": (height, width, channels)}
    stored = next((order for order in shapes if shapes[order] == images.shape[1:]), None)
    stored = stored or _channel_order(images, channels, width)
    if stored != wanted:
        found = f"are stored {stored}, and were moved {wanted}" if stored else f"are assumed to be stored {wanted}"
        note = f"The channels of {len(images):,} images {found}, for image_shape={list(shape)}."
        notes.append(note if stored else Doubt(note))
    if stored in (wanted, None):
        return images.reshape(-1, *shape)
    return np.moveaxis(images.reshape(-1, *shapes[stored]), *((1, 3) if stored == "first" else (3, 1)))


def _channel_order(images: np.ndarray, channels: int, width: int) -> str | None:
    """The order, "first" or "last", in which neighbouring pixels are clearly more alike. Else None."""
    rows = images[:: images.size // SAMPLE_VALUES + 1].reshape(-1, images[0].size).astype(np.float32)
    clearly = 0.95 - 4 / math.sqrt(rows.size)

    def change(step: int) -> float:
        return float(np.abs(rows[:, step:] - rows[:, :-step]).mean())

    if change(width * channels) < clearly * change(width):
        return "last"
    # Channels that lie side by side in a greyish image are alike too, but then more so than other neighbours.
    side_by_side = np.abs(np.diff(rows.reshape(-1, channels))).mean() < 0.8 * change(1)
    smoother = change(1) < clearly * change(channels) and change(width) < clearly * change(width * channels)
    return "last" if side_by_side else "first" if smoother else None
