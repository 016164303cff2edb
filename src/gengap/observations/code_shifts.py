"""A user's shift function on whole-number codes, such as MiniGrid's. It gets and returns them as the agent does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.observations.encoding import LEAST_WHITE, are_pixels
from gengap.observations.model import ObservationModel
from gengap.observations.shift_kinds import Images
from gengap.streams import stream

_TRIED = 64  # Observations.
_RULE = (
    "This task's observations are whole-number codes. A shift gets them as the agent does, not divided by 255, and "
    "must return codes, as numpy.where(images == 2, 1, images) does."
)


def codes_of(model: ObservationModel) -> NDArray[Any] | None:
    """The user's own observations, if they are whole numbers that are not taken for a picture."""
    if not model.is_users_array:
        return None
    frames = model.frames("train")
    return frames if frames.dtype.kind in "biu" and not are_pixels(frames) else None


@dataclass(frozen=True)
class CodeShift:
    """Calls `function` on codes like those of `known`. A model's images hold bytes divided by 255, so it converts."""

    name: str
    function: Callable[[np.random.Generator, Any], Images]
    known: NDArray[Any]

    def __call__(self, rng: np.random.Generator, images: Images) -> Images:
        dtype = self.known.dtype
        scale = np.float32(255 if dtype == np.uint8 else 1)
        changed = self.function(rng, np.rint(images * scale).astype(dtype))
        least, greatest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        greatest = LEAST_WHITE - 1 if dtype == np.uint8 else greatest  # A byte that went below 0 ends up above this.
        if (bad := changed[(changed != np.rint(changed)) | (changed < least) | (changed > greatest)]).size:
            raise InputError(
                f"The shift {self.name!r} returned {bad[0]:g}, which is no code from {least} to {greatest}. {_RULE}"
            )
        return changed / scale

    def refuse_scaled(self) -> None:
        """Refuse a function that shows signs of expecting values from 0 to 1."""
        codes = self.known[:: len(self.known) // _TRIED + 1]
        changed = self.function(stream(0, "trial"), codes)
        if (large := codes > 1).any() and (changed[large] == 1).all():
            raise InputError(f"The shift {self.name!r} turns every code above 1 into 1, as if to clip them. {_RULE}")
        if codes.dtype != np.uint8 or not np.array_equal(changed, codes):
            return
        scaled = codes / np.float32(255)
        try:
            changed = self.function(stream(0, "trial"), scaled)
        except (TypeError, IndexError, ValueError):  # It can only work on whole numbers.
            return
        if (changed != scaled).any() and changed.max() <= 1 and (changed != np.rint(changed)).any():
            raise InputError(f"The shift {self.name!r} changes nothing unless the codes are divided by 255. {_RULE}")
