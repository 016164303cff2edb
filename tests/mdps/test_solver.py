from fractions import Fraction

import mdptoolbox.mdp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gengap import InputError
from gengap.mdps import TabularMDP, load_problem, solve
from gengap.mdps.sources.gridworld import gridworld

quick = settings(max_examples=30, derandomize=True, deadline=None, database=None)


@st.composite
def mdps(draw, discounts=(0.0, 0.5, 0.99)):
    """Small stochastic MDPs. Rewards are few and whole, so that ties are common."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    states, actions = rng.integers(2, 9), rng.integers(2, 5)
    transitions = np.eye(states)[rng.integers(states, size=(rng.choice([1, 2, 4]), states, actions))].mean(axis=0)
    terminal = np.flatnonzero(rng.random(states - 1) < 0.3) + 1
    rewards = rng.integers(-2, 2, size=(states, actions))
    return TabularMDP(
        transitions, rewards, terminal=terminal, discount=draw(st.sampled_from(discounts)), order="state-first"
    )


def dense(mdp):
    return mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, mdp.n_states)


def test_a_gamble_is_worth_its_geometric_series():
    # Action 0 pays 1 and ends a quarter of the time: v = 1 / (1 - 0.8 * 0.75) = 2.5. Action 1 pays 2 and ends.
    truth = solve(TabularMDP([[[0.75, 0.25], [0, 1]], [[0, 1], [0, 1]]], [[1, 2], [0, 0]], terminal=[1], discount=0.8))
    np.testing.assert_allclose(truth.q_star, [[2.5, 2], [0, 0]])
    assert truth.optimal[0].tolist() == [True, False]


@quick
@given(mdps())
def test_the_bellman_residual_vanishes(mdp):
    truth = solve(mdp)
    np.testing.assert_allclose(truth.q_star, mdp.rewards + mdp.discount * dense(mdp) @ truth.v_star, atol=1e-11)
    np.testing.assert_array_equal(truth.v_star, truth.q_star.max(axis=1))
    np.testing.assert_array_equal(truth.optimal, truth.q_star > truth.v_star[:, None] - 1e-8)
    assert not truth.v_star[mdp.terminal].any()


@quick
@given(mdps(), st.randoms(use_true_random=False))
def test_relabelling_states_and_actions_relabels_the_solution(mdp, random):
    states, actions = (random.sample(range(n), n) for n in (mdp.n_states, mdp.n_actions))
    pairs = np.ix_(states, actions)
    relabelled = TabularMDP(
        dense(mdp)[pairs][:, :, states],
        mdp.rewards[pairs],
        mdp.start[states],
        mdp.terminal[states],
        mdp.discount,
        order="state-first",
    )
    np.testing.assert_allclose(solve(relabelled).q_star, solve(mdp).q_star[pairs], atol=1e-10)
    np.testing.assert_array_equal(solve(relabelled).optimal, solve(mdp).optimal[pairs])


@quick
@given(mdps(), st.sampled_from([1e-30, 1e-9, 0.1, 1e12]))
def test_optimal_actions_do_not_depend_on_the_unit_of_reward(mdp, unit):
    scaled = TabularMDP(mdp.transitions, mdp.rewards * unit, terminal=mdp.terminal, discount=mdp.discount)
    np.testing.assert_array_equal(solve(scaled).optimal, solve(mdp).optimal)


@pytest.mark.parametrize(
    "spec",
    [
        "corridor",
        "four-rooms",
        "gymnasium:FrozenLake-v1,map_name=8x8",
        "maze:rows=7,columns=11,loops=0.3,slip=0.3",
        *(f"random:states=30,actions=5,branching={branching},discount=0.95" for branching in (1, 3, 31)),
    ],
)
def test_values_agree_with_pymdptoolbox(spec):
    mdp = load_problem(spec).mdp
    oracle = mdptoolbox.mdp.PolicyIteration(
        dense(mdp).transpose(1, 0, 2), np.array(mdp.rewards), mdp.discount, max_iter=50
    )
    oracle.run()
    np.testing.assert_allclose(solve(mdp).v_star, oracle.V, atol=1e-9)
    assert solve(mdp).optimal[np.arange(mdp.n_states), oracle.policy].all()


def test_a_large_well_mixed_mdp_agrees_with_value_iteration():
    mdp = load_problem("random:states=4000,actions=3,branching=4,discount=0.8").mdp
    values = np.zeros(mdp.n_states)
    for _ in range(150):  # 0.8 ** 150 < 1e-14
        values = (mdp.rewards + 0.8 * (mdp.transitions @ values).reshape(-1, 3)).max(axis=1)
    np.testing.assert_allclose(solve(mdp).v_star, values, atol=1e-11)


def test_equal_paths_tie_although_their_sums_differ_in_the_last_bit():
    assert 0.1 + 0.2 != 0.3
    mdp = TabularMDP([[1, 2], [2, 2], [2, 2]], [[0.1, 0.3], [0.2, 0.0], [0, 0]], terminal=[2], discount=1)
    assert solve(mdp).optimal[:2].tolist() == [[True, True], [True, False]]


def test_a_huge_penalty_does_not_blur_the_other_actions():
    mdp = TabularMDP([[1] * 5] * 2, [[-1e12, -1e12, -1e12, 0.001, 0.002], [0] * 5], terminal=[1])
    assert np.flatnonzero(solve(mdp).optimal[0]).tolist() == [4]


def test_the_best_action_is_known_where_its_lead_is_below_the_last_bit_of_the_value():
    truth = solve(load_problem("corridor:length=5000").mdp)
    assert np.ptp(truth.q_star[0]) < 1e-12  # 0.99 ** 5000 is 1e-22.
    np.testing.assert_array_equal(truth.optimal[:-1], np.eye(10, dtype=bool)[np.arange(5000) % 10])


def test_ties_in_an_open_room_are_those_of_exact_arithmetic():
    # At discount 1/2, floats lose the way 50 steps from the goal; this room is 80 steps across.
    rows = ["S" + "." * 77, "." * 78, "." * 77 + "G"]
    mdp = gridworld("room", rows, discount=0.5).mdp
    value = [-2 + 2 * Fraction(1, 2) ** (2 - state // 78 + 77 - state % 78) for state in range(3 * 78)]
    following = mdp.successors()[0][:-1, :, 0]
    expected = [[value[cell] == max(value[other] for other in cells) for cell in cells] for cells in following]
    assert solve(mdp).optimal[:-1].tolist() == expected


def test_with_no_discount_a_corridor_is_worth_its_steps():
    np.testing.assert_array_equal(solve(load_problem("corridor:length=7,discount=1").mdp).v_star, np.arange(-7, 1))


def test_with_no_discount_frozen_lake_is_worth_its_chance_of_success():
    assert solve(load_problem("gymnasium:FrozenLake-v1,discount=1").mdp).v_star[0] == pytest.approx(14 / 17)


@pytest.mark.parametrize("seed", range(5))
def test_with_no_discount_values_are_the_limit_of_value_iteration(seed):
    mdp = load_problem(f"random:states=6,actions=3,branching=3,discount=1,seed={seed}").mdp
    values, transitions = np.zeros(7), dense(mdp)
    for _ in range(1000):
        values = (mdp.rewards + transitions @ values).max(axis=1)
    np.testing.assert_allclose(solve(mdp).v_star, values, atol=1e-9)


@pytest.mark.parametrize(
    ("following", "rewards", "message"),
    [
        ([[1, 2], [1, 1], [2, 2]], [[-1, -1], [-1, -1], [0, 0]], "no terminal state can be reached from state 1"),
        ([[1, 2], [0, 2], [2, 2]], [[3, -1], [-2, -1], [0, 0]], "circling for ever"),  # A lap pays 1.
        ([[1, 2], [0, 2], [2, 2]], [[0, -1], [0, -1], [0, 0]], "circling for ever"),  # Ending costs; staying is free.
    ],
)
def test_no_discount_is_refused_where_episodes_need_not_end(following, rewards, message):
    with pytest.raises(InputError, match=message):
        solve(TabularMDP(following, rewards, terminal=[2], discount=1))


def test_a_circle_that_loses_on_the_whole_is_fine_with_no_discount():
    mdp = TabularMDP([[1, 2], [0, 2], [2, 2]], [[3, -1], [-4, -1], [0, 0]], terminal=[2], discount=1)
    assert solve(mdp).v_star.tolist() == [2, -1, 0]


def test_a_discount_too_near_one_to_resolve_is_refused():
    with pytest.raises(InputError, match="Use 1, or at most"):
        solve(TabularMDP([[0, 0]], [[1, 2]], discount=1 - 1e-12))
