"""Numbers as a reader should see them: rounded alike everywhere, and never 0 where nothing was measured."""

import math
from typing import TYPE_CHECKING

from gengap.report.blocks import Cell, Tone

if TYPE_CHECKING:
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


def interval(estimate: "Estimate") -> str:
    """`[low, high]`, or nothing where there is no interval, as with one seed or an infinite mean."""
    if math.isnan(estimate.low) or math.isnan(estimate.high) or math.isinf(estimate.value):
        return ""
    return f"[{number(_resolved(estimate.low, estimate))}, {number(_resolved(estimate.high, estimate))}]"


def _resolved(value: float, estimate: "Estimate") -> float:
    """`value` without the digits that its interval makes meaningless: 0.000, and not 2.8e-5, inside ±0.02."""
    return round(value, 3) if abs(value) < 5e-4 and estimate.high - estimate.low > 0.005 else value


def estimate_cell(estimate: "Estimate | None", *, signed: bool = False, tone: Tone = "plain") -> Cell:
    """A value over its interval. `str` of the cell gives both on one line."""
    if estimate is None or math.isnan(estimate.value):
        return Cell(NOT_MEASURED, tone="muted")
    return Cell(number(_resolved(estimate.value, estimate), signed=signed), interval(estimate), tone)


def number_cell(value: float | None, *, signed: bool = False) -> Cell:
    """A value that has no interval."""
    text = number(value, signed=signed)
    return Cell(text, tone="muted" if text == NOT_MEASURED else "plain")


def p_value(p: float) -> str:
    """`p = 0.03` or `p < 0.001`."""
    if math.isnan(p):
        return "no test"
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def counted(count: int, noun: str) -> str:
    """`1 seed`, `30 seeds`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: list[str], limit: int = 6) -> str:
    """`a, b and c`; semicolons where a name has a comma; past `limit`, the rest are counted."""
    shown = names if len(names) <= limit else [*names[: limit - 1], f"{len(names) - limit + 1:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    if any("," in name for name in names):
        return "; ".join(shown[:-1]) + "; and " + shown[-1]
    return ", ".join(shown[:-1]) + " and " + shown[-1]
