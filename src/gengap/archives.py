"""Writing .npz files, and reading them without trusting their headers. Neither uses pickle."""

import lzma
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.files import atomic_write, refusing_bad_paths

# What zipfile, its decompressors and NumPy raise on damaged bytes. NumPy parses an array's header as Python source.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, tokenize.TokenError),
)


def write_npz(path: str | os.PathLike[str], what: str, arrays: dict[str, Any]) -> Path:
    """Write `arrays` to exactly `path`, whole or not at all. `what` names them in an error, such as "log"."""
    with refusing_bad_paths(path, f"Choose another path for the {what}"), atomic_write(path) as file:
        np.savez_compressed(file, **arrays)
    return Path(path)


def read_npz(
    path: str | os.PathLike[str], max_bytes: int, wanted: Callable[[str], bool] = lambda name: True
) -> dict[str, NDArray[Any]]:
    """The `wanted` arrays of an .npz file, by name. Together they may unpack to at most `max_bytes`."""
    if not Path(path).is_file():
        raise InputError(f"There is no file at {path}. Check the path.")
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            members = {name: member for name, member in members.items() if wanted(name)}
            if (size := sum(member.file_size for member in members.values())) > max_bytes:
                raise InputError(f"{path} unpacks to {size:,} bytes, but the limit is {max_bytes:,}. Store less in it.")
            return {name: _read_array(archive, member, f"{name} in {path}") for name, member in members.items()}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is not a whole .npz file ({error}). Copy it or save it again.") from error


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo, what: str) -> NDArray[Any]:
    with archive.open(member) as file:
        old = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise InputError(
                f"{what} holds Python objects, which only pickle can read, and gengap never loads a pickle. "
                "Save plain arrays of numbers or text, and leave out what is None."
            )
        claimed, held = math.prod(shape) * max(dtype.itemsize, 1), member.file_size - file.tell()
        if claimed != held:  # Bytes left unread would also leave the archive's checksum unchecked.
            amount = "less" if held < claimed else "more"
            raise InputError(f"{what} claims the shape {shape}, but holds {amount} than that. Save the file again.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
