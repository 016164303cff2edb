"""Folders of image files: CLASS/*.png, or train/CLASS/*.png beside test/CLASS/*.png."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from gengap.datasets.labels import label_name
from gengap.datasets.readers.contents import PART_NAMES, Contents
from gengap.datasets.readers.images import decode_images
from gengap.datasets.readers.streams import visible_entries
from gengap.errors import InputError

SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm"}
MAX_DEPTH = 4  # Of folders inside a class's folder; it also ends a loop of links.
LAYOUT = "Put the images in a folder for each class: CLASS/*.png, or train/CLASS/*.png and test/CLASS/*.png."


def read_image_folder(root: Path, wanted: Collection[str] | None = None) -> Contents | None:
    """The images below `root`, labelled by their folders' names; only the `wanted` classes. None if it has none."""
    skipped: list[Path] = []
    files: dict[str, list[tuple[Path, str]]] = {}
    empty = []
    for part, part_folder in _part_folders(root, skipped).items():
        files[part] = []
        for entry in visible_entries(part_folder):
            label = label_name(entry.name)
            if not entry.is_dir() or (wanted is not None and label not in wanted):
                skipped.append(entry)
            elif paths := _image_files(entry, skipped):
                files[part] += [(path, label) for path in paths]
            else:
                empty.append(entry)
    if not any(files.values()):
        return None
    if empty:  # Passing over a class would move every later class to another state.
        raise InputError(f"{empty[0]} holds no images. Add some, remove it, or name the classes with classes=[...].")
    if bare := next((part for part, found in files.items() if not found), None):
        raise InputError(f"The {bare} part of {root} has no class folders. {LAYOUT}")
    if wanted is None and len(files) == 1:
        _refuse_second_level(files["train"], root)

    notes = [f"Image files in a folder for each class: {', '.join(f'{len(files[p]):,} {p}' for p in files)}."]
    if skipped:
        examples = ", ".join(str(path.relative_to(root)) for path in skipped[:3])
        notes.append(f"Other files and folders passed over: {len(skipped):,}, such as {examples}.")
    images = decode_images([(str(path), path) for found in files.values() for path, _ in found], notes)
    pieces = np.split(images, np.cumsum([len(found) for found in files.values()])[:-1])
    labels = [[label for _, label in found] for found in files.values()]
    return Contents(dict(zip(files, zip(pieces, labels, strict=True), strict=True)), notes)


def _refuse_second_level(files: list[tuple[Path, str]], root: Path) -> None:
    """training_set/CLASS/ beside test_set/CLASS/ must not pass for two classes, nor CLASS/test/ for training images."""
    labels_below: dict[str, set[str]] = {}
    for path, label in files:
        labels_below.setdefault(path.parent.name, set()).add(label)
    shared = [name for name, labels in labels_below.items() if len(labels) > 1]
    if len(shared) > 1:
        first, second, *_ = sorted(labels_below[shared[0]])
        raise InputError(
            f"In {root}, folders such as {first!r} and {second!r} hold folders of the same names, such as "
            f"{shared[0]!r} and {shared[1]!r}, so either level could be the classes. {LAYOUT} Or give one part's "
            "folder with the other's as test_path, or name the outer folders with classes=[...] to pool what they hold."
        )


def _part_folders(root: Path, skipped: list[Path]) -> dict[str, Path]:
    """The folder of each part. Without a train/ that holds folders, `root` is the one part."""
    folders = visible_entries(root, only_folders=True)
    if len(folders) == 1 and visible_entries(folders[0], only_folders=True) and len(root.parts) < 64:
        return _part_folders(folders[0], skipped)  # An archive that unpacked into a folder of its own.
    parts: dict[str, Path] = {}
    for folder in folders:
        part = PART_NAMES.get(folder.name.lower())
        if part and parts.setdefault(part, folder) != folder:
            raise InputError(f"Both {parts[part]} and {folder} could be the {part} part. Keep one.")
    if "train" not in parts:
        if nested := next((part for part in parts.values() if visible_entries(part, only_folders=True)), None):
            raise InputError(f"{nested} has no train folder beside it. {LAYOUT}")
        return {"train": root}
    if not visible_entries(parts["train"], only_folders=True):
        if "test" in parts:
            raise InputError(f"{parts['train']} has no class folders. {LAYOUT}")
        return {"train": root}  # Pictures of trains.
    skipped += [entry for entry in visible_entries(root) if entry not in parts.values()]
    return parts


def _image_files(folder: Path, skipped: list[Path], depth: int = 0) -> list[Path]:
    found = []
    for entry in visible_entries(folder):
        if entry.suffix.lower() in SUFFIXES:
            found.append(entry)
        elif depth < MAX_DEPTH and entry.is_dir():
            found += _image_files(entry, skipped, depth + 1)
        else:
            skipped.append(entry)
    return found
