"""The pages in a real browser. They need Playwright (the `browser` extra) and a Chromium on the PATH."""

import shutil
from pathlib import Path

import pytest
from report.planted import HOSTILE, Oracle, hostile_study, line, study, task_named

import gengap
from gengap.report import scorecard
from gengap.report.document.html import write_page
from gengap.report.pages.study.page import study_page
from gengap.report.pages.task.page import write_task
from gengap.report.writing import report_page

pytestmark = pytest.mark.browser

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PAGES = ["study", "hostile", "scorecard", "levels", "task", "paper"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert found, "These tests need Chromium or Chrome on the PATH."
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=found, args=QUIET)
        yield chromium
        chromium.close()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    agents = ("dqn", "qr-dqn", "c51", "hl-gauss", "q-regression")
    results = study(*(line(agent, noise=0.02, diverged=[0] * (agent == "c51")) for agent in agents))
    graded = gengap.evaluate(task_named("four-rooms-all"), q=Oracle(wrong=[10, 11]))
    mazes = task_named("key-door", levels=2, test_levels=3, validation_levels=0)
    lost = gengap.evaluate(mazes, policy=lambda batch: batch.sum(axis=1).astype(int) % 4, shifts=["noise:0.2"])
    return {
        "study": write_page(study_page(results), folder / "study.html"),
        "hostile": write_page(study_page(hostile_study()), folder / "hostile.html"),
        "scorecard": scorecard(graded, folder / "scorecard.html", name=HOSTILE),
        "levels": scorecard(lost, folder / "levels.html"),
        "paper": write_page(report_page(Path(__file__).parents[2] / "results" / "paper"), folder / "paper.html"),
        "task": write_task(task_named("corridor-actions"), folder / "task.html"),
    }


@pytest.fixture
def visit(browser, files):
    """Opens a page with everything unfolded, and gives it with its requests and complaints."""
    # Past the page's own policy, which would hide a request or a script that should not be there at all.
    context = browser.new_context(bypass_csp=True, offline=True)

    def open_page(name, width):
        page, events = context.new_page(), []
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(files[name].as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        return page, events

    yield open_page
    context.close()


@pytest.mark.parametrize("width", [320, 768, 1280])
@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_wider_than_the_screen_and_every_picture_is_legible(visit, name, width):
    page, _ = visit(name, width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    pictures = page.evaluate("[...document.images].map(each => [each.naturalWidth, each.clientWidth])")
    assert pictures
    assert all(natural > 0 and shown >= 260 for natural, shown in pictures)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_asks_for_nothing_but_itself(visit, files, name):
    _, events = visit(name, 1280)
    assert [event for event in events if not event.startswith("data:")] == [files[name].as_uri()]


@pytest.mark.parametrize("name", ["hostile", "scorecard"])
def test_hostile_names_stay_text(visit, name):
    page, _ = visit(name, 1280)
    assert "<img src=x onerror=" in page.title()
    assert "<img src=x onerror=" in page.inner_text("body")
    assert page.locator("[onerror], script").count() == 0


@pytest.mark.parametrize("name", ["study", "scorecard", "levels", "task", "paper"])
def test_the_finding_and_a_whole_plot_are_on_the_first_screen(visit, name):
    page, _ = visit(name, 1280)
    finding, picture = (page.locator(each).first.bounding_box() for each in (".finding", "img"))
    assert finding["y"] < picture["y"] < picture["y"] + picture["height"] <= 800


def test_a_page_is_dark_on_a_dark_screen_but_prints_light_and_unfolded(visit):
    page, _ = visit("scorecard", 1280)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
    state = "[getComputedStyle(document.body).backgroundColor, document.querySelector('details img').checkVisibility()]"
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(state) == ["rgb(20, 20, 20)", False]
    page.emulate_media(media="print")
    assert page.evaluate(state) == ["rgb(255, 255, 255)", True]


@pytest.mark.parametrize("name", ["study", "scorecard", "levels", "paper"])
def test_every_table_is_whole_on_a_phone(visit, name):
    page, _ = visit(name, 390)
    tables = page.evaluate(
        "[...document.querySelectorAll('.scroll')].map(x => [x.ariaLabel, x.scrollWidth - x.clientWidth])"
    )
    assert len(tables) > (14 if name == "paper" else 3)
    assert [(title, hidden) for title, hidden in tables if hidden] == []


def test_a_scorecards_figures_and_tables_can_be_saved_and_a_study_gives_the_command(visit):
    page, _ = visit("scorecard", 1280)
    assert page.locator(".save").count() == page.locator("img, table").count()
    for words, start in {"Save as SVG": "<?xml", "Save as LaTeX": "\\begin{table}"}.items():
        with page.expect_download() as saved:
            page.get_by_text(words).first.click()
        assert Path(saved.value.path()).read_text(encoding="utf-8").startswith(start)
    assert "gengap report . --export" in visit("study", 1280)[0].inner_text("main")
