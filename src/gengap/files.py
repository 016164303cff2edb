"""Writing a file so that a crash or a full disk leaves the old one, or none, and never half of one."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gengap.errors import InputError

PARTIAL_SUFFIX = ".partial"
_BAD_PATH = {
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ENOTEMPTY, errno.ELOOP),
    *(errno.ENAMETOOLONG, errno.EINVAL, errno.EACCES, errno.EPERM, errno.EROFS),
}


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only once it is whole and on disk."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def is_machine_failure(error: OSError) -> bool:
    """Whether the system reported a failure that no other path would explain, such as a full disk or a lost drive."""
    return error.errno is not None and error.errno not in _BAD_PATH


@contextmanager
def refusing_bad_paths(path: object, way_out: str) -> Iterator[None]:
    """Turn an error that the choice of `path` explains, such as a folder without write access, into an InputError.

    A failure of the machine stays an OSError, and names `path`.
    """
    try:
        yield
    except OSError as error:
        if is_machine_failure(error):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise InputError(f"Cannot write {path}: {error.strerror or error}. {way_out}.") from error


def write_file(content: bytes, path: Path) -> Path:
    """Write a file that the user asked for, whole or not at all."""
    with refusing_bad_paths(path, "Choose a file that you can write to"), atomic_write(path) as file:
        file.write(content)
    return path
