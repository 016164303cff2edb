"""Training images that the experience never showed count as seen, so a result must say so."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from evaluation.planting import planted, small_task

import gengap
from gengap.evaluation import Evaluation


def memoriser(log):
    """Right on the log's very observations, and wrong on every other."""
    known = {observation.tobytes(): state for observation, state in zip(log.observations, log.states, strict=True)}

    def q(batch):
        return np.array([np.eye(10)[known.get(each.tobytes(), (round(each[0] * 16) + 1) % 10)] for each in batch])

    return q


@cache
def one_walk():
    """One optimal episode shows one of each state's four images."""
    task = small_task("corridor", images_per_class=4)
    log = task.collect(episodes=1, policy="optimal")
    return gengap.evaluate(task, q=memoriser(log), experience=log)


def test_a_memoriser_has_its_whole_gap_over_the_images_that_it_was_shown():
    result = one_walk()
    assert result.shown_share == 0.25
    assert (result.score(observations="train"), result.gap("observation")) == (0.25, 0.25)
    assert (result.score(observations="shown"), result.gap("observation", observations="shown")) == (1, 1)
    assert "showed 25.0% of the training images" in result.notes[1]
    assert "accuracy is 1.000 and the observation gap is +1.000, against +0.250" in result.notes[1]


def test_what_was_shown_comes_back_from_arrays():
    result = one_walk()
    loaded = Evaluation.from_arrays(result.task, result.to_arrays())
    assert (loaded.shown_share, loaded.score(observations="shown"), loaded.used_default_log) == (0.25, 1, False)
    assert loaded.notes == result.notes


def test_states_with_no_shown_image_are_left_out_of_both_sides():
    task = small_task("corridor", images_per_class=4)
    log = task.collect(episodes=1, max_steps=3, policy="optimal")
    # Right on training images. On test images it is right in states 0 and 1, of the three that the log acts in.
    agent = planted(task, lambda state, split: state if split == "train" or state < 2 else 0)
    result = gengap.evaluate(task, policy=agent, experience=log)
    assert result.shown_share == 3 / 40
    assert result.sides("observation", observations="shown") == (2 / 3, 1)
    np.testing.assert_array_equal(result.state_scores(split="shown"), [1, 1, 1, *[np.nan] * 8])


def test_an_observation_of_two_images_is_shown_only_if_both_were():
    task = small_task("four-rooms", images_per_class=4)
    log = task.collect(episodes=1, policy="optimal")
    known = {image.tobytes() for image in log.observations.reshape(-1, 3)}
    best = task.truth.optimal.argmax(axis=1)

    def policy(batch):
        states = np.rint(batch[:, 0] * 16 * 9 + batch[:, 3] * 16).astype(int)
        both = np.array([each[:3].tobytes() in known and each[3:].tobytes() in known for each in batch])
        return np.where(both, best[states], (best[states] + 1) % 4)

    result = gengap.evaluate(task, policy=policy, experience=log)
    assert result.shown_share == len(known) / (7 * 4)  # Seen cells show only the digits 1 to 7.
    assert result.score(observations="shown") == 1 > result.score(observations="train")


@pytest.mark.parametrize("name", ["corridor", "corridor-actions", "four-rooms"])
def test_a_default_log_is_known_for_one_shows_every_image_and_gets_no_note(name):
    task = gengap.make_task(name)
    result = gengap.evaluate(task, q=lambda batch: batch[:, : task.mdp.n_actions], experience=task.collect())
    assert (result.used_default_log, result.shown_share) == (True, 1)
    assert not any("showed" in note for note in result.notes)


def test_a_log_of_another_seed_is_not_the_default():
    task = small_task("corridor")
    result = gengap.evaluate(task, policy=lambda batch: np.zeros(len(batch)), experience=task.collect(seed=1))
    assert result.used_default_log is False


def test_what_was_shown_is_not_measured_without_experience_or_in_the_first_format():
    task = small_task("corridor-actions")
    with np.load(Path(__file__).with_name("evaluation-v1.npz")) as arrays:
        stored = Evaluation.from_arrays(task, arrays)
    bare = gengap.evaluate(task, policy=lambda batch: np.zeros(len(batch)))
    assert (stored.used_default_log, bare.used_default_log) == (False, None)
    for result in (stored, bare):
        assert result.shown_share is None
        with pytest.raises(gengap.InputError, match="experience=log"):
            result.gap("observation", observations="shown")
