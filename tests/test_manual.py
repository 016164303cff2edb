"""The manual's code runs, and its links lead somewhere.

A page's Python blocks run in order, as one script, in an empty folder. A comment just above a block can mark it:

- `<!-- file: NAME -->` saves it under that name.
- `<!-- run -->` runs its `gengap` commands too.
- `<!-- needs: peers -->` leaves it to `make test-peers`.
- `<!-- adds: PATH -->` adds it to a copy of the package, as a contributor would.

Running the pages takes minutes, and is left to `make test-slow`.
"""

import multiprocessing
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gengap

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(?:<!-- (file|run|needs|adds):? ?(\S*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# Each page gets a new process, forked from one that has imported the large libraries, and nothing of gengap.
LIBRARIES = ["jax", "optax", "pandas", "pyarrow.parquet", "matplotlib.figure", "scipy.stats", "sklearn.linear_model"]
START = (
    "import os, runpy, sys; os.chdir(here); sys.path.insert(0, here); runpy.run_path('page.py', run_name='__main__')"
)
# Pages train at a small size here, and at one width, so that they find each other's loops in the compile cache.
SMALLER = {
    "agents.md": {"gradient_steps=200": "gradient_steps=20"},
    "getting-started.md": {"gradient_steps=300": "gradient_steps=20, width=32"},
    "studies.md": {
        "seeds = 6": "seeds = 3",
        "width = 16": "width = 32",
        "steps = 200": "steps = 40",
        "run rates.toml ": "run rates.toml --workers 1 ",
        "run nearest.toml": "run nearest.toml --workers 1",
    },
    "training.md": {"gradient_steps=500": "gradient_steps=20", "gradient_steps=1000": "gradient_steps=40"},
    "tutorial.md": {
        "=10_000": "=40, width=32, checkpoints=1",
        "= 10_000": "= 40\nwidth = 32",
        "seeds = 10": "seeds = 2",
        "run mend.toml": "run mend.toml --workers 1",
    },
}
USE_THE_ADDITIONS = """
import gengap

task = gengap.make_task("hall:length=6", levels=3, test_levels=2, validation_levels=0)
always_left = gengap.evaluate(task, policy=lambda observations: [0] * len(observations))
losses = always_left.diagnose().losses
assert losses["fit"] == 0 < losses["first_action"], losses
run = gengap.train(task, agent="huber", delta=0.5, width=32, gradient_steps=1500, checkpoints=1)
assert run.evaluation.success("train") == 1
"""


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
            yield pytest.param(page, False, id=page.name, marks=pytest.mark.slow)
        if "needs" in marks:
            yield pytest.param(page, True, id=f"{page.name}-peers", marks=pytest.mark.peers)


@pytest.mark.parametrize(("page", "with_peers"), list(cases()))
def test_a_pages_code_runs(page, with_peers, tmp_path):
    script = []
    for mark, name, language, text in blocks(page):
        if mark == "file":
            (tmp_path / name).write_text(text, encoding="utf-8")
        elif mark == "run":
            commands = [[sys.executable, "-m", *shlex.split(line, comments=True)] for line in text.splitlines()]
            script += [f"import subprocess; subprocess.run({command!r}, check=True)" for command in commands]
        elif language == "python" and (not mark or (mark == "needs" and with_peers)):
            script.append(text)
    (tmp_path / "page.py").write_text("\n".join(script), encoding="utf-8")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES)
    process = context.Process(target=exec, args=(START, {"here": str(tmp_path)}))
    process.start()
    process.join()
    assert process.exitcode == 0


def test_the_readme_shows_the_last_lines_of_its_example():
    [shown] = (text for _, _, language, text in blocks(ROOT / "README.md") if language == "py")
    assert (ROOT / "examples" / "own_environment.py").read_text(encoding="utf-8").endswith(shown)


@pytest.mark.slow
def test_a_contributor_can_add_a_family_a_cause_and_an_agent_as_the_page_says(tmp_path):
    package = shutil.copytree(Path(gengap.__file__).parent, tmp_path / "gengap")
    added = {name: text for mark, name, _, text in blocks(ROOT / "docs" / "contributing.md") if mark == "adds"}

    def insert(path, before, text):
        source = (package / path).read_text(encoding="utf-8")
        assert before in source
        (package / path).write_text(source.replace(before, text + before, 1), encoding="utf-8")

    insert("evaluation/returns/causes.py", 'Cause(\n            "action"', added.pop("cause") + ",")
    for path, text in added.items():
        (package / path).write_text(text, encoding="utf-8")
    (tmp_path / "use.py").write_text(USE_THE_ADDITIONS, encoding="utf-8")
    subprocess.run([sys.executable, tmp_path / "use.py"], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor
