"""Numbers as a reader should see them: rounded alike everywhere, and never 0 where nothing was measured."""

import math

from gengap.statistics import Estimate

NOT_MEASURED = "not measured"


def number(value: float | None, *, signed: bool = False) -> str:
    """Three decimals below 1, and about three figures above."""
    if value is None or math.isnan(value):
        return NOT_MEASURED
    size = abs(value)
    if math.isinf(size):
        text = "∞"
    elif size >= 1e5 or 1e-12 < size < 5e-4:  # Smaller still is the rounding of a difference that is really 0.
        mantissa, exponent = f"{size:.1e}".split("e")
        text = f"{mantissa}e{int(exponent)}".replace("-", "−")
    else:
        text = f"{size:,.{3 if size < 1.0005 else 2 if size < 10 else 1 if size < 100 else 0}f}"
    if size <= 1e-12:
        return text
    return f"−{text}" if value < 0 else f"+{text}" if signed else text


def estimate_texts(estimate: Estimate, *, signed: bool = False) -> tuple[str, str]:
    """The value, and `[low, high]`; that is empty with one seed or an infinite mean."""
    # Digits that the interval makes meaningless are dropped: 0.000, and not 2.8e-5, inside ±0.02.
    is_wide = estimate.high - estimate.low > 0.005
    value, low, high = (0.0 if is_wide and abs(each) < 5e-4 else each for each in estimate[:3])
    has_interval = not (math.isnan(low) or math.isnan(high) or math.isinf(value))
    return number(value, signed=signed), f"[{number(low)}, {number(high)}]" if has_interval else ""


def percent(share: float) -> str:
    """`75%`. Only none and all are written as 0% and 100%."""
    return "under 1%" if 1e-9 < share < 0.01 else "over 99%" if 0.99 < share < 1 - 1e-9 else f"{share:z.0%}"


def p_value(p: float) -> str:
    """`p = 0.03` or `p < 0.001`."""
    if math.isnan(p):
        return "no test"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def capital(text: str) -> str:
    """`text` as the start of a sentence. `str.capitalize` would spoil DQN."""
    return text[:1].upper() + text[1:]


def listed(names: list[str], limit: int = 6) -> str:
    """`a, b and c`; semicolons where a name has a comma; past `limit`, the rest are counted."""
    shown = names if len(names) <= limit else [*names[: limit - 1], f"{len(names) - limit + 1:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    if any("," in name for name in names):
        return "; ".join(shown[:-1]) + "; and " + shown[-1]
    return ", ".join(shown[:-1]) + " and " + shown[-1]
