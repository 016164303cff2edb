"""Tiles painted with a dataset's images, so that looks and layouts are held out separately."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import NDArray

from gengap.datasets import Dataset
from gengap.errors import InputError
from gengap.levels import Levels
from gengap.observations.arrays import are_channels_last, as_float
from gengap.observations.fixed import FEW_GRADED
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import ObservationModel, Rows, Tables
from gengap.streams import uniform

MAX_PAINTED_VALUES = 2**20


@dataclass(eq=False, kw_only=True)
class PaintedTiles(LabelledImages):
    """Kind k of tile is class k, and an observation draws one image for each kind.

    A row is the layout's place in `tiles`, then each kind's place in the split, counted on from `len(tiles)`.
    """

    tiles: NDArray[np.uint8]  # [N, H, W]
    frame_of: NDArray[np.int32]  # [S]

    least_graded: ClassVar[dict[str, int]] = FEW_GRADED
    # In a test set: the task's model, and the state there whose paints each layout takes.
    _borrows = cast("tuple[PaintedTiles, NDArray[np.integer]] | None", None)  # An annotation would make it a field.

    @classmethod
    def of(cls, levels: Levels, dataset: Dataset, images_per_class: int, corruption: float) -> Self:
        if levels.tile_kinds is None:
            raise InputError(
                f"{levels.name} makes its own observations, so {dataset.name} has no tiles to paint. Leave dataset "
                "out, or give each Level tiles=."
            )
        if dataset.n_classes < levels.tile_kinds:
            raise InputError(
                f"{levels.name} has {levels.tile_kinds} kinds of tile, but {dataset.name} has only {dataset.n_classes} "
                "classes. Use a dataset with a class for each kind."
            )
        if (size := levels.frames[0].size * dataset.train_images[0].size) > MAX_PAINTED_VALUES:
            raise InputError(
                f"Painted with {dataset.name}, an observation has {size:,} values, but the limit is "
                f"{MAX_PAINTED_VALUES:,}. Use smaller images or levels."
            )
        labels = np.tile(np.arange(levels.tile_kinds), (levels.mdp.n_states, 1))
        return cls(dataset, labels, images_per_class, corruption, tiles=levels.frames, frame_of=levels.frame_of)

    def frames(self, split: str) -> NDArray[Any]:
        """The split's images, channels last. Items with no height and width fill the channels of one pixel."""
        images, shape = self.split(split).raw_images(np.arange(len(self.split(split)))), self.dataset.image_shape
        if len(shape) not in (2, 3):
            return images.reshape(len(images), 1, 1, -1)
        return (
            images if len(shape) == 2 or are_channels_last(shape, super().channel_order) else np.moveaxis(images, 1, -1)
        )

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        first, sizes = super().ranges(split)
        return np.column_stack([self.frame_of, first + len(self.tiles)]), np.insert(sizes, 0, 1, axis=1)

    def extra_tables(self, split: str) -> Tables:
        return {"tiles": self.tiles}

    @staticmethod
    def render(tables: Tables, rows: Any, xp: Any = np) -> Any:
        paints = as_float(tables["frames"][rows[:, 1:] - len(tables["tiles"])])
        n, kinds, height, width, *channels = paints.shape
        tiles = tables["tiles"][rows[:, 0]] + kinds * xp.arange(n)[:, None, None]  # [n, H, W], among all the paints.
        lines = tiles[:, :, None] * height + xp.arange(height)[:, None]  # [n, H, height, W], among their pixel rows.
        painted = paints.reshape(n * kinds * height, -1).take(lines, axis=0, mode="clip")
        return painted.reshape(n, 1, tiles.shape[1] * height, tiles.shape[2] * width, *channels)

    def sample(self, states: NDArray[np.integer], count: int, split: str, rng: np.random.Generator) -> Rows:
        """States with one layout get the same paintings, or their scores would hide that they look alike."""
        _, one_of_each, layout = np.unique(self.frame_of[states], return_index=True, return_inverse=True)
        draws = uniform(rng, (len(one_of_each) * count, self.row_size))
        rows = self.draw(self.tables(split), np.repeat(states[one_of_each], count), draws)
        return rows.reshape(len(one_of_each), count, -1)[layout]

    def for_levels(self, levels: Levels) -> Self:
        """Each state borrows the paints that grade a state of the task: one with the same layout, if there is one.

        The luck of the paints is then no part of the gap between the task and the test set.
        """
        labels = np.tile(self.labels[0], (levels.mdp.n_states, 1))
        model = self.changed(labels=labels, tiles=levels.frames, frame_of=levels.frame_of)._serving(levels)
        graded = np.flatnonzero(self.graded_states)
        by_layout = {self.tiles[self.frame_of[state]].tobytes(): state for state in graded}
        lenders = [by_layout.get(each.tobytes(), graded[at % len(graded)]) for at, each in enumerate(levels.frames)]
        model._borrows = self, np.array(lenders)
        return model

    def graded_rows(self, states: NDArray[np.integer], split: str) -> tuple[Rows, NDArray[np.intp]]:
        if self._borrows is None:
            return super().graded_rows(states, split)
        (lender, lender_states), layouts = self._borrows, self.frame_of[states]
        rows, counts = lender.graded_rows(lender_states[layouts], split)
        return np.column_stack([np.repeat(layouts, counts), rows[:, 1:] + len(self.tiles) - len(lender.tiles)]), counts

    # These follow from `ranges` and `render`, where `LabelledImages` has a shorter way.
    _unshifted_images, n_frames = ObservationModel._unshifted_images, ObservationModel.n_frames
    row_size, shape = ObservationModel.row_size, ObservationModel.shape  # type: ignore[assignment]

    channel_order = "last"

    @property
    def look_of_state(self) -> NDArray[np.int32]:
        return self.frame_of
