"""Logs as .npz files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gengap.archives import read_npz
from gengap.errors import InputError
from gengap.files import atomic_write
from gengap.tasks.experience import Experience
from gengap.tasks.log_checks import COLUMNS, check_fingerprint, checked_log, describe

if TYPE_CHECKING:
    from gengap.tasks.task import Task

LOG_FORMAT = 1
MAX_LOG_BYTES = 8 * 2**30
_STAMP = ("gengap_log_format", "fingerprint", "task")


def save_log(log: Experience, path: str | os.PathLike[str]) -> Path:
    """Write the file that `Experience.save` describes."""
    arrays: dict[str, Any] = {name: getattr(log, name) for name in COLUMNS}
    arrays |= zip(_STAMP, (LOG_FORMAT, log.fingerprint, describe(log.task)), strict=True)
    try:
        with atomic_write(path) as file:
            np.savez_compressed(file, images=log.task.split("train").images, **arrays)
    except OSError as error:
        raise InputError(f"The log cannot be written to {path} ({error.strerror}). Choose another path.") from error
    return Path(path)


def load_log(task: "Task", path: str | os.PathLike[str]) -> Experience:
    """The log that `save_log` wrote to `path`, checked against `task`."""
    arrays = read_npz(path, MAX_LOG_BYTES, lambda name: name in (*_STAMP, *COLUMNS))
    version = arrays.get("gengap_log_format")
    if version is None:
        raise InputError(f"{path} is not a gengap log. Give a file that was written with log.save(path).")
    if version.tolist() != LOG_FORMAT:
        raise InputError(f"{path} has log format {version}, but this gengap reads format {LOG_FORMAT}. Upgrade gengap.")
    check_fingerprint(task, str(arrays.get("fingerprint", "none")), str(path), str(arrays.get("task", "unknown")))
    return checked_log(task, arrays, str(path))
