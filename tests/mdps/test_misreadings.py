"""MDPs as other tools write them."""

import warnings
from types import SimpleNamespace

import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pytest
from scipy import sparse

import gengap
from gengap.mdps import TabularMDP, load_problem, solve
from gengap.mdps.rounding import rounding_of
from gengap.mdps.sources.gridworld import moves

# Action 0 moves on and action 1 stays. State 3 is the goal.
CHAIN = np.array([[1, 0], [2, 1], [3, 2], [3, 3]])
COSTS = np.array([[-1, -1]] * 3 + [[0, 0]])
LISTED = TabularMDP(CHAIN, COSTS, terminal=[3])


def toy_text(flagged):
    table = [[[(1.0, CHAIN[s, a], COSTS[s, a], flagged and s == 3)] for a in range(2)] for s in range(4)]
    return TabularMDP.from_gymnasium(SimpleNamespace(P=table, initial_state_distrib=[1, 0, 0, 0]))


def test_a_goal_that_only_loops_is_terminal_by_every_route(tmp_path):
    np.savez(tmp_path / "chain.npz", transitions=CHAIN, rewards=COSTS)
    for mdp in [TabularMDP(CHAIN, COSTS), load_problem(tmp_path / "chain.npz").mdp, toy_text(False), toy_text(True)]:
        assert mdp.fingerprint == LISTED.fingerprint
        assert "Taken as terminal, though not listed: state 3" in mdp.notes[0]
    assert LISTED.notes == ()


def test_an_agent_that_is_always_wrong_scores_nothing_though_the_goal_is_not_listed():
    task = gengap.make_task(TabularMDP(CHAIN, COSTS))
    assert gengap.evaluate(task, policy=lambda x: np.ones(len(x), int)).score("accuracy") == 0
    assert task.collect(episodes=5).terminated.sum() == 5


def test_a_goal_that_drains_into_a_sink_is_terminal_and_no_start():
    mdp = TabularMDP([[1, 0], [2, 2], [3, 3], [2, 2]], [[1, 0]] + [[0, 0]] * 3, start=[0.25] * 4, discount=1)
    assert (mdp.terminal.tolist(), mdp.start.tolist()) == ([False, True, True, True], [1, 0, 0, 0])
    assert solve(mdp).v_star.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("arguments", [{"rewards": COSTS + 2}, {"start": 3}, {"infer_terminal": False}])
def test_a_loop_that_cannot_be_made_terminal_is_noted(arguments):
    mdp = TabularMDP(**{"transitions": CHAIN, "rewards": COSTS, **arguments})
    assert not mdp.terminal.any()
    assert "pays the same in state 3" in mdp.notes[0]


@pytest.mark.parametrize("spec", ["corridor", "four-rooms", "maze", "random", "gymnasium:FrozenLake-v1"])
def test_ordinary_mdps_have_no_notes_and_exact_numbers(spec):
    mdp = load_problem(spec).mdp
    assert (mdp.notes, mdp.rounding) == ((), 0)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_toolboxs_own_example_has_the_toolboxs_values(is_sparse):
    transitions, rewards = mdptoolbox.example.forest(S=5, is_sparse=is_sparse)
    oracle = mdptoolbox.mdp.PolicyIteration(*mdptoolbox.example.forest(S=5), 0.9)
    oracle.run()
    np.testing.assert_allclose(solve(TabularMDP(transitions, rewards, discount=0.9)).v_star, oracle.V)


def test_an_object_array_of_dense_matrices_is_a_list_of_them():
    matrices = np.empty(2, object)
    matrices[0], matrices[1] = np.eye(4)[CHAIN.T]
    assert TabularMDP(matrices, COSTS).fingerprint == LISTED.fingerprint


def test_rewards_for_each_next_state_are_averaged():
    rng = np.random.default_rng(0)
    transitions, rewards = rng.dirichlet(np.ones(3), size=(2, 3)), rng.normal(size=(2, 3, 3))
    mdp = TabularMDP(*([sparse.csr_array(matrix) for matrix in each] for each in (transitions, rewards)))
    np.testing.assert_allclose(mdp.rewards, np.einsum("ast,ast->sa", transitions, rewards))


