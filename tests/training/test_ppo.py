"""PPO: its loss by hand, its loop against the task's rules, and what it learns against exact values."""

from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from evaluation.planting import dataset, slippery

import gengap
from gengap.training.agents.ppo import ClippedLoss, Samples, advantages_of
from gengap.training.bits import random_bits, shuffles
from gengap.training.fast.routes import DistinctRoute, PlainRoute
from gengap.training.networks import MLP
from gengap.training.observation_table import ObservationIndex, ObservationTable

SMALL = {"envs": 8, "rollout_steps": 32, "batch_size": 128, "width": 32, "depth": 1, "learning_rate": 0.005}


def ppo(task, **settings):
    return gengap.train(task, "ppo", "online", **SMALL | settings)


@cache
def stochastic_run():
    """On a random MDP with a held-out state and held-out actions. The entropy bonus keeps the policy from q*'s."""
    held_out = {"held_out_states": [5], "held_out_actions": [(0, 1), (2, 1), (2, 2), (1, 2)], "allow_unsound": True}
    task = gengap.make_task(slippery().mdp, observations=np.eye(8), **held_out)
    return ppo(task, env_steps=40_960, checkpoints=4, entropy_weight=0.3, learning_rate=0.002)


def test_the_loss_is_the_one_worked_by_hand():
    # Both rows give the allowed actions the chances 3/4 and 1/4, whatever the third logit is.
    outputs = jnp.array([[np.log(3), 0, 9, 2.0], [np.log(3), 0, -9, -1.0]])
    allowed = jnp.array([[True, True, False]] * 2)
    # The ratios are (3/4) / (1/2) = 1.5 and (1/4) / (1/8) = 2, and the advantages standardize to ±1/√2.
    samples = Samples(jnp.array([0, 1]), allowed, jnp.log(jnp.array([1 / 2, 1 / 8])), jnp.array([5.0, 1]), jnp.ones(2))
    surrogate = (1.2 - 2) / np.sqrt(2) / 2  # The gain is clipped, and the harm is not.
    squared_error = (1**2 + 2**2) / 2
    entropy = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    assert ClippedLoss(0.2, 0.5, 0.1)(outputs, samples) == pytest.approx(
        0.5 * squared_error - surrogate - 0.1 * entropy
    )


def test_an_advantage_adds_later_errors_until_the_episode_is_over():
    errors, traces = jnp.array([[1.0, 1], [2, 2], [4, 4]]), jnp.array([[0.5, 0.5], [0.5, 0], [0.5, 0.5]])
    np.testing.assert_allclose(advantages_of(errors, traces), [[1 + 2 / 2 + 4 / 4, 1 + 2 / 2], [2 + 4 / 2, 2], [4, 4]])


@pytest.mark.slow
def test_every_step_is_counted_and_none_is_held_out():
    run = stochastic_run()
    counts = run.evaluation.visits.counts
    assert counts.sum() == 40_960
    np.testing.assert_array_equal(counts > 0, run.task.holdout.seen_actions)
    assert list(run.curves["updates"]) == [320, 640, 960, 1280]  # 40 rollouts, 4 epochs and 2 batches.


def test_the_critic_is_graded_against_the_value_of_the_policy_as_it_played():
    run = stochastic_run()
    mdp, holdout = run.task.mdp, run.task.holdout
    seen, chances, critic = np.flatnonzero(holdout.seen_states), np.zeros((8, 3)), {}
    for state in seen:
        images = run.task.observations(state, "train")
        weights = np.exp(run.q(images)) * holdout.allowed[state]
        chances[state] = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
        critic[state] = run.q.of("critic")(images)
    moves = np.einsum("sa,sat->st", chances, mdp.transitions.toarray().reshape(8, 3, 8))
    exact = np.linalg.solve(np.eye(8) - mdp.discount * moves, (chances * mdp.rewards).sum(axis=1))
    error = np.mean([np.mean((critic[state] - exact[state]) ** 2) for state in seen])
    assert run.evaluation.score("critic_mse", observations="train") == pytest.approx(error, rel=1e-3)
    assert error < np.mean((exact - run.task.truth.v_star)[seen] ** 2) / 4  # Far nearer to that than to v*.


@pytest.mark.slow
def test_a_truncated_episode_bootstraps_so_an_endless_one_is_worth_its_discounted_sum():
    def family(seed):
        mdp = gengap.TabularMDP(np.array([[1, 1], [0, 0]]), np.ones((2, 2)), discount=0.9)
        return gengap.Level(mdp, observations=np.eye(2), horizon=3)

    task = gengap.make_task(family, levels=[0], test_levels=0, validation_levels=0)
    run = ppo(task, env_steps=20_480, checkpoints=1, learning_rate=0.02)
    np.testing.assert_allclose(run.q.of("critic")(np.eye(2, dtype=np.float32)), 10, atol=0.2)
    # Episodes of three steps are in state 0 twice and in state 1 once.
    assert run.evaluation.visits.counts[0].sum() / 20_480 == pytest.approx(2 / 3, abs=0.001)


