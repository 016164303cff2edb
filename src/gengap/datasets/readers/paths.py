"""Telling which form a path has, by what it holds rather than by its name."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gengap.datasets.labels import label_name
from gengap.datasets.readers.arrays import HOW_TO_SAVE, pickle_refusal, read_archive
from gengap.datasets.readers.contents import Contents, part_in_name
from gengap.datasets.readers.csv_images import read_csv
from gengap.datasets.readers.idx import IDX_NAMES, is_idx
from gengap.datasets.readers.idx_folder import SEARCH_DEPTH, find_idx_files, read_idx_files
from gengap.datasets.readers.image_folder import read_image_folder
from gengap.datasets.readers.parquet import find_shards, read_parquet
from gengap.datasets.readers.streams import is_hidden, open_data, visible_entries
from gengap.errors import InputError

_DATA_NAME = re.compile(r".*\.(?:[ct]sv|npz)(?:\.gz)?", re.IGNORECASE)


def read_path(path: Path, test_path: Path | None, options: dict[str, Any], classes: object) -> Contents:
    """What a file or folder holds, with `test_path` as its test part if that is given. `options` are for tables."""
    contents = _read_one(path, options, classes)
    if test_path is not None:
        test = _read_one(test_path, options, classes, contents)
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


def _read_one(path: Path, options: dict[str, Any], classes: object, training: Contents | None = None) -> Contents:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the path; a relative one starts at {Path.cwd()}.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the data to a file first.")
    options = dict(options)
    if idx_files := find_idx_files(path):
        contents = _upright(read_idx_files(idx_files), idx_files["train", "images"][0])
    elif path.is_file():
        with open_data(path) as file:
            start = file.read(8)
        if start.startswith(b"PAR1"):
            contents = read_parquet({"train": [path]}, options.pop("label_column", None))
        elif start.startswith(b"PK\x03\x04"):
            contents = read_archive(path)
        else:
            _refuse_other_formats(path, start)
            return _upright(read_csv(path, training, **options), path)
    elif shards := find_shards(path, _parquet_files(path)):
        contents = read_parquet(shards, options.pop("label_column", None))
    else:
        wanted = {label_name(label) for label in classes} if isinstance(classes, list | tuple) and classes else None
        found = read_image_folder(path, wanted) or (read_image_folder(path) if wanted else None)
        if found is None:
            return _read_loose_files(path, options, training)
        contents = found
    if options:
        raise InputError(f"{next(iter(options))} is an option for CSV files, but {path} is none. Leave it out.")
    return contents


def _parquet_files(folder: Path) -> list[Path]:
    found = (path for depth in range(SEARCH_DEPTH + 1) for path in folder.glob("*/" * depth + "*.parquet"))
    return sorted(path for path in found if not any(map(is_hidden, path.relative_to(folder).parts)))


def _upright(contents: Contents, path: Path) -> Contents:
    """EMNIST's files, and the CSV copies made of them, hold each image column by column."""
    if path.name.lower().startswith("emnist") and all(x[0].size == 28 * 28 for x, _ in contents.parts.values()):
        contents.parts = {part: (x.reshape(-1, 28, 28).swapaxes(1, 2), y) for part, (x, y) in contents.parts.items()}
        contents.notes.append(f"{path.name}: EMNIST is stored transposed, so its images are turned upright.")
    return contents


def _read_loose_files(folder: Path, options: dict[str, Any], training: Contents | None) -> Contents:
    """A folder with one data file, or with a table for each part, such as mnist_train.csv and mnist_test.csv."""
    files = [entry for entry in visible_entries(folder) if _DATA_NAME.fullmatch(entry.name) and entry.is_file()]
    if len(files) == 1:
        return _read_one(files[0], options, None, training)
    parts = {part_in_name(file.name): file for file in files if ".npz" not in file.name.lower()}
    if len(parts) == len(files) and "train" in parts and "" not in parts:
        contents = _read_one(parts.pop("train"), options, None)
        for part, file in parts.items():
            _add_part(contents, part, _read_one(file, options, None, contents), file)
        return contents
    if files:
        names = ", ".join(file.name for file in files[:6])
        raise InputError(f"{folder} holds several data files ({names}). Give the path of one, and test_path if needed.")
    raise InputError(
        f"{folder} holds no dataset. Give a folder with IDX files ({IDX_NAMES[0]} and its kin), with a folder of "
        "images for each class (CLASS/*.png), with Parquet files of images, or with train.csv and test.csv; or give "
        "a .csv or .npz file."
    )


def _add_part(contents: Contents, part: str, other: Contents, path: Path) -> None:
    for ours, theirs in zip(contents.columns, other.columns, strict=False):
        if ours != theirs and None not in (ours, theirs):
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
