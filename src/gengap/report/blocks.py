"""What a page is made of. Blocks hold plain text; each output format escapes it in its own way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes

from gengap.report.style import LineStyle

Tone = Literal["plain", "good", "bad", "neutral", "muted"]

PANEL_WIDTH = 3.6  # Inches: the width of a phone, so that type is drawn there at about its real size.


@dataclass(frozen=True)
class Cell:
    """A table's cell: a value, and smaller lines of `detail` below it. The words must say whatever the tone does."""

    text: str
    detail: str = ""
    tone: Tone = "plain"

    def __str__(self) -> str:
        return " ".join([self.text, *self.detail.splitlines()])


@dataclass(frozen=True)
class Table:
    """Rows of cells. The first `text_columns` hold words and are set to the left; `name` names the exported file."""

    name: str
    title: str
    columns: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    text_columns: int = 1


@dataclass(frozen=True)
class Panel:
    """One plot. `draw` may be called more than once, and gets an empty Axes each time. Sizes are in inches."""

    title: str
    draw: Callable[[Axes], None]
    height: float = 2.6
    width: float = PANEL_WIDTH


@dataclass(frozen=True)
class Figure:
    """Panels under one legend and caption: `columns` of them abreast in an export and on a desk, one on a phone."""

    name: str
    title: str
    panels: Sequence[Panel]
    caption: str = ""
    legend: Sequence[tuple[str, LineStyle]] = ()
    columns: int = 3


@dataclass(frozen=True)
class Finding:
    """A sentence in bold, and the evidence for it."""

    headline: str
    evidence: str = ""
    tone: Tone = "plain"
    points: Sequence[str] = ()  # More evidence, a line each.


@dataclass(frozen=True)
class Findings:
    """A list of findings."""

    items: Sequence[Finding]


@dataclass(frozen=True)
class Tiles:
    """A few headline numbers, each under its label."""

    items: Sequence[tuple[str, Cell]]


@dataclass(frozen=True)
class Notice:
    """Something the reader must know before trusting the numbers."""

    text: str


@dataclass(frozen=True)
class Heading:
    """A heading inside a section."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text set as it was typed."""

    text: str


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader asks."""

    title: str
    blocks: Sequence["Block"]


Block = str | Table | Figure | Findings | Tiles | Notice | Heading | Code | Details  # A str is a paragraph.


@dataclass(frozen=True)
class Section:
    """Blocks under a heading, which is listed in the page's contents."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A whole report."""

    title: str
    subtitle: str
    sections: Sequence[Section]
    footer: str = ""

    def blocks(self) -> Iterator[Block]:
        """Every block in reading order, folded ones included."""
        for section in self.sections:
            yield from _unfolded(section.blocks)


def _unfolded(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Details):
            yield from _unfolded(block.blocks)
