"""Users' MDPs, datasets, logs and parts: cases that the built-in tasks never meet."""

import sys
import types
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gengap
from gengap.training import Loss, TrainSettings
from gengap.training.agents.losses import SquaredTD
from gengap.training.networks import ConvNet
from gengap.training.parts import make_agent
from gengap.training.trainer import Training
from gengap.training.transforms import random_shift

TWO_STEPS = gengap.TabularMDP([[1, 0], [2, 0], [2, 2]], [[1, 0], [1, 0], [0, 0]], 0, [2], discount=0.1)


@pytest.fixture(scope="module")
def task():
    """Class 0, which no state shows, has fewer training images than the others."""
    rng, labels = np.random.default_rng(0), np.array([0, *[1, 2] * 5])
    data = (rng.normal(size=(11, 4)), labels, rng.normal(size=(3, 4)), np.arange(3))
    return gengap.make_task(TWO_STEPS, data, images_per_class=3, labels=[[1], [2], [1]])


def test_the_support_of_c51_keeps_the_mean_of_a_long_tailed_return():
    # Each step pays 1 and ends the episode one time in five: a return of n has the chance 0.2 * 0.8^(n - 1).
    mdp = gengap.TabularMDP([[[0.8, 0.2]], [[0.0, 1.0]]], [[1.0], [0.0]], 0, [1], discount=1.0)
    loss = make_agent(TrainSettings(agent="c51"), gengap.make_task(mdp)).loss
    returns = np.arange(1, 200)
    assert np.clip(returns, loss.low, loss.high) @ (0.2 * 0.8 ** (returns - 1)) == pytest.approx(5, rel=0.01)
    assert (loss.low, loss.high) == pytest.approx((0, 5 + 4 * np.sqrt(0.8) / 0.2), rel=1e-4)


def test_the_support_of_c51_on_a_deterministic_mdp_is_half_as_wide_again_as_q_star():
    task = gengap.make_task("corridor")
    loss = make_agent(TrainSettings(agent="c51"), task).loss
    assert (loss.low, loss.high) == pytest.approx((1.5 * task.truth.q_star.min(), 0), rel=1e-5)


@pytest.mark.slow
def test_the_replay_shows_the_logged_images_when_an_unused_class_is_small(task):
    log = task.collect(5)
    training = Training(task, TrainSettings(width=4), experience=log)
    steps = training.progress.replay.sample(training.context, np.arange(len(log), dtype=np.uint32), np.zeros(6))
    np.testing.assert_array_equal(steps.observations[:, 0], log.observations)
    np.testing.assert_array_equal(steps.next_observations[~log.terminated, 0], log.next_observations[~log.terminated])


@pytest.mark.parametrize(
    ("cql", "values", "diverged"),
    [(1.0, [1, -50], False), (1.0, [-50, 1], True), (1.0, [1, 50], True), (0.0, [1, -50], True)],
)
def test_cql_has_not_diverged_for_lowering_an_action_that_it_never_saw(task, cql, values, diverged):
    training = Training(task, TrainSettings(width=4, cql=cql), experience=task.collect(2, policy="optimal"))
    params = training.progress.state.params
    params |= jax.tree.map(np.zeros_like, params)
    params["biases"][-1] = np.float32(values)  # The log takes action 0 alone, and q* stays under 1.2.
    training.grade(1)
    assert training.diverged == diverged


def test_channels_first_images_are_shifted_and_convolved_as_their_channels_last_twins():
    last, key = np.random.default_rng(0).random((4, 1, 10, 9, 3), np.float32), jax.random.key(0)
    first, shift, network = np.moveaxis(last, -1, 2), jax.jit(random_shift), ConvNet(1, 4, channels="first")
    np.testing.assert_array_equal(np.moveaxis(shift(key, first), 2, -1), shift(key, last))
    params = jax.tree.map(
        lambda leaf: np.random.default_rng(1).random(leaf.shape, np.float32),
        jax.eval_shape(lambda: network.init(key, first.shape[1:], 2)),
    )
    twin = jax.jit(ConvNet(1, 4, channels="last").features)(params, last[:, 0])
    np.testing.assert_allclose(jax.jit(network.features)(params, first[:, 0]), twin, rtol=1e-5)


@dataclass
class Linear:
    """Like any dataclass that is not frozen, it has no hash."""

    dropping: str

    def init(self, key, observation_shape, outputs):
        return jnp.zeros((observation_shape[1], outputs))

    def apply(self, params, observations, dropout):
        drop = {"batch": dropout, "sample": jax.vmap(dropout), "never": jnp.asarray}[self.dropping]
        return drop(observations[:, 0]) @ params


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": Linear("never"), "dropout": 0.1}, "never calls dropout"),
        ({"network": Linear("sample"), "dropout": 0.1}, "same mask"),
        ({"network": Linear("batch"), "layer_norm": True}, "layer_norm has no effect on your own network"),
        ({"network": Linear}, "Give an instance"),
        ({"loss": Loss}, "lacks __call__"),
        ({"loss": SquaredTD(), "agent": "qr-dqn"}, "its own head"),
    ],
)
def test_settings_that_cannot_take_effect_are_refused(task, settings, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(task, **settings)


def test_a_log_and_a_length_for_the_default_one_are_refused_together(task):
    with pytest.raises(gengap.InputError, match="random_episodes"):
        gengap.train(task, experience=task.collect(2), random_episodes=500)


def test_runs_of_a_named_instance_share_a_program(task, monkeypatch):
    monkeypatch.setitem(sys.modules, "my_parts", types.SimpleNamespace(linear=Linear("batch")))
    settings = TrainSettings(network="my_parts:linear", dropout=0.1)
    assert Training(task, settings).program == Training(task, settings, seed=1).program
