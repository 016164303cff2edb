import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gengap import InputError
from gengap.mdps import TabularMDP, draw_hold_out, hold_out, load_problem, solve
from gengap.mdps.sources.gridworld import gridworld

# From 0, action 0 goes to 1 and action 1 to 2 or 3, evenly. From 1, 2 and 3, action 0 ends and action 1 goes back to 0.
FORK = TabularMDP(
    (np.eye(5)[[[1, 2], [4, 0], [4, 0], [4, 0], [4, 4]]] + np.eye(5)[[[1, 3], [4, 0], [4, 0], [4, 0], [4, 4]]]) / 2,
    [[-1, -2], [-1, -1], [-1, -1], [-1, -1], [0, 0]],
    start=[0.6, 0.2, 0.2, 0, 0],
    terminal=[4],
)


def held(mdp, states=(), actions=(), **options):
    return hold_out(mdp, solve(mdp), states, actions, **options)


def drawn(mdp, states=(), actions=(), seed=0):
    return draw_hold_out(mdp, solve(mdp), states, actions, np.random.default_rng(seed))


def test_a_held_out_state_blocks_what_could_enter_it_and_leaves_the_start():
    holdout = held(FORK, [2], [(1, 1)])
    assert np.argwhere(holdout.blocked).tolist() == [[0, 1]]
    assert np.argwhere(~holdout.allowed).tolist() == [[0, 1], [1, 1]]
    assert np.flatnonzero(holdout.seen_states).tolist() == [0, 1]  # 3 lies behind the blocked pair.
    assert np.argwhere(holdout.seen_actions).tolist() == [[0, 0], [1, 0]]
    np.testing.assert_allclose(holdout.start, [0.75, 0.25, 0, 0, 0])
    assert holdout.sound


def test_what_a_hold_out_leaves_ungraded_is_named():
    holdout = held(FORK, [2], [(0, 1), (1, 1), (3, 1)])
    assert np.argwhere(holdout.graded_actions).tolist() == [[1, 1]]
    blocked, unseen, cut_off = holdout.notes
    assert blocked.endswith("could enter a held-out state: pair (0, 1).")
    assert unseen.endswith("no seen state: pair (3, 1).")
    assert cut_off.endswith("every way in: state 3.")
    assert held(FORK, [], [(1, 1)]).notes == []


@pytest.mark.parametrize("taken", [{"states": [1]}, {"actions": [(0, 0)]}])
def test_taking_the_only_optimal_action_is_refused_or_marked(taken):
    with pytest.raises(InputError, match=r"unsound.*state 0.*allow_unsound"):
        held(FORK, **taken)
    assert not held(FORK, **taken, allow_unsound=True).sound


def test_one_of_two_tied_actions_may_go():
    assert held(gridworld("room", ["S.", ".G"]).mdp, actions=[(0, 1)]).sound


def test_with_no_discount_an_action_that_has_the_best_value_but_only_circles_is_not_enough():
    mdp = TabularMDP([[0, 1], [1, 1]], [[0, 1], [0, 0]], terminal=[1], discount=1)
    assert solve(mdp).q_star[0].tolist() == [1, 1]
    assert not held(mdp, actions=[(0, 1)], allow_unsound=True).sound


@pytest.mark.parametrize(
    ("states", "actions", "message"),
    [
        ([0, 1, 2], [], "Every start is held out"),
        ([], [(1, 0), (1, 1)], "no action at all in state 1"),
        ([4], [], "terminal state 4"),
        ([], [(4, 0)], "terminal state 4"),
        ([5], [], "states are 0 to 4"),
        ([-1], [], "states are 0 to 4"),
        ([(1, 2)], [], r"row \* columns \+ column"),
        ([0.1], [], "whole numbers"),
        ("1", [], "real numbers"),
        ([], [(0, 2)], "actions 0 to 1"),
        ([], [[0, 0], [0, 1], [0, 0], [0, 1], [0, 0]], "could be flags"),
        ([], [0, 1], r"\(state, action\) pairs"),
    ],
)
def test_impossible_hold_outs_are_refused_even_when_unsound_ones_are_allowed(states, actions, message):
    with pytest.raises(InputError, match=message):
        held(FORK, states, actions, allow_unsound=True)


def restricted_values(mdp, holdout):
    """Value iteration over the seen pairs alone: all that a perfect learner could do."""
    transitions = mdp.transitions.toarray().reshape(mdp.n_states, mdp.n_actions, -1)
    assert not transitions[holdout.seen_actions][:, ~holdout.seen_states & ~mdp.terminal].any()
    values = np.zeros(mdp.n_states)
    for _ in range(600):
        q = np.where(holdout.seen_actions, mdp.rewards + mdp.discount * transitions @ values, -np.inf)
        values = np.where(holdout.seen_states, q.max(axis=1), 0)
    return values[holdout.seen_states]


