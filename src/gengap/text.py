"""The one place where users' bytes become text."""

from json import detect_encoding


def decode(content: bytes) -> str:
    """The text in `content`: UTF-8 or UTF-16, with a byte-order mark or without, else Windows-1252 as Excel writes."""
    from bs4 import UnicodeDammit  # Slow to import, and most programs read no text.

    return UnicodeDammit(content, user_encodings=[detect_encoding(content), "cp1252"]).unicode_markup or ""
