"""Planted agents under shifts and cues, whose scores are known."""

from functools import cache

import numpy as np
import pytest
from evaluation.planting import played, policy_table

import gengap
from gengap.evaluation import Diagnosis, Evaluation, describe_measure, diverged_measures
from gengap.observations.cues import action_colours


@cache
def bars():
    """Class c is a bright pixel at place c of a 5×5 image, on faint noise."""
    labels = np.arange(80) % 10
    images = np.random.default_rng(0).integers(1, 50, size=(80, 25), dtype=np.uint8)
    images[np.arange(80), labels] = 255
    images = images.reshape(80, 5, 5)
    return gengap.load_dataset((images[:40], labels[:40], images[40:], labels[40:]))


def corridor(**options):
    return gengap.make_task("corridor", dataset=bars(), images_per_class=2, **options)


def reads_shape(batch):
    return batch.reshape(len(batch), 25, -1).max(axis=2)[:, :10]


def test_a_shift_costs_what_grading_its_images_one_by_one_does():
    task, names = corridor(), ["noise:0.5", "rotate:90"]
    result = gengap.evaluate(task, q=reads_shape, shifts=names)
    measures, tables = result.measures(), [policy_table(task, reads_shape, "test", shift=name) for name in names]
    for name, table in zip(names, tables, strict=True):
        accuracy, total = np.diag(table).mean(), played(task.mdp, table, 100)[0]
        assert result.score(shift=name) == measures[f"accuracy_seen_shifted@{name}"] == pytest.approx(accuracy) != 1
        assert result.gap("shift", shift=name) == measures[f"shift_gap_accuracy@{name}"] == pytest.approx(1 - accuracy)
        assert result.expected_return(shift=name) == measures[f"return_shifted@{name}"] == pytest.approx(total)
        assert result.success(shift=name) == pytest.approx(played(task.mdp, table, 100)[1][10])
        losses = {"fit": 0, "observation": 0, "shift": pytest.approx(-10 - total)}
        assert result.diagnose(shift=name).losses == Diagnosis.from_measures(measures, name).losses == losses
    mean = 1 - np.mean([np.diag(table).mean() for table in tables])
    assert [result.gap("shift"), measures["shift_gap_accuracy"]] == pytest.approx([mean, mean])
    assert "diagnose(shift='rotate:90')" in str(result.diagnose())


def test_shifts_leave_the_other_measures_alone_and_come_back_from_arrays():
    task, shifts = corridor(), {"mine@home": lambda rng, images: 1 - images, "turned": "rotate:90"}
    result = gengap.evaluate(task, q=reads_shape, shifts=shifts)
    measures = result.measures()
    unshifted = {name: value for name, value in measures.items() if not describe_measure(name).is_of_shifts}
    assert unshifted == gengap.evaluate(task, q=reads_shape).measures()
    assert describe_measure("return_shifted@mine@home").shift == "mine@home"
    assert list(diverged_measures(task, experience_given=False, shifts=shifts)) == list(measures)
    loaded = Evaluation.from_arrays(task, result.to_arrays())
    assert (loaded.shifts, loaded.measures(), str(loaded)) == (("mine@home", "turned"), measures, str(result))


def test_strength_zero_leaves_exactly_no_gap_and_an_undone_turn_the_same_score():
    task = corridor()
    result = gengap.evaluate(task, q=reads_shape, shifts=["noise:0", "blur:0", "rotate:0"])
    assert [result.gap("shift", each) for each in ("accuracy", "q_mse")] == [0, 0]
    undoing = gengap.evaluate(task, q=lambda batch: reads_shape(batch[:, ::-1]), shifts=["rotate:180"])
    assert (undoing.score(shift=" Rotate: 180.0"), undoing.score() < 0.5) == (1, True)


def test_a_shift_that_hides_everything_lowers_the_ceiling_to_chance():
    result = gengap.evaluate(corridor(), q=reads_shape, shifts={"dark": lambda rng, images: 0 * images})
    assert (result.ceiling(), result.ceiling(shift="dark")) == (1, pytest.approx(0.1))


def test_an_agent_that_reads_the_shape_has_no_cue_gap():
    result = gengap.evaluate(corridor(cue=0.9), q=reads_shape)
    assert [result.gap("shift", shift=name) for name in ("cue:chance", "cue:0")] == [0, 0]


def test_an_agent_that_reads_the_colour_is_right_as_often_as_the_cue():
    def reads_colour(batch):
        brightest = batch.reshape(len(batch), 25, 3).max(axis=1)
        return -np.abs(brightest[:, None] - action_colours(10)).sum(axis=2)

    result = gengap.evaluate(corridor(cue=0.9), q=reads_colour)
    scores = [result.score(observations="train"), result.score(shift="cue:chance"), result.score(shift="cue:0")]
    assert scores == pytest.approx([0.9, 0.1, 0], abs=0.002)
    assert result.diagnose(shift="cue:0").largest == "shift"


def test_a_shift_that_was_not_graded_or_on_other_images_is_refused():
    result = gengap.evaluate(corridor(), q=reads_shape, shifts=["blur:1"])
    for ask, words in [
        (lambda: result.score(shift="blur:2"), "these were: blur:1"),
        (lambda: result.expected_return("train", shift="blur:1"), "graded on test images"),
        (lambda: result.gap("state", shift="blur:1"), "takes no shift"),
        (lambda: gengap.evaluate(result.task, q=reads_shape).gap("shift"), "no shift was graded"),
    ]:
        with pytest.raises(gengap.InputError, match=words):
            ask()