@pytest.mark.parametrize("share_layers", [pytest.param(False, marks=pytest.mark.slow), True])
def test_it_learns_its_training_mazes_and_never_enters_another(share_layers):
    task = gengap.make_task("mazes:rows=3,columns=3", levels=5, test_levels=5, validation_levels=0)
    run = ppo(task, env_steps=20_480, checkpoints=1, share_layers=share_layers)
    assert run.evaluation.score("accuracy") > 0.9
    assert not run.evaluation.visits.counts[task.levels.states("test")].any()
    assert ("policy" in run.params) != share_layers
    assert run.features(task.observations(0, "train")).shape == (1, 32)


def test_a_resumed_file_gives_the_numbers_of_one_longer_run(tmp_path):
    whole = stochastic_run()
    half = gengap.train(whole.task, **whole.settings.as_dict() | {"env_steps": 20_400, "checkpoints": 2})
    assert list(half.curves["step"]) == [10_240, 20_480]  # Whole rollouts.
    resumed = gengap.train(whole.task, resume=half.save(tmp_path / "run.npz"), env_steps=40_960, checkpoints=4)
    assert resumed.curves.equals(whole.curves)


@pytest.mark.parametrize("rate", [1e30, 100.0])  # The second leaves the critic finite.
def test_a_run_that_blows_up_has_diverged_and_keeps_its_columns(rate):
    healthy = stochastic_run()
    run = gengap.train(healthy.task, **healthy.settings.as_dict() | {"learning_rate": rate, "env_steps": 1024})
    assert run.diverged
    assert set(run.curves) == set(healthy.curves)


def test_finding_repeats_changes_no_gradient():
    task = gengap.make_task(slippery().mdp, dataset=dataset(), images_per_class=4)
    table, network = ObservationTable.of(task), MLP(1, 8)
    params, weights = network.init(jax.random.key(0), (1, 3), 2), np.random.default_rng(0).normal(size=(16, 2))

    def both(shown):
        def loss(outputs, params):
            return jnp.sum(weights * outputs**2)

        routes = DistinctRoute(network), PlainRoute(network)
        return [
            (each.outputs(params, table, shown, None), each.gradient(loss, params, table, shown, None, None))
            for each in routes
        ]

    both = jax.jit(both)
    for distinct in range(1, 17):  # Every capacity, at its edge and over it.
        rows = np.random.default_rng(distinct).permutation(16) % distinct
        jax.tree.map(
            partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-6),
            *both(ObservationIndex(rows // 4, rows[:, None] % 4)),
        )


def test_each_epoch_takes_every_step_once_in_an_order_of_its_own():
    orders = np.asarray(shuffles(random_bits(jax.random.key(0), 2, 384)))
    np.testing.assert_array_equal(np.sort(orders), [range(384)] * 2)
    assert np.abs(np.corrcoef([*orders, range(384)]) - np.eye(3)).max() < 0.2


@pytest.mark.slow
def test_a_transform_acts_in_the_loss_alone():
    task = gengap.make_task(
        gengap.TabularMDP(np.array([[2, 2], [2, 2], [2, 2]]), np.eye(3, 2), start=[0.5, 0.5, 0], terminal=[2]),
        observations=np.eye(3, 2),
    )
    # Shown the other state in every update, it learns each state's best action for the other one.
    run = ppo(task, env_steps=256, checkpoints=1, epochs=50, clip_range=1.0, transform=lambda key, images: 1 - images)
    assert run.q(np.eye(2, dtype=np.float32)).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"regime": "offline"}, 'ppo cannot learn offline. Use regime="online"'),
        ({"n_step": 3}, "n_step has no effect on ppo"),
        ({"epsilon": 0.3}, "epsilon has no effect on ppo"),
        ({"online_episodes": 10}, "Give env_steps"),
        ({"envs": 3, "rollout_steps": 50, "batch_size": 128}, "150 steps and batch_size is 128"),
        ({"envs": 4096, "rollout_steps": 8192}, "at most 262,144"),
        ({"share_layers": "yes"}, "share_layers is 'yes'"),
        ({"experience": slippery().collect(episodes=1)}, "Leave experience out"),
        ({"agent": "dqn", "clip_range": 0.1}, "clip_range has no effect on dqn"),
    ],
)
def test_settings_that_cannot_go_together_are_refused_by_name(settings, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(slippery(), **{"agent": "ppo", "regime": "online"} | settings)
