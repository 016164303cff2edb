"""Redraw the README's picture of a scorecard: .venv-peers/bin/python scripts/make_scorecard.py

It runs examples/own_environment.py, and photographs the top of its page in the Chromium on the PATH.
"""

import contextlib
import runpy
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[1]
WIDTH = 1000


def photograph(scorecard, picture):
    """The page from its top to the end of its first figure."""
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = chromium.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
        page.goto(scorecard.as_uri())
        figure = page.locator("figure").first.bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": figure["y"] + figure["height"] + 10}
        page.screenshot(path=picture, clip=top, full_page=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(str(ROOT / "examples" / "own_environment.py"))
        photograph(Path(folder) / "scorecard.html", ROOT / "docs" / "figures" / "scorecard.png")
