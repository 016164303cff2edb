"""Cues and distractors: what environments, grading, the trainer and saved runs see of them."""

import colorsys
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gengap
from gengap import InputError


@cache
def bars():
    """Class c is a white pixel at place c of a 5×5 image, on faint noise."""
    labels = np.arange(90) % 10
    images = np.random.default_rng(0).integers(1, 50, size=(90, 25), dtype=np.uint8)
    images[np.arange(90), labels] = 255
    return gengap.load_dataset((images[:40], labels[:40], images[40:], labels[40:]))


def make(name="corridor", **options):
    return gengap.make_task(name, bars(), images_per_class=3, **options)


def colours(task, observations):
    """The action that each observation's hue names."""
    brightest = observations.reshape(len(observations), -1, 3).max(axis=1)
    return np.rint([colorsys.rgb_to_hsv(*rgb)[0] * task.mdp.n_actions for rgb in brightest]).astype(int)


def digits(observations):
    return observations.reshape(len(observations), -1, 25).argmax(axis=2)


@pytest.mark.parametrize(("shift", "right"), [(None, 0.93), ("cue:chance", 0.1), ("cue:0", 0), ("cue:1", 1)])
@pytest.mark.parametrize("split", ["train", "test"])
def test_the_colour_is_right_as_often_as_the_cue_says_on_the_same_grey_images(shift, right, split):
    task, grey = make(cue=0.93), make()
    for state in range(10):
        shown = task.observations(state, split, shift)
        assert np.mean(colours(task, shown) == state) == right
        kept, counts = np.unique(shown.reshape(len(shown), 25, 3).max(axis=2), axis=0, return_counts=True)
        np.testing.assert_array_equal(kept, np.unique(grey.observations(state, split), axis=0))
        assert len(set(counts)) == 1


def test_tied_actions_share_the_cue_and_a_lie_names_none_of_them():
    task = make("four-rooms", cue=0.8)
    for state in np.flatnonzero(task.holdout.seen_states & (task.truth.optimal.sum(axis=1) == 2))[:3]:
        optimal = task.truth.optimal[state]
        shares = np.bincount(colours(task, task.observations(state, "train")), minlength=4)
        np.testing.assert_allclose(shares / shares.sum(), np.where(optimal, 0.4, 0.1), atol=0.012)
        assert not optimal[colours(task, task.observations(state, "test", "cue:0"))].any()


def test_a_log_has_the_cue_and_distractors_that_say_nothing():
    task = make(cue=0.7, distractors=2)
    log = task.collect(30)
    grey = log.observations.reshape(len(log.states), 3, 25, 3).max(axis=3)
    assert np.mean(colours(task, log.observations) == log.states) == pytest.approx(0.7, abs=0.03)
    assert (digits(grey)[:, 0] == log.states).all()
    assert np.mean(digits(grey)[:, 1:] == log.states[:, None]) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("split", ["train", "test"])
def test_graded_distractors_come_from_their_own_split_and_from_every_class(split):
    task, grey = make(distractors=2), make()
    shown = task.observations(4, split)
    assert (digits(shown)[:, 0] == 4).all()
    np.testing.assert_allclose(np.bincount(digits(shown)[:, 1:].ravel()) / (2 * len(shown)), 0.1, atol=0.03)
    assert {image.tobytes() for image in shown.reshape(-1, 25)} == {
        image.tobytes() for image in grey.split(split).images
    }


def test_jit_draws_and_renders_what_numpy_does():
    model = make(cue=0.6, distractors=1).observation_model
    states, draws = np.arange(200) % 10, np.random.default_rng(0).random((200, 3), np.float32)

    def observe(tables, xp=jnp):
        return model.render(tables, model.draw(tables, states, draws, xp), xp)

    np.testing.assert_allclose(jax.jit(observe)(model.tables("train")), observe(model.tables("train"), np), rtol=1e-6)


@pytest.mark.slow
def test_an_agent_trains_on_both_and_its_saved_run_opens_whole(tmp_path):
    task = make(cue=1.0, distractors=1)
    run = gengap.train(task, agent="supervised", gradient_steps=600, width=64, learning_rate=0.01)
    assert run.evaluation.score("accuracy", observations="train") > 0.95
    run.save(tmp_path / "run.npz")
    loaded = gengap.load_run(tmp_path / "run.npz").task
    assert loaded.fingerprint == task.fingerprint
    np.testing.assert_array_equal(loaded.observations(3, "test", "cue:0"), task.observations(3, "test", "cue:0"))


def test_each_setting_has_its_own_fingerprint_and_the_defaults_keep_the_old_one():
    settings = [{}, {"cue": 0}, {"cue": 0.9}, {"distractors": 1}, {"distractors": 2}, {"cue": 0.9, "distractors": 1}]
    assert len({make(**each).fingerprint for each in settings}) == len(settings)
    assert make(cue=None, distractors=0).fingerprint == make().fingerprint


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("corridor", {"cue": 90}, "cue is 90"),
        ("corridor", {"cue": "high"}, "cue is 'high'"),
        ("corridor", {"distractors": -1}, "distractors is -1"),
        ("corridor", {"distractors": 10**6}, "distractors is"),
        ("corridor", {"cue": 0.9, "dataset": (np.arange(999.0).reshape(333, 3), np.arange(333) % 10)}, "grey"),
        ("corridor", {"cue": 0.9, "observations": np.eye(11)}, "side by side"),
        ("mazes", {"distractors": 1, "levels": 1, "test_levels": 1, "validation_levels": 0}, "side by side"),
    ],
)
def test_what_cannot_have_a_cue_or_distractors_is_refused(task, options, message):
    with pytest.raises(InputError, match=message):
        gengap.make_task(task, **options)


def test_a_states_first_observation_has_no_favoured_colour():
    task = make(cue=0.9)
    firsts = np.array([task.observations(state, "train")[0] for state in range(10)])
    assert np.mean(colours(task, firsts) == np.arange(10)) >= 0.7
