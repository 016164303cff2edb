"""What an environment remembers of its steps. Its size does not grow with their number."""

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.tasks.envs.rules import Rules
from gengap.tasks.visits import Visits

LATEST_STEPS = 256

Ints = NDArray[np.integer]


class StepRecorder:
    """Counts of pairs, the images that were acted on, and the latest steps."""

    def __init__(self, rules: Rules) -> None:
        self._rules, task = rules, rules.task
        self._counts = np.zeros(task.mdp.rewards.shape, dtype=np.int64)
        self._shown = np.zeros(task.observation_model.n_frames(rules.split), dtype=bool)
        self._latest: Ints = np.zeros(0, dtype=np.int64)
        self.replaced = 0

    def add(self, pairs: Ints, rows: Ints) -> None:
        """Record a batch of steps: their pairs, as state * A + action, and the rows that were acted on."""
        np.add.at(self._counts.reshape(-1), pairs, 1)
        self._shown.put(rows, True)
        self._latest = np.concatenate([self._latest, pairs[-LATEST_STEPS:]])[-LATEST_STEPS:]

    def visits(self) -> Visits:
        """A copy of the record so far."""
        rules, task = self._rules, self._rules.task
        return Visits(
            task.fingerprint,
            self._counts.copy(),
            self._shown.copy(),
            latest=None if rules.is_shifted else np.stack(np.divmod(self._latest, task.mdp.n_actions), axis=1),
            split=rules.levels if rules.split == "train" else rules.split,
            dtype=task.format.dtype.name,
            replaced=self.replaced,
            shifted=rules.is_shifted,
        )


def training_only(visits: Visits) -> Visits:
    """`visits`, if they are of the train split."""
    if visits.split != "train":
        raise InputError(
            f"This environment shows {visits.split} images or levels, so its visits are not training experience: an "
            'agent that learned from it has no gap to measure. Train on split="train", and give that one.'
        )
    return visits
