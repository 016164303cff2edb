"""The log that a user holds: its steps, and the ways to store them."""

import os
from pathlib import Path
from typing import Any

from gengap.tasks.logs.d3rlpy import to_d3rlpy
from gengap.tasks.logs.files import save_log
from gengap.tasks.logs.minari import to_minari
from gengap.tasks.logs.steps import LogArrays


class Log(LogArrays):
    """Made by `task.collect` and `task.load_log`. `LogArrays` describes its arrays."""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the log as an .npz file at exactly `path`, for `task.load_log`.

        The file also holds the train split as `images`, so `images[image_rows]` gives observations without gengap.
        """
        return save_log(self, path)

    def to_minari(self, dataset_id: str, **metadata: Any) -> Any:
        """Store the log as a local Minari dataset, and return that. `task.load_log` takes it back.

        `metadata`, such as `author`, goes to `minari.create_dataset_from_buffers`.
        """
        return to_minari(self, dataset_id, metadata)

    def to_d3rlpy(self) -> Any:
        """The log as a d3rlpy `MDPDataset` with a transition for every step, the last of a truncated episode too."""
        return to_d3rlpy(self)
