"""Pages of agents that played, and the failed episode that every scorecard shows."""

import numpy as np
import pytest
from enumeration.test_environments import Hall
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import FancyArrow, Polygon
from report.planted import findings, task_named

import gengap
from gengap import plot
from gengap.observations import pictures_of
from gengap.plot.gallery import pictures, sample_rows
from gengap.plot.scores import single_run
from gengap.report.document.blocks import Figure, Table
from gengap.report.pages.scorecard.page import scorecard_page
from gengap.report.pages.task import page as task_page
from gengap.report.parts.diagnosis import diagnosis_finding

LEFT, RIGHT, FORWARD = range(3)
LEVELS = {"levels": 2, "test_levels": 2, "validation_levels": 0}


def axes():
    return Canvas().add_subplot()


def block(page, kind, name):
    [found] = [each for each in page.blocks() if isinstance(each, kind) and each.name == name]
    return found


def drawn(panel):
    panel.draw(ax := axes())
    return ax


def whole_page(result):
    page = scorecard_page(result, "mine")
    for each in page.blocks():
        for panel in each.panels if isinstance(each, Figure) else ():
            drawn(panel)
    return page


@pytest.fixture(scope="module")
def room():
    """The agent starts at row 1, col 1, facing right. The goal is at row 3, col 3, and pays 1 - 0.9 t / 100."""
    pytest.importorskip("minigrid")
    return gengap.make_task("MiniGrid-Empty-5x5-v0", levels=[0], test_levels=0, validation_levels=0)


def test_the_mistake_is_named_with_its_place_facing_cost_and_a_better_action(room):
    # At the corner it turns the wrong way, and then back: two steps that cost 0.009 each.
    actions = [FORWARD, FORWARD, LEFT, RIGHT, RIGHT, FORWARD, FORWARD]
    figure = block(whole_page(gengap.evaluate(room, recorded=[{"actions": actions}] * 2)), Figure, "episode")
    assert figure.lead == (
        "At step 3, in row 1, col 3 and facing right, the agent chose “turn left” where “turn right” was better; "
        "that cost 0.018 of return, which is all that the episode lost."
    )
    ax = drawn(figure.panels[0])
    assert ax.lines[0].get_xydata()[[0, -1]].tolist() == [[1, 1], [3, 3]]
    start, mistake = (each.get_xy()[0] for each in ax.patches if type(each) is Polygon)
    np.testing.assert_allclose([start, mistake], [[1.28, 1], [3.28, 1]])  # Both noses point right.
    better, chosen = (each.get_xy()[0] for each in ax.patches if isinstance(each, FancyArrow))
    np.testing.assert_allclose([better, chosen], [[3, 1.9], [3, 0.1]])


def test_a_repeated_mistake_is_dated_from_its_first_time_and_only_visited_cells_are_tinted(room):
    result = gengap.evaluate(room, policy=lambda seen: np.full(len(seen["image"]), FORWARD))
    lead = block(scorecard_page(result, "mine"), Figure, "episode").lead
    assert lead.startswith("At step 3, in row 1, col 3 and facing right")
    assert "it did so 98 times before its time ran out, and that cost 0.955" in lead
    colours = plot.errors(result, axes()).images[0].get_array()
    assert np.argwhere(colours[..., 0] > colours[..., 2] + 0.2).tolist() == [[1, 3]]


def test_a_cheap_mistake_that_is_repeated_outweighs_one_costlier_step(room):
    # The wrong turn costs two steps. Each of the 6 bumps into the wall costs one, and a step is worth 0.009.
    actions = [LEFT, RIGHT, FORWARD, FORWARD, *[FORWARD] * 6, RIGHT, FORWARD, FORWARD]
    lead = block(scorecard_page(gengap.evaluate(room, recorded=[{"actions": actions}] * 2), ""), Figure, "episode").lead
    assert lead.startswith("At step 5, in row 1, col 3")
    assert lead.endswith("it did so 6 times, and that cost 0.054 of the 0.072 of return that the episode lost.")


@pytest.mark.parametrize(
    ("name", "is_hidden"), [("mazes:rows=4,columns=4,walls=0,window=3", True), ("frozen-lake", False)]
)
def test_a_step_is_blamed_on_the_agent_only_if_it_could_know_better(name, is_hidden):
    task = gengap.make_task(name, levels=4, test_levels=4, validation_levels=0)
    result = gengap.evaluate(task, policy=lambda seen: np.zeros(len(seen), int))
    lead = block(scorecard_page(result, "mine"), Figure, "episode").lead
    assert ("need not be its fault" in lead, "was better" in lead) == (is_hidden, not is_hidden)


