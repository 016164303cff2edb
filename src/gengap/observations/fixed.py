"""States that look the same in every split: an MDP's own features, or what a family's levels show."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.levels import TILES, Levels, live_observations
from gengap.levels.drawing import WALL
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import frozen
from gengap.observations.model import SPLITS, ObservationModel

# Levels have thousands of states, so where their observations are sampled, a few of each are enough.
FEW_GRADED = dict.fromkeys(SPLITS, 8)
MAX_ONE_HOT_BYTES = 2**31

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


@dataclass(eq=False)
class FixedObservations(ObservationModel):
    """State s always shows `distinct[frame_of[s]]`, so states that look alike have the same row."""

    distinct: NDArray[Any]  # [N, ...]
    frame_of: NDArray[np.integer]  # [S]

    has_observation_gap = False
    keeps_shape = True
    least_graded: ClassVar[dict[str, int]] = FEW_GRADED

    @classmethod
    def of(cls, mdp: TabularMDP, observations: Any) -> Self:
        """The model in which state s of `mdp` shows `observations[s]`."""
        frame_of = np.full(mdp.n_states, -1, dtype=np.int32)
        distinct, inverse = np.unique(live_observations(mdp, observations), axis=0, return_inverse=True)
        frame_of[~mdp.terminal] = inverse.ravel()
        return cls(distinct, frame_of)

    def frames(self, split: str) -> NDArray[Any]:
        return self.distinct

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        return self.frame_of[:, None], np.array(1)

    @property
    def name(self) -> str:
        return "its own observations"

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"fixed": True}

    def to_rgb(self, images: NDArray[Any]) -> NDArray[Any]:
        """Brightened, since small codes such as MiniGrid's would all look black."""
        gain = 255 / max(int(self.distinct.max()), 1) if self.is_pixels else 1
        return super().to_rgb(np.minimum(gain * images, 1))

    def caption(self, state: int) -> str:
        return f"observation {self.frame_of[state]}"


@dataclass(eq=False)
class OneHotTiles(FixedObservations):
    """Tiles [N, H, W] as images [H, W, channels], where each channel marks one of `kinds`."""

    kinds: list[int]

    keeps_shape = False
    channels_last = True

    @classmethod
    def of_levels(cls, levels: Levels) -> Self:
        # Most of a built-in family's centred view is wall. With a channel for it, DQN fits 100 mazes only to 0.94.
        blank = WALL if levels.name.partition(":")[0] in ("mazes", "key-door") else None
        kinds = [kind for kind in range(levels.tile_kinds or 0) if kind != blank]
        if (size := levels.frames.size * len(kinds)) > MAX_ONE_HOT_BYTES:
            raise InputError(
                f"With a channel for each of {len(kinds)} kinds of tile, the observations take {size:,} bytes, but the "
                f"limit is {MAX_ONE_HOT_BYTES:,}. Use fewer or smaller levels, or number the kinds from 0 with no gaps."
            )
        return cls(levels.frames, levels.frame_of, kinds)

    def frames(self, split: str) -> NDArray[np.uint8]:
        codes = 255 * np.eye(256, dtype=np.uint8).take(self.kinds, axis=1)
        return self._once("one-hot", "train", lambda _: frozen(codes[self.distinct]))

    @property
    def name(self) -> str:
        return "one-hot tiles"

    def to_rgb(self, images: NDArray[Any]) -> NDArray[Any]:
        """Each kind has its colour, and a shift that mixes kinds mixes their colours."""
        colours = TILE_COLOURS.take(self.kinds, axis=0, mode="wrap") / 255
        shares = images / np.maximum(images.sum(axis=-1, keepdims=True), 1)
        return shares @ colours + (1 - shares.sum(axis=-1, keepdims=True)) * TILE_COLOURS[WALL] / 255
