"""A page's figures and tables as files for a paper."""

import re
from pathlib import Path

from gengap.report.document.blocks import Figure, Note, Page, Table
from gengap.report.document.html import write_file
from gengap.report.document.latex import escape, figure_source, table_source
from gengap.report.document.pictures import figure_files


def export_page(page: Page, folder: Path) -> list[Path]:
    """Write each figure as .pdf, .png and .tex (its caption), each table as .tex, and any notes as notes.tex."""
    notes = "\n\n".join(escape(block.text) for block in page.blocks() if isinstance(block, Note))
    written = [write_file(f"{notes}\n".encode(), folder / "notes.tex")] if notes else []
    taken = {"notes"}
    for block in page.blocks():
        if isinstance(block, Table):
            stem = _free_stem(block.name, taken)
            files = {"tex": table_source(block, stem).encode()}
        elif isinstance(block, Figure) and block.panels:
            stem = _free_stem(block.name, taken)
            files = {**figure_files(block, ("pdf", "png")), "tex": figure_source(block, stem).encode()}
        else:
            continue
        written += [write_file(content, folder / f"{stem}.{suffix}") for suffix, content in files.items()]
    return written


def _free_stem(name: str, taken: set[str]) -> str:
    """A file name that no other block has and that cannot leave the folder, whatever a user called their block."""
    base = re.sub(r"[^a-z0-9]+", "-", name.lower())[:80].strip("-") or "untitled"
    stem, copy = base, 1
    while stem in taken:
        copy += 1
        stem = f"{base}-{copy}"
    taken.add(stem)
    return stem
