"""What an agent has been through: a log of steps, or only the count of its visits."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.observations import read_only

if TYPE_CHECKING:
    from gengap.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Visits:
    """How often each pair was taken, [S, A], in the task with this fingerprint."""

    fingerprint: str
    counts: NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False)
class Experience:
    """A log of whole episodes on a task's train split. Every array has one entry a step.

    The last step of an episode is either `terminated` or `truncated`, never both. Images are held as rows of the
    train split, [T, K]; the rows of a terminal state are -1, and its observation is all zeros.
    """

    task: "Task"
    states: NDArray[np.int32]
    actions: NDArray[np.int32]
    next_states: NDArray[np.int32]
    truncated: NDArray[np.bool_]
    image_rows: NDArray[np.int32]
    next_image_rows: NDArray[np.int32]
    rewards: NDArray[np.float64] = field(init=False)
    terminated: NDArray[np.bool_] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "rewards", self.task.mdp.rewards[self.states, self.actions])
        object.__setattr__(self, "terminated", self.task.mdp.terminal[self.next_states])
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                read_only(value)

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        return f"<Experience: {len(self):,} steps in {len(self.episodes()):,} episodes of {self.task.name}>"

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the task that the log is from."""
        return self.task.fingerprint

    @property
    def observations(self) -> NDArray[Any]:
        """What was seen before each step, in the task's format. Built anew on each use."""
        return self.task.observe(self.image_rows, "train")

    @property
    def next_observations(self) -> NDArray[Any]:
        """What was seen after each step, in the task's format. Built anew on each use."""
        return self.task.observe(self.next_image_rows, "train")

    def episodes(self) -> list[slice]:
        """The steps of each episode."""
        stops = (np.flatnonzero(self.terminated | self.truncated) + 1).tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    def visits(self) -> Visits:
        """How often the log takes each pair."""
        shape = self.task.mdp.rewards.shape
        pairs = np.ravel_multi_index((self.states, self.actions), shape)
        return Visits(self.fingerprint, np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the log as an .npz file at exactly `path`, for `task.load_log`.

        The file also holds the train split as `images`, so `images[image_rows]` gives observations without gengap.
        """
        from gengap.tasks.log_files import save_log

        return save_log(self, path)

    def to_minari(self, dataset_id: str, **metadata: Any) -> Any:
        """Store the log as a local Minari dataset, and return that. `task.load_log` takes it back.

        `metadata`, such as `author`, goes to `minari.create_dataset_from_buffers`.
        """
        from gengap.tasks.peers import to_minari

        return to_minari(self, dataset_id, metadata)

    def to_d3rlpy(self) -> Any:
        """The log as a d3rlpy `MDPDataset` with a transition for every step, the last of a truncated episode too."""
        from gengap.tasks.peers import to_d3rlpy

        return to_d3rlpy(self)
