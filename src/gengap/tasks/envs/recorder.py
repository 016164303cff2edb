"""What an environment remembers of its steps. Its size does not grow with their number."""

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.tasks.base import BaseTask
from gengap.tasks.visits import Visits

LATEST_STEPS = 256

Ints = NDArray[np.integer]


class Recorder:
    """Counts of pairs, the images that were acted on, and the latest steps."""

    def __init__(self, task: BaseTask, split: str) -> None:
        self._task, self._split = task, split
        self._counts = np.zeros(task.mdp.rewards.shape, dtype=np.int64)
        self._shown = np.zeros(task.observation_model.n_frames(split), dtype=bool)
        self._latest = np.zeros(0, dtype=np.int64)  # Pairs, as state * A + action.

    def add(self, states: Ints, actions: Ints, rows: Ints) -> None:
        """Record a batch of steps."""
        pairs = states * self._task.mdp.n_actions + actions
        np.add.at(self._counts.reshape(-1), pairs, 1)
        self._shown.put(rows, True)
        self._latest = np.concatenate([self._latest, pairs[-LATEST_STEPS:]])[-LATEST_STEPS:]

    def visits(self) -> Visits:
        """A copy of the record so far."""
        latest, dtype = (
            np.stack(np.divmod(self._latest, self._task.mdp.n_actions), axis=1),
            self._task.format.dtype.name,
        )
        return Visits(self._task.fingerprint, self._counts.copy(), self._shown.copy(), latest, self._split, dtype)


def training_only(visits: Visits) -> Visits:
    """`visits`, if they are of the train split."""
    if visits.split != "train":
        raise InputError(
            f"This environment shows {visits.split} images, so its visits are not training experience: an agent "
            'that learned from it has no observation gap to measure. Train on split="train", and give that one.'
        )
    return visits
