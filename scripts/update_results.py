"""Rewrite the tables of docs/results.md, and the README's figure: python scripts/update_results.py

Each table stands between the lines `<!-- NAME: start -->` and `<!-- NAME: end -->`.
"""

from pathlib import Path

from gengap.report.blocks import Table
from gengap.report.paper import with_verdicts
from gengap.report.paper.lines import PaperLines
from gengap.report.paper.scores import overview_figure
from gengap.report.pictures import figure_files
from gengap.report.writing import report_page
from gengap.studies import open_results

ROOT = Path(__file__).resolve().parents[1]
MANUAL = ROOT / "docs" / "results.md"
# For each study, the tables of its report that the manual shows, by the end of their names.
TABLES = {
    "mechanisms": ("ranks by held-out score", "ranks by gap", "perfect targets DQN"),
    "sample-size": ("sample size table",),
}


def markdown(table):
    def row(cells):
        texts = (
            "<br>".join([cell] if isinstance(cell, str) else [cell.text, *cell.detail.splitlines()]) for cell in cells
        )
        return "| " + " | ".join(texts).replace("*", r"\*") + " |"

    return "\n".join([row(table.columns), row(["---"] * len(table.columns)), *map(row, table.rows), "", table.caption])


def updated(document):
    document = with_verdicts(document, open_results(ROOT / "results" / "paper"))
    for study, names in TABLES.items():
        tables = [block for block in report_page(ROOT / "results" / study).blocks() if isinstance(block, Table)]
        for name in names:
            [table] = (table for table in tables if table.name.endswith(name))
            start, end = f"<!-- {name}: start -->", f"<!-- {name}: end -->"
            before, after = document[: document.index(start)], document[document.index(end) :]
            document = f"{before}{start}\n{markdown(table)}\n{after}"
    return document


if __name__ == "__main__":
    MANUAL.write_text(updated(MANUAL.read_text(encoding="utf-8")), encoding="utf-8")
    overview = overview_figure(PaperLines(open_results(ROOT / "results" / "paper")))
    (ROOT / "docs" / "figures" / "paper-gaps.png").write_bytes(figure_files(overview, ("png",))["png"])
