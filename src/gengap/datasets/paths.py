"""Telling which form a path has, by what it holds rather than by its name."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gengap.datasets.arrays import HOW_TO_SAVE, pickle_refusal, read_archive
from gengap.datasets.contents import PART_NAMES, Contents
from gengap.datasets.csv_columns import read_csv
from gengap.datasets.idx import IDX_NAMES, is_idx
from gengap.datasets.idx_folder import find_idx_files, read_idx_files
from gengap.datasets.labels import label_name
from gengap.datasets.streams import is_hidden, open_data, visible_entries
from gengap.errors import InputError

_TABLE_NAME = re.compile(r".*\.[ct]sv(?:\.gz)?", re.IGNORECASE)
_DATA_NAME = re.compile(r".*\.(?:[ct]sv|npz)(?:\.gz)?", re.IGNORECASE)


def read_path(path: Path, test_path: Path | None, csv_options: dict[str, Any], classes: object) -> Contents:
    """What a file or folder holds, with `test_path` as its test part if that is given."""
    contents = _read_one(path, csv_options, classes)
    if test_path is not None:
        test = _read_one(test_path, csv_options, classes)
        if len(contents.parts) > 1 or len(test.parts) > 1:
            whole = path if len(contents.parts) > 1 else test_path
            raise InputError(f"test_path is given, but {whole} is split into parts already. Leave test_path out.")
        _add_part(contents, "test", test, test_path)
    return contents


def stamps_of(path: Path) -> Iterator[tuple[str, int, int]]:
    """The name, size and time of last change (in nanoseconds) of each file that reading `path` could touch."""
    idx_files = find_idx_files(path) if path.is_dir() or path.is_file() else None
    roots = [file for files in idx_files.values() for file in files] if idx_files else [path]
    waiting = [os.path.abspath(root) for root in roots]
    while waiting:
        name = waiting.pop()
        try:
            status = os.stat(name)
            if stat.S_ISDIR(status.st_mode):
                waiting += [os.path.join(name, entry) for entry in os.listdir(name) if not is_hidden(entry)]
        except OSError:
            continue  # The reader reports it, if it matters.
        yield name, status.st_size, max(status.st_mtime_ns, status.st_ctime_ns)


def _read_one(path: Path, csv_options: dict[str, Any], classes: object) -> Contents:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path; a relative one starts at {Path.cwd()}.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the data to a file first.")
    if idx_files := find_idx_files(path):
        contents = read_idx_files(idx_files)
    elif path.is_dir():
        from gengap.datasets.image_folder import read_image_folder

        wanted = {label_name(label) for label in classes} if isinstance(classes, list | tuple) and classes else None
        found = read_image_folder(path, wanted) or (read_image_folder(path) if wanted else None)
        if found is None:
            return _read_loose_files(path, csv_options)
        contents = found
    else:
        with open_data(path) as file:
            start = file.read(8)
        if not start.startswith(b"PK\x03\x04"):
            _refuse_other_formats(path, start)
            return read_csv(path, **csv_options)
        contents = read_archive(path)
    if csv_options:
        raise InputError(f"{next(iter(csv_options))} is an option for CSV files, but {path} is none. Leave it out.")
    return contents


def _read_loose_files(folder: Path, csv_options: dict[str, Any]) -> Contents:
    """A folder with one data file, or with a table for each part, such as mnist_train.csv and mnist_test.csv."""
    files = [entry for entry in visible_entries(folder) if _DATA_NAME.fullmatch(entry.name) and entry.is_file()]
    if len(files) == 1:
        return _read_one(files[0], csv_options, None)
    parts = {_part_in_name(file.name): file for file in files if _TABLE_NAME.fullmatch(file.name)}
    if len(parts) == len(files) and "train" in parts and "" not in parts:
        contents = read_csv(parts.pop("train"), **csv_options)
        for part, file in parts.items():
            _add_part(contents, part, read_csv(file, **csv_options), file)
        return contents
    if files:
        names = ", ".join(file.name for file in files[:6])
        raise InputError(f"{folder} holds several data files ({names}). Give the path of one, and test_path if needed.")
    raise InputError(
        f"{folder} holds no dataset. Give a folder with IDX files ({IDX_NAMES[0]} and its kin), with a folder of "
        "images for each class (CLASS/*.png), or with train.csv and test.csv; or give a .csv or .npz file."
    )


def _part_in_name(name: str) -> str:
    parts = {PART_NAMES[word] for word in re.split(r"[^a-z0-9]+", name.lower()) if word in PART_NAMES}
    return parts.pop() if len(parts) == 1 else ""


def _add_part(contents: Contents, part: str, other: Contents, path: Path) -> None:
    if contents.columns and other.columns:
        for ours, theirs in zip(contents.columns, other.columns, strict=False):
            if ours != theirs:
                raise InputError(
                    f"{path} has the column {theirs!r} where the training table has {ours!r}. "
                    "Give both the same columns in the same order."
                )
    contents.parts[part] = other.parts["train"]
    contents.notes += other.notes


def _refuse_other_formats(path: Path, start: bytes) -> None:
    if start[:1] == b"\x80" or path.name.lower().removesuffix(".gz").endswith((".pkl", ".pickle")):
        raise pickle_refusal(path)
    if start.startswith(b"\x93NUMPY"):
        raise InputError(f"{path} is a single array, but a dataset has images and labels. Use {HOW_TO_SAVE}.")
    if is_idx(start):
        raise InputError(
            f"{path} is an IDX file whose name does not say which part it is. Name the files "
            f"{', '.join(IDX_NAMES)}, and give their folder."
        )
