"""Image datasets as Hugging Face saves them: Parquet files with a column of encoded images and one of labels."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gengap.datasets.labels import label_name
from gengap.datasets.readers.contents import LABEL_NAMES, Contents, part_in_name
from gengap.datasets.readers.images import decode_images
from gengap.errors import InputError

_SHARD_NUMBER = re.compile(r"-[0-9]+-of-([0-9]+)")


def find_shards(folder: Path, files: list[Path]) -> dict[str, list[Path]]:
    """Those of the Parquet `files` below `folder` that hold images, by the part that their paths name."""
    shards: dict[str, list[Path]] = {}
    for path in files:
        with _opened(path) as file:
            if _image_columns(file.schema_arrow):
                shards.setdefault(part_in_name(str(path.relative_to(folder))), []).append(path)
    for first, *others in shards.values():
        if other := next((path for path in others if path.parent != first.parent), None):
            raise InputError(f"{folder} holds several datasets, such as {first} and {other}. Give one's folder.")
        if (number := _SHARD_NUMBER.search(first.name)) and int(number[1]) != len(others) + 1:
            raise InputError(
                f"{first} is one of {int(number[1])} shards, but its part has {len(others) + 1} there. "
                "Download those that are missing, remove those of other datasets, or give one file."
            )
    if set(shards) == {""}:
        return {"train": shards[""]}
    if "" in shards or (shards and "train" not in shards):
        stray = shards.get("", next(iter(shards.values())))[0]
        raise InputError(
            f"{stray} is not one of a train part with a test or validation part. Move it, or give it alone."
        )
    return shards


def read_parquet(shards: dict[str, list[Path]], label_column: object = None) -> Contents:
    """The images and labels in each part's files."""
    contents = Contents({})
    encoded: list[tuple[str, Path | bytes]] = []
    labels: dict[str, list[Any]] = {part: [] for part in shards}
    for part, path in [(name, each) for name, paths in shards.items() for each in paths]:
        with _opened(path) as file:
            image, label, names = _columns(file.schema_arrow, label_column, path)
            table = file.read([image, label])
            found = table[label].to_pylist()
            for row, (entry, value) in enumerate(zip(table[image].to_pylist(), found, strict=True)):
                if not entry or value is None or value == -1 or (names and value not in range(len(names))):
                    raise InputError(
                        f"Row {row} of {path} (counting from 0) has no image or no label: its label is {value!r}. "
                        "If this part is published without labels, give the training files alone."
                    )
                encoded.append((f"Row {row} of {path}", entry["bytes"] or path.parent / entry["path"]))
        labels[part] += [names[value] for value in found] if names else found
        contents.classes += names
        contents.notes.append(f"{path.name}: {len(found):,} {part} images in {image!r}, with labels in {label!r}.")
    images = decode_images(encoded, contents.notes)
    pieces = np.split(images, np.cumsum([len(found) for found in labels.values()])[:-1])
    contents.parts = dict(zip(labels, zip(pieces, labels.values(), strict=True), strict=True))
    return contents


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(path) as file:
            yield file
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is cut off, damaged or no Parquet file ({error}). Download it again.") from None


def _image_columns(schema: pa.Schema) -> list[str]:
    structs = [column for column in schema if pa.types.is_struct(column.type)]
    return [column.name for column in structs if {member.name for member in column.type} == {"bytes", "path"}]


def _columns(schema: pa.Schema, label_column: object, path: Path) -> tuple[str, str, list[str]]:
    """The column of images, that of labels, and the name of each label's number if the file has them."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    names = {key: each["names"] for key, each in features.items() if isinstance(each, dict) and "names" in each}
    images = _image_columns(schema)
    if len(images) != 1:
        raise InputError(
            f"{path} has the columns {schema.names[:12]}, but a Parquet file needs exactly one of images, with bytes "
            "and path, as Hugging Face saves them. Save any other table as CSV."
        )
    wanted = LABEL_NAMES if label_column is None else {str(label_column).casefold()}
    labels = [name for name in schema.names if name.casefold() in wanted] or ([] if label_column else list(names))
    if len(labels) != 1:
        raise InputError(f"{path} has the columns {schema.names[:12]}. Name the one with labels with label_column=.")
    classes = [label_name(name) for name in names.get(labels[0], [])]
    # Two of ImageNet's classes are called "crane". Numbers keep them apart.
    return images[0], labels[0], classes if len(set(classes)) == len(classes) else []
