"""Sokoban, frozen lakes and T-mazes, against searches and simulators that read only what the agent is shown."""

import gymnasium
import numpy as np
import pytest

import gengap
from gengap import solve
from gengap.levels import load_levels


def fewest_moves(picture):
    """A breadth-first search in the usual Sokoban notation. It is infinite if the boxes cannot all be placed."""

    def cells(symbols):
        return frozenset(complex(*cell) for cell in np.argwhere(np.isin(picture, list(symbols))))

    walls, goals = cells("#"), cells(".*+")
    frontier, seen, moves = {(*cells("@+"), cells("$*"))}, set(), 0
    while frontier:
        if any(boxes == goals for _, boxes in frontier):
            return moves
        seen |= frontier
        frontier = {
            (agent + step, frozenset(box + step * (box == agent + step) for box in boxes))
            for agent, boxes in frontier
            for step in (1, -1, 1j, -1j)
            if agent + step not in walls and not (agent + step in boxes and agent + 2 * step in walls | boxes)
        } - seen
        moves += 1
    return np.inf


@pytest.mark.parametrize(("family", "every"), [("sokoban", 3), ("sokoban:rows=6,columns=7,boxes=2", 80)])
def test_sokoban_values_are_those_of_a_plain_search(family, every):
    levels = load_levels(family, 3, 0, 0)
    truth, starts = solve(levels.mdp), np.flatnonzero(levels.level_start)
    states = np.r_[starts, np.flatnonzero(~levels.goal)[::every]]
    pictures = np.array(list(" #.@$*+"))[levels.frames[levels.frame_of[states]]]
    moves = np.array([fewest_moves(picture) for picture in pictures])
    np.testing.assert_allclose(truth.v_star[states], -(1 - 0.99**moves) / 0.01)
    assert np.isfinite(moves[:3]).all()
    assert np.isinf(moves).any()
    assert not truth.decisive[states[np.isinf(moves)]].any()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("slip", [0, 2 / 3])
def test_a_lake_has_the_values_of_gymnasiums_lake_with_the_same_map(seed, slip):
    levels = load_levels(f"frozen-lake:size=5,slip={slip}", [seed], 0, 0)
    start = levels.level_start.argmax()
    rows = ["".join("F GS   H"[tile] for tile in row) for row in levels.frames[levels.frame_of[start]]]
    theirs = gengap.TabularMDP.from_gymnasium(gymnasium.make("FrozenLake-v1", desc=rows, is_slippery=bool(slip)))
    np.testing.assert_allclose(solve(levels.mdp).v_star, solve(theirs).v_star[:25])
    assert solve(levels.mdp).v_star[start] > 0
    assert ("".join(rows).count("H"), "".join(rows)[levels.goal.argmax()]) == (5, "G")


@pytest.mark.parametrize("length", [1, 4])
def test_only_the_first_observation_of_a_t_maze_tells_the_turn(length):
    levels = load_levels(f"t-maze:length={length}", [5], 0, 0)
    following, states = levels.mdp.successors()[0][..., 0], np.flatnonzero(levels.level_start)
    assert levels.level_start[states].tolist() == [0.5, 0.5]
    cues = [int(frame[2, 0] == 2) for frame in levels.frames[levels.frame_of[states]]]  # Is the goal's tile below?
    for _ in range(length):
        assert (following[states, 0] == following[states, 1]).all()
        states = following[states, 0]
        assert levels.frame_of[states[0]] == levels.frame_of[states[1]] >= 0
    assert sorted(cues) == [0, 1]
    assert levels.mdp.terminal[following[states]].all()
    assert levels.goal[following[states]].tolist() == levels.mdp.rewards[states].tolist() == np.eye(2)[cues].tolist()
