"""What `train` returns."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gengap.errors import InputError
from gengap.evaluation import Evaluation
from gengap.tasks import Task
from gengap.training.q_function import QFunction
from gengap.training.settings import TrainSettings
from gengap.version import METHOD_VERSION


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """A trained agent with its grades.

    `curves` has a row for each checkpoint: `step` (gradient steps offline, episodes online), `updates` (gradient steps
    in either case), `diverged`, and every measure. `evaluation` is the last checkpoint's.

    A run that diverged ended at that checkpoint, and has no `evaluation`. Its later rows are still there, with an
    accuracy of 0 and infinite errors, so that a mean over runs cannot leave it out.
    """

    task: Task
    settings: TrainSettings
    seed: int
    curves: pd.DataFrame
    evaluation: Evaluation | None
    _q: QFunction | None
    made_with: dict[str, str]  # Library versions and the device.
    method_version: int = METHOD_VERSION

    @property
    def q(self) -> QFunction:
        """The final network: observations [n, ...] -> action values [n, A]."""
        if self._q is None:
            raise InputError(
                "This run was trained with a network or a loss of your own, and a saved run holds no code. "
                "Pass the same one again: load_run(path, network=..., loss=...)."
            )
        return self._q

    @property
    def fingerprint(self) -> str:
        """The fingerprint of the task that it was trained on."""
        return self.task.fingerprint

    @property
    def diverged(self) -> bool:
        return bool(self.curves["diverged"].iloc[-1])

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the run and its task to one file, for `gengap.load_run`."""
        from gengap.training.saving import save_run

        return save_run(self, Path(path))

    def __repr__(self) -> str:
        updates = int(self.curves["updates"].iloc[-1])
        outcome = "diverged by" if self.diverged else "finished after"
        return f"<Run: {self.settings.regime} {self.settings.agent} on {self.task.name}, {outcome} {updates:,} updates>"
