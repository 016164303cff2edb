"""The advice against each cause is what the stored runs show."""

import json
import runpy
from pathlib import Path

import numpy as np
from report.planted import line, study
from scipy import stats

advice = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_advice.py"))["advice"]
WOBBLE = np.linspace(-0.01, 0.01, 10)


def on_corridor(*changes):
    lines = [line(task="corridor", block=str(place), **each) for place, each in enumerate([{}, *changes])]
    return json.loads(advice([study(*lines)]))


def test_the_surest_help_is_quoted_with_an_interval_widened_for_all_that_was_tried():
    found = on_corridor(
        {"settings": {"l2": 0.01}, "test": 0.8 + WOBBLE}, {"settings": {"width": 9}, "test": 0.75 + WOBBLE}
    )
    low, high = stats.ttest_1samp(0.1 + WOBBLE, 0).confidence_interval(0.975)
    assert (
        f"l2=0.01 took DQN's test accuracy from 0.700 to 0.800 (+0.100 [{low:.3f}, {high:.3f}]" in found["observation"]
    )
    assert "width" not in found["observation"]
    assert list(found) == ["fit", "observation"]  # The corridor has no other cause to try anything against.


def test_a_marginal_gain_is_no_help_among_several_tries():
    marginal = {"settings": {"l2": 0.01}, "test": 0.7052 + WOBBLE}  # p = 0.037.
    assert "l2=0.01" in on_corridor(marginal)["observation"]
    assert "no change that fitted was shown" in on_corridor(marginal, {"settings": {"width": 9}})["observation"]


def test_a_narrower_gap_from_fitting_worse_is_no_help():
    worse = [{"settings": {"l2": 0.1}, "train": 0.91, "test": 0.69 + WOBBLE}]
    worse += [{"settings": {"l2": 1.0}, "train": 0.8, "test": 0.8 + WOBBLE}]
    assert "In 2 comparisons" in on_corridor(*worse)["observation"]


def test_more_data_is_told_beside_a_method_and_never_credited_to_one():
    more = {"task_arguments": {"images_per_class": 30}, "test": 0.9 + WOBBLE}
    text = on_corridor(more, more | {"settings": {"l2": 0.01}})["observation"]
    assert "images_per_class=30 took" in text
    assert "l2" not in text


def test_a_help_comes_with_the_harm_that_it_and_no_other_change_did_elsewhere():
    def text(states):
        helps = line(block="1", settings={"l2": 0.01}, test=0.8 + WOBBLE, states=states + WOBBLE)
        harms = line(block="2", settings={"width": 9}, states=0.1 + WOBBLE)
        return json.loads(advice([study(line(), helps, harms)]))["observation"]

    assert "but worsened accuracy on held-out states by 0.100 on four-rooms-all" in text(0.4)
    assert "but" not in text(0.498)


def test_a_help_that_fits_less_well_says_so():
    text = on_corridor({"settings": {"l2": 0.01}, "train": 0.95 + WOBBLE, "test": 0.8 + WOBBLE})["observation"]
    assert "but worsened training accuracy by 0.030 on corridor" in text


def test_a_cost_is_named_without_the_correction_that_a_gain_needs():
    costly = {"settings": {"l2": 0.01}, "train": 0.9748 + WOBBLE, "test": 0.8 + WOBBLE}  # p = 0.037.
    assert "but worsened training accuracy" in on_corridor(costly, {"settings": {"width": 9}})["observation"]


def test_a_recipe_less_an_ingredient_is_not_advised():
    ablation = {"settings": {"recipe": "general", "l2": 0.0}, "test": 0.8 + WOBBLE}
    assert "In 1 comparison" in on_corridor(ablation)["observation"]


def test_a_line_with_few_seeds_is_not_quoted():
    assert on_corridor({"settings": {"l2": 0.01}, "seeds": range(9), "test": 0.8 + WOBBLE[:9]}) == {}


def test_a_task_with_no_new_images_says_nothing_about_them():
    mazes = {"task": "mazes", "task_arguments": {"levels": 2, "test_levels": 1, "validation_levels": 1}}
    lines = line(**mazes), line(**mazes, block="1", settings={"l2": 0.01}, test=0.8 + WOBBLE)
    assert list(json.loads(advice([study(*lines)]))) == ["fit"]


def test_each_shift_is_judged_alone_so_that_help_under_one_does_not_hide_harm_under_another():
    def shifted(turned, noisy, **arguments):
        made = line(task="corridor", steps=(100,), **arguments)
        scores = {"@rotate:30": turned, "@noise:0.2": noisy, "": (turned + noisy) / 2}
        for shift, score in scores.items():
            made.frame[f"accuracy_seen_shifted{shift}"], made.frame[f"shift_gap_accuracy{shift}"] = score, 0.7 - score
        return made

    helps = shifted(0.6 + WOBBLE, 0.4 + WOBBLE, block="1", settings={"transform": "warp"})
    text = json.loads(advice([study(shifted(0.3, 0.5), helps)]))["shift"]
    assert "accuracy under rotate:30 from 0.300 to 0.600" in text
    assert "but worsened accuracy under noise:0.2 by 0.100" in text
    assert "corrected for 2 comparisons" in text
