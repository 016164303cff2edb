"""Observations as pictures, for pages and for an environment's `render`. Agents never see these."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap import nested
from gengap.levels import TILES
from gengap.levels.drawing import WALL
from gengap.mdps.arrays import frozen
from gengap.observations.fixed import FixedObservations, OneHotTiles
from gengap.observations.model import ObservationModel
from gengap.observations.raw import RawObservations
from gengap.observations.worded import WordedTiles

_COLOURS = {
    "floor": (235, 235, 235),
    "wall": (70, 70, 70),
    "goal": (0, 158, 115),
    "agent": (0, 114, 178),
    "key": (240, 228, 66),
    "door": (150, 90, 30),
    "open door": (215, 185, 150),
    "hazard": (213, 94, 0),
    "object": (204, 121, 167),
}
TILE_COLOURS = frozen(np.array([_COLOURS[kind] for kind in TILES], dtype=np.uint8))

_CELL_WIDTH, _CELL_HEIGHT = 8, 12  # Pixels of one character.
_MOST_COLUMNS, _MOST_LINES = 40, 20
_MOST_NUMBERS = 12


def is_picture(model: ObservationModel) -> bool:
    """Whether the observations are images of 8-bit values, so that a drawing of one is more than a pattern."""
    return model.is_pixels and len(model.shape) in (3, 4)


def is_all_text(model: ObservationModel) -> bool:
    """Whether `pictures_of` writes the observations out."""
    leaves = nested.leaves(model.distinct) if isinstance(model, RawObservations) else []
    are_short = bool(leaves) and all(isinstance(leaf, list) or _is_short(leaf) for leaf in leaves)
    return are_short or isinstance(model, WordedTiles)


def pictures_of(model: ObservationModel, rows: NDArray[np.integer], split: str) -> NDArray[np.float64]:
    """`rows` [n, K] of a split, to look at: [n, images, height, width, 3], from 0 to 1."""
    if isinstance(model, WordedTiles):
        return _written([model.grid(row, split) for row in rows[:, 0].tolist()])[:, None]
    if isinstance(model, RawObservations) and (not model.is_one_array or (is_all_text(model) and not model.is_shifted)):
        return _of_nested(model, rows[:, 0])[:, None]
    values = model.images(rows, split).astype(np.float64)
    images = values.reshape(-1, *values.shape[2:])
    if isinstance(model, OneHotTiles):
        drawn = _of_tiles(images, model.kinds)
    else:
        drawn = _as_rgb(_in_unit_range(model, images), model.channel_order)
    return drawn.reshape(*values.shape[:2], *drawn.shape[1:])


def _in_unit_range(model: ObservationModel, images: NDArray[Any]) -> NDArray[Any]:
    if model.is_pixels and not isinstance(model, FixedObservations):
        return images
    known = np.asarray(model.frames("train"))
    if model.is_pixels:  # Brightened, since small codes such as MiniGrid's would all look black.
        return np.minimum(images * 255 / max(int(known.max()), 1), 1)
    # Features have no natural range, and each may have its own. The training images give one.
    return _stretched(images, known, 0 if model.unshifted.joins_frames else None)


def _stretched(values: NDArray[Any], known: NDArray[Any], axis: int | None) -> NDArray[Any]:
    """`values`, with the least of `known` as 0 and its greatest as 1."""
    least, greatest = known.min(axis=axis).astype(np.float64), known.max(axis=axis).astype(np.float64)
    return np.clip((values - least) / np.where(greatest > least, greatest - least, 1), 0, 1)  # type: ignore[no-any-return]


def _of_tiles(images: NDArray[Any], kinds: list[int]) -> NDArray[Any]:
    """Each kind has its colour, and a shift that mixes kinds mixes their colours."""
    colours = TILE_COLOURS.take(kinds, axis=0, mode="wrap") / 255
    shares = images / np.maximum(images.sum(axis=-1, keepdims=True), 1)
    return shares @ colours + (1 - shares.sum(axis=-1, keepdims=True)) * TILE_COLOURS[WALL] / 255  # type: ignore[no-any-return]


def _is_short(leaf: NDArray[Any]) -> bool:
    """Whether it has a single number for each observation, or a few whole ones, which read better than they look."""
    return leaf.ndim == 1 or (leaf.ndim == 2 and leaf.shape[1] <= _MOST_NUMBERS and leaf.dtype.kind in "iu")


def _of_nested(model: RawObservations, indices: NDArray[np.integer]) -> NDArray[Any]:
    """The largest array of each observation. Where there are only a few numbers and strings, these are written out."""
    leaves = nested.leaves(model.distinct)
    if arrays := [leaf for leaf in leaves if isinstance(leaf, np.ndarray) and not _is_short(leaf)]:
        largest = max(arrays, key=np.size)
        return _as_rgb(_stretched(largest[indices], largest, None), model.channel_order)
    return _written(["\n".join(str(leaf[index]) for leaf in leaves) for index in indices])


def _written(texts: list[str]) -> NDArray[Any]:
    """The start of each text, black on white, with one cell for each character so that grids stay aligned."""
    from PIL import Image, ImageDraw

    pages = [[line[:_MOST_COLUMNS] for line in text.split("\n")[:_MOST_LINES]] for text in texts]
    columns, lines = max(len(line) for page in pages for line in page), max(map(len, pages))
    images = [Image.new("RGB", (max(columns, 1) * _CELL_WIDTH, lines * _CELL_HEIGHT), "white") for _ in pages]
    for image, page in zip(images, pages, strict=True):
        pen = ImageDraw.Draw(image)
        for row, line in enumerate(page):
            for column, character in enumerate(line):
                pen.text((column * _CELL_WIDTH, row * _CELL_HEIGHT), character, "black")
    return np.array(images) / 255


def _as_rgb(images: NDArray[Any], channels: str | None) -> NDArray[Any]:
    """[n, *image_shape] as [n, height, width, 3]. What has no height and width is folded into a square."""
    shape = images.shape[1:]
    if len(shape) not in (2, 3):
        size = math.prod(shape)
        width = math.ceil(math.sqrt(size))
        padded = np.pad(images.reshape(len(images), size), ((0, 0), (0, -size % width)))
        images = padded.reshape(len(images), math.ceil(size / width), width)
    if images.ndim == 3:
        images = images[..., None]
    elif channels == "first" or (channels is None and shape[0] < shape[2]):  # For a page, either axis will do.
        images = np.moveaxis(images, 1, -1)
    return images[..., :3] if images.shape[3] in (3, 4) else images.mean(axis=3, keepdims=True).repeat(3, axis=3)
