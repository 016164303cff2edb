"""Each loss against values worked by hand. Outside jit, every operation would be compiled on its own."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from gengap.training.agents import histograms, losses, perfect_targets


def batch(actions, rewards, discounts, next_outputs, next_actions, **truth):
    truth = {"allowed": None, "optimal": None, "q_star": None} | {name: jnp.array(x) for name, x in truth.items()}
    return losses.Batch(*map(jnp.array, (actions, rewards, discounts, next_outputs, next_actions)), **truth)


def test_dqn_is_the_mean_squared_td_error_with_no_half():
    outputs = jnp.array([[[1.0], [2.0], [3.0]], [[4.0], [5.0], [6.0]]])
    following = [[[0.0], [10.0], [4.0]], [[7.0], [8.0], [9.0]]]
    sample = batch([2, 0], [-1.0, 2.0], [0.5, 0.0], following, [1, 2])
    # Targets: -1 + 0.5 * 10 = 4, and 2 alone, as the step terminated. Errors: 3 - 4 and 4 - 2.
    assert jax.jit(losses.SquaredTD())(outputs, sample) == (1 + 4) / 2


def test_qr_dqn_averages_over_targets_and_sums_over_predictions():
    outputs = jnp.array([[[9.0, 9.0], [0.0, 2.0], [9.0, 9.0]]] * 4)
    sample = batch([1] * 4, [1.0] * 4, [0.5] * 4, [[[-1.0, 4.0], [0.0, 0.0], [0.0, 0.0]]] * 4, [0] * 4)
    # The targets are 0.5 and 3, and the levels 1/4 and 3/4.
    # Prediction 0 errs by 0.5 and 3: Huber 0.125 and 2.5, each weighted 1/4. The mean is 0.328125.
    # Prediction 2 errs by -1.5 and 1: Huber 1, weighted 1/4, and 0.5, weighted 3/4. The mean is 0.3125.
    value, gradient = jax.jit(jax.value_and_grad(losses.QuantileHuber(2)))(outputs, sample)
    assert value == 0.328125 + 0.3125
    # Slopes are minus the weighted, clipped errors: -(0.5/4 + 1/4) / 2 and -(-1/4 + 3/4) / 2, over a batch of 4.
    np.testing.assert_allclose(gradient[0], [[0, 0], [-0.1875 / 4, -0.25 / 4], [0, 0]])


def test_c51_splits_each_moved_atom_between_its_neighbours():
    loss = histograms.C51(0.0, 2.0, 3)
    following = np.log([[[0.5, 0.3, 0.2]]] * 3)
    sample = batch([0, 0, 0], [0.25, 1.0, 1.0], [0.5, 1.0, 0.0], following, [0, 0, 0])
    # Atoms 0, 1, 2 move to 0.25, 0.75, 1.25; to 1, 2, 3 (cut to 2); and all exactly onto 1.
    expected = [[0.375 + 0.075, 0.125 + 0.225 + 0.15, 0.05], [0, 0.5, 0.5], [0, 1, 0]]
    np.testing.assert_allclose(jax.jit(loss.target_histogram)(sample), expected, atol=1e-6)
    outputs = jnp.log(jnp.array([[[0.25, 0.5, 0.25]]] * 3))  # Cross-entropies of 1.5, 1.5 and 1 bits.
    assert jax.jit(loss)(outputs, sample) == pytest.approx(4 / 3 * math.log(2))
    np.testing.assert_allclose(jax.jit(loss.values)(jnp.array(following))[0], [0.3 + 2 * 0.2], rtol=1e-6)


def test_hl_gauss_spreads_the_target_by_three_quarters_of_a_bin():
    loss = histograms.HLGauss(0.0, 4.0, 3)
    sample = batch([0], [1.0], [0.5], np.zeros((1, 1, 3)), [0])  # The next value is 2, so the target is 2.
    # Edges lie at ±2/3 σ and ±2 σ. From a table: P(|z| < 2/3) = 0.495015, P(|z| < 2) = 0.954500.
    middle = 0.495015 / 0.954500
    np.testing.assert_allclose(
        jax.jit(loss.target_histogram)(sample), [[(1 - middle) / 2, middle, (1 - middle) / 2]], atol=1e-5
    )
    outputs = jnp.log(jnp.array([[[0.25, 0.5, 0.25]]]))
    assert jax.jit(loss)(outputs, sample) == pytest.approx((middle + 2 * (1 - middle)) * math.log(2), abs=1e-5)


def test_cql_is_the_log_sum_exp_less_the_logged_value():
    values = jnp.log(jnp.array([[1.0, 2.0, 5.0], [1.0, 1.0, 2.0]]))
    expected = (math.log(8 / 2) + math.log(4 / 2)) / 2
    assert jax.jit(losses.conservative_penalty)(values, jnp.array([1, 2])) == pytest.approx(expected)


def test_the_supervised_agent_pools_ties_and_ignores_held_out_actions():
    outputs = jnp.log(jnp.array([[[1.0], [2.0], [5.0], [100.0]]]))
    truth = {"allowed": [[True, True, True, False]], "optimal": [[True, True, False, True]]}
    value, gradient = jax.jit(jax.value_and_grad(perfect_targets.OptimalActions()))(
        outputs, batch([2], [0.0], [0.0], 0, [0], **truth)
    )
    assert value == pytest.approx(math.log(8 / 3))
    np.testing.assert_allclose(gradient[0, :, 0], [1 / 8 - 1 / 3, 2 / 8 - 2 / 3, 5 / 8, 0], atol=1e-6)


def test_the_regression_agent_uses_q_star_of_the_logged_action_alone():
    sample = batch([1], [50.0], [0.9], [[[9.0], [9.0], [9.0]]], [0], q_star=[[-7.0, -3.0, -8.0]])
    assert jax.jit(perfect_targets.QStarRegression())(jnp.array([[[0.0], [-1.0], [0.0]]]), sample) == 4
