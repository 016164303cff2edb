"""What ends up on the axes."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure as Canvas
from matplotlib.quiver import Quiver
from report.planted import task_named

import gengap
from gengap.plot.bands import Curve, curves
from gengap.plot.gallery import Gallery, pictures
from gengap.plot.intervals import IntervalRow, draw_intervals, interval_scale
from gengap.plot.maps import StateMap, draw_states
from gengap.plot.mdp import draw_mdp
from gengap.plot.scores import Scores
from gengap.plot.style import line_style
from gengap.report.parts.captions import marks
from gengap.statistics import Estimate

ERROR = "action_gap_q_mse"


def drawn(draw, *arguments):
    axes = Canvas().add_subplot()
    draw(axes, *arguments)
    return axes


def runs(*values):
    """A frame from one {step: error} for each run."""
    rows = [
        (run, run, step, step == max(each), value, np.isinf(value))
        for run, each in enumerate(values)
        for step, value in each.items()
    ]
    return pd.DataFrame(rows, columns=["run_id", "seed", "step", "final", ERROR, "diverged"])


def error_axes(frame, axes=None):
    return curves([Scores("", frame)], axes or Canvas().add_subplot(), measure=ERROR)


def interval_axes(estimates, label="a", reference=0.0, log=False):
    rows = [IntervalRow(label, each, line_style(0)) for each in estimates]
    return drawn(draw_intervals, rows, interval_scale(estimates, reference, log=log), "", reference)


def test_a_band_is_the_t_interval_of_each_step():
    curve = Curve.of_runs(runs({1: 1.0, 2: 5.0}, {1: 3.0, 2: 5.0}), ERROR, line_style(0))
    # The standard error of 1 and 3 is 1, and t(1) = 12.706.
    np.testing.assert_allclose([curve.low, curve.mean, curve.high], [[-10.706, 5], [2, 5], [14.706, 5]], atol=1e-3)


def test_runs_that_record_at_different_steps_are_all_in_every_mean():
    curve = Curve.of_runs(runs({1: 0.0, 4: 2.0}, {2: 10.0, 3: 20.0}), ERROR, line_style(0))
    assert dict(zip(curve.x, curve.mean, strict=True)) == {2: 5.0, 3: 10.0, 4: 11.0}


@pytest.mark.parametrize("blown_up", [1e8, np.inf])
def test_one_blown_up_run_is_marked_and_does_not_flatten_the_rest(blown_up):
    axes = error_axes(runs(*[{1: 4.0, 2: 2.0}] * 4, {1: 4.0, 2: blown_up}))
    assert axes.get_ylim()[1] < 5
    (triangles,) = [each for each in axes.lines if each.get_marker() == "^"]
    assert triangles.get_xdata().tolist() == [2]
    assert axes.lines[-1].get_ydata().tolist() == [4, 2]  # The median.


def test_marking_a_blown_up_run_leaves_room_for_the_panels_beside_it():
    canvas = Canvas(figsize=(7, 3), layout="constrained")
    left, right = canvas.subplots(1, 2)
    error_axes(runs(*[{1: 4.0, 2: 2.0}] * 4, {1: 4.0, 2: 1e8}), right)
    canvas.draw_without_rendering()
    assert left.get_position().width > 0.38


def test_errors_that_span_decades_get_a_log_scale():
    assert error_axes(runs({1: 100.0, 2: 0.01})).get_yscale() == "log"


def test_the_caption_counts_diverged_runs_and_not_their_checkpoints():
    frame = runs({1: np.inf, 2: np.inf}, {1: 1.0, 2: 1.0}, {1: 1.0, 2: 1.0})
    assert "1 of 3 for mine" in marks([Scores("mine", frame)])


def test_a_far_estimate_is_written_at_the_edge_and_a_missing_one_is_not_a_dot():
    estimates = [Estimate(2.0, 1.0, 3.0, 5), Estimate(3.0, 2.0, 4.0, 5), Estimate(1e7, -1e7, 3e7, 5), None]
    axes = interval_axes(estimates)
    assert axes.get_xlim()[1] < 5
    assert [text.get_text() for text in axes.texts] == ["10,000,000 →", "not measured"]


def test_a_states_number_lands_in_its_own_cell():
    nothing = np.zeros(6, bool)
    values = np.array([np.nan] * 5 + [0.25])  # State 5 of a 2×3 grid is row 1, column 2.
    axes = drawn(draw_states, StateMap(np.zeros((2, 3), bool), nothing, nothing, nothing), values, "accuracy")
    (text,) = axes.texts
    assert (text.get_text(), np.round(text.get_position()).tolist()) == (".25", [2, 1])


def test_an_interval_that_the_scale_cuts_ends_in_arrows():
    axes = interval_axes([Estimate(0.01, 0.0, 0.02, 5), Estimate(-0.19, -2.26, 1.88, 2)])
    arrows = {each.get_marker(): each.get_xdata()[0] for each in axes.lines if each.get_marker() in ("<", ">")}
    assert arrows == dict(zip("<>", axes.get_xlim(), strict=True))


def test_following_the_drawn_arrows_reaches_the_goal_with_the_optimal_value():
    task = task_named("four-rooms")
    axes = drawn(draw_mdp, task)
    (quiver,) = [each for each in axes.collections if isinstance(each, Quiver)]
    arrows = zip(np.round(quiver.Y), np.round(quiver.X), np.sign(quiver.V), np.sign(quiver.U), strict=True)
    steps = {(int(row), int(column)): (int(down), int(across)) for row, column, down, across in arrows}
    cell, rewards = (1, 1), []
    while cell != (7, 7) and len(rewards) < 50:
        action = [(-1, 0), (1, 0), (0, -1), (0, 1)].index(steps[cell])
        rewards.append(task.mdp.rewards[9 * cell[0] + cell[1], action])
        cell = (cell[0] + steps[cell][0], cell[1] + steps[cell][1])
    assert np.polyval(rewards[::-1], 0.99) == pytest.approx(-20.243145)


def test_the_corridors_arrows_carry_its_actions():
    task = task_named("corridor")
    axes = drawn(draw_mdp, task)
    on_arrows = [(*text.get_position(), text.get_text()) for text in axes.texts if text.get_position()[0] % 1]
    assert {x: text for x, y, text in on_arrows if y > 0} == {s + 0.5: str(s) for s in range(10)}
    assert {x: text for x, y, text in on_arrows if y < 0} == {s - 0.5: str(9 - s) for s in range(1, 10)}


@pytest.mark.parametrize("channels_first", [False, True])
def test_colour_images_keep_their_colours_side_by_side(channels_first):
    images = np.random.default_rng(0).integers(0, 256, (40, 5, 7, 3), dtype=np.uint8)
    stored = np.moveaxis(images, 3, 1) if channels_first else images
    task = gengap.make_task("corridor:length=3", dataset=(stored, np.arange(40) % 2), images_per_class=2)
    (picture,) = pictures(task, np.array([[0, 3]]), "train")
    expected = task.split("train").raw_images(np.array([0, 3]))
    np.testing.assert_allclose(picture, np.hstack(np.moveaxis(expected, 1, 3) if channels_first else expected) / 255)


def test_many_lines_differ_in_more_than_colour():
    styles = [line_style(index) for index in range(20)]
    assert len({(style.dashes, style.marker) for style in styles}) == 20


def test_a_label_never_cuts_a_setting_into_another_number():
    name = "dqn, learning_rate=0.0005, target_update_steps=128, gradient_steps=1000"
    [label] = interval_axes([Estimate(1, 0, 2, 5)], name).get_yticklabels()
    assert {"0.0005,", "1000"} <= set(label.get_text().replace("=", " ").split())


def test_errors_decades_apart_share_a_log_axis_but_a_gap_that_can_be_negative_does_not():
    def axes(least):
        return interval_axes([Estimate(x, x, x, 5) for x in (least, 0.3, 140)], reference=6.0, log=True)

    assert (axes(0.07).get_xscale(), axes(-4).get_xscale()) == ("log", "linear")
    assert axes(0.07).get_xlim()[1] > 140


def test_a_long_action_name_is_shortened_but_keeps_its_end_and_its_role():
    panel = Gallery([np.zeros((28, 28, 3))], [["chose move north-east", "best up"]])
    assert drawn(panel).texts[0].get_text() == "chose …rth-east\nbest up"


def test_a_hole_in_the_ice_is_not_drawn_as_a_goal():
    letters = [text.get_text() for text in drawn(draw_mdp, task_named("gymnasium:FrozenLake-v1")).texts]
    assert sorted(letters) == ["S", *["end"] * 5]
