"""Test sets in plots and on the scorecard."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import gengap
from gengap.plot.measures import held_out
from gengap.plot.scores import single_run
from gengap.report.document.blocks import Finding
from gengap.report.pages.scorecard.page import scorecard_page
from gengap.report.parts.test_sets import sets_finding

MAZES = "mazes:rows=4,columns=4,walls=0,window=9"


@pytest.fixture(scope="module")
def result():
    def to_the_corner(observations):
        """With no walls inside, it goes down to the edge, and then right."""
        return np.where(observations.reshape(-1, 9, 9, 3)[:, 5, 4].any(axis=1), 1, 3)

    task = gengap.make_task(MAZES, levels=2, test_levels=6, validation_levels=0)
    sets = {
        "icy": f"{MAZES},slip=0.5",
        "wet": f"{MAZES},slip=0.1",
        "larger": "mazes:rows=5,columns=5,walls=0,window=9",
        "both": "mazes:rows=5,columns=5,walls=0,window=9,slip=0.2",
    }
    return gengap.evaluate(task, policy=to_the_corner, test_sets=sets)


def drawn(result, **options):
    mark, curve = sorted(gengap.plot.distribution(result, Figure().subplots(), **options).lines, key=is_curve)
    return mark.get_xdata()[0], curve.get_xdata().tolist(), curve.get_ydata().tolist()


def is_curve(line):
    return len(set(line.get_xdata())) > 1


def test_the_plot_has_the_sets_that_differ_in_one_parameter_and_marks_the_training_value(result):
    success = [result.success(test_set=name) for name in (None, "wet", "icy")]
    assert drawn(result, parameter="slip") == (0, [0, 0.1, 0.5], success)
    accuracy = [result.score(levels="test"), result.score(test_set="larger")]
    assert drawn(result, parameter="size", criterion="accuracy") == (4, [4, 5], pytest.approx(accuracy))
    returns = [result.expected_return(test_set=name) for name in ("both", None)]
    assert drawn(result, criterion="return", values={"both": 2}, trained=3) == (3, [2, 3], returns)
    with pytest.raises(gengap.InputError, match="Choose from: slip, size"):
        drawn(result)


def test_the_scorecard_names_the_wrong_goal_and_draws_a_level_where_it_is_pursued(result):
    blocks = list(scorecard_page(result, "this agent").blocks())
    assert any("pursues the wrong goal, “corner”" in each.headline for each in blocks if isinstance(each, Finding))
    [figure] = (each for each in blocks if getattr(each, "name", "") == "wrong goal")
    figure.panels[0].draw(ax := Figure().subplots())
    last = 4 if figure.panels[0].title.startswith(("larger", "both")) else 3
    assert ax.lines[-1].get_xydata().tolist() == [[last, last]]  # The ring is on the corner.


def test_the_held_out_side_of_a_test_sets_gap_is_the_score_on_that_set(result):
    assert result.measures()[held_out("distribution_gap_success@icy")] == result.success(test_set="icy")


def test_the_printed_success_says_which_test_it_is_from(result):
    assert f"Without the test sets its test success is {result.success():.3f}" in " ".join(str(result).split())


def test_a_study_leads_with_a_test_set_only_if_it_costs_more_than_every_cause_in_the_task():
    def line(name, loss):
        own = {"optimal_return": -5.0, "lost_to_fit": 1.0, "lost_to_level": 3.0}
        return single_run(name, own | {"return_test_set@icy": -9 - loss, "lost_to_distribution@icy": loss})

    assert sets_finding([line("DQN", 2.0)]) is None
    assert sets_finding([line("DQN", 4.0), line("PPO", 6.0)]).headline.startswith(
        "For PPO, the test set “icy” costs more"
    )


def test_the_diagnosis_beside_test_sets_says_that_it_is_of_the_training_task(result):
    headlines = [block.headline for block in scorecard_page(result, "PPO").body if isinstance(block, Finding)]
    assert sum(each.startswith("On the training task, PPO ") for each in headlines) == 1
