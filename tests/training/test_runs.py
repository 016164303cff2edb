"""What `train` promises about a run: seeds, checkpoints, grading, divergence, batching and bad input."""

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import gengap
from gengap.training import TrainSettings, runtime, train_many
from gengap.training.fast.routes import FastRoute
from gengap.training.trainer import Training

SMALL = {"width": 16, "batch_size": 16, "gradient_steps": 300, "checkpoints": 2, "dropout": 0.1}


def assert_same(a, b):
    """To the last bit, except on an accelerator, which takes some sums in no fixed order."""
    np.testing.assert_allclose(a, b, rtol=0, atol=1e-5 if runtime.on_accelerator() else 0)


@pytest.fixture(scope="module")
def task():
    return gengap.make_task("four-rooms-all")


@pytest.fixture(scope="module")
def run(task):
    return gengap.train(task, **SMALL)


def weights(run):
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(run.q.params)])


def test_a_seed_repeats_its_run_and_another_does_not(task, run):
    pd.testing.assert_frame_equal(gengap.train(gengap.make_task("four-rooms-all"), **SMALL).curves, run.curves)
    assert not np.allclose(weights(gengap.train(task, seed=1, **SMALL)), weights(run))


def test_the_default_log_is_task_collect(task, run):
    assert_same(weights(gengap.train(task, experience=task.collect(), **SMALL)), weights(run))


@pytest.mark.slow
def test_a_run_knows_which_images_its_log_showed():
    task = gengap.make_task("corridor", images_per_class=100)
    log = task.collect(policy="optimal")
    run = gengap.train(task, experience=log, width=4, gradient_steps=1)
    theirs = gengap.evaluate(task, q=run.q, experience=log)
    assert 0.3 < len(np.unique(log.image_rows)) / 1000 < 0.5
    assert run.evaluation.notes == theirs.notes
    assert run.evaluation.measures() == theirs.measures()
    assert run.evaluation.score("q_mse", observations="shown") == theirs.score("q_mse", observations="shown")


@pytest.mark.slow
def test_checkpoints_are_evenly_spaced_and_leave_learning_alone(task):
    few, many = (gengap.train(task, **SMALL | {"checkpoints": count, "l2": 0.01}) for count in (1, 7))
    assert many.curves["step"].tolist() == many.curves["updates"].tolist() == [42, 85, 128, 171, 214, 257, 300]
    assert_same(weights(few), weights(many))


@pytest.mark.slow
def test_an_early_row_is_that_of_a_whole_evaluation_which_a_callback_gets():
    task, runs = gengap.make_task("mazes-all", levels=3, test_levels=2, validation_levels=1), []
    settings = {"width": 16, "gradient_steps": 4, "checkpoints": 2}
    gengap.train(task, callback=runs.append, **settings)
    whole = gengap.evaluate(task, q=runs[0].q, experience=task.collect())
    assert gengap.train(task, **settings).rows[0] == runs[0].rows[0] | whole.measures()
    np.testing.assert_equal(runs[0].evaluation.to_arrays(), whole.to_arrays())


def test_a_run_is_graded_as_anyones_q_function_would_be_with_dropout_off(task, run):
    params = jax.tree.map(np.asarray, run.q.params)

    def q(x):
        for matrix, bias in zip([np.vstack(params["first"]), params["later"][0].T], params["biases"], strict=False):
            x = np.maximum(x @ matrix + bias, 0)
        return x @ params["later"][1].T + params["biases"][2]

    expected = gengap.evaluate(task, q=q, experience=task.collect()).measures()
    exact = [name for name in expected if not name.startswith("mc_")]
    assert run.curves.iloc[-1][exact].to_dict() == pytest.approx({n: expected[n] for n in exact}, rel=1e-3, abs=1e-3)
    observations = task.observations(10, "test")
    np.testing.assert_allclose(run.q(observations), q(observations), atol=1e-4)


def test_q_takes_observations_in_the_tasks_format(run):
    task = gengap.make_task("four-rooms-all", observation_format="image", observation_dtype="uint8")
    shaped = gengap.train(task, **SMALL)
    assert_same(shaped.q(task.observations(10, "test")), run.q(run.task.observations(10, "test")))


def test_a_run_is_refused_on_another_seeds_task(run):
    with pytest.raises(gengap.InputError, match="another task"):
        gengap.evaluate(gengap.make_task("four-rooms-all", seed=1), q=run.q)


@pytest.mark.parametrize("learning_rate", [30.0, 1e30], ids=["finite", "not finite"])
def test_a_diverged_run_ends_and_keeps_its_rows(task, learning_rate):
    run = gengap.train(task, learning_rate=learning_rate, **SMALL | {"gradient_steps": 4})
    assert run.diverged
    assert run.evaluation is None
    assert run.curves[["step", "updates", "diverged"]].to_numpy().tolist() == [[2, 2, True], [4, 2, True]]
    assert (run.curves["accuracy_seen_test"] == 0).all()
    assert np.isposinf(run.curves["q_mse_seen_train"]).all()
    assert np.isfinite(run.q(task.observations(10, "train"))).all() == (learning_rate == 30)


