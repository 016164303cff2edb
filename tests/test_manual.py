"""The manual's code runs, and its links lead somewhere.

A page's Python blocks run in order, as one script, in an empty folder. A comment just above a block can mark it:
`<!-- file: NAME -->` saves it under that name, and `<!-- needs: peers -->` leaves it to `make test-peers`.
Pages that train an agent or run a study take most of the time, and are left to `make test-slow`.
"""

import multiprocessing
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (file|needs): (\S+) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
TRAINS = re.compile(r"\btrain\(|\bcheck\(|subprocess")
# Each page gets a new process, forked from one that has imported the large libraries, and nothing of gengap.
LIBRARIES = ["jax", "optax", "pandas", "pyarrow.parquet", "matplotlib.figure", "scipy.stats", "sklearn.linear_model"]
START = (
    "import os, runpy, sys; os.chdir(here); sys.path.insert(0, here); runpy.run_path('page.py', run_name='__main__')"
)
# Pages train at a small size here, and at one width, so that they find each other's loops in the compile cache.
SMALLER = {
    "README.md": {"task.collect(policy=": "task.collect(5, policy="},
    "agents.md": {"gradient_steps=200": "gradient_steps=20"},
    "getting-started.md": {"gradient_steps=300": "gradient_steps=20, width=32"},
    "statistics.md": {"seeds = 6": "seeds = 2", "width = 16": "width = 32", "steps = 200": "steps = 40"},
    "training.md": {"gradient_steps=500": "gradient_steps=20", "gradient_steps=1000": "gradient_steps=40"},
    "tutorial.md": {
        "=10_000": "=40, width=32, checkpoints=1",
        "= 10_000": "= 40\nwidth = 32",
        "seeds = 10": "seeds = 2",
        '"mend.toml"]': '"mend.toml", "--workers", "1"]',
    },
}


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for full, small in SMALLER.get(page.name, {}).items():
        assert full in text, f"{page.name} no longer says {full!r}. Update SMALLER."
        text = text.replace(full, small)
    return BLOCK.findall(text)


def cases():
    for page in PAGES:
        marks = {mark for mark, _, language, _ in blocks(page) if language == "python"}
        if "" in marks:
            trains = any(TRAINS.search(text) for _, _, language, text in blocks(page) if language == "python")
            yield pytest.param(page, False, id=page.name, marks=[pytest.mark.slow] if trains else [])
        if "needs" in marks:
            yield pytest.param(page, True, id=f"{page.name}-peers", marks=pytest.mark.peers)


@pytest.mark.parametrize(("page", "with_peers"), list(cases()))
def test_a_pages_code_runs(page, with_peers, tmp_path):
    script = []
    for mark, name, language, text in blocks(page):
        if mark == "file":
            (tmp_path / name).write_text(text, encoding="utf-8")
        elif language == "python" and (with_peers or not mark):
            script.append(text)
    (tmp_path / "page.py").write_text("\n".join(script), encoding="utf-8")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    process = context.Process(target=exec, args=(START, {"here": str(tmp_path)}))
    process.start()
    process.join()
    assert process.exitcode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor
