"""Distractors: further images in each observation, which say nothing about the state."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError, check_count
from gengap.observations.arrays import as_float
from gengap.observations.labelled import LabelledImages
from gengap.observations.model import ObservationModel, Rows, Tables
from gengap.streams import uniform

MAX_DISTRACTORS = 64


@dataclass(eq=False, kw_only=True)
class Distracted(LabelledImages):
    """After a state's own images come `distractors` others, each drawn from the whole split.

    Their places count on from the split's size, so that an image met as a distractor has not been shown for its state.
    """

    distractors: int

    def frames(self, split: str) -> NDArray[Any]:
        return self.split(split).raw_images(np.arange(len(self.split(split))))

    def ranges(self, split: str) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        more = np.full((len(self.labels), self.distractors), len(self.split(split)))
        first, sizes = super().ranges(split)
        return np.hstack([first, more]), np.hstack([sizes, more])

    @staticmethod
    def render(tables: Tables, rows: Any, xp: Any = np) -> Any:
        return as_float(tables["frames"][rows % len(tables["frames"])])

    def sample(self, states: NDArray[np.integer], count: int, split: str, rng: np.random.Generator) -> Rows:
        own, size = super().sample(states, count, split, rng), len(self.split(split))
        more = size + (size * uniform(rng, (len(states), count, self.distractors))).astype(np.int32)
        return np.concatenate([own, more], axis=2)

    # These follow from `ranges` and `render`, where `LabelledImages` has a shorter way.
    _unshifted_images, n_frames = ObservationModel._unshifted_images, ObservationModel.n_frames
    row_size, shape = ObservationModel.row_size, ObservationModel.shape  # type: ignore[assignment]

    @property
    def state_columns(self) -> slice:  # type: ignore[override]
        return slice(self.labels.shape[1])


def with_distractors(model: ObservationModel, distractors: int) -> ObservationModel:
    """`model` with that many further images in each observation."""
    if not (distractors := check_count("distractors", distractors, 0, MAX_DISTRACTORS)):
        return model
    if type(model) is not LabelledImages:
        raise InputError(
            f"distractors is {distractors}, but only a task whose states show images side by side, such as "
            '"corridor", can have more of them. Leave it out for levels and for observations=.'
        )
    return Distracted(**vars(model), distractors=distractors)
