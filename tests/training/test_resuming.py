"""A resumed run against one longer run, and what a run shows on the way: callbacks, parameters, features and shifts."""

from pathlib import Path

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import gengap

SAMPLES = Path(__file__).parent / "samples"
SMALL = {"width": 8, "batch_size": 16, "l2": 0.01, "dropout": 0.1}  # L2 also moves the weights that are set aside.


@pytest.fixture(scope="module")
def task():
    return gengap.make_task("corridor", images_per_class=2)


@pytest.fixture(scope="module")
def run(task):
    return gengap.train(task, gradient_steps=150, checkpoints=3, **SMALL)


def assert_same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a.params, b.params)
    pd.testing.assert_frame_equal(a.curves, b.curves, check_exact=True)
    assert (a.settings.changed().keys(), a.seed) == (b.settings.changed().keys(), b.seed)


@pytest.mark.slow
def test_offline_it_is_one_longer_run_and_leaves_the_earlier_one_alone(task, run, tmp_path):
    longer = gengap.train(task, gradient_steps=300, checkpoints=3, **SMALL)
    for earlier in (run, run, run.save(tmp_path / "run.npz")):
        assert_same(gengap.train(task, resume=earlier, gradient_steps=300), longer)
    # Its checkpoint at 70 is not among the earlier run's, so all of those stay.
    assert gengap.train(task, resume=run, gradient_steps=210).curves["step"].tolist() == [50, 100, 150, 210]


def test_a_run_saved_by_its_callback_goes_on_after_a_crash_with_its_own_log_and_seed(task, tmp_path):
    def save_and_crash(run):
        run.save(tmp_path / "run.npz")
        if len(run.curves) == 2:
            raise KeyboardInterrupt

    settings = {"gradient_steps": 150, "checkpoints": 3, "experience": task.collect(2, seed=9), "seed": 4, **SMALL}
    with pytest.raises(KeyboardInterrupt):
        gengap.train(task, callback=save_and_crash, **settings)
    assert_same(gengap.train(task, resume=tmp_path / "run.npz"), gengap.train(task, **settings))


@pytest.mark.slow
def test_online_it_is_one_longer_run_even_where_the_replay_must_grow(task, tmp_path, monkeypatch):
    monkeypatch.setattr("gengap.training.loops.replay._SMALLEST_CAPACITY", 1)
    settings = {"regime": "online", "random_episodes": 1, "replay_episodes": 4, "n_step": 2, "polyak": 0.1, **SMALL}
    settings |= {"optimizer": "optax:rmsprop"}
    saved = gengap.train(task, online_episodes=1, checkpoints=1, **settings).save(tmp_path / "run.npz")
    with pytest.raises(gengap.InputError, match=r"your own optimizer \(optax:rmsprop\)"):
        gengap.train(task, resume=saved, online_episodes=12)
    resumed = gengap.train(task, resume=saved, online_episodes=12, checkpoints=12, optimizer="optax:rmsprop")
    assert len(resumed.progress["replay.steps.actions"]) > len(gengap.load_run(saved).progress["replay.steps.actions"])
    assert_same(resumed, gengap.train(task, online_episodes=12, checkpoints=12, **settings))


@pytest.mark.slow
def test_a_schedule_goes_on_where_it_was_and_another_of_its_name_is_refused(task):
    settings = {"learning_rate": optax.linear_schedule(0.01, 0, 60), "width": 8, "batch_size": 16}
    halves = []
    longer = gengap.train(task, gradient_steps=60, checkpoints=2, callback=halves.append, **settings)
    assert_same(gengap.train(task, resume=halves[0], **settings), longer)
    with pytest.raises(gengap.InputError, match="leave learning_rate out"):
        gengap.train(task, resume=longer, gradient_steps=90, learning_rate=optax.linear_schedule(0.01, 0, 90))


def test_format_2_still_opens_and_resumes():
    saved = gengap.load_run(SAMPLES / "run-format-2.npz")
    resumed = gengap.train(saved.task, resume=saved, gradient_steps=40)
    longer = gengap.train(saved.task, **saved.settings.changed() | {"gradient_steps": 40})
    # The sample's first half was computed on another processor.
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), resumed.params, longer.params)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gradient_steps": 150}, "150 gradient_steps already"),
        ({"l2": 0.0}, "l2 is 0.0, but the run was trained with 0.01"),
        ({"seed": 1}, "seed is 1"),
        ({"agent": "c51"}, "agent is 'c51'"),
        ({"optimizer": optax.sgd(0.1)}, "optimizer is"),
        ({"experience": "log"}, "resume and experience"),
        ({"resume": 3}, "must be a run"),
        ({"resume": SAMPLES / "run-format-1.npz"}, r"older gengap \(run format 1\)"),
        ({"task": gengap.make_task("corridor", images_per_class=1)}, "Resume it on run.task"),
    ],
)
def test_what_would_not_be_one_longer_run_is_refused(task, run, given, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(**{"task": task, "resume": run, "gradient_steps": 300} | given)


@pytest.mark.slow
def test_a_callback_gets_each_checkpoint_to_keep_and_runs_without_our_compile_cache(task, run):
    seen = []
    again = gengap.train(
        task, **run.settings.changed(), callback=lambda run: seen.append((run, jax.config.jax_compilation_cache_dir))
    )
    assert_same(again, run)
    assert [(len(each.curves), cache) for each, cache in seen] == [(1, None), (2, None), (3, None)]
    assert_same(seen[0][0], gengap.train(task, gradient_steps=50, checkpoints=1, **SMALL))


def test_params_and_features_are_the_network_as_anyone_would_write_it(task, run):
    x, (weights, biases) = task.observations(3, "test"), (run.params["weights"], run.params["biases"])
    assert [matrix.shape for matrix in weights] == [(784, 8), (8, 8), (8, 10)]
    hidden = np.maximum(np.maximum(x @ weights[0] + biases[0], 0) @ weights[1] + biases[1], 0)
    np.testing.assert_allclose(run.features(x), hidden, atol=1e-5)
    np.testing.assert_allclose(run.q(x), hidden @ weights[2] + biases[2], atol=1e-5)
    assert run.q(x[:0]).shape == (0, 10)


@pytest.mark.slow
def test_shifts_change_nothing_that_is_learned_and_a_saved_run_meets_new_ones(task, run, tmp_path):
    shifts = {"inverted": lambda rng, images: 1 - images}
    shifted = gengap.train(task, shifts=shifts, **run.settings.changed())
    jax.tree.map(np.testing.assert_array_equal, shifted.params, run.params)
    by_hand = gengap.evaluate(task, q=lambda x: run.q(1 - x)).score("accuracy", observations="test")
    assert shifted.evaluation.score("accuracy", observations="test", shift="inverted") == pytest.approx(by_hand)
    assert shifted.curves["accuracy_seen_shifted@inverted"].isna().tolist() == [True, True, False]
    regraded = gengap.load_run(run.save(tmp_path / "run.npz")).regrade(shifts)
    pd.testing.assert_frame_equal(regraded.curves, shifted.curves, check_like=True)

    diverged = gengap.train(task, shifts=shifts, learning_rate=1e30, **run.settings.changed())
    assert list(diverged.curves) == list(shifted.curves)
    assert diverged.curves["accuracy_seen_shifted@inverted"].iloc[-1] == 0
    with pytest.raises(gengap.InputError, match="it diverged"):
        gengap.train(task, resume=diverged, gradient_steps=300)
