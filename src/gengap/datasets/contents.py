"""What every reader returns."""

from dataclasses import dataclass, field

from gengap.datasets.dataset import Part

# What people call each part, in the names of files, folders and arrays.
PART_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
}


@dataclass
class Contents:
    """Images and labels as they were found, not yet checked."""

    parts: dict[str, Part]  # "train", and "validation" and "test" where the source has them.
    notes: list[str] = field(default_factory=list)
    known_as: str | None = None  # The named dataset whose hashes the files have.
    columns: list[str] | None = None  # The names of a table's value columns, if it has a header.
