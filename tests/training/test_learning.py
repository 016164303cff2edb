"""Every agent on an MDP small enough to solve by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gengap
from gengap.training import Loss, take

# Action 0 moves on, action 1 stays, action 2 quits. With a discount of 1/2:
# state 1 can move on for 2, stay for 0 + 1, or quit for -1;
# state 0 can move on for -1 + 1, stay for -1 + 1/2, or quit for 1.
Q_STAR = np.array([[0.0, -0.5, 1.0], [2.0, 1.0, -1.0]])
TINY = {"width": 32, "batch_size": 64, "target_update_steps": 50, "learning_rate": 2e-3, "checkpoints": 1}


@pytest.fixture(scope="module")
def task():
    mdp = gengap.TabularMDP([[1, 0, 2], [2, 1, 2], [2, 2, 2]], [[-1, -1, 1], [2, 0, -1], [0, 0, 0]], 0, [2], 0.5)
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 60, (80, 9, 9), np.uint8), np.arange(80) % 2
    images[labels == 0, :4] += 180
    images[labels == 1, 5:] += 180
    return gengap.make_task(mdp, dataset=(images, labels), images_per_class=3, labels=[[0], [1], [0]])


def learned(task, **settings):
    """[2 states, 3 images, 3 actions]."""
    run = gengap.train(task, **{**TINY, "gradient_steps": 1500, **settings})
    return np.stack([run.q(task.observations(state, "train")) for state in (0, 1)])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"regime": "online", "online_episodes": 1200, "epsilon": 0.7},
        {"agent": "qr-dqn", "quantiles": 5},
        {"agent": "c51", "bins": 21},
        {"agent": "hl-gauss", "bins": 21},
        {"agent": "q-regression", "target_update_steps": 10**6},
        {"double": True, "layer_norm": True, "weight_decay": 0.01, "depth": 3},
        {"network": "conv", "depth": 1},
        {"transform": "random-shift"},
    ],
    ids=str,
)
def test_agents_find_q_star(task, settings):
    np.testing.assert_allclose(learned(task, **settings), np.repeat(Q_STAR[:, None], 3, axis=1), atol=0.12)


@pytest.mark.parametrize("settings", [{"agent": "supervised"}, {"cql": 1.0}, {"dropout": 0.2}], ids=str)
def test_agents_that_bend_values_find_the_optimal_policy(task, settings):
    assert learned(task, **settings).argmax(axis=2).tolist() == [[2, 2, 2], [0, 0, 0]]


def test_cql_lowers_the_actions_that_the_log_never_takes(task):
    log = task.collect(policy=np.array([[0.5, 0, 0.5], [1, 0, 0], [1, 0, 0]]))
    assert (learned(task, experience=log, cql=1.0)[:, :, 1] < learned(task, experience=log)[:, :, 1] - 2).all()


def test_a_truncated_step_bootstraps():
    # One state pays 1 for ever, so q* is 2. Every logged step is truncated; taking those for ends would give 1.
    task = gengap.make_task(gengap.TabularMDP([[0]], [[1.0]], discount=0.5), images_per_class=2)
    log = task.collect(max_steps=1)
    assert log.truncated.all()
    run = gengap.train(task, experience=log, gradient_steps=1000, **TINY)
    np.testing.assert_allclose(run.q(task.observations(0, "train")), 2, atol=0.05)


def test_double_dqn_picks_with_the_online_network_and_values_with_the_target(task):
    seen = []

    def spy(outputs, batch):
        jax.debug.callback(lambda *arrays: seen.append(arrays), outputs, batch.next_outputs, batch.next_actions)
        return -outputs[:, 1].mean()  # Makes action 1 the online network's choice, while the target never moves.

    settings = {**TINY, "target_update_steps": 10**6, "gradient_steps": 60, "loss": spy}
    gengap.train(task, double=True, **settings)
    _, next_outputs, next_actions = seen[-1]
    assert (np.asarray(next_actions) == 1).all()
    assert (np.asarray(next_outputs)[..., 0].argmax(axis=1) != 1).any()
    assert np.abs(next_outputs).max() <= max(np.abs(each[1]).max() for each in seen[:5])


class Doubled(Loss):
    """Two outputs for each action, whose sum is the value."""

    outputs_per_action = 2

    def values(self, outputs):
        return outputs.sum(axis=-1)

    def __call__(self, outputs, batch):
        return jnp.mean((self.values(take(outputs, batch.actions)) - self.td_targets(batch)) ** 2)


class Linear:
    def init(self, key, observation_shape, outputs):
        return {"w": jnp.zeros((int(np.prod(observation_shape)), outputs))}

    def apply(self, params, observations, dropout):
        return observations.reshape(len(observations), -1) @ params["w"]


def test_a_users_loss_network_and_transform_find_q_star_together(task):
    values = learned(task, loss=Doubled(), network=Linear(), transform=lambda key, x: x + 0 * jax.random.uniform(key))
    np.testing.assert_allclose(values, np.repeat(Q_STAR[:, None], 3, axis=1), atol=0.12)


def test_altering_a_users_loss_between_runs_takes_effect(task):
    goal = [3.0]

    def loss(outputs, batch):
        return jnp.mean((outputs - goal[0]) ** 2)

    assert learned(task, loss=loss).mean() == pytest.approx(3, abs=0.05)
    goal[0] = -2.0
    assert learned(task, loss=loss).mean() == pytest.approx(-2, abs=0.05)
