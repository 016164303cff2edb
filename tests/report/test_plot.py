"""`gengap.plot`, and the pages on levels and shifts that are drawn with it."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from evaluation.planting import FromRows
from matplotlib.colors import to_hex
from matplotlib.figure import Figure as Canvas
from matplotlib.offsetbox import AnnotationBbox
from matplotlib.quiver import Quiver
from report.planted import Oracle, Parsed, findings, line, notes, study, table, task_named

import gengap
from gengap import plot
from gengap.plot.policies import Sheet, draw_policy
from gengap.plot.style import BLUE
from gengap.report.document.blocks import Figure
from gengap.report.pages.scorecard.page import scorecard_page
from gengap.report.pages.study.page import study_page
from gengap.report.pages.task.page import write_task
from gengap.report.pages.task.text import task_text
from gengap.tasks import Visits


def axes():
    return Canvas().add_subplot()


def labels(ax):
    return [" ".join(each.get_text().split()) for each in ax.get_yticklabels()]


def figure(page, name):
    return next(block for block in page.blocks() if isinstance(block, Figure) and block.name.endswith(name))


def drawn(panel):
    return panel.draw(axes())


def bars(ax):
    return [(round(bar.get_x(), 6), round(bar.get_width(), 6)) for bar in ax.patches]


def arrows(ax):
    """{(row, column): (down, across, whether it is drawn as right)}."""
    return {
        (round(y), round(x)): (np.sign(v), np.sign(u), to_hex(each.get_facecolor()[0]) == BLUE)
        for each in ax.collections
        if isinstance(each, Quiver)
        for x, y, u, v in zip(each.X, each.Y, each.U, each.V, strict=True)
    }


@pytest.fixture(scope="module")
def lost_in_one_maze():
    """An optimal agent, but that it walks into a wall for ever in one state of the second test level."""
    task = task_named("mazes", levels=2, test_levels=3, validation_levels=0, view="map")
    level = int(np.flatnonzero(task.levels.splits == "test")[1])
    states = np.flatnonzero((task.levels.level_of == level) & task.levels.states("test"))
    state = next(s for s in states if task.mdp.transitions[4 * s, s] == 1)  # Action 0 is up.
    q = task.truth.q_star.copy()
    q[state, 0] = 1.0
    live = np.flatnonzero(task.levels.frame_of >= 0)
    by_frame = q[live[np.argsort(task.levels.frame_of[live])]]
    result = gengap.evaluate(task, q=FromRows(lambda task, split, rows: by_frame[rows[:, 0]]))
    return result, level, tuple(task.levels.drawings[level].places[state - task.levels.offsets[level], 1:])


@pytest.fixture(scope="module")
def follows_the_colour():
    task = task_named("corridor", cue=1.0)
    colours = gengap.observations.action_colours(10)

    def policy(batch):
        tint = batch.reshape(len(batch), -1, 3).max(axis=1)
        return ((tint[:, None] / tint.max(axis=1)[:, None, None] - colours) ** 2).sum(axis=2).argmin(axis=1)

    return gengap.evaluate(task, policy=policy)


def frame_of(*lines):
    return pd.concat([each.frame.assign(**each.point) for each in lines], ignore_index=True)


def with_columns(planted, **columns):
    planted.frame[list(columns)] = pd.DataFrame(columns, index=planted.frame.index)
    return planted


def diagnosed(agent="dqn", fit=1.0, observation=3.0):
    return with_columns(
        line(agent, task="corridor"), optimal_return=-10, lost_to_fit=fit, lost_to_observation=observation
    )


def test_errors_draws_the_worst_level_and_marks_its_one_wrong_turn(lost_in_one_maze):
    result, level, cell = lost_in_one_maze
    found = arrows(plot.errors(result, axes()))
    assert {place: arrow for place, arrow in found.items() if not arrow[2]} == {cell: (-1, 0, False)}
    assert all(right for *_, right in arrows(plot.errors(result, axes(), level=level + 1)).values())


def test_a_level_scorecard_leads_with_the_cause_and_the_worst_level(lost_in_one_maze):
    result, level, _ = lost_in_one_maze
    page = scorecard_page(result, "mine")
    assert "levels that it never saw" in page.body[0].headline
    assert f"Test level, seed {result.task.levels.seeds[level]}" in page.body[2].panels[0].title
    assert "0.0% look identical" in page.subtitle
    one_state = 1 / result.task.levels.states("test").sum()
    assert table(page, "Its gaps")["Level gap"]["Gap"].text == f"{one_state:.3f}"
    assert min(plot.levels(result, axes()).lines[0].get_ydata()) < 1


def test_a_key_door_level_is_drawn_stage_by_stage_from_its_start():
    sheet = Sheet.of(task := task_named("key-door", levels=1, test_levels=1, validation_levels=0), 0)
    key, door = (gengap.levels.drawing.TILES.index(name) for name in ("key", "door"))
    first, last = sheet.tiles[:, : len(sheet.tiles)], sheet.tiles[:, -len(sheet.tiles) :]
    assert (key in first, door in first, key in last) == (True, True, False)
    assert len(np.unique(sheet.cells, axis=0)) == len(sheet.states)
    draw_policy(ax := axes(), task, sheet)
    assert [each.get_text() for each in ax.get_xticklabels()] == ["at first", "then, key taken and door open"]


def test_a_family_with_no_map_and_alike_states_gets_bars_and_its_ceiling(tmp_path):
    def family(seed):
        return gengap.Level(task_named("corridor:length=4").mdp, observations=np.full((5, 2), float(seed)))

    task = gengap.make_task(family, levels=[0, 1], test_levels=[2], validation_levels=0)
    result = gengap.evaluate(task, policy=lambda batch: np.zeros(len(batch), int))
    # Four states look alike and each has its own best action, so one in four is the most that can be right.
    assert "ceiling 0.250" in table(scorecard_page(result, "mine"), "Its gaps")["Level gap"]["Held out"].detail
    assert [bar.get_height() for bar in plot.errors(result, axes()).patches] == [1, 0, 0, 0]
    assert (
        "The first observation of each level"
        in Parsed(write_task(task, tmp_path / "task.html").read_text("utf-8")).text
    )


def test_show_prints_a_level_and_the_shifts_of_a_cue():
    assert "G goal" in task_text(task_named("mazes", levels=2, test_levels=3, validation_levels=0, view="map"))
    text = task_text(task_named("corridor", cue=1.0), shifts="blur:2")
    assert all(f"Under {name}" in text for name in ("blur:2", "cue:chance", "cue:0"))


def test_a_shortcut_is_drawn_with_its_pictures_and_called_one(follows_the_colour):
    ax = plot.shifts(follows_the_colour, axes())
    assert [each.get_text() for each in ax.get_xticklabels()] == ["as trained", "random", "always wrong"]
    assert ax.lines[0].get_ydata() == pytest.approx([1, 0.1, 0], abs=0.02)
    strip = [each.offsetbox.get_data() for each in ax.artists if isinstance(each, AnnotationBbox)]
    assert len(strip) == 3
    np.testing.assert_allclose(strip[0].max(axis=2), strip[2].max(axis=2), atol=0.01)  # The same digit,
    assert not any(np.allclose(strip[i - 1], strip[i], atol=0.01) for i in range(3))  # in three colours.
    found = findings(scorecard_page(follows_the_colour, "mine"))
    assert "a shortcut" in found[0].headline
    assert found[1].headline == "It follows the colour."


def test_a_studys_shifts_are_in_order_of_strength_and_a_users_own_stand_apart():
    scores = {"blur:10": 0.2, "blur:2": 0.5, "mine": 0.3}
    planted = with_columns(line(task="corridor"), **{f"accuracy_seen_shifted@{k}": v for k, v in scores.items()})
    blur, own = map(drawn, figure(study_page(study(planted)), "shifts").panels)
    assert blur.lines[0].get_ydata() == pytest.approx([0.7, 0.5, 0.2])
    assert sorted(each.get_ydata().item() for each in own.lines) == pytest.approx([0.3, 0.7])


def test_each_bar_of_a_waterfall_begins_where_the_last_ended():
    # Walking back in state 9 on test images, the agent never arrives: −100 against −10.
    result = gengap.evaluate(task_named("corridor"), q=Oracle(wrong=[9]))
    assert bars(plot.waterfall(result, axes())) == [(0, 0), (0, 90), (0, 90)]
    assert bars(plot.waterfall(diagnosed(fit=4.0, observation=-1.0).frame, axes())) == [(0, 4), (4, -1), (0, 3)]


def test_a_study_leads_with_its_diagnosis_unless_some_run_lacks_one():
    page = study_page(study(diagnosed(), diagnosed("qr-dqn", fit=5.0)))
    assert page.body[0].headline == "For dqn, the largest loss of return comes from observations that it never saw."
    assert "−14.0, where the best is −10.0" in page.body[0].evidence
    assert bars(drawn(page.body[1].panels[0]))[3:] == [(0, 5), (5, 3), (0, 8)]
    page = study_page(study(diagnosed(fit=np.r_[np.nan, np.nan, np.ones(18)])))
    assert page.body[1].name == "gaps"
    assert "stored before there was a diagnosis" in notes(page)


def test_a_study_over_levels_draws_both_scores_against_their_number():
    lines = []
    for count, known, new in ((3, 0.95, 0.9), (1, 1.0, 0.5)):
        arguments = {"levels": count, "test_levels": 1, "validation_levels": 0}
        planted = line(task="mazes", task_arguments=arguments, point={"levels": count}, train=known)
        planted.frame["line"] = f"agent=dqn, levels={count}"
        lines.append(with_columns(planted, accuracy_test_levels_train=new, level_gap_accuracy=known - new))
    page = study_page(study(*lines))
    assert "the level gap is 0.050 with 3 training levels, against 0.500 with 1" in page.body[0].headline
    for ax in (drawn(page.body[1].panels[0]), plot.levels(frame_of(*lines), axes())):
        np.testing.assert_allclose(
            [each.get_xydata() for each in ax.lines], [[[1, 0.5], [3, 0.9]], [[1, 1], [3, 0.95]]]
        )


def test_a_users_own_numbers_get_a_column_and_a_curve_with_no_direction():
    planted = with_columns(line(), extra_policy_entropy=1.5)
    page = study_page(study(planted))
    assert table(page, "Further numbers")["dqn"]["Policy entropy"].text == "1.50"
    assert figure(page, "curves").panels[-1].title == "Policy entropy"
    assert "better" not in plot.gaps(planted.frame, axes(), measure="extra_policy_entropy").get_xlabel()


def test_a_frame_is_read_line_by_line_at_its_last_step():
    frame = frame_of(line(task="corridor", test=0.7), line("qr-dqn", task="corridor", test=0.9))
    ax = plot.gaps(frame, axes())
    assert labels(ax) == ["dqn", "qr-dqn"]
    assert [each.get_xdata()[0] for each in ax.lines[2::2]] == pytest.approx([0.28, 0.08])
    assert [each.get_ydata()[-1] for each in plot.curves(frame, axes()).lines] == pytest.approx([0.7, 0.9])
    early = plot.gaps(frame[frame["step"] == 100], axes(), measure="accuracy_seen_test")
    assert early.lines[1].get_xdata()[0] == pytest.approx(0.7 * 0.875)
    assert labels(plot.errors(frame, axes()))[-1] == "qr-dqn, test observations"


def test_plots_return_their_axes_and_leave_matplotlib_as_it_was(lost_in_one_maze, follows_the_colour):
    from matplotlib import pyplot

    result, named = lost_in_one_maze[0], frame_of(line("$\\frac{a$"), line("_b"))
    before = dict.copy(matplotlib.rcParams), pyplot.get_fignums()
    sources = {"gaps": named, "curves": named, "shifts": follows_the_colour}
    for name in sorted({*plot.__all__} - {"distribution"}):  # That one needs test sets, and is tested with them.
        ax = axes()
        assert getattr(plot, name)(sources.get(name, result), ax=ax) is ax
        ax.figure.draw_without_rendering()  # A name is never read as mathematics.
    assert (dict.copy(matplotlib.rcParams), pyplot.get_fignums()) == before


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda result: plot.gaps("runs/quickstart"), "gengap.load_results"),
        (lambda result: plot.gaps(frame_of(line(), line())), "several runs for one seed"),
        (lambda result: plot.gaps(result, measure="level_gap_acuracy"), "Did you mean"),
        (lambda result: plot.gaps(result, measure="state_gap_accuracy"), "not measured"),
        (lambda result: plot.curves(result), "one checkpoint"),
        (lambda result: plot.errors(result, level=99), "level is 99"),
        (lambda result: plot.waterfall(line().frame), "no such diagnosis"),
        (lambda result: plot.shifts(result), "No shift was graded"),
        (lambda result: plot.levels(line().frame), "no count of levels"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_the_reason(lost_in_one_maze, draw, words):
    with pytest.raises(gengap.InputError, match=words):
        draw(lost_in_one_maze[0])


def test_a_cause_that_costs_more_than_the_total_is_explained_and_a_gain_is_hollow():
    page = study_page(study(diagnosed(fit=4.0, observation=-1.0)))
    assert "but wins back 1.000 on observations that it never saw, which leaves 3.00 lost" in page.body[0].evidence
    assert [bar.get_facecolor()[3] for bar in drawn(page.body[1].panels[0]).patches[:2]] == [1, 0]


@pytest.mark.parametrize(
    ("spread", "fit", "doubt"), [(1, 1.0, ""), (1, 2.9, "more than mistakes"), (9, 1.0, "anything")]
)
def test_a_cause_is_blamed_only_as_surely_as_the_seeds_allow(spread, fit, doubt):
    # The half-width of the interval is 0.754 times the spread.
    lead = study_page(study(diagnosed(fit=fit, observation=3 + spread * np.repeat([-1, 1], 10)))).body[0]
    assert ("may come" in lead.headline, f"sure that this costs {doubt}" in lead.evidence) == (bool(doubt),) * 2


def test_a_page_leads_with_the_shift_that_costs_the_most():
    costs = {"blur:1": 2.0, "noise:0.5": 80.0, "rotate:30": 40.0}
    columns = {f"lost_to_shift@{name}": cost for name, cost in costs.items()}
    columns |= {f"accuracy_seen_shifted@{name}": 0.5 for name in costs}
    lead = study_page(study(with_columns(diagnosed(), **columns))).body[0]
    assert (
        lead.headline == "For dqn, the largest loss of return comes from observations altered by the shift “noise:0.5”."
    )
    assert "Of the 84.0 lost, 80.0" in lead.evidence
    assert "“noise:0.5”. With no shift it loses 4.00, and the largest part comes from observations" in lead.evidence
    alike = study_page(study(with_columns(diagnosed(), **columns | {"lost_to_shift@rotate:30": 79.0}))).body[0]
    assert alike.headline.endswith("2 kinds of shift cost nearly the same.")


def test_an_agent_that_errs_where_its_experience_never_went_is_told_to_collect_more():
    task = task_named("mazes", levels=2, test_levels=3, validation_levels=0, view="map")
    counts = task.holdout.seen_actions * (task.levels.level_of == 0)[:, None].astype(int)
    result = gengap.evaluate(
        task, policy=lambda batch: np.zeros(len(batch), int), experience=Visits(task.fingerprint, counts, None)
    )
    lead, missed = scorecard_page(result, "mine").body[0], task.holdout.seen_states[task.levels.level_of == 1].sum()
    assert lead.advice.startswith(f"Collect more experience: it never acted in {missed} training states")
    assert lead.advice in str(result.diagnose())
    assert "studies" not in lead.advice + str(result.diagnose())
    assert lead.headline.startswith(f"mine reaches the goal in {result.success():.0%} of test episodes")


def test_a_page_does_not_diagnose_under_a_shift_that_costs_nothing():
    columns = {"lost_to_shift@noise:0.2": -2.0, "lost_to_shift@blur:1": 0.0}
    columns |= {"accuracy_seen_shifted@noise:0.2": 0.5, "accuracy_seen_shifted@blur:1": 0.5}
    lead = study_page(study(with_columns(diagnosed(), **columns))).body[0]
    assert lead.evidence.startswith("Its mean test return is −14.0, where the best is −10.0.")


def test_a_level_scorecard_gives_each_split_its_own_levels_accuracy(lost_in_one_maze):
    result = lost_in_one_maze[0]
    rows = table(scorecard_page(result, "mine"), "Scores")
    one_state = 1 / result.task.levels.states("test").sum()
    assert {name: row["Accuracy"].text for name, row in rows.items()} == {
        "Training levels": "1.000",
        "Test levels": f"{1 - one_state:.3f}",
    }