def test_observations_that_are_written_out_keep_all_their_pixels():
    task = gengap.make_task("sokoban:rows=8,columns=8", view="text", levels=1, test_levels=0, validation_levels=0)
    rows = sample_rows(task, 1, "train")[1]
    np.testing.assert_array_equal(pictures(task, rows, "train"), pictures_of(task.observation_model, rows, "train")[0])


@pytest.mark.parametrize("renders", [True, False])
def test_a_level_with_no_drawing_is_shown_by_its_render_or_else_its_observation(renders, monkeypatch):
    monkeypatch.setattr(Hall, "metadata", {"render_modes": ["rgb_array"] * renders})
    task = gengap.make_task(Hall(), **LEVELS)
    figure = block(whole_page(gengap.evaluate(task, policy=lambda seen: np.zeros(len(seen), int))), Figure, "episode")
    assert figure.lead.startswith("At step 1, the agent chose action 0 where action 1 was better; that cost 2.00")
    assert drawn(figure.panels[-1]).texts[0].get_text().replace("[ ", "[").startswith("[1 ")
    for panel in (figure.panels[0], task_page._levels(task, task.levels).panels[0]):
        assert [image.get_array()[0, 0].tolist() for image in drawn(panel).images] == [[1, 1, 1]] * renders


def coin(task):
    count = task.mdp.n_actions
    return lambda seen, memory: (np.full((len(seen), count), 1 / count), None)


@pytest.mark.parametrize("split", ["train", "validation", "test"])
@pytest.mark.parametrize("name", ["t-maze", "four-rooms"])
def test_recorded_episodes_of_one_split_get_a_page_and_plots(name, split):
    task = task_named(name, **({"levels": 2, "test_levels": 2, "validation_levels": 1} if name == "t-maze" else {}))
    env, rng = task.watch(task.make_env(split), split), np.random.default_rng(0)
    for _ in range(6):
        env.reset(seed=int(rng.integers(100)))
        while not any(env.step(rng.integers(task.mdp.n_actions))[2:4]):
            pass
    result = gengap.evaluate(task, recorded=env)
    lead = findings(whole_page(result))[0]
    assert f"{result.success(split):.1%} ± " in lead.headline
    assert "There is no diagnosis" in lead.evidence
    with pytest.raises(gengap.InputError, match="only one split was played"):
        plot.gaps(result, axes())


def test_sampled_numbers_carry_their_errors_and_the_gap_of_episodes_leads():
    task = task_named("t-maze", **LEVELS)
    result = gengap.evaluate(task, agent=coin(task), episodes=40)
    page, error = whole_page(result), result.standard_error("level_gap_success")
    label, familiar, held_out, gap, _ = block(page, Table, "main gaps").rows[0]
    assert (label.detail, gap.detail) == ("success", f"± {error:.3f}")
    for side in (familiar, held_out):  # 40 tosses of a coin.
        assert float(side.detail.split()[1]) == pytest.approx((0.25 / 40) ** 0.5, rel=0.3)
    assert findings(page)[0].headline.count("±") == 2
    assert block(page, Table, "main gaps").rows[1][-1].text == ""  # A constant's accuracy covers other states.
    assert all("±" in text.get_text() for text in plot.waterfall(result, axes()).texts[-3:])
    assert np.ptp(plot.gaps(result, axes()).lines[1].get_xdata()) == pytest.approx(2 * 1.96 * error)


def test_the_opening_gives_the_returns_of_the_plain_test_unless_a_shift_is_the_largest_cause():
    own = {"optimal_return": -5.0, "lost_to_fit": 1.0, "lost_to_level": 30.0, "lost_to_shift@blur:1": 4.0}
    found = diagnosis_finding(single_run("my agent", own | {"accuracy_seen_shifted@blur:1": 0.5}))
    assert found.headline == "For my agent, the largest loss of return comes from levels that it never saw."
    assert found.evidence.startswith("Its test return is −36.0,")
    assert found.evidence.endswith("falls by a further 4.00, for a total loss of 35.0.")  # 1 + 30 + 4.


def test_a_flawless_agent_has_no_failed_episode():
    task = gengap.make_task(Hall(), **LEVELS)
    result = gengap.evaluate(task, policy=lambda seen: np.ones(len(seen), int))
    assert "episode" not in [each.name for each in whole_page(result).blocks() if isinstance(each, Figure)]
    with pytest.raises(gengap.InputError, match="no failed episode"):
        plot.episode(result, axes())
