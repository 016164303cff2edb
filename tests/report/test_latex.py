"""What a page exports compiles with pdflatex, which Debian has in texlive-latex-recommended."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from report.planted import HOSTILE, line, study

import gengap
from gengap.report.document.export import export_page
from gengap.report.pages.scorecard.page import scorecard_page
from gengap.report.pages.study.page import study_page
from gengap.report.writing import report_page

pytestmark = pytest.mark.slow


def stored_study():
    return report_page(Path(__file__).parents[2] / "results" / "field")


def awkward_names():
    name = HOSTILE.removesuffix("名")  # pdflatex has no font for it.
    return study_page(study(*(line(block=name, point={name: f"{n}{name}"}) for n in range(2))))


def sampled_scorecard():
    task = gengap.make_task("mazes:rows=4,columns=4", levels=3, test_levels=3, validation_levels=0)
    result = gengap.evaluate(task, agent=lambda shown, memory: (np.full((len(shown), 4), 0.25), None), episodes=20)
    return scorecard_page(result, "50% of my_agent")


@pytest.mark.parametrize("page", [stored_study, awkward_names, sampled_scorecard])
def test_every_exported_figure_and_table_compiles(page, tmp_path):
    parts = [path.stem for path in export_page(page(), tmp_path) if path.suffix == ".tex"]
    body = "\n".join(rf"\input{{{part}}}\clearpage" for part in parts)
    (tmp_path / "main.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,graphicx}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "main.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert len(parts) > 2
    assert done.returncode == 0, done.stdout[-1500:]
