import numpy as np
import pytest
from evaluation.planting import noisy_q, planted, slippery, small_task

import gengap


def test_corridor_returns_count_steps():
    task = small_task("corridor")
    result = gengap.evaluate(task, policy=planted(task, lambda state, split: 0 if split == "test" else state))
    measures = result.measures()
    assert measures["return_train"] == measures["mc_return_train"] == measures["optimal_return"] == -10
    assert measures["return_test"] == measures["mc_return_test"] == -100  # Stuck in state 1 until the cut.


@pytest.mark.parametrize("seed", range(3))
def test_the_exact_return_matches_pushing_the_state_distribution_forward(seed):
    task = slippery(seed)
    q = noisy_q(task)
    transitions = task.mdp.transitions.toarray().reshape(8, 3, 8)
    policy = np.zeros((8, 3))
    for state in range(7):
        policy[state] = np.eye(3)[q(task.observations(state, "test")).argmax(axis=1)].mean(axis=0)
    expected, distribution = 0.0, task.mdp.start
    for _ in range(100):
        expected += np.einsum("s,sa,sa->", distribution, policy, task.mdp.rewards)
        distribution = np.einsum("s,sa,sat->t", distribution, policy, transitions)
    assert gengap.evaluate(task, q=q).expected_return("test") == pytest.approx(expected)


@pytest.mark.parametrize("make", [slippery, lambda: small_task("four-rooms")], ids=["stochastic", "four-rooms"])
def test_rollouts_agree_with_the_exact_return(make):
    task = make()
    result = gengap.evaluate(task, q=noisy_q(task))
    returns = result.rollout_returns("test", episodes=10_000)
    assert returns.std() > 0
    assert returns.mean() == pytest.approx(result.expected_return("test"), abs=4 * returns.std() / 100)
    np.testing.assert_array_equal(result.rollout_returns(seed=1), result.rollout_returns(seed=1))
    assert (result.rollout_returns(seed=1) != result.rollout_returns(seed=2)).any()


def test_returns_follow_the_agent_into_states_that_the_hold_out_hides():
    # Action 1 in state 0 is held out, and is the only way to state 1, where the agent earns 7 or 0.
    mdp = gengap.TabularMDP(np.array([[2, 1], [2, 2], [2, 2]]), [[10, 1], [0, 7], [0, 0]], terminal=[2])
    task = small_task(mdp, held_out_actions=[(0, 1)])
    result = gengap.evaluate(task, policy=lambda batch: np.ones(len(batch), dtype=int))
    assert result.expected_return() == 1 + 7
    assert np.isnan(result.state_scores()[1])


def test_returns_start_where_the_whole_mdp_starts():
    mdp = gengap.TabularMDP(np.full((3, 2), 2), [[4, 0], [8, 0], [0, 0]], start=[0.75, 0.25, 0], terminal=[2])
    result = gengap.evaluate(small_task(mdp, held_out_states=[1]), policy=lambda batch: np.zeros(len(batch)))
    assert result.expected_return() == 0.75 * 4 + 0.25 * 8
    assert np.mean(result.rollout_returns(episodes=10_000) == 8) == pytest.approx(0.25, abs=0.02)


def test_with_no_discount_the_optimal_policy_does_not_wait_for_ever_on_a_tie():
    # Staying is free and so ties with leaving, but only leaving collects the 1.
    mdp = gengap.TabularMDP([[0, 1], [1, 1]], [[0, 1], [0, 0]], terminal=[1], discount=1.0)
    result = gengap.evaluate(small_task(mdp), policy=lambda batch: np.ones(len(batch)))
    assert result.optimal_return == result.expected_return() == 1
