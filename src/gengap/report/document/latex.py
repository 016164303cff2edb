"""Tables and captions as LaTeX. They need the packages booktabs and graphicx."""

import re
import textwrap
from collections.abc import Sequence
from itertools import product

from gengap.plot.style import printable
from gengap.report.document.blocks import Entry, Figure, Table

Row = Sequence[list[str]]  # The lines of each entry.

_LINES_A_PAGE = 40  # Of small type, less what the caption takes.
_CHARACTERS_A_LINE = 73  # Of small type, across an article's page.
_WIDEST_ENTRY = 24
_ESCAPES = str.maketrans(
    {
        **{special: f"\\{special}" for special in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's closing \\, LaTeX would read these two as its options.
        "[": "{[}",
        "*": "{*}",
        "−": "$-$",
        "∞": r"$\infty$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "≤": r"$\le$",
        "≥": r"$\ge$",
        "→": r"$\to$",
        "²": "$^2$",
        "†": r"\dag{}",
        "‡": r"\ddag{}",
        "ε": r"$\varepsilon$",
        "γ": r"$\gamma$",
        "·": r"$\cdot$",
        "…": r"\dots{}",
        "–": "--",
        "—": "---",
        "\ufffd": "?",
    }
)
_LIGATURES = re.compile(r"-(?=-)|[?!`](?=`)|'(?=')|,(?=,)")  # LaTeX would set each pair as one other character.


def escape(text: object) -> str:
    """`text` as LaTeX that prints it."""
    return _LIGATURES.sub(r"\g<0>\0", printable(text)).translate(_ESCAPES).replace("\0", "{}")


def table_source(table: Table, label: str) -> str:
    """A `table` environment. One that is wider or taller than a page goes on in others, so that no type shrinks."""
    head, *rows = ([_lines(entry) for entry in row] for row in (table.columns, *table.rows))
    widths = [2 + max(len(line) for row in (head, *rows) for line in row[column]) for column in range(len(head))]
    groups = _packed(widths[1:], _CHARACTERS_A_LINE - widths[0])
    pages = _packed([max(map(len, row)) for row in rows], _LINES_A_PAGE - len(table.caption) // 55)
    titles = [_caption(table), rf"\label{{tab:{label}}}"]
    floats = []
    for columns, page in product(([0, *(1 + index for index in group)] for group in groups), pages):
        sides = ["l" if column < table.text_columns else "r" for column in columns]
        first, *rest = (_row([row[column] for column in columns], sides) for row in (head, *(rows[i] for i in page)))
        lines = [r"\begin{table}", r"\centering\small", *titles, rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule"]
        floats.append("\n".join([*lines, first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}", r"\end{table}"]))
        titles = [rf"{{\small Table~\ref{{tab:{label}}}, continued.\par\medskip}}"]
    return "\n\n".join(floats) + "\n"


def _lines(entry: Entry) -> list[str]:
    """LaTeX breaks no line in a table by itself."""
    texts = [entry.text, *entry.detail.splitlines()]
    return [line for text in texts for line in textwrap.wrap(text, _WIDEST_ENTRY, break_on_hyphens=False) or [""]]


def _packed(sizes: list[int], room: int) -> list[list[int]]:
    """The indices of `sizes`, in runs that fit `room`."""
    runs: list[list[int]] = [[]]
    for index, size in enumerate(sizes):
        if runs[-1] and size + sum(sizes[each] for each in runs[-1]) > room:
            runs.append([])
        runs[-1].append(index)
    return runs


def _row(row: Row, sides: list[str]) -> str:
    stacks = [(r"\\".join(map(escape, lines)), side) for lines, side in zip(row, sides, strict=True)]
    return (
        " & ".join(rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}" for text, side in stacks) + r" \\"
    )


def figure_source(figure: Figure, label: str) -> str:
    """A `figure` environment with the caption, for the file `label`.pdf."""
    lines = [r"\begin{figure}", r"\centering", rf"\includegraphics[width=\linewidth]{{{label}.pdf}}"]
    return "\n".join([*lines, _caption(figure), rf"\label{{fig:{label}}}", r"\end{figure}", ""])


def _caption(block: Table | Figure) -> str:
    # LaTeX puts its own number in front.
    title = re.sub(r"^Figure (\d+)\. (.+)", r"\2 (after the paper's Figure \1)", block.title.removesuffix("."))
    return rf"\caption{{{escape(f'{title}. {block.caption}'.strip())}}}"
