"""The shape of images, and the order of their colour channels."""

import math
from collections.abc import Sequence

import numpy as np

from gengap.errors import InputError, check_choice, check_count

MOST_CHANNELS = 4


def shape_images(
    parts: list[np.ndarray], image_shape: Sequence[int] | None, stored_channels: str | None, name: str, notes: list[str]
) -> list[np.ndarray]:
    """All parts reshaped to `image_shape`.

    If there is none, axes of length 1 are dropped, and flat rows of pixels become squares if their length allows.
    """
    shapes = [_image_axes(part) for part in parts]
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
    if stored_channels is not None:
        check_choice("stored_channels", stored_channels, ("first", "last"))
        if image_shape is None or not _is_colour(shape) or set(shapes) <= {*_layouts(shape).values()}:
            raise InputError(
                "stored_channels is for flat rows that image_shape turns into colour images, such as [32, 32, 3]. "
                f"The images of {name} have the shape {shapes[0]}, and become {shape}. Leave the option out."
            )
    if image_shape is not None and _is_colour(shape):
        return [_with_channels(part, shape, stored_channels, notes) for part in parts]
    return [part.reshape(len(part), *shape) for part in parts]


def _is_colour(shape: tuple[int, ...]) -> bool:
    """Whether one end of `shape` is short enough to count channels, and the other end is not."""
    return len(shape) == 3 and 1 < min(shape[0], shape[2]) <= MOST_CHANNELS < max(shape[0], shape[2])


def _layouts(shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    """A colour image's shape with its channels "first" and "last"."""
    channels, height, width = shape if shape[0] < shape[2] else (shape[2], *shape[:2])
    return {"first": (channels, height, width), "last": (height, width, channels)}


def _with_channels(images: np.ndarray, shape: tuple[int, ...], stored: str | None, notes: list[str]) -> np.ndarray:
    """Colour images in `shape`. `stored` says where flat rows have their channels; other images show that by shape."""
    wanted = "first" if shape[0] < shape[2] else "last"
    shapes = _layouts(shape)
    stored = next((order for order in shapes if shapes[order] == _image_axes(images)), stored)
    if stored is None:
        raise InputError(
            f"image_shape is {list(shape)}, but images of the shape {images.shape[1:]} do not show the order of their "
            'colours. Give stored_channels="first" if all the reds come before all the greens, as in CIFAR\'s rows, or '
            'stored_channels="last" if the colours of each pixel lie together, as in a flattened photograph.'
        )
    images = images.reshape(-1, *shapes[stored])
    if stored == wanted:
        return images
    notes.append(f"The channels of {len(images):,} images were moved {wanted}, for image_shape={list(shape)}.")
    return np.moveaxis(images, 1, 3) if wanted == "last" else np.moveaxis(images, 3, 1)


def _image_axes(images: np.ndarray) -> tuple[int, ...]:
    """The shape of one image, without axes of length 1."""
    return tuple(length for length in images.shape[1:] if length != 1) or (1,)
