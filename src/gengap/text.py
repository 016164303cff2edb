"""Text: the one place where users' bytes are decoded, and counts in words."""

import codecs
from json import detect_encoding


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("gengap.windows-1252", _as_windows_1252)


def decode(content: bytes) -> str:
    """The text in `content`: UTF-8 or UTF-16, with a byte-order mark or without.

    Any other byte is Windows-1252, as Excel writes. It has no say in how the rest is read, so "café" stays "café".
    """
    return content.decode(detect_encoding(content), "gengap.windows-1252")


def counted(count: int, noun: str) -> str:
    """`1 seed`, `3,000 seeds`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
