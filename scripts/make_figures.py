"""Redraw the manual's figures from the stored studies: python scripts/make_figures.py"""

from pathlib import Path

from gengap.report.document.blocks import Figure
from gengap.report.document.pictures import figure_files
from gengap.report.writing import report_page

ROOT = Path(__file__).resolve().parents[1]
FIGURES = {"recipe": "recipe.png", "field": "field.png", "paper": "paper-gaps.png"}  # The first of each study's report.

for study, name in FIGURES.items():
    overview = next(block for block in report_page(ROOT / "results" / study).body if isinstance(block, Figure))
    (ROOT / "docs" / "figures" / name).write_bytes(figure_files(overview, ("png",))["png"])
