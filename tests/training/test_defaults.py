"""What `train` chooses when it is not told, and the settings that it refuses because they would do nothing."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import optax
import pytest

import gengap
from gengap.training import MLP, TrainSettings
from gengap.training.aliasing import default_agent, hides_state
from gengap.training.runs.fallback import why_fall_back

ONLINE = {"regime": "online"}


@pytest.fixture(scope="module")
def task():
    return chain(np.eye(5))


def chain(observations, step=-1.0):
    """Action 0 moves on and action 1 stays. The fourth move ends the episode, and pays 1."""
    rewards = np.array([[step, step]] * 3 + [[1, step], [0, 0]])
    mdp = gengap.TabularMDP([[1, 0], [2, 1], [3, 2], [4, 3], [4, 4]], rewards, terminal=[4], discount=0.9)
    return gengap.make_task(mdp, observations=observations)


@pytest.mark.parametrize(
    ("run", "idle"),
    [
        ({}, {"quantiles": 5, "bins": 5, "epsilon": 0.5, "replay_episodes": 5, "online_episodes": 5, "env_steps": 5}),
        ({}, {"expectile": 0.5, "threshold": 0.5, "share_layers": True, "transform_half": True}),
        (ONLINE, {"gradient_steps": 5, "anneal": True}),
        ({"agent": "qr-dqn"}, {"bins": 5}),
        ({"agent": "c51"}, {"quantiles": 5}),
        ({"agent": "supervised"}, {"double": True, "target_update_steps": 5, "polyak": 0.5, "n_step": 2}),
        ({"agent": "q-regression"}, {"double": True, "target_update_steps": 5}),
        ({"agent": "bc"}, {"random_episodes": 5, "cql": 1.0, "target_update_steps": 5}),
        ({"agent": "ppo"}, {"epsilon": 0.5, "random_episodes": 5, "symmetries": True, "quantiles": 5, "cql": 1.0}),
        ({"agent": "my:Agent"}, {"width": 5, "dropout": 0.5, "double": True, "bins": 5, "transform": "noise"}),
        ({"network": MLP()}, {"width": 5, "depth": 5, "layer_norm": True}),
        ({"polyak": 0.5}, {"target_update_steps": 5}),
        ({"optimizer": optax.sgd}, {"weight_decay": 0.5}),
        ({"learning_rate": optax.constant_schedule(0.1)}, {"anneal": True}),
        ({}, {"fallback": False}),
    ],
)
def test_a_setting_of_no_effect_is_refused(task, run, idle):
    for name, value in idle.items():
        with pytest.raises(gengap.InputError, match=f"^{name} has no effect"):
            gengap.train(task, **{"agent": "dqn"} | run, **{name: value})


def test_ppo_has_defaults_of_its_own_which_never_reach_a_stored_run(task):
    def chosen(task=task, **given):
        return TrainSettings("ppo", **given).resolved(task)

    assert (chosen().regime, chosen().batch_size, chosen().clip_norm, chosen().anneal) == ("online", 512, 0.5, True)
    assert (chosen().value_weight, chosen(share_layers=True).value_weight) == (0.5, 0.01)
    assert (chosen(envs=3).batch_size, chosen(env_steps=4096).anneal) == (128, False)
    assert chosen(clip_norm=None).clip_norm is chosen(clip_norm="none").clip_norm is None
    assert not chosen(learning_rate=optax.constant_schedule(0.1)).anneal
    stored = {"agent": "ppo", "regime": "online", "env_steps": 409_600}
    assert TrainSettings.stored(stored).resolved(task).changed() == stored != chosen().changed()


@pytest.mark.slow
def test_where_states_of_different_value_look_alike_the_default_agent_is_ppo_and_dqn_says_why(task):
    hidden = chain(np.eye(5)[[0, 0, 0, 3, 4]])
    assert (hides_state(hidden), hides_state(task)) == (True, False)
    assert [default_agent(each, {}) for each in (hidden, task)] == ["ppo", "dqn"]
    small = {"width": 4, "checkpoints": 1}
    assert gengap.train(hidden, env_steps=8, envs=2, rollout_steps=4, **small).settings.agent == "ppo"
    dqn = gengap.train(hidden, gradient_steps=1, **small)
    assert dqn.settings.agent == "dqn"
    assert "go round in circles" in dqn.evaluation.notes[0]


def prefer_staying(outputs, batch):
    return ((outputs[..., 0] - np.array([0, 1])) ** 2).mean()


@pytest.mark.slow
def test_a_recipe_that_does_harm_gives_way_to_the_plain_run(task, monkeypatch):
    settings = {"width": 8, "depth": 1, "batch_size": 8, "gradient_steps": 300, "target_update_steps": 10}
    settings |= {"learning_rate": 0.01, "checkpoints": 1}
    plain, seen = gengap.train(task, **settings), []
    assert plain.evaluation.score("accuracy") == 1

    monkeypatch.setattr("gengap.training.recipes._FOR_ALL", {"loss": prefer_staying})
    assert gengap.train(task, recipe="general", fallback=False, **settings).evaluation.score("accuracy") == 0
    run = gengap.train(task, recipe="general", callback=seen.append, **settings)
    assert (run.settings, run.rows[-1], seen[-1]) == (plain.settings, plain.rows[-1] | {"extra_fell_back": 1}, run)
    assert "without the recipe" in run.evaluation.notes[0]

    monkeypatch.setattr("gengap.training.recipes._FOR_ALL", {"l2": 1e-6})
    run = gengap.train(task, recipe="general", **settings)
    assert (run.settings.l2, run.rows[-1]["extra_fell_back"]) == (1e-6, 0)


@pytest.mark.parametrize(
    ("changes", "falls_back"),
    [
        ({"accuracy_seen_validation": 0.74}, True),
        ({"accuracy_seen_validation": 0.76}, False),
        ({"return_validation": -11.1}, True),
        ({"return_validation": -10.9}, False),
        ({"accuracy_seen_test": 0.0, "return_test": -100.0}, False),
    ],
)
def test_only_a_clear_loss_in_validation_gives_up_the_recipe(changes, falls_back):
    task = gengap.make_task("corridor", images_per_class=1)
    row = {"accuracy_seen_validation": 0.8, "accuracy_seen_test": 0.8, "return_validation": -10, "return_test": -10}
    recipe, plain = (SimpleNamespace(task=task, diverged=False, rows=[each]) for each in (row | changes, row))
    assert bool(why_fall_back(recipe, plain)) == falls_back


def test_reading_settings_loads_no_jax():
    script = "import sys, gengap.studies.spec.planning; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.peers  # It needs no other library, but trains at full size.
def test_with_no_arguments_train_solves_twenty_lava_crossings():
    task = gengap.make_task("minigrid:MiniGrid-LavaCrossingS9N1-v0", levels=20, seed=1)  # Goals are hard to find here.
    assert gengap.train(task).evaluation.success("train") > 0.9