@pytest.mark.slow
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(
        [
            "random:states=30,actions=5,branching=1,discount=0.9",
            "random:states=60,actions=6,branching=2,discount=0.9",
            "maze:rows=7,columns=9,loops=0.5,discount=0.9",
            "maze:rows=7,columns=9,loops=0.5,discount=1",
        ]
    ),
    st.integers(0, 1000),
    st.sampled_from([0.0, 0.05, 0.1]),
    st.sampled_from([0.0, 0.1, 0.4]),
)
def test_solving_what_a_drawn_share_leaves_gives_v_star_on_every_seen_state(spec, seed, state_share, action_share):
    mdp = load_problem(f"{spec},seed={seed}").mdp
    states, actions = drawn(mdp, state_share, action_share, seed)
    holdout, without_states = held(mdp, states, actions), held(mdp, states)
    np.testing.assert_allclose(restricted_values(mdp, holdout), solve(mdp).v_star[holdout.seen_states], atol=1e-9)
    assert abs(len(states) - state_share * held(mdp).seen_states.sum()) <= 0.5 + 1e-9
    assert abs(len(actions) - action_share * without_states.seen_actions.sum()) <= 0.5 + 1e-9
    # Every drawn action is graded: it is not blocked, and its state is still seen.
    np.testing.assert_array_equal(holdout.seen_states, without_states.seen_states)
    assert without_states.seen_actions[holdout.held_out_actions].all()


def test_a_blind_hold_out_is_sound_exactly_when_the_seen_values_survive_it():
    verdicts = []
    for seed in range(20):
        mdp = load_problem(f"random:states=8,actions=3,branching=2,discount=0.9,seed={seed}").mdp
        rng = np.random.default_rng(seed)
        holdout = held(mdp, actions=[(state, rng.integers(3)) for state in (1, 5)], allow_unsound=True)
        assert holdout.sound == np.allclose(restricted_values(mdp, holdout), solve(mdp).v_star[holdout.seen_states])
        verdicts.append(holdout.sound)
    assert set(verdicts) == {True, False}


def test_a_seed_fixes_the_draw_and_another_changes_it():
    mdp = load_problem("four-rooms").mdp
    assert drawn(mdp, 0.2, 0.2, seed=1) == drawn(mdp, 0.2, 0.2, seed=1)
    assert all(a != b for a, b in zip(drawn(mdp, 0.2, 0.2, seed=1), drawn(mdp, 0.2, 0.2, seed=2), strict=True))


def test_a_draw_takes_only_raw_bits_which_numpy_never_changes():
    mdp = load_problem("four-rooms").mdp
    bits_alone = SimpleNamespace(bit_generator=np.random.PCG64(1))
    # Stored results carry such draws in their fingerprints.
    assert draw_hold_out(mdp, solve(mdp), 0.05, 0.02, bits_alone) == ([12, 32], [(24, 2), (57, 1), (65, 0)])


def test_states_that_need_each_other_are_drawn_together():
    # 1 and 2 are a detour from 0, and each can slip into the other whatever it does.
    transitions = np.zeros((4, 2, 4))
    transitions[0, 0, 3] = transitions[0, 1, 1] = 1
    transitions[1, :, [2, 3]] = transitions[2, :, [1, 3]] = 0.5
    assert drawn(TabularMDP(transitions, np.full((4, 2), -1), terminal=[3]), 0.67)[0] == [1, 2]


def test_a_draw_of_states_spares_those_of_listed_actions():
    mdp = gridworld("hall", ["..S.G", "#.###"]).mdp  # The dead ends are 0 and 6.
    assert all(drawn(mdp, 0.2, [(0, 0)], seed) == ([6], [(0, 0)]) for seed in range(5))


def test_a_draw_of_states_neither_blocks_listed_actions_nor_cuts_them_off():
    mdp, pairs = load_problem("four-rooms").mdp, [(11, 2), (16, 0), (29, 2), (55, 2)]
    for seed in range(20):
        holdout = held(mdp, *drawn(mdp, 0.2, pairs, seed))
        assert all(holdout.seen_states[state] and not holdout.blocked[state, action] for state, action in pairs)


@pytest.mark.parametrize(
    ("rows", "shares", "message"),
    [
        (["S...G"], {"states": 0.1}, r"reached only 0 \(0 of 4 reachable states\)"),
        (["..S..G"], {"states": 0.9}, r"reached only 0.4 \(2 of 5 reachable states\)"),
        (["S...G"], {"actions": 0.9}, r"reached only 0.75 \(12 of 16 seen pairs\)"),
    ],
)
def test_a_share_that_cannot_be_met_names_the_share_that_was_reached(rows, shares, message):
    with pytest.raises(InputError, match=message):
        drawn(gridworld("hall", rows).mdp, **shares)


@pytest.mark.parametrize("axis", ["states", "actions"])
def test_the_share_that_the_error_offers_can_be_met(axis):
    mdp = load_problem("random:states=50,actions=3,branching=2").mdp
    with pytest.raises(InputError) as error:
        drawn(mdp, **{axis: 0.99})
    offered = float(re.search(r"Ask for ([\d.]+) or less", str(error.value))[1])
    assert held(mdp, *drawn(mdp, **{axis: offered})).sound


@pytest.mark.parametrize("share", [10, 0, 1.0, -0.1, float("nan"), True])
def test_a_lone_number_must_be_a_share(share):
    with pytest.raises(InputError, match="held_out_states is"):
        drawn(FORK, share)
