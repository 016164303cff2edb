"""How large a dataset may be. Readers check a header's claims against these before they allocate anything."""

import math
from collections.abc import Sequence

from gengap.errors import InputError

MAX_IMAGES = 2_000_000
MAX_VALUES_PER_IMAGE = 2**20
MAX_CLASSES = 10_000
MAX_BYTES = 2 * 2**30  # Of one array, or of one text file after decompression.
MAX_NPZ_BYTES = 2 * MAX_BYTES  # Of the arrays read from one .npz file, together.


def check_size(what: str, shape: Sequence[int], item_bytes: int) -> None:
    """Refuse an array of [images, ...] that passes a limit."""
    count, values = (shape[0] if shape else 1), math.prod(shape[1:])
    if count > MAX_IMAGES:
        raise InputError(f"{what}: {count:,} images is past the limit of {MAX_IMAGES:,}. Use a subset.")
    if values > MAX_VALUES_PER_IMAGE:
        raise InputError(
            f"{what}: {values:,} values an image is past the limit of {MAX_VALUES_PER_IMAGE:,}. "
            "Scale the images down, or use embeddings of them."
        )
    if (size := count * values * item_bytes) > MAX_BYTES:
        raise InputError(
            f"{what}: {size / 2**30:,.1f} GiB is past the limit of {MAX_BYTES / 2**30:g} GiB. "
            "Use a subset, or smaller images."
        )
