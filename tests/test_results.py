"""What the project publishes is what its stored studies say."""

import runpy
from functools import cache
from pathlib import Path

import pytest

import gengap
from gengap.report import baselines
from gengap.report.pages.study import study_page
from gengap.studies import Store, open_results, plan_study, read_study

ROOT = Path(__file__).parents[1]


@cache
def stored(name):
    return open_results(ROOT / "results" / name)


@pytest.mark.parametrize("name", ["paper", "mechanisms", "sample-size", "remedies"])
def test_a_stored_study_is_the_built_in_one_so_running_it_resumes(name):
    assert Store(ROOT / "results" / name).read_manifest() == plan_study(read_study(name)).manifest
    results = stored(name)
    assert not results.damaged
    assert not results.failures


def test_the_manuals_tables_are_those_of_the_stored_studies():
    manual = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")
    script = runpy.run_path(str(ROOT / "scripts" / "update_results.py"))
    pages = {name: study_page(stored(name)) for name in script["TABLES"]}
    assert manual == script["updated"](manual, pages), "Run scripts/update_results.py."


def test_the_shipped_baselines_are_those_of_the_stored_studies():
    text = baselines.summarize(stored(name) for name in ("paper", "mechanisms"))
    assert (Path(baselines.__file__).parent / baselines.FILE).read_text() == text, "Run scripts/make_baselines.py."
    for task in ("corridor", "corridor-actions", "four-rooms", "four-rooms-all"):
        assert {each.agent for each in baselines.baselines_for(gengap.make_task(task, seed=77))} == {"dqn", "qr-dqn"}


def test_the_shipped_advice_is_that_of_the_stored_studies():
    script = runpy.run_path(str(ROOT / "scripts" / "make_advice.py"))
    text = script["advice"](stored(folder.name) for folder in script["folders"]())
    assert script["FILE"].read_text(encoding="utf-8") == text, "Run scripts/make_advice.py."
