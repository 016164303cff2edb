"""What a page is made of. Blocks hold plain text; each output format escapes it in its own way."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from matplotlib.axes import Axes

from gengap.plot.style import PANEL_WIDTH, Style

Tone = Literal["plain", "good", "bad", "neutral", "muted"]


@dataclass(frozen=True)
class Entry:
    """A table's entry: a value, and smaller lines of `detail` below it. The words must say whatever the tone does."""

    text: str
    detail: str = ""
    tone: Tone = "plain"

    def __str__(self) -> str:
        return " ".join([self.text, *self.detail.splitlines()])

    def above(self, *details: str) -> "Entry":
        """The same, with further lines of detail."""
        return replace(self, detail="\n".join(filter(None, [self.detail, *details])))


@dataclass(frozen=True)
class Table:
    """Rows of entries. The first `text_columns` hold words and are set to the left; `name` names the exported file."""

    name: str
    title: str
    columns: Sequence[Entry]
    rows: Sequence[Sequence[Entry]]
    caption: str = ""
    text_columns: int = 1


@dataclass(frozen=True)
class Panel:
    """One plot. `draw` may be called more than once, and gets an empty Axes each time. Sizes are in inches."""

    title: str
    draw: Callable[[Axes], object]
    height: float = 2.3
    width: float = PANEL_WIDTH


@dataclass(frozen=True)
class Figure:
    """Panels under one legend and caption: `columns` of them abreast in an export and on a desk, one on a phone."""

    name: str
    title: str
    panels: Sequence[Panel]
    caption: str = ""
    legend: Sequence[tuple[str, Style]] = ()
    columns: int = 3
    lead: str = ""  # A sentence that a page sets between the title and the panels.


@dataclass(frozen=True)
class Finding:
    """A sentence in bold, the evidence for it, and what to try."""

    headline: str
    evidence: str = ""
    tone: Tone = "plain"
    advice: str = ""


@dataclass(frozen=True)
class Note:
    """Something the reader must know before trusting the numbers."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text set as it was typed."""

    text: str


@dataclass(frozen=True)
class Fold:
    """Blocks that stay folded until the reader asks. The `caveat` is shown with the title."""

    title: str
    blocks: Sequence["Block"]
    tone: Tone = "plain"
    caveat: str = ""
    is_open: bool = False  # Whether it begins unfolded.


Block = str | Table | Figure | Finding | Note | Code | Fold  # A str is a paragraph.


@dataclass(frozen=True)
class Page:
    """A whole report. Its `body` opens with a finding and a figure, and keeps the detail in folds."""

    title: str
    subtitle: str
    body: Sequence[Block]
    footer: str = ""
    # The command that writes its figures and tables as files. A page with none carries a link to save each of them.
    export_command: str = ""

    def blocks(self) -> Iterator[Block]:
        """Every block in reading order, folded ones included."""
        return _unfolded(self.body)


def _unfolded(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, Fold):
            yield from _unfolded(block.blocks)
