"""Decoding image files into one array."""

import io
import struct
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from gengap.datasets.limits import check_size
from gengap.datasets.readers.streams import open_data
from gengap.errors import InputError

# Pillow picks a decoder by content, and some of its others start programs.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_DAMAGE = (OSError, ValueError, TypeError, SyntaxError, EOFError, LookupError, struct.error)
_CUT = "Images with 16 bits a channel cut to their upper 8"


def decode_images(sources: list[tuple[str, Path | bytes]], notes: list[str]) -> np.ndarray:
    """[N, height, width] if every image is grey, else [N, height, width, 3]. A source is a name with a file."""
    images: list[np.ndarray] = []
    changes: Counter[str] = Counter()
    for name, source in sources:
        image = _decode(name, source, changes)
        check_size(f"{name} and the other images", (len(sources), *image.shape), image.itemsize)
        if images and image.shape[:2] != images[0].shape[:2]:
            raise InputError(
                f"{name} is {image.shape[1]}×{image.shape[0]} pixels, but {sources[0][0]} is "
                f"{images[0].shape[1]}×{images[0].shape[0]}. Resize or crop all images to one size."
            )
        images.append(image)
    notes += [f"{change}: {count:,}." for change, count in changes.items()]
    if _CUT in changes and np.median([image.max() for image in images]) < 16:
        raise InputError(
            f"Images such as {sources[0][0]} have 16 bits for each of several channels. Only the upper 8 can be read, "
            "and in images this dim they are all but blank. Brighten them, save them as grey, or give them as arrays."
        )
    if any(image.dtype != np.uint8 for image in images):
        images = [image / np.float32(255) if image.dtype == np.uint8 else image for image in images]
    if any(image.ndim == 3 for image in images):
        images = [image if image.ndim == 3 else np.dstack([image] * 3) for image in images]
    return np.array(images)


def _decode(name: str, source: Path | bytes, changes: Counter[str]) -> np.ndarray:
    with open_data(source) if isinstance(source, Path) else io.BytesIO(source) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of odd metadata, and of sizes that check_size refuses.
        try:
            image = Image.open(file, formats=FORMATS)
            size = image.size
            check_size(name, (1, *size), 1)
            pixels = _pixels(image, changes)
            # The further frames of a camera's JPEG are previews and depth maps.
            for index, frame in enumerate(ImageSequence.Iterator(image) if image.format != "MPO" else ()):
                if frame.width * frame.height < size[0] * size[1]:
                    changes["Smaller pages passed over as previews"] += 1
                elif index and (frame.size != size or not np.array_equal(_pixels(frame, Counter()), pixels)):
                    raise InputError(
                        f"{name} has several pages or frames, which could be separate images or parts of one. "
                        "Save each image as a file of its own, or give the stacks as arrays."
                    )
            return pixels
        except InputError:
            raise
        except (*_DAMAGE, Image.DecompressionBombError) as error:
            reason = "its format is unknown" if isinstance(error, Image.UnidentifiedImageError) else error
            raise InputError(f"{name} is cut off, damaged or no image ({reason}). Replace or remove it.") from None


def _pixels(image: Image.Image, changes: Counter[str]) -> np.ndarray:
    """uint8, or float32 for grey images of more than 8 bits, which Pillow's conversions would clip."""
    stored_as = str([tile[3] for tile in getattr(image, "tile", ())])  # Decoding forgets it.
    image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return np.asarray(image, dtype=np.float32)
    if image.mode.startswith("I"):
        changes["16-bit images divided by 65,535"] += 1
        return np.asarray(image, dtype=np.float32) / np.float32(65535)
    if any(mark in stored_as for mark in (";16B", ";16L", ";16N", "65535")):
        changes[_CUT] += 1
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if np.asarray(image)[..., 3].min() < 255:
            changes["Images with transparency laid on white"] += 1
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    if image.mode == "L":
        return np.asarray(image)
    colour = np.asarray(image.convert("RGB"))
    return colour[..., 0].copy() if np.all(colour == colour[..., :1]) else colour
