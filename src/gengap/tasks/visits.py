"""What an agent has been through, in brief: the form in which logs, environments and replays reach `evaluate`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.tasks.base import BaseTask


@dataclass(frozen=True, eq=False)
class Visits:
    """How often each pair was taken, [S, A], in the task with this fingerprint."""

    fingerprint: str
    counts: NDArray[np.int64]
    shown: NDArray[np.bool_] | None = None  # For each of the split's frames, whether it was acted on. None: not known.
    latest: NDArray[np.integer] | None = None  # [n, 2]: an environment's last states and actions, oldest first.
    split: str = "train"  # Of the images; or of the levels, if only they are not for training.
    dtype: str | None = None  # Of the observations, which is no part of the fingerprint.
    replaced: int = 0  # The steps in which a forbidden pick was replaced. `counts` has the action that was taken.
    shifted: bool = False
    counted: bool = True  # False if the steps were not recorded, so that only the task and the split are known.


def shown_mask(task: BaseTask, rows: NDArray[np.integer]) -> NDArray[np.bool_]:
    """`Visits.shown`, for training observations `rows` [n, K]."""
    shown = np.zeros(task.observation_model.n_frames("train"), dtype=bool)
    shown[rows[rows >= 0]] = True
    return shown


def visits_of(task: BaseTask, states: Any, actions: Any, rows: NDArray[np.integer], dtype: str | None = None) -> Visits:
    """The visits of steps on the train split."""
    shape = task.mdp.rewards.shape
    counts = np.bincount(np.ravel_multi_index((states, actions), shape), minlength=task.mdp.rewards.size)
    return Visits(task.fingerprint, counts.reshape(shape), shown_mask(task, rows), dtype=dtype)
