"""The one place where users' bytes become text."""


def decode(content: bytes) -> str:
    """The text in `content`: as its byte-order mark says, else UTF-8, else Windows-1252, which Excel writes."""
    from bs4 import UnicodeDammit  # Slow to import, and most programs read no text.

    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
