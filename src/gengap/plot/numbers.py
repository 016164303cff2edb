"""Numbers as a reader should see them: rounded alike everywhere, and never 0 where nothing was measured."""

import math

from gengap import text
from gengap.statistics import Estimate

NOT_MEASURED = "not measured"
percent, p_value = text.percent, text.p_value


def number(value: float | None, *, signed: bool = False) -> str:
    """`text.number` for a page, which has a real minus sign."""
    if value is None or math.isnan(value):
        return NOT_MEASURED
    return text.number(value, signed=signed).replace("-", "−").replace("inf", "∞")


def estimate_texts(estimate: Estimate, *, signed: bool = False) -> tuple[str, str]:
    """The value, and `[low, high]`; that is empty with one seed or an infinite mean."""
    # Digits that the interval makes meaningless are dropped: 0.000, and not 2.8e-5, inside ±0.02.
    is_wide = estimate.high - estimate.low > 0.005
    value, low, high = (0.0 if is_wide and abs(each) < 5e-4 else each for each in estimate[:3])
    has_interval = not (math.isnan(low) or math.isnan(high) or math.isinf(value))
    return number(value, signed=signed), f"[{number(low)}, {number(high)}]" if has_interval else ""


def capital(words: str) -> str:
    """`words` as the start of a sentence. `str.capitalize` would spoil DQN."""
    return words[:1].upper() + words[1:]


def listed(names: list[str], limit: int = 6) -> str:
    """`a, b and c`; semicolons where a name has a comma; past `limit`, the rest are counted."""
    shown = names if len(names) <= limit else [*names[: limit - 1], f"{len(names) - limit + 1:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    if any("," in name for name in names):
        return "; ".join(shown[:-1]) + "; and " + shown[-1]
    return ", ".join(shown[:-1]) + " and " + shown[-1]
