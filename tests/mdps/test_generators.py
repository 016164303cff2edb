import numpy as np
import pytest

from gengap import InputError
from gengap.mdps import hold_out, load_problem, solve


def reachable(mdp):
    return hold_out(mdp, solve(mdp)).seen_states | mdp.terminal


def test_a_corridor_of_ten_is_the_papers():
    assert load_problem("corridor:length=10").mdp.fingerprint == load_problem("corridor").mdp.fingerprint


@pytest.mark.parametrize(("length", "actions"), [(1, 2), (23, 10), (7, 3)])
def test_a_corridor_of_any_length_has_one_way_on(length, actions):
    truth = solve(load_problem(f"corridor:length={length},actions={actions},discount=0.9").mdp)
    assert truth.v_star[0] == pytest.approx(-(1 - 0.9**length) / 0.1)
    assert np.argwhere(truth.optimal[:-1]).tolist() == [[state, state % actions] for state in range(length)]


@pytest.mark.parametrize(("rows", "columns", "loops", "circles"), [(7, 11, 0, 0), (8, 4, 0, 0), (7, 11, 0.4, 6)])
def test_a_maze_is_connected_and_has_only_the_loops_asked_for(rows, columns, loops, circles):
    # 4 x 6 junctions have 38 gaps; a tree opens 23, and 0.4 of the other 15 is 6.
    mdp = load_problem(f"maze:rows={rows},columns={columns},loops={loops},seed=5").mdp
    floor = ~mdp.grid.walls
    assert floor.shape == (rows, columns)
    links = (floor[1:] & floor[:-1]).sum() + (floor[:, 1:] & floor[:, :-1]).sum()
    assert links - floor.sum() + 1 == circles
    assert (solve(mdp).v_star[floor.ravel()] > -99).all()  # A cell cut off from the goal is worth -100.


@pytest.mark.parametrize("branching", [1, 3, 13])
def test_a_random_mdp_has_its_branching_and_every_state_can_be_reached_and_end(branching):
    mdp = load_problem(f"random:states=12,actions=5,branching={branching},discount=1").mdp
    assert (mdp.n_states, mdp.n_actions) == (13, 5)
    assert ((mdp.transitions.toarray()[:60] > 0).sum(axis=1) == branching).all()
    assert reachable(mdp).all()


def test_a_seed_gives_the_same_mdp_for_ever():
    # Stored results carry these.
    assert load_problem("maze:seed=3").mdp.fingerprint == "49a4ffdfa894373a"
    assert load_problem("maze:loops=0.5,slip=0.1,seed=3").mdp.fingerprint == "336322162d796ef7"
    assert load_problem("random:seed=3").mdp.fingerprint == "edf8d9022142e4df"


@pytest.mark.parametrize("family", ["maze", "random"])
def test_seeds_give_different_mdps(family):
    assert len({load_problem(f"{family}:seed={seed}").mdp.fingerprint for seed in range(4)}) == 4


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("maze:colums=9", "Did you mean 'columns'"),
        ("mazes:rows=9", "Did you mean 'maze'"),
        ("maze:rows=2", "rows is 2"),
        ("maze:rows=nine", "rows is 'nine'"),
        ("maze:slip=0,1", "a point for decimals"),
        ("maze:rows=5,rows=7", "each once"),
        ("maze:seed=-1", "seed is -1"),
        ("maze:rows=100000,columns=100000", "limit is 1,000,000"),
        ("corridor:length=1000000000000", "limit is 1,000,000"),
        ("random:states=100000,branching=1000", "limit is 20,000,000"),
        ("random:states=3,branching=5", "from 1 to 4"),
        (7, "not a task's name"),
    ],
)
def test_a_bad_spec_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        load_problem(spec)
