"""Agents that choose by other numbers than their values, critics, and the values of an agent's own policy."""

import numpy as np
import pytest
from evaluation.planting import noisy_q, planted, policy_table, slippery, small_task

import gengap
from gengap.evaluation import diverged_measures


def q_of(mdp, policy):
    """Policy evaluation, by sweeps."""
    transitions, q = mdp.transitions.toarray().reshape(*policy.shape, -1), np.zeros(policy.shape)
    for _ in range(400):
        q = mdp.rewards + mdp.discount * transitions @ (policy * q).sum(axis=1)
    return q


def test_choices_come_from_choose_by_and_errors_from_q():
    task = small_task("corridor")
    q_star = task.truth.q_star
    wrong_in_three = planted(task, lambda state, split: np.eye(10)[state + (state < 3)])
    result = gengap.evaluate(task, q=planted(task, lambda state, split: q_star[state]), choose_by=wrong_in_three)
    assert (result.score(), result.score("q_mse"), result.expected_return()) == (pytest.approx(0.7), 0, -100)
    assert result.score("value_mse") == pytest.approx(
        sum((q_star[s, s + 1] - q_star[s, s]) ** 2 for s in range(3)) / 10
    )
    with pytest.raises(gengap.InputError, match="choose_by goes with q"):
        gengap.evaluate(task, policy=wrong_in_three, choose_by=wrong_in_three)


@pytest.mark.parametrize("renormalizes", [False, True])
def test_a_critic_is_graded_against_the_value_of_its_own_policy(renormalizes):
    task = slippery()
    table = own = np.random.default_rng(0).dirichlet(np.ones(3), size=8)
    if renormalizes:
        own = np.where(task.holdout.seen_states[:, None], table * task.holdout.allowed, table)
        own /= own.sum(axis=1, keepdims=True)
    values = (own * q_of(task.mdp, own)).sum(axis=1)
    policy = planted(task, lambda state, split: table[state])
    policy.renormalizes = renormalizes
    critic = planted(task, lambda state, split: [values[state] + 2 * (split == "test")])
    result = gengap.evaluate(task, policy=policy, critic=critic)
    assert result.sides("observation", "critic_mse") == pytest.approx((4, 0))
    assert result.score() == pytest.approx((own * task.truth.optimal).sum(axis=1)[task.holdout.seen_states].mean())
    assert list(result.measures()) == list(diverged_measures(task, False, has_values=False, critic=True))


def test_a_critic_may_know_what_its_policy_does_on_that_very_observation():
    task = slippery()
    q = noisy_q(task)
    exact = q_of(task.mdp, policy_table(task, q, "test"))
    state_of = planted(task, lambda state, split: state)

    def policy(batch):
        return q(batch).argmax(axis=1)

    result = gengap.evaluate(task, policy=policy, critic=lambda batch: exact[state_of(batch), policy(batch)])
    assert result.score("critic_mse") == pytest.approx(0, abs=1e-20)
    with pytest.raises(gengap.InputError, match="critic returned shape"):
        gengap.evaluate(task, policy=policy, critic=q)


def test_own_values_show_whether_an_agents_values_are_a_lower_bound():
    task = slippery()
    q = noisy_q(task)
    policy = policy_table(task, q, "train")
    own = gengap.evaluate(task, q=q).own_values("train")
    graded = np.flatnonzero(task.holdout.seen_states | task.holdout.held_out_states)
    np.testing.assert_allclose(own.q[graded], q_of(task.mdp, policy)[graded])
    np.testing.assert_allclose(own.v[graded], (policy * own.q).sum(axis=1)[graded])
    np.testing.assert_allclose(
        own.estimates[graded], [q(task.observations(s, "train")).max(axis=1).mean() for s in graded]
    )
    assert np.isnan(own.v[7])


def test_with_no_discount_only_a_policy_that_ends_has_values():
    task = small_task(gengap.TabularMDP([[0, 1], [1, 1]], [[-1, -1], [0, 0]], terminal=[1], discount=1.0))

    def graded(leaving):
        chances = [1 - leaving, leaving]
        return gengap.evaluate(
            task, policy=lambda batch: [chances] * len(batch), critic=lambda batch: [-1] * len(batch)
        )

    assert graded(0.25).score("critic_mse") == pytest.approx((4 - 1) ** 2)
    assert any("critic is not graded" in note for note in graded(0).notes)
    with pytest.raises(gengap.InputError, match="never ends"):
        graded(0).own_values()
