import numpy as np
import pytest

from gengap import InputError
from gengap.mdps import BUILTIN_PROBLEMS, builtin_problem, hold_out, load_problem, solve, state_labels

DOORS = {(2, 4), (4, 2), (4, 6), (6, 4)}
OPEN = {(row, column) for row in (1, 2, 3, 5, 6, 7) for column in (1, 2, 3, 5, 6, 7)} | DOORS


def held(name):
    problem = builtin_problem(name)
    return hold_out(problem.mdp, solve(problem.mdp), problem.held_out_states, problem.held_out_actions)


def test_the_corridor_moves_on_with_its_digit_and_back_with_nine_less_it():
    following = builtin_problem("corridor").mdp.successors()[0][:, :, 0]
    for state in range(10):
        for action in range(10):
            step = 1 if action == state else -1 if state > 0 and action == 9 - state else 0
            assert following[state, action] == state + step


def test_corridor_values_are_discounted_step_counts():
    values = solve(builtin_problem("corridor").mdp).v_star
    np.testing.assert_allclose(values, -(1 - 0.99 ** np.arange(10, -1, -1)) / (1 - 0.99))
    assert values[0] == pytest.approx(-9.561792, abs=1e-6)


def test_corridor_actions_holds_out_the_digit_below():
    np.testing.assert_array_equal(held("corridor-actions").held_out_actions[:10], np.eye(10, k=-1))


def test_four_rooms_walls_can_be_left_but_not_entered():
    following = builtin_problem("four-rooms").mdp.successors()[0][:, :, 0]
    for state in set(range(81)) - {70}:
        row, column = divmod(state, 9)
        for action, target in enumerate([(row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)]):
            assert divmod(following[state, action], 9) == (target if target in OPEN else (row, column))


def test_four_rooms_has_one_clearly_best_action_in_each_graded_state():
    truth, holdout = solve(builtin_problem("four-rooms").mdp), held("four-rooms")
    assert truth.v_star[10] == pytest.approx(-20.243145, abs=1e-6)
    ranked = np.sort(truth.q_star[holdout.seen_states | holdout.held_out_states], axis=1)
    assert (ranked[:, -1] - ranked[:, -2]).min() > 0.27
    assert truth.optimal[holdout.held_out_states].sum(axis=0).tolist() == [0, 4, 0, 4]


@pytest.mark.parametrize("name", ["four-rooms", "four-rooms-all"])
def test_every_open_cell_is_seen_and_eight_walls_are_held_out(name):
    holdout = held(name)
    assert {divmod(state, 9) for state in np.flatnonzero(holdout.seen_states)} == OPEN - {(7, 7)}
    assert np.flatnonzero(holdout.held_out_states).tolist() == [13, 31, 37, 39, 41, 43, 49, 67]
    assert holdout.sound


def test_four_rooms_all_holds_out_one_non_optimal_action_everywhere_but_in_the_doors():
    actions = held("four-rooms-all").held_out_actions
    assert {divmod(state, 9) for state in np.flatnonzero(actions.sum(axis=1) == 1)} == OPEN - DOORS - {(7, 7)}
    assert not (actions & solve(builtin_problem("four-rooms").mdp).optimal).any()
    assert actions.sum(axis=0).tolist() == [9, 9, 9, 8]


def test_the_built_in_tasks_never_change():
    # Stored results carry these, so a change here would orphan every one of them.
    fingerprints = [builtin_problem(name).mdp.fingerprint for name in BUILTIN_PROBLEMS]
    assert fingerprints == ["ff187a3cecd974ad"] * 2 + ["d6571516b9a845cd"] * 2
    arrows = "".join("^v<>"[action] for _, action in builtin_problem("four-rooms-all").held_out_actions)
    assert arrows == "<<>^>>" "<^vv<<" "^<vv>^" "v<>^v^" "vv<v>^" ">^><^"  # fmt: skip


def test_states_show_their_digit_or_their_row_and_column():
    corridor, rooms = builtin_problem("corridor"), builtin_problem("four-rooms")
    assert state_labels(corridor.mdp, corridor.labels, 10)[:10, 0].tolist() == list(range(10))
    assert state_labels(rooms.mdp, rooms.labels, 10)[13].tolist() == [1, 4]


def test_a_misspelt_task_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'four-rooms'"):
        load_problem("fourrooms")
