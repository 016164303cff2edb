"""Opening data files whatever their compression, and listing folders, with errors that say what is wrong."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from gengap.datasets.limits import MAX_BYTES
from gengap.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
BLOCK_BYTES = 2**22


@contextmanager
def open_data(path: Path) -> Iterator[IO[bytes]]:
    """The file's decompressed bytes. Gzip is known by its first bytes: browsers unpack a file and keep its name."""
    try:
        with path.open("rb") as raw:
            compressed = raw.read(2) == GZIP_MAGIC
            raw.seek(0)
            with cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if compressed else raw as file:
                _refuse_non_data(path, file.read(512))
                file.seek(0)
                yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is cut off or damaged ({error}). Download or copy it again.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror or error}). Check the path and its rights.") from None


def read_up_to(file: IO[bytes], limit: int) -> bytearray:
    """At most `limit` bytes. Memory grows with what the file holds, not with what its header claims."""
    content = bytearray()
    while len(content) < limit and (block := file.read(min(BLOCK_BYTES, limit - len(content)))):
        content += block
    return content


def read_whole(path: Path) -> bytes:
    """The file's decompressed bytes, if they are within the limit."""
    with open_data(path) as file:
        too_large = path.stat().st_size > MAX_BYTES
        if too_large or len(content := read_up_to(file, MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{path} is past the limit of {MAX_BYTES / 2**30:g} GiB. Use a subset, or an .npz.")
    return bytes(content)


def _refuse_non_data(path: Path, start: bytes) -> None:
    if not start:
        raise InputError(f"{path} is empty. Download or copy it again.")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith((b"<!doctype", b"<html", b"<head", b"<?xml", b"<!--")):
        raise InputError(f"{path} is a web page (HTML or XML), as a failed download leaves. Download the data again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")


def visible_entries(folder: Path, *, only_folders: bool = False, containing: str = "") -> list[Path]:
    """What `folder` holds, in order, without the hidden files and folders that systems and notebooks leave."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if not only_folders or entry.is_dir()]
    except OSError as error:
        raise InputError(f"{folder} cannot be read ({error.strerror}). Check the path and its rights.") from None
    return [folder / name for name in sorted(names) if containing in name.lower() and not is_hidden(name)]


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in ("__MACOSX", "__pycache__", "@eaDir")
