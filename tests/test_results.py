"""What the project publishes is what its stored studies say."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from scipy import stats

import gengap
from gengap.report import baselines
from gengap.report.claims.lines import ClaimLines
from gengap.report.claims.verdicts import VERDICTS, judge
from gengap.report.pages.study.page import study_page
from gengap.studies import Store, open_results, plan_study, read_study

pytestmark = pytest.mark.slow  # It reads every stored study, and rebuilds their pages.
ROOT = Path(__file__).parents[1]
STORED = sorted(path.parent.name for path in ROOT.glob("results/*/study.json"))


@cache
def stored(name):
    return open_results(ROOT / "results" / name)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_study_is_the_built_in_one_so_running_it_resumes(name):
    manifest, results = Store(ROOT / "results" / name).read_manifest(), stored(name)
    # Each seed's levels take seconds to draw.
    seeds = 1 if any(task.summary.get("levels") for task in manifest.tasks.values()) else manifest.seeds
    plan = plan_study(read_study(name), seeds=seeds)
    assert replace(plan, manifest=manifest).with_seeds(seeds).manifest == plan.manifest
    assert (manifest.name, manifest.seeds) == (name, read_study(name).seeds)
    assert not [*plan.notes, *results.damaged, *results.failures]


@pytest.mark.parametrize("name", ["paper", "recipe", "field"])
def test_every_line_that_a_stored_studys_claims_name_has_all_its_seeds_and_the_agreed_settings(name):
    lines = ClaimLines(stored(name), stored(name).claims)
    assert {case.status for claim in lines.claims.claims for case in judge(claim, lines)} <= set(VERDICTS)
    assert lines.changed_settings() == []


@pytest.mark.parametrize(
    ("name", "page"), [("paper", "paper.md"), ("field", "results.md"), ("wrong-goal", "test-sets.md")]
)
def test_the_manual_counts_the_verdicts_of_the_stored_studies(name, page):
    headline = study_page(stored(name)).body[0].headline
    assert headline[headline.index(" make ") :] in (ROOT / "docs" / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("judged", ["CQL", "IQL", "BCQ", "BC, more levels"])
def test_a_control_changes_only_the_learning_rate_and_the_manual_quotes_its_effect(judged):
    expert = {line.block: line for line in stored("field").lines if not line.settings.get("log_epsilon")}
    control = expert[f"control: {judged.removeprefix('BC, ')}"]
    assert expert["BC"].chosen == {"learning_rate": 0.0003}
    assert {"log_epsilon": 0} | control.settings == {"log_epsilon": 0} | expert[judged].settings | expert["BC"].chosen
    pair = (control, expert["control: more episodes"]) if "levels" in judged else (expert["BC"], control)
    ours, theirs = (line.frame.query("final").set_index("seed").success_test for line in pair)
    low, high = stats.ttest_rel(ours, theirs).confidence_interval()
    quoted = f"{(ours - theirs).mean():+.3f} [{low:.3f}, {high:.3f}] |".replace("-", "−")
    assert quoted in (ROOT / "docs" / "results.md").read_text(encoding="utf-8")


def test_the_shipped_baselines_are_those_of_the_stored_studies():
    folders = runpy.run_path(str(ROOT / "scripts" / "make_baselines.py"))["COMMITTED"]
    text = baselines.summarize(stored(folder.name) for folder in folders if folder.exists())
    assert (Path(baselines.__file__).parent / baselines.FILE).read_text() == text, "Run scripts/make_baselines.py."
    plain = {"dqn", "qr-dqn"}
    shipped = {"corridor": plain, "four-rooms": plain, "mazes": {"dqn", "recipe"}}
    shipped |= {task: plain | {"recipe"} for task in ("corridor-actions", "four-rooms-all")}
    for task, agents in shipped.items():
        assert {each.agent for each in baselines.baselines_for(gengap.make_task(task, seed=77))} == agents
    assert [each.agent for each in baselines.baselines_for(gengap.make_task("mazes", view="map"))] == ["dqn"]
    assert baselines.baselines_for(gengap.make_task("mazes", test_levels=3, seed=77)) == []


def test_the_recipes_page_draws_each_lines_own_mean_and_says_which_way_each_case_points():
    blocks = {getattr(block, "name", ""): block for block in study_page(stored("recipe")).blocks()}
    runs = gengap.load_results(ROOT / "results" / "recipe").query("final and task == 'mazes'")
    means = runs.groupby("block").accuracy_test_levels_train.mean().rename({"recipe": "the recipe"})
    axes = Figure().add_subplot()
    next(panel for panel in blocks["overview"].panels if panel.title == "New levels").draw(axes)
    names = {tick.get_position()[1]: tick.get_text() for tick in axes.get_yticklabels()}
    marks = [each.get_xydata()[0] for each in axes.lines if len(each.get_xydata()) == 1]
    assert {names[y]: x for x, y in marks} == pytest.approx(means.to_dict())
    assert "below −0.058 and above 0.058, row by row" in blocks["claim-02"].caption