@pytest.mark.slow
def test_each_rate_takes_effect_and_compiles_nothing_new(task):
    compiles, base = [], SMALL | {"gradient_steps": 20, "checkpoints": 1, "l2": 0.001}

    def listen(event, seconds, **about):
        compiles.append(event.endswith("backend_compile_duration"))

    before = weights(gengap.train(task, **base))
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        for change in ({"learning_rate": 0.003}, {"l2": 0.1}, {"weight_decay": 1.0}, {"dropout": 0.3}, {"seed": 5}):
            assert np.abs(weights(gengap.train(task, **base | change)) - before).max() > 1e-3, change
        assert not any(compiles)
        jax.jit(lambda: 1)()
        assert any(compiles)  # So the listener would have heard.
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def test_compiled_programs_are_kept_on_disk_and_the_cache_is_not_left_on(tmp_path, monkeypatch):
    monkeypatch.setenv("GENGAP_COMPILE_CACHE", str(tmp_path))
    with runtime.compile_cache():
        jax.jit(lambda x: 3 * x)(np.float32(2))
    [entry] = tmp_path.iterdir()
    jax.jit(lambda x: 4 * x)(np.float32(2))
    assert list(tmp_path.iterdir()) == [entry]
    assert jax.config.jax_compilation_cache_dir is None


def test_a_users_loss_keeps_the_fast_route(task):
    settings = TrainSettings(loss=lambda outputs, batch: outputs.sum(), width=16)
    assert isinstance(Training(task, settings).progress.state.extra.route, FastRoute)


@pytest.mark.slow
@pytest.mark.parametrize(
    "budget",
    [
        {"gradient_steps": 20, "target_update_steps": 8, "batch_size": 16},
        {"regime": "online", "online_episodes": 2, "agent": "qr-dqn"},
    ],
    ids=str,
)
def test_runs_batched_with_vmap_match_single_runs(budget):
    tasks = [gengap.make_task("corridor", seed=seed) for seed in range(3)]
    rates = [{"learning_rate": 1e-4}, {"learning_rate": 1e30}, {"learning_rate": 3e-4, "l2": 0.01}]
    settings = [TrainSettings(width=16, checkpoints=2, **budget, **each) for each in rates]
    together, alone = (train_many(tasks, settings, batched=batched) for batched in (True, False))
    assert [run.diverged for run in together] == [run.diverged for run in alone] == [False, True, False]
    for a, b in zip(together[::2], alone[::2], strict=True):
        assert a.curves["updates"].tolist() == b.curves["updates"].tolist()
        np.testing.assert_allclose(weights(a), weights(b), atol=3e-4)


@pytest.mark.parametrize(
    ("name", "corruption", "regime", "budget"),
    [
        ("corridor", 0, "offline", (10_000, None)),
        ("four-rooms", 1, "offline", (20_000, None)),
        ("corridor-actions", 0, "offline", (20_000, None)),
        ("four-rooms", 0, "online", (None, 250)),
        ("corridor", 1, "online", (None, 500)),
    ],
)
def test_default_budgets_are_table_1s(name, corruption, regime, budget):
    settings = TrainSettings(regime=regime).resolved(gengap.make_task(name, corruption=corruption))
    assert (settings.gradient_steps, settings.online_episodes) == budget


class WrongSize:
    def init(self, key, observation_shape, outputs):
        return {}

    def apply(self, params, observations, dropout):
        return observations[:, 0, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "qrdqn"}, "Did you mean 'qr-dqn'"),
        ({"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ({"learning_rate": 0}, "above 0"),
        ({"dropout": 1.0}, "dropout is 1.0"),
        ({"l2": float("nan")}, "l2 is nan"),
        ({"gradient_steps": 1.5}, "whole number"),
        ({"double": "yes"}, "true or false"),
        ({"agent": "supervised", "regime": "online"}, "offline"),
        ({"regime": "online", "gradient_steps": 10}, "online_episodes"),
        ({"experience": [1, 2]}, "must be a log"),
        ({"polyak": 0.01, "target_update_steps": 10}, "target_update_steps has no effect with polyak"),
        ({"optimizer": optax.sgd, "weight_decay": 0.1}, "weight_decay has no effect with your own optimizer"),
        ({"optimizer": optax.sgd(0.1), "learning_rate": 0.1}, "learning_rate has no effect"),
        ({"optimizer": "sgd"}, "optax:sgd"),
        ({"optimizer": optax.constant_schedule(0.1)}, "must be one of Optax"),
        ({"learning_rate": lambda step: step * np.ones(2)}, "must give one number"),
        ({"agent": "q-regression", "n_step": 3}, "n_step has no effect on q-regression"),
        ({"clip_norm": 0}, "clip_norm is 0"),
        ({"polyak": 2}, "polyak is 2"),
        ({"callback": 3}, "must be a function"),
        ({"shifts": ["spin:3"]}, "spin"),
        ({"network": "cnn"}, "Unknown network"),
        ({"network": object()}, "needs the methods"),
        ({"network": WrongSize}, r"must give \(1009, 4\)"),
        ({"loss": "no_such_module:loss"}, "no module"),
        ({"loss": 3}, "must be a function"),
        ({"loss": lambda outputs, batch: outputs}, "not one number"),
        ({"transform": lambda key, x: x[:, 0]}, "must keep it"),
    ],
)
def test_bad_settings_say_what_to_do(task, settings, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(task, **settings if "network" in settings else settings | {"width": 16})


def test_another_tasks_log_is_refused(task):
    with pytest.raises(gengap.InputError, match="another task"):
        gengap.train(task, experience=gengap.make_task("four-rooms-all", seed=1).collect())
