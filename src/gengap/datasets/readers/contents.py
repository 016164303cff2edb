"""What every reader returns, and what people call the pieces of a dataset."""

import re
from dataclasses import dataclass, field
from typing import Any

PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}
LABEL_NAMES = {"label", "labels", "class", "classes", "target", "targets", "category", "digit", "class_id", "label_id"}


class Doubt(str):
    """A note on something that could make a gap false. Results repeat these, and not the other notes."""


@dataclass
class Contents:
    """Images and labels as they were found, not yet checked."""

    parts: dict[str, tuple[Any, Any]]  # "train", and "validation" and "test" where the source has them.
    notes: list[str] = field(default_factory=list)
    known_as: str | None = None  # The named dataset whose hashes the files have.
    columns: list[str | None] = field(default_factory=list)  # The names of a table's value columns.
    classes: list[str] = field(default_factory=list)  # The labels in their order, where the source gives one.


def part_in_name(name: str) -> str:
    """The one part that a name such as "mnist_test.csv" mentions, or ""."""
    parts = {PART_NAMES[word] for word in re.split(r"[^a-z0-9]+", name.lower()) if word in PART_NAMES}
    return parts.pop() if len(parts) == 1 else ""
