"""Logs as .npz files."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.archives import read_npz, write_npz
from gengap.errors import InputError
from gengap.observations import as_float
from gengap.tasks.base import BaseTask
from gengap.tasks.logs.checks import COLUMNS, check_fingerprint, checked_steps, describe
from gengap.tasks.logs.steps import Arrays, LogArrays

LOG_FORMAT = 1
MAX_LOG_BYTES = 8 * 2**30
_STAMP = ("gengap_log_format", "fingerprint", "task")


def save_log(log: LogArrays, path: str | os.PathLike[str]) -> Path:
    """Write the file that `Log.save` describes."""
    arrays: dict[str, Any] = {name: getattr(log, name) for name in COLUMNS}
    arrays |= zip(_STAMP, (LOG_FORMAT, log.fingerprint, describe(log.task)), strict=True)
    if log.task.observation_model.joins_frames:
        arrays["images"] = _images(log.task)
    return write_npz(path, "log", arrays)


def read_log(task: BaseTask, path: str | os.PathLike[str]) -> Arrays:
    """The log that `save_log` wrote to `path`, checked against `task`."""
    names = [*_STAMP, *COLUMNS, *["images"] * bool(task.mdp.inferred_terminal.any())]
    arrays = read_npz(path, MAX_LOG_BYTES, lambda name: name in names)
    version = arrays.get("gengap_log_format")
    if version is None:
        raise InputError(f"{path} is not a gengap log. Give a file that was written with log.save(path).")
    if version.tolist() != LOG_FORMAT:
        raise InputError(f"{path} has log format {version}, but this gengap reads format {LOG_FORMAT}. Upgrade gengap.")
    fingerprint = str(arrays.get("fingerprint", "none"))
    if not task.has_fingerprint(fingerprint) and (cut := _cut_at_inferred_ends(task, arrays)):
        return checked_steps(task, cut, str(path))
    check_fingerprint(task, fingerprint, str(path), str(arrays.get("task", "unknown")))
    return checked_steps(task, arrays, str(path))


def _images(task: BaseTask) -> NDArray[np.float32]:
    """The training images, flat. 8-bit values are divided by 255."""
    tables = task.observation_model.tables("train")
    frames = tables["frames"]
    if len(task.levels.seeds) > 1 and not task.has_observation_gap:
        # The splits share one list of frames. Those of other levels come last, and are no part of a log.
        frames = frames[: (tables["first"] + tables["sizes"])[task.levels.states("train")].max()]
    return as_float(frames).reshape(len(frames), -1)


def _cut_at_inferred_ends(task: BaseTask, arrays: Arrays) -> Arrays | None:
    """The steps of a log that went on in the MDP's unlisted goals, with each episode cut where this task ends it.

    Such a log has another fingerprint, so it is accepted if its images are this task's and each step passes the checks.
    """
    if not task.observation_model.joins_frames:
        return None
    if "images" not in arrays or not np.array_equal(arrays["images"], _images(task)):
        return None
    try:
        kept = ~task.mdp.terminal[arrays["states"]]
        steps = {name: arrays[name][kept] for name in COLUMNS}
        ended = task.mdp.terminal[steps["next_states"]]
        # Without the goal, state numbers may need fewer digits. Those that go are leading zeros.
        rows, following = (steps[f"{side}image_rows"][:, -task.observation_model.row_size :] for side in ("", "next_"))
    except (IndexError, KeyError):
        return None
    return steps | {"terminated": ended, "image_rows": rows, "next_image_rows": np.where(ended[:, None], -1, following)}
