"""Built-in agents on levels, and on observations that the model renders itself."""

import jax
import numpy as np
import pytest

import gengap
from gengap.training import TrainSettings
from gengap.training.trainer import Training, train_alone

SMALL = {"width": 64, "checkpoints": 1}
DIGITS = (np.random.default_rng(0).integers(256, size=(100, 4, 5), dtype=np.uint8), np.arange(100) % 10)


def mazes(seed=0, **more):
    return gengap.make_task("mazes:rows=4,columns=4", **{"levels": 4, "test_levels": 4, "seed": seed} | more)


@pytest.fixture(scope="module")
def task():
    return mazes(validation_levels=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"gradient_steps": 1500}, {"regime": "online", "online_episodes": 250, "epsilon": 0.5}], ids=str
)
def test_dqn_fits_its_training_levels_and_never_meets_the_others(task, settings):
    run = gengap.train(task, target_update_steps=32, **settings, **SMALL)
    assert run.evaluation.score("accuracy") > 0.95 > run.evaluation.score("accuracy", levels="test")
    counts = run.evaluation.visits.counts
    assert not counts[task.levels.states("test")].any()
    assert set(task.levels.level_of[counts.any(axis=1)]) == {0, 1, 2, 3}
    if "regime" not in settings:
        np.testing.assert_array_equal(counts, task.holdout.seen_actions)


@pytest.mark.slow
@pytest.mark.parametrize(("period", "tabled"), [(128, "outputs"), (2, "nothing")])
def test_the_fast_route_on_levels_is_the_plain_one(task, period, tabled):
    settings = TrainSettings(gradient_steps=140, l2=0.01, batch_size=8, target_update_steps=period, **SMALL)
    fast, plain = (Training(task, settings, plain=plain) for plain in (False, True))
    assert fast.progress.state.extra.route.tabled == tabled
    assert fast.progress.state.extra.blank is not None
    fast, plain = train_alone(fast), train_alone(plain)
    observations = task.collect().observations
    np.testing.assert_allclose(fast.q(observations), plain.q(observations), atol=2e-3)


@pytest.mark.slow
def test_seeds_whose_levels_differ_in_size_share_a_program():
    tasks = [
        gengap.make_task("key-door", levels=100, test_levels=3, validation_levels=0, view="map", seed=seed)
        for seed in range(4)
    ]
    assert len({each.mdp.n_states for each in tasks}) == 4
    assert len({Training(each, TrainSettings(width=4)).program for each in tasks}) <= 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: gengap.make_task("mazes-all", levels=4, test_levels=1, validation_levels=0),
        lambda: gengap.make_task("corridor", DIGITS, images_per_class=2, cue=0.9, distractors=1),
    ],
    ids=["painted", "cue and distractor"],
)
def test_the_trainer_sees_what_the_log_shows_and_is_graded_on_what_the_task_shows(make):
    task = make()
    log = task.collect(2, max_steps=20)
    training = Training(task, TrainSettings(width=4, batch_size=4, gradient_steps=1), experience=log)
    sample = jax.jit(lambda replay, *given: replay.sample(*given).observations)
    shown = sample(training.progress.replay, training.context, np.arange(len(log), dtype=np.uint32), np.zeros(6))
    np.testing.assert_allclose(shown.reshape(len(log), -1), log.observations, atol=1e-6)
    run = train_alone(training)
    by_pixels = gengap.evaluate(task, q=lambda x: run.q(x))
    assert run.evaluation.score("q_mse") == pytest.approx(by_pixels.score("q_mse"))


@pytest.mark.parametrize(
    ("settings", "message"), [({"n_step": 3}, "one step long"), ({"random_episodes": 9}, "no effect")]
)
def test_settings_that_the_default_log_of_levels_would_ignore_are_refused(task, settings, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(task, **settings)
