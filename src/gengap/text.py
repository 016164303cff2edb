"""Text: the one place where users' bytes are decoded, and where numbers are written for a reader."""

import math

import charset_normalizer
import numpy as np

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


def number(value: float, *, signed: bool = False) -> str:
    """Three decimals below 1, and about three figures above. Only a billion or more has an exponent."""
    size = abs(value)
    if not math.isfinite(size):
        text = str(size)
    elif size >= 1e9:
        text = f"{size:.1e}".replace("e+0", "e").replace("e+", "e")
    elif size < 1e-6:
        return "0.000"
    elif size < 5e-4:  # Three decimals would show nothing.
        text = plain(float(f"{size:.1g}"))
    else:
        text = f"{size:,.{3 if size < 1.0005 else 2 if size < 10 else 1 if size < 100 else 0}f}"
    return f"-{text}" if value < 0 else f"+{text}" if signed else text


def numbers_apart(first: float, second: float) -> tuple[str, str]:
    """Both as `number` writes them, or with more decimals if two different values would then look equal."""
    texts = number(first), number(second)
    if texts[0] != texts[1]:
        return texts
    longer = ((f"{first:,.{decimals}f}", f"{second:,.{decimals}f}") for decimals in range(1, 10))
    return next((pair for pair in longer if pair[0] != pair[1] and len(pair[0]) > len(texts[0])), texts)


def plain(value: float) -> str:
    """All the digits of a setting, with no exponent: `0.00003`."""
    return np.format_float_positional(value, trim="-")


def percent(share: float) -> str:
    """`75%`. Only none and all are written as 0% and 100%."""
    return "under 1%" if 1e-9 < share < 0.01 else "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:z.0%}"


def p_value(p: float) -> str:
    """`p = 0.03` or `p < 0.001`."""
    if math.isnan(p):
        return "no test"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"
