"""The built-in kinds of shift. Each maps images [n, height, width, channels] in [0, 1] to others.

`draw(count)` gives [n, count] uniform numbers that belong to each image. What comes in from outside the frame is black.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

Images = NDArray[np.floating]
Draw = Callable[[int], NDArray[np.float64]]

_PATTERN_KNOTS = 6  # A background has this many random values each way, and is smooth between them.


def noise(images: Images, deviation: float, draw: Draw) -> Images:
    return images + deviation * scipy.special.ndtri(draw(images[0].size)).reshape(images.shape)


def blur(images: Images, pixels: float, draw: Draw) -> Images:
    return scipy.ndimage.gaussian_filter(images, (0, pixels, pixels, 0))


def rotate(images: Images, degrees: float, draw: Draw) -> Images:
    cos, sin = scipy.special.cosdg(degrees), scipy.special.sindg(degrees)  # Exact at right angles.
    return _moved(images, [[cos, sin], [-sin, cos]])


def translate(images: Images, pixels: float, draw: Draw) -> Images:
    directions, moved = (4 * draw(1)[:, 0]).astype(int), np.empty_like(images)
    for direction in np.unique(directions):
        offset = pixels * np.array([(0, 1), (1, 0), (0, -1), (-1, 0)][direction])
        moved[directions == direction] = _moved(images[directions == direction], np.eye(2), offset)
    return moved


def scale(images: Images, share: float, draw: Draw) -> Images:
    return _moved(images, np.eye(2) / (1 - share))


def contrast(images: Images, share: float, draw: Draw) -> Images:
    return (1 - share) * images + share * images.mean(axis=(1, 2), keepdims=True)


def invert(images: Images, share: float, draw: Draw) -> Images:
    return (1 - share) * images + share * (1 - images)


def occlude(images: Images, share: float, draw: Draw) -> Images:
    """The box is mid grey, so that it shows on black and on white."""
    sides = np.array(images.shape[1:3])
    height = max(round(sides[0] * share**0.5), 1)
    box = np.array([height, min(round(share * sides.prod() / height), sides[1])])
    corners = (draw(2) * (sides - box + 1)).astype(int)
    rows, columns = (np.arange(sides[axis]) - corners[:, [axis]] for axis in (0, 1))
    inside = ((rows >= 0) & (rows < box[0]))[:, :, None] & ((columns >= 0) & (columns < box[1]))[:, None, :]
    return np.where(inside[..., None], 0.5, images)


def background(images: Images, brightness: float, draw: Draw) -> Images:
    """The pattern shows through each channel as far as that is dark."""
    n, height, width, channels = images.shape
    knots = draw(_PATTERN_KNOTS**2 * channels).reshape(n, _PATTERN_KNOTS, _PATTERN_KNOTS, channels)
    places = np.meshgrid(*(np.linspace(0, _PATTERN_KNOTS - 1, side) for side in (height, width)), indexing="ij")
    return images + (1 - images) * brightness * _values_at(knots, np.stack(places, axis=-1))


def _moved(images: Images, matrix: Any, offset: Any = 0) -> Images:
    """The pixel at p, counted from the centre, takes the value at `matrix @ p + offset`."""
    centre = (np.array(images.shape[1:3]) - 1) / 2
    places = np.moveaxis(np.indices(images.shape[1:3]), 0, -1) - centre
    return _values_at(images, places @ np.transpose(matrix) + offset + centre)


def _values_at(images: Images, places: NDArray[np.floating]) -> Images:
    """Bilinear interpolation at `places`, [height, width, 2], which are the same for every image."""
    framed = np.pad(np.moveaxis(images, 0, 2), [(1, 1), (1, 1), (0, 0), (0, 0)])
    grid = [np.arange(-1, side + 1) for side in images.shape[1:3]]
    values = scipy.interpolate.RegularGridInterpolator(grid, framed, bounds_error=False, fill_value=0.0)(places)
    return np.moveaxis(values, 2, 0)


class ShiftKind(NamedTuple):
    change: Callable[[Images, float, Draw], Images]
    unit: str  # What a strength measures.
    standard: tuple[float, ...]
    most: float = 1
    least: float = 0


KINDS = {
    "noise": ShiftKind(noise, "standard deviation, with white as 1", (0.1, 0.2, 0.3, 0.4, 0.5), most=10),
    "blur": ShiftKind(blur, "standard deviation in pixels", (0.5, 1, 1.5, 2, 3), most=100),
    "rotate": ShiftKind(rotate, "degrees anticlockwise", (10, 20, 30, 45, 60), most=360, least=-360),
    "translate": ShiftKind(translate, "pixels up, down, left or right", (1, 2, 3, 4, 5), most=1000),
    "scale": ShiftKind(scale, "share by which each side shrinks", (0.1, 0.2, 0.3, 0.4, 0.5), most=0.95),
    "contrast": ShiftKind(contrast, "share of the contrast lost", (0.2, 0.4, 0.6, 0.8, 0.9)),
    "invert": ShiftKind(invert, "share of the way to the negative", (0.2, 0.4, 0.6, 0.8, 1)),
    "occlude": ShiftKind(occlude, "share of the area covered", (0.05, 0.1, 0.2, 0.3, 0.4)),
    "background": ShiftKind(background, "brightness of the pattern, with white as 1", (0.2, 0.4, 0.6, 0.8, 1)),
}
