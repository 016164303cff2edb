from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

from gengap import InputError
from gengap.mdps import TabularMDP, load_problem, solve


def newest(name):
    """Versions differ between releases of Gymnasium."""
    return max(key for key in gymnasium.registry if key.startswith(f"{name}-v"))


@pytest.mark.parametrize(
    ("name", "value", "n_states", "n_terminal"),
    [("FrozenLake", 0.5420, 16, 5), ("CliffWalking", -12.2479, 48, 1), ("Taxi", 6.3275, 500, 4)],
)
def test_toy_text_environments_have_their_known_values(name, value, n_states, n_terminal):
    mdp = TabularMDP.from_gymnasium(gymnasium.make(newest(name)))
    assert solve(mdp).v_star @ mdp.start == pytest.approx(value, abs=5e-5)
    assert (mdp.n_states, mdp.terminal.sum()) == (n_states, n_terminal)


@pytest.mark.parametrize("name", ["CliffWalking", "Taxi"])
def test_the_optimal_policy_earns_v_star_in_the_real_environment(name):
    env = gymnasium.make(newest(name))
    truth = solve(TabularMDP.from_gymnasium(env, discount=1))
    for seed in range(5):
        state, _ = env.reset(seed=seed)
        owed, terminated = truth.v_star[state], False
        for _ in range(50):
            state, reward, terminated, _, _ = env.step(int(truth.optimal[state].argmax()))
            owed -= reward
            if terminated:
                break
        assert terminated
        assert owed == pytest.approx(0)


def test_a_step_that_ends_in_a_state_still_in_play_gets_its_own_terminal_state():
    table = {
        0: {0: [(1.0, 1, 0, False)], 1: [(0.25, 1, 4, True), (0.75, 1, 8, True)]},
        1: {0: [(1.0, 1, 1, False)], 1: [(1.0, 0, 0, False), (0.0, 1, 0, True)]},
    }
    mdp = TabularMDP.from_gymnasium(SimpleNamespace(P=table, initial_state_distrib=[1, 0]), discount=0.5)
    assert mdp.terminal.tolist() == [False, False, True]
    # Ending pays 7. From 1, going back is worth 3.5 and staying 1 + 3.5 / 2.
    np.testing.assert_allclose(solve(mdp).q_star, [[1.75, 7], [2.75, 3.5], [0, 0]])


def test_text_gives_the_same_mdp_as_python():
    env = gymnasium.make("FrozenLake-v1", map_name="8x8", is_slippery=False)
    problem = load_problem("gymnasium:FrozenLake-v1, map_name=8x8, is_slippery=False, discount=0.9")
    assert problem.mdp.fingerprint == TabularMDP.from_gymnasium(env, 0.9).fingerprint
    assert solve(problem.mdp).v_star[0] == pytest.approx(0.9**13)  # The reward comes with the 14th step.
    assert load_problem(env).name == "FrozenLake-v1"


@pytest.mark.parametrize("name", ["FrozenLake", "CliffWalking"])
def test_action_names_and_the_grid_match_the_moves(name):
    mdp = load_problem(f"gymnasium:{newest(name)},is_slippery=false").mdp
    columns = mdp.grid.shape[1]
    steps = mdp.successors()[0][columns + 2, :, 0] - (columns + 2)
    assert dict(zip(mdp.action_names, steps, strict=True)) == {"up": -columns, "down": columns, "left": -1, "right": 1}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("gymnasium:CartPole-v1", "does not carry its own model"),
        ("gymnasium:FrozenLak-v1", "cannot make 'FrozenLak-v1'"),
        ("gymnasium:", "cannot make ''"),
        ("gymnasium:FrozenLake-v1,map_name=5x5", "cannot make"),
        ("gymnasium:FrozenLake-v1,slippery=false", "slippery"),
        ("gymnasium:FrozenLake-v1,is_slippery=no", "true or false"),
    ],
)
def test_what_gymnasium_cannot_give_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_problem(spec)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"P": {0: {0: [(1.0, 0, 0)]}}}, "cannot be read"),
        ({"P": {0: {0: [(1.0, 3, 0, False)]}}}, "not one of 0 to 0"),
        ({"P": {1: {1: [(1.0, 1, 0, False)]}}}, "counted from 0"),
        ({"P": {0: {0: [(0.5, 0, 0, False)]}}}, "sum to 0.5"),
        ({"P": {0: {0: [(1.0, 0, 0, False)]}}, "fickle_passenger": True}, "fickle"),
    ],
)
def test_a_table_that_is_not_the_whole_model_is_refused(parts, message):
    with pytest.raises(InputError, match=message):
        TabularMDP.from_gymnasium(SimpleNamespace(initial_state_distrib=[1], **parts))
