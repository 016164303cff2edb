"""Text: the one place where users' bytes are decoded, and counts in words."""

import math

import charset_normalizer

from gengap.errors import InputError


def decode(content: bytes, what: object) -> str:
    """The text in `content`: UTF-8, UTF-16 with a byte-order mark, or Windows-1252 as Excel writes it.

    `what` names the content in the error, if it is none of these.
    """
    # Maps and tables of numbers do not look like any language, and ranking them as prose garbles valid UTF-8.
    # A sample of one character leaves nothing to rank, so the first encoding that fits the whole content is taken.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"{what} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, save it as UTF-8.")
    return str(match)


def counted(count: int, noun: str) -> str:
    """`1 seed`, `3,000 seeds`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
