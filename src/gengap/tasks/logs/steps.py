"""The arrays of a log."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.mdps.arrays import frozen
from gengap.nested import Batch
from gengap.tasks.base import BaseTask
from gengap.tasks.visits import Visits, visits_of

Arrays = dict[str, NDArray[Any]]  # By the names of `LogArrays`.


@dataclass(frozen=True, eq=False, repr=False)
class LogArrays:
    """Whole episodes on a task's train split. Every array has one entry a step.

    The last step of an episode is either `terminated` or `truncated`, never both. Images are held as rows of the
    train split, [T, K]; the rows of a terminal state are -1, and its observation is blank. Rewards are those
    of the MDP, which q* solves, even where an environment's rewards depend on time.
    """

    task: BaseTask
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
                frozen(value)

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} steps in {len(self.episodes()):,} episodes of {self.task.name}>"

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the task that the log is from."""
        return self.task.fingerprint

    @property
    def observations(self) -> Batch:
        """What was seen before each step, in the task's format. Built anew on each use."""
        return self.task.observe(self.image_rows, "train")

    @property
    def next_observations(self) -> Batch:
        """What was seen after each step, in the task's format. Built anew on each use."""
        return self.task.observe(self.next_image_rows, "train")

    def episodes(self) -> list[slice]:
        """The steps of each episode."""
        stops = (np.flatnonzero(self.terminated | self.truncated) + 1).tolist()
        return [slice(start, stop) for start, stop in zip([0, *stops], stops, strict=False)]

    def visits(self) -> Visits:
        """How often the log takes each pair, and which training images it acts on."""
        return visits_of(self.task, self.states, self.actions, self.image_rows, self.task.format.dtype.name)
