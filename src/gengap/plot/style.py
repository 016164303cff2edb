"""The look that every figure shares, and how a user's text gets into one."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

PANEL_WIDTH = 3.6  # Inches: the width of a phone, so that type is drawn there at about its real size.

INK = "#1c2430"
MUTED = "#66707d"
FAINT = "#e4e7eb"

# Okabe and Ito's palette, less its yellow, which is lost on white.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
HELD_OUT = "#9430d6"  # On a map, where orange is kept for mistakes.
_COLOURS = (BLUE, VERMILION, GREEN, PINK, ORANGE, SKY, "#000000")
_DASHES = ((), (4.0, 1.6), (1.0, 1.4), (5.0, 1.4, 1.0, 1.4))
_MARKERS = ("o", "s", "D", "v", "P")
N_COLOURS = len(_COLOURS)
_JOINERS = "\u200c\u200d"  # Persian and Indic spelling needs them, though Python calls them unprintable.

_RC: dict[str, Any] = {
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "grid.color": FAINT,
    "grid.linewidth": 0.7,
    "legend.frameon": False,
    "svg.hashsalt": "gengap",  # The same results give the same bytes.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
}


@dataclass(frozen=True)
class Style:
    """A colour, a dash pattern (in line widths) and a marker: any one of them tells neighbouring lines apart."""

    colour: str
    dashes: tuple[float, ...] = ()
    marker: str = ""

    def keywords(self) -> dict[str, Any]:
        """The style as arguments of `Axes.plot`."""
        return {
            "color": self.colour,
            "linestyle": (0, self.dashes) if self.dashes else "-",
            "marker": self.marker,
            "markersize": 3.4,
            "linewidth": 1.5,
        }


REFERENCE = Style(MUTED, (2.0, 2.0))


def patch(colour: str) -> Style:
    """A square with no line, for the legend of bars or of colours."""
    return Style(colour, (0.0, 1.0), "s")


def line_style(index: int) -> Style:
    """The style of the `index`-th line. The three cycles have coprime lengths, so 140 lines all differ."""
    return Style(_COLOURS[index % len(_COLOURS)], _DASHES[index % len(_DASHES)], _MARKERS[index % len(_MARKERS)])


@contextmanager
def house_style() -> Iterator[None]:
    """Draw in our style, whatever the user's matplotlibrc says, and leave theirs as it was."""
    with matplotlib.style.context(["default", _RC]), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes; the page's tables and legends still spell it.
        warnings.filterwarnings("ignore", message="Glyph .* missing from font")
        warnings.filterwarnings("ignore", message="Matplotlib currently does not support")
        yield


def axes_or_new(ax: Axes | None) -> Axes:
    """`ax`, or the axes of a new figure that `pyplot.show` will show."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only here, since it picks a backend.

    return pyplot.subplots(layout="constrained")[1]


def add_legend(target: Any, styles: Mapping[str, Style], **options: Any) -> None:
    """A legend on axes or on a figure, whose labels are printed as they are."""
    handles = [Line2D([], [], **style.keywords()) for style in styles.values()]
    # Older Matplotlib drops a label that starts with an underscore, so the words go in afterwards.
    legend = target.legend(handles, ["-"] * len(styles), **{"fontsize": 8, "frameon": False} | options)
    for text, label in zip(legend.get_texts(), styles, strict=True):
        text.set(text=label, parse_math=False)


def printable(text: object) -> str:
    """`text` on one line, with no control character to break an SVG file or steer a terminal."""
    return "".join(c if c.isprintable() or c in _JOINERS else " " if c.isspace() else "\ufffd" for c in str(text))


def wrapped(text: object, width: int, lines: int = 2) -> str:
    """`text` as a label of at most `lines` lines. A longer one loses its middle, since names differ at their ends."""
    # A long setting breaks after its "=". Inside the number, learning_rate=0.0005 would read as learning_rate=0.
    words = [word.replace("=", "= ", 1) if len(word) > width else word for word in printable(text).split()]
    parts = textwrap.wrap(" ".join(words), width, break_on_hyphens=False)
    if len(parts) > lines:
        head = [*parts[: lines - 2], parts[lines - 2] + "…"] if lines > 1 else []
        parts = [*head, "…" + printable(text).strip()[-(width - 1) :]]
    return "\n".join(parts)


def plain_ticks() -> FuncFormatter:
    """Tick labels such as 0.01, 250 and 10k. Matplotlib's own for log axes are written in mathtext, which is off."""

    def label(value: float, _position: object) -> str:
        text = f"{value / 1000:g}k" if 1000 <= abs(value) < 1e6 and value % 100 == 0 else f"{round(value, 12) + 0:g}"
        return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")

    return FuncFormatter(label)
