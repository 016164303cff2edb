"""States that look the same in every split: an MDP's own features, or what a family's levels show."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.levels import Levels, live_observations
from gengap.levels.drawing import WALL
from gengap.mdps import TabularMDP
from gengap.mdps.arrays import frozen
from gengap.observations.arrays import as_float
from gengap.observations.encoding import Encoder
from gengap.observations.model import SPLITS, ObservationModel

# Levels have thousands of states, so where their observations are sampled, a few of each are enough.
FEW_GRADED = dict.fromkeys(SPLITS, 8)
MAX_ONE_HOT_BYTES = 2**31


@dataclass(eq=False)
class FixedObservations(ObservationModel):
    """State s always shows `distinct[frame_of[s]]`, so states that look alike have the same row."""

    distinct: Any  # [N, ...]
    frame_of: NDArray[np.integer]  # [S]

    has_observation_gap = False
    is_users_array = True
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

    def for_levels(self, levels: Levels) -> Self:
        return self.changed(distinct=levels.frames, frame_of=levels.frame_of)._serving(levels)

    @property
    def look_of_state(self) -> NDArray[np.integer]:
        return self.frame_of

    @property
    def encoder(self) -> Encoder:
        return self._once("encoder", "train", lambda _: Encoder(self.distinct, self._channels))

    @property
    def numeric_view(self) -> ObservationModel:
        def make(_: str) -> ObservationModel:
            encoded = EncodedObservations(frozen(self.encoder(self.distinct)), self.frame_of)
            return encoded.for_task(self._mdp, self._graded, self._seed, self.encoder.channels)

        return self._once("numeric", "train", make)

    def to_numeric(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        values = np.rint(255 * images[:, 0]) if self.is_pixels else images[:, 0]
        return as_float(self.encoder(values))[:, None]

    @property
    def name(self) -> str:
        return "its own observations"


@dataclass(eq=False)
class EncodedObservations(FixedObservations):
    """Fixed observations that suit a network as they are."""

    is_users_array = False
    numeric_view, to_numeric = ObservationModel.numeric_view, ObservationModel.to_numeric


@dataclass(eq=False)
class ScaledBytes(EncodedObservations):
    """A user's array in a run saved by gengap 0.1, whose built-in agents learned from all bytes divided by 255."""

    is_users_array = True


@dataclass(eq=False)
class OneHotTiles(EncodedObservations):
    """Tiles [N, H, W] as images [H, W, channels], where each channel marks one of `kinds`."""

    kinds: list[int]

    channel_order = "last"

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
