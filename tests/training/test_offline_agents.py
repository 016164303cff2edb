"""BC, IQL and BCQ: each loss by hand, and what each learns from a log whose answer is known."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gengap
from gengap.training.agents.bc import Cloning
from gengap.training.agents.bcq import BatchConstrained
from gengap.training.agents.iql import Implicit

SMALL = {"width": 32, "depth": 1, "learning_rate": 0.003, "checkpoints": 1}
LOG3, LOG9 = np.log(3), np.log(9)


def outputs(*heads):
    """[1, A, N], from N lists with a number for each action."""
    return jnp.array(heads, jnp.float32).T[None]


def step(**fields):
    """One step: action 1, reward −1, discount ½."""
    return SimpleNamespace(actions=jnp.array([1]), rewards=jnp.array([-1.0]), discounts=jnp.array([0.5]), **fields)


def two_steps():
    """From state 0 both actions lead to state 1, for nothing or for −1. There they end the episode, with 0 or 1."""
    mdp = gengap.TabularMDP(
        np.array([[1, 1], [2, 2], [2, 2]]), np.array([[0.0, -1], [0, 1], [0, 0]]), terminal=[2], discount=0.5
    )
    return gengap.make_task(mdp, observations=np.eye(3, 2))


def test_clonings_loss_is_the_surprise_at_the_logged_action():
    assert Cloning()(outputs([LOG3, 0, np.log(4)]), step()) == pytest.approx(np.log(8))


def test_bcqs_loss_adds_the_td_error_the_clone_and_a_penalty():
    batch = step(next_outputs=outputs([4, 8, 2], [0, 0, 0]), next_actions=jnp.array([0]))
    # The target is −1 + 4/2 = 1 against a value of 3, and the clone gives the action 1/5.
    expected = (3 - 1) ** 2 + np.log(5) + 0.01 * LOG3**2 / 3
    assert BatchConstrained(0.3)(outputs([0, 3, 0], [LOG3, 0, 0]), batch) == pytest.approx(expected)


@pytest.mark.parametrize(("threshold", "order"), [(0.0, [2, 1, 0]), (0.3, [1, 0, 2]), (1.0, [0, 1, 2])])
def test_bcq_prefers_the_best_of_the_actions_that_are_likely_enough(threshold, order):
    loss, given = BatchConstrained(threshold), outputs([-7, -6, 50], [LOG9, LOG3, 0])  # Chances of 1 : 1/3 : 1/9.
    assert np.argsort(-loss.preferences(given)[0]).tolist() == order
    assert loss.values(given).tolist() == [[-7, -6, 50]]


@pytest.mark.parametrize(
    ("v", "expectile", "weight"), [(1.0, 0.7, np.e**2), (3.0, 0.3, np.e**-2), (-1.0, 0.7 * 9, 100)]
)
def test_iqls_loss_adds_q_the_expectile_of_v_and_weighted_cloning(v, expectile, weight):
    batch = step(target_outputs=outputs([9, 2], [0, 0], [9, 9]), next_online_outputs=outputs([9, 9], [0, 0], [4, 9]))
    given, loss = outputs([0, 3], [LOG3, 0], [v, 9]), Implicit(0.7, 2.0)
    # Q's target is −1 + 4/2 = 1, the advantage is 2 − v, and the policy gives the action 1/4.
    assert loss(given, batch) == pytest.approx((3 - 1) ** 2 + expectile + weight * np.log(4), rel=1e-5)
    assert jax.grad(loss)(given, batch)[0, 0, 2] == pytest.approx(-2 * expectile / (2 - v))  # Cloning does not move V.


def test_bc_clones_an_expert_by_default_and_says_when_its_log_is_no_experts():
    task = gengap.make_task("mazes:rows=3,columns=3", levels=5, test_levels=5, validation_levels=0)
    expert = gengap.train(task, "bc", gradient_steps=300, **SMALL).evaluation
    assert expert.score("accuracy") == 1
    assert not expert.has_values
    assert not any("commonest" in note for note in expert.notes)
    chance = task.truth.optimal[task.holdout.seen_states].mean()  # A random log takes every action once.
    of_random = gengap.train(task, "bc", experience=task.collect(), gradient_steps=1, **SMALL).evaluation
    assert f"optimal in {chance:.0%} of its states" in of_random.notes[0]


@pytest.mark.slow
def test_iql_bootstraps_from_the_expectile_of_the_logged_values():
    task = two_steps()
    log = task.collect(episodes=500)
    share = log.actions[log.states == 1].mean()
    expectile = 0.8 * share / (0.8 * share + 0.2 * (1 - share))  # Of a reward that is 1 with that chance, else 0.
    run = gengap.train(task, "iql", experience=log, expectile=0.8, gradient_steps=1000, **SMALL)
    np.testing.assert_allclose(run.q(np.eye(2)), [[expectile / 2, expectile / 2 - 1], [0, 1]], atol=0.02)
    assert run.evaluation.score("accuracy") == 1


@pytest.mark.slow
def test_bcq_shuns_a_rare_action_in_its_targets_and_choices_and_still_has_its_value_graded(tmp_path):
    task = two_steps()
    log = task.collect(episodes=500, policy=lambda images: np.where(images[:, 1:], [0.9, 0.1], [0.5, 0.5]))
    run = gengap.train(task, "bcq", experience=log, gradient_steps=1000, **SMALL)
    np.testing.assert_allclose(run.q(np.eye(2)), [[0, -1], [0, 1]], atol=0.03)  # q* has ½ more in the first row.
    for result in (run.evaluation, gengap.evaluate(task, q=gengap.load_run(run.save(tmp_path / "run.npz")).q)):
        assert result.score("accuracy") == 0.5
        assert result.score("q_mse") == pytest.approx(2 * 0.5**2 / 4, abs=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "bc", "regime": "online"}, "bc cannot learn online"),
        ({"agent": "bc", "n_step": 3}, "n_step has no effect on bc"),
        ({"agent": "iql", "double": True}, "double has no effect on iql"),
        ({"agent": "iql", "expectile": 1}, "expectile is 1"),
        ({"agent": "iql", "threshold": 0.1}, "threshold has no effect on iql"),
        ({"agent": "bcq", "threshold": 2}, "threshold is 2"),
    ],
)
def test_settings_that_cannot_go_together_are_refused_by_name(settings, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(two_steps(), **settings)
