"""Tables and captions as LaTeX. They need the packages booktabs and graphicx."""

import re
from collections.abc import Sequence

from gengap.report.blocks import Cell, Figure, Table
from gengap.report.style import printable

Row = Sequence[str | Cell]

_LINES_A_PAGE = 40  # Of small type, with room left for a caption.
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
    """A `table` environment, or several where one would be taller than a page."""
    first, *others = _pages(table.rows)
    continued = rf"{{\small Table~\ref{{tab:{label}}}, continued.\par\medskip}}"
    heads = [[_caption(table), rf"\label{{tab:{label}}}"], *[[continued]] * len(others)]
    return "\n".join(_float(table, head, rows) for head, rows in zip(heads, [first, *others], strict=True))


def _pages(rows: Sequence[Row]) -> list[list[Row]]:
    pages: list[list[Row]] = [[]]
    used = 0
    for row in rows:
        height = 1 + max((len(cell.detail.splitlines()) for cell in row if isinstance(cell, Cell)), default=0)
        if pages[-1] and used + height > _LINES_A_PAGE:
            pages, used = [*pages, []], 0
        pages[-1].append(row)
        used += height
    return pages


def _float(table: Table, head: list[str], rows: Sequence[Row]) -> str:
    """A cell's detail goes below its value, as on the page, so that rows stay narrow."""
    sides = ["l" if index < table.text_columns else "r" for index in range(len(table.columns))]

    def row(cells: Row) -> str:
        return " & ".join(_cell(cell, side) for cell, side in zip(cells, sides, strict=True)) + r" \\"

    lines = [r"\begin{table}", r"\centering\small", *head]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]  # Shrunk only if too wide.
    lines += [rf"\begin{{tabular}}{{{''.join(sides)}}}", r"\toprule", row(table.columns), r"\midrule"]
    lines += [*map(row, rows), r"\bottomrule", r"\end{tabular}}", r"\end{table}", ""]
    return "\n".join(lines)


def figure_source(figure: Figure, label: str) -> str:
    """A `figure` environment with the caption, for the file `label`.pdf."""
    lines = [r"\begin{figure}", r"\centering", rf"\includegraphics[width=\linewidth]{{{label}.pdf}}"]
    return "\n".join([*lines, _caption(figure), rf"\label{{fig:{label}}}", r"\end{figure}", ""])


def _caption(block: Table | Figure) -> str:
    # LaTeX puts its own number in front.
    title = re.sub(r"^Figure (\d+)\. (.+)", r"\2 (after the paper's Figure \1)", block.title.removesuffix("."))
    return rf"\caption{{{escape(f'{title}. {block.caption}'.strip())}}}"


def _cell(cell: str | Cell, side: str) -> str:
    if not isinstance(cell, Cell) or not cell.detail:
        return escape(cell)
    details = [rf"{{\scriptsize {escape(line)}}}" for line in cell.detail.splitlines()]
    stacked = r"\\".join([escape(cell.text), *details])
    return rf"\begin{{tabular}}[t]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"
