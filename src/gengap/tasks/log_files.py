"""Logs as .npz files."""

import lzma
import os
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.files import atomic_write
from gengap.tasks.experience import Experience
from gengap.tasks.log_checks import COLUMNS, check_fingerprint, checked_log, describe

if TYPE_CHECKING:
    from gengap.tasks.task import Task

LOG_FORMAT = 1
MAX_LOG_BYTES = 8 * 2**30
_STAMP = ("gengap_log_format", "fingerprint", "task")
# What zipfile and NumPy raise on a damaged archive. NumPy parses an array's header as Python source.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    tokenize.TokenError,
    EOFError,
    MemoryError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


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
    if not Path(path).is_file():
        raise InputError(f"There is no file at {path}. Give the path of a log that was written with log.save(path).")
    arrays = _read(path)
    version = arrays.get("gengap_log_format")
    if version is None:
        raise InputError(f"{path} is not a gengap log. Give a file that was written with log.save(path).")
    if version.tolist() != LOG_FORMAT:
        raise InputError(f"{path} has log format {version}, but this gengap reads format {LOG_FORMAT}. Upgrade gengap.")
    check_fingerprint(task, str(arrays.get("fingerprint", "none")), str(path), str(arrays.get("task", "unknown")))
    return checked_log(task, arrays, str(path))


def _read(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    wanted = {f"{name}.npy": name for name in (*_STAMP, *COLUMNS)}
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename in wanted]
            if sum(member.file_size for member in members) > MAX_LOG_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_LOG_BYTES // 2**30} GiB")
            for member in members:
                with archive.open(member) as file:
                    arrays[wanted[member.filename]] = np.lib.format.read_array(file, allow_pickle=False)
    except _DAMAGE as error:
        raise InputError(f"{path} cannot be read as a log ({error}). Copy it again, or collect a new one.") from error
    return arrays