def test_with_as_many_actions_as_states_the_order_is_said_or_can_be_stated(tmp_path):
    cube, rewards = np.random.default_rng(0).dirichlet(np.ones(3), size=(3, 3)), np.eye(3)
    with pytest.warns(UserWarning, match=r"taken to be \[S, A, S\]"):
        guessed = TabularMDP(cube, rewards)
    assert "action-first" in guessed.notes[0]
    np.savez(tmp_path / "cube.npz", transitions=cube.swapaxes(0, 1), rewards=rewards, order="action-first")
    with warnings.catch_warnings(action="error"):
        stated = [
            TabularMDP(cube, rewards, order="state-first"),
            TabularMDP(cube.swapaxes(0, 1), rewards, order="action-first"),
            TabularMDP([sparse.csr_array(cube[:, action]) for action in range(3)], rewards),
            load_problem(tmp_path / "cube.npz").mdp,
        ]
    for mdp in stated:
        np.testing.assert_allclose(mdp.transitions.toarray(), cube.reshape(9, 3))
        assert (mdp.fingerprint, mdp.notes) == (guessed.fingerprint, ())


ROOM = moves(np.zeros((9, 9), dtype=bool))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", [np.float32, np.float16, lambda rewards: np.float32(rewards).tolist()])
def test_tenths_in_a_narrow_float_tie_as_whole_numbers_do(form, seed):
    costs = np.random.default_rng(seed).integers(1, 4, size=81)[ROOM]
    exact, narrow = (solve(TabularMDP(ROOM, r, terminal=[80], discount=1)) for r in (-costs, form(-costs / 10)))
    assert (exact.optimal[:80].sum(axis=1) > 1).sum() > 5
    np.testing.assert_array_equal(narrow.optimal, exact.optimal)


@pytest.mark.parametrize("discount", [0.9, 0.99, 1])
def test_shaping_stored_as_float32_keeps_the_optimal_actions(discount):
    potential = np.append(np.random.default_rng(0).normal(size=80), 0)
    shaped = np.float32(-1 + discount * potential[ROOM] - potential[:, None])
    plain, narrow = (solve(TabularMDP(ROOM, r, terminal=[80], discount=discount)) for r in (-np.ones((81, 4)), shaped))
    np.testing.assert_array_equal(narrow.optimal, plain.optimal)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_narrow_probabilities_break_no_tie_and_hide_no_lead(dtype):
    # States 1 and 2 pay 1. The first two actions reach them with a chance of 0.3, the third with 0.29.
    transitions = np.eye(4)[np.full((4, 3), 3)]
    transitions[0] = [[0, 0.1, 0.2, 0.7], [0, 0.3, 0, 0.7], [0, 0.29, 0, 0.71]]
    mdp = TabularMDP(transitions.astype(dtype), np.array([[0], [1], [1], [0]]).repeat(3, axis=1), terminal=[3])
    assert solve(mdp).optimal[0].tolist() == [True, True, False]
    assert bool(mdp.notes) == (dtype == np.float16)


def test_float32_costs_do_not_blur_a_long_corridor():
    hall = load_problem("corridor:length=3000").mdp
    narrow = TabularMDP(hall.transitions, np.float32(hall.rewards / 10), terminal=hall.terminal)
    np.testing.assert_array_equal(solve(narrow).optimal[:-1], np.eye(10, dtype=bool)[np.arange(3000) % 10])


@pytest.mark.parametrize("values", [[-1, 1_000_001], [12.25, 1 / 1024], [0.1, 0.5], [1e300, 0.1]])
def test_numbers_that_were_never_rounded_are_exact(values):
    assert rounding_of(values) == 0


@pytest.mark.parametrize("name", ["corridor", "four-rooms", "maze:rows=5", "gymnasium:FrozenLake-v1"])
def test_names_are_read_in_any_letter_case(name):
    assert load_problem(f" {name.upper()} ") is load_problem(name)
