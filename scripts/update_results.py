"""Rewrite the tables of docs/results.md, and its figures: python scripts/update_results.py

Each table stands between the lines `<!-- STUDY NAME: start -->` and `<!-- STUDY NAME: end -->`.
"""

from pathlib import Path

from gengap.report.document.blocks import Figure, Fold, Table
from gengap.report.document.pictures import figure_files
from gengap.report.writing import report_page

ROOT = Path(__file__).resolve().parents[1]
MANUAL = ROOT / "docs" / "results.md"
# For each study, the tables of its report that the manual shows, by the end of their names; or its list of claims.
TABLES = {
    "recipe": ["claims", "verdicts"],
    "field": ["claims", "verdicts"],
    "paper": ["claims", "verdicts"],
    "mechanisms": ["Held-out scores"],
    "sample-size": ["sweep table"],
    "remedies": ["levels sweep table", "corridor Gaps", "Accuracy under shifts"],
}
FIGURES = {"recipe": "recipe.png", "field": "field.png", "paper": "paper-gaps.png"}  # Each report's first.


def markdown(table):
    def row(entries):
        texts = ("<br>".join([entry.text, *entry.detail.splitlines()]) for entry in entries)
        return "|" + "|".join(texts).replace("*", r"\*") + "|"

    rule = "|" + "---|" * len(table.columns)
    return "\n".join([row(table.columns), rule, *map(row, table.rows), "", table.caption.replace("*", r"\*")])


def claims(page):
    """The count of verdicts, and each claim with its outcome."""
    folds = [block for block in page.body if isinstance(block, Fold) and block.title[0].isdigit()]
    return "\n".join([page.body[0].headline, "", *(f"{fold.title}. {fold.caveat}".strip() for fold in folds)])


def part(page, name):
    if name == "claims":
        return claims(page)
    [table] = (block for block in page.blocks() if isinstance(block, Table) and block.name.endswith(name))
    return markdown(table)


def updated(document, pages):
    for study, names in TABLES.items():
        for name in names:
            start, end = f"<!-- {study} {name}: start -->", f"<!-- {study} {name}: end -->"
            before, after = document[: document.index(start)], document[document.index(end) :]
            document = f"{before}{start}\n{part(pages[study], name)}\n{after}"
    return document


if __name__ == "__main__":
    pages = {study: report_page(ROOT / "results" / study) for study in TABLES}
    MANUAL.write_text(updated(MANUAL.read_text(encoding="utf-8"), pages), encoding="utf-8")
    for study, name in FIGURES.items():
        overview = next(block for block in pages[study].body if isinstance(block, Figure))
        (ROOT / "docs" / "figures" / name).write_bytes(figure_files(overview, ("png",))["png"])
