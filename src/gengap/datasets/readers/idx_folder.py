"""Finding the IDX files of one dataset, and knowing a published dataset by their hashes."""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gengap.datasets.catalogue import CATALOGUE
from gengap.datasets.readers.contents import PART_NAMES, Contents
from gengap.datasets.readers.idx import IDX_NAMES, IDX_TYPES, read_idx
from gengap.datasets.readers.streams import visible_entries
from gengap.errors import InputError

_FILE_NAME = re.compile(
    r"(?P<prefix>.*?)(?P<part>train|t10k|test)[-_.](?P<role>images|labels)[-_.]idx\d(?:[-_.][a-z]+)??(?:\.gz)?",
    re.IGNORECASE,
)
# In the order of IDX_NAMES.
ROLES = (("train", "images"), ("train", "labels"), ("test", "images"), ("test", "labels"))
SEARCH_DEPTH = 2  # From torchvision's ROOT down to ROOT/MNIST/raw.

FileSet = dict[tuple[str, str], list[Path]]  # For each of ROLES, the files that claim it.


@dataclass(frozen=True)
class IdxFile:
    path: Path
    array: np.ndarray
    sha256: str  # Of the decompressed bytes.

    @classmethod
    def read(cls, path: Path) -> "IdxFile":
        array = read_idx(path)
        code = next(code for code, dtype in IDX_TYPES.items() if np.dtype(dtype) == array.dtype)
        digest = hashlib.sha256(bytes([0, 0, code, array.ndim]) + np.array(array.shape, ">u4").tobytes())
        digest.update(array.data)
        return cls(path, array, digest.hexdigest())

    def published_in(self, position: int) -> str | None:
        """The named dataset that has this file as `IDX_NAMES[position]`, if there is one."""
        for name, published in CATALOGUE.items():
            if published.content_sha256 and published.content_sha256[position] == self.sha256:
                return name
        with self.path.open("rb") as file:
            stored = hashlib.file_digest(file, "sha256").hexdigest()
        return next((name for name, each in CATALOGUE.items() if each.download_sha256[position] == stored), None)


def file_sets(folder: Path) -> dict[str, FileSet]:
    """The IDX files directly in `folder`, by the start of their names (EMNIST keeps six datasets in one folder)."""
    sets: dict[str, FileSet] = defaultdict(lambda: defaultdict(list))
    for entry in visible_entries(folder, containing="idx"):
        if match := _FILE_NAME.fullmatch(entry.name):
            # Some unpackers put each file into a folder of the same name.
            paths = [path for path in visible_entries(entry) if path.is_file()] if entry.is_dir() else [entry]
            if paths:
                sets[match["prefix"].lower()][PART_NAMES[match["part"].lower()], match["role"].lower()] += paths
    return {prefix: dict(files) for prefix, files in sets.items()}


def find_idx_files(path: Path) -> FileSet | None:
    """The one dataset's files in or shortly below the folder `path`, or beside the file `path`. None if it has none."""
    if path.is_file():
        match = _FILE_NAME.fullmatch(path.name)
        return file_sets(path.parent)[match["prefix"].lower()] if match and not path.name.startswith(".") else None
    folders = [path]
    for depth in range(SEARCH_DEPTH + 1):
        found = [files for folder in folders for files in file_sets(folder).values()]
        if len(found) > 1:
            examples = ", ".join(str(files[max(files)][0]) for files in found[:6])
            raise InputError(f"{path} holds {len(found)} datasets. Give the path of one of these files: {examples}.")
        if found:
            return found[0]
        if depth < SEARCH_DEPTH:
            folders = [entry for folder in folders for entry in visible_entries(folder, only_folders=True)]
    return None


def read_idx_files(files: FileSet) -> Contents:
    """The training part, and the test part if there is one."""
    has_test = any(part == "test" for part, _ in files)
    read = []
    for role, usual_name in zip(ROLES if has_test else ROLES[:2], IDX_NAMES, strict=False):
        if role not in files:
            folder = next(iter(files.values()))[0].parent
            raise InputError(f"{folder} lacks the {' '.join(role)}. Add the file, with a name like {usual_name}.gz.")
        first, *copies = (IdxFile.read(path) for path in files[role])
        if other := next((copy for copy in copies if copy.sha256 != first.sha256), None):
            raise InputError(f"{first.path} and {other.path} hold different {' '.join(role)}. Remove the wrong one.")
        read.append(first)

    owners = [file.published_in(position) for position, file in enumerate(read)]
    known = {owner for owner in owners if owner}
    described = "; ".join(
        f"{file.path.name} is {f'from {owner}' if owner else 'from no named dataset'}"
        for file, owner in zip(read, owners, strict=True)
    )
    if len(known) > 1:
        raise InputError(
            f"{read[0].path.parent} mixes datasets that use the same file names: {described}. "
            "Keep each dataset in a folder of its own."
        )
    contents = Contents({"train": (read[0].array, read[1].array)})
    contents.notes.append(f"IDX files in {read[0].path.parent}: {', '.join(file.path.name for file in read)}.")
    if has_test:
        contents.parts["test"] = (read[2].array, read[3].array)
    if has_test and all(owners):
        contents.known_as = owners[0]
        contents.notes.append(f"All four have the SHA-256 of {owners[0]}.")
    elif known:
        contents.notes.append(f"This is only in part a named dataset: {described}.")
    return contents
