"""Rewrite the tables of docs/results.md, and the README's figure: python scripts/update_results.py

Each table stands between the lines `<!-- NAME: start -->` and `<!-- NAME: end -->`.
"""

from pathlib import Path

from gengap.report.pages.blocks import Figure, Fold, Table
from gengap.report.pages.pictures import figure_files
from gengap.report.writing import report_page

ROOT = Path(__file__).resolve().parents[1]
MANUAL = ROOT / "docs" / "results.md"
# For each study, the tables of its report that the manual shows, by the end of their names.
TABLES = {
    "paper": ["verdicts"],
    "mechanisms": ["Held-out scores"],
    "sample-size": ["sweep table"],
    "remedies": ["levels sweep table", "corridor Gaps", "Accuracy under shifts"],
}


def markdown(table):
    def row(entries):
        texts = ("<br>".join([entry.text, *entry.detail.splitlines()]) for entry in entries)
        return "|" + "|".join(texts).replace("*", r"\*") + "|"

    rule = "|" + "---|" * len(table.columns)
    return "\n".join([row(table.columns), rule, *map(row, table.rows), "", table.caption.replace("*", r"\*")])


def claims(page):
    """The count of verdicts, and each claim with its outcome."""
    titles = [block.title for block in page.body if isinstance(block, Fold) and block.title[0].isdigit()]
    return "\n".join([page.body[0].headline, "", *(f"{title}." for title in titles)])


def updated(document, pages):
    parts = {"claims": claims(pages["paper"])}
    for study, names in TABLES.items():
        for name in names:
            [table] = (x for x in pages[study].blocks() if isinstance(x, Table) and x.name.endswith(name))
            parts[name] = markdown(table)
    for name, text in parts.items():
        start, end = f"<!-- {name}: start -->", f"<!-- {name}: end -->"
        document = f"{document[: document.index(start)]}{start}\n{text}\n{document[document.index(end) :]}"
    return document


if __name__ == "__main__":
    pages = {study: report_page(ROOT / "results" / study) for study in TABLES}
    MANUAL.write_text(updated(MANUAL.read_text(encoding="utf-8"), pages), encoding="utf-8")
    overview = next(block for block in pages["paper"].body if isinstance(block, Figure))
    (ROOT / "docs" / "figures" / "paper-gaps.png").write_bytes(figure_files(overview, ("png",))["png"])
