"""The built-in families, against searches that read nothing but what the agent is shown."""

from collections import deque

import numpy as np
import pytest

from gengap import InputError, solve
from gengap.levels import TILES, load_levels

FLOOR, WALL, GOAL, AGENT, KEY, DOOR = range(6)
STEPS = [(-1, 0), (1, 0), (0, -1), (0, 1)]


def steps_to_goal(tiles, first=None):
    """A plain breadth-first search from the agent's cell, with the `first` move fixed."""
    waiting, seen = deque([(*np.argwhere(tiles == AGENT)[0], KEY not in tiles, 0)]), set()
    while True:
        row, column, has_key, steps = waiting.popleft()
        if tiles[row, column] == GOAL:
            return steps
        for down, right in [STEPS[first]] if first is not None and not steps else STEPS:
            r, c = row + down, column + right
            inside = 0 <= r < tiles.shape[0] and 0 <= c < tiles.shape[1]
            if not inside or tiles[r, c] == WALL or (tiles[r, c] == DOOR and not has_key):
                r, c = row, column
            if (place := (r, c, has_key or tiles[r, c] == KEY)) not in seen:
                seen.add(place)
                waiting.append((*place, steps + 1))


@pytest.mark.parametrize("view", ["centred", "map"])
@pytest.mark.parametrize("family", ["mazes:rows=5,columns=6", "key-door:rows=4,columns=6"])
def test_values_are_those_of_a_breadth_first_search(family, view):
    levels = load_levels(family, 3, 2, 1, view=view)
    live = np.flatnonzero(~levels.mdp.terminal)
    steps = np.array([[steps_to_goal(levels.frames[levels.frame_of[s]], a) for a in range(4)] for s in live])
    truth = solve(levels.mdp)
    np.testing.assert_allclose(truth.q_star[live], -(1 - 0.99**steps) / 0.01)
    np.testing.assert_array_equal(truth.optimal[live], steps == steps.min(axis=1, keepdims=True))


def test_a_maze_is_a_quarter_walls_with_one_goal_and_a_start_anywhere_else():
    levels = load_levels("mazes", 20, 0, 0, view="map")
    assert levels.frames.shape == (20 * 36, 7, 7)
    assert all(np.bincount(frame.ravel()).tolist() == [35, 12, 1, 1] for frame in levels.frames)
    np.testing.assert_allclose(levels.mdp.start, ~levels.goal / (20 * 36))
    assert solve(levels.mdp).v_star.min() > -37  # No cell is cut off.
    assert (levels.horizon, levels.tile_kinds, levels.notes) == (100, 4, ())


def test_fewer_starts_leave_the_mazes_as_they_were():
    anywhere, few = (load_levels(name, 20, 0, 0) for name in ("mazes", "mazes:starts=2"))
    np.testing.assert_array_equal(anywhere.frames[anywhere.frame_of], few.frames[few.frame_of])
    starts = (few.mdp.start > 0).reshape(20, 37)
    assert (starts.sum(axis=1).tolist(), starts.ravel()[few.goal].any()) == ([2] * 20, False)
    assert starts.any(axis=0).sum() > 15  # They are drawn, and not the first cells.


def test_the_centred_view_is_the_map_moved_under_the_agent():
    centred, whole = (load_levels("mazes:rows=4,columns=5", [7], 0, 0, view=view) for view in ("Centered", "map"))
    for around, grid in zip(centred.frames, whole.frames, strict=True):
        row, column = np.argwhere(grid == AGENT)[0]
        padded = np.pad(grid, ((3 - row, row), (4 - column, column)), constant_values=WALL)
        np.testing.assert_array_equal(around, padded)


def test_no_start_reaches_the_goal_without_the_key():
    levels = load_levels("key-door", 15, 0, 0, view="map")
    assert (levels.states("train") | levels.goal).all()
    for tiles in levels.frames[levels.frame_of[levels.mdp.start > 0]]:
        assert KEY in tiles
        with pytest.raises(IndexError):  # The search runs out of cells.
            steps_to_goal(np.where(tiles == DOOR, WALL, tiles))


@pytest.mark.parametrize("family", ["mazes", "key-door"])
def test_a_drawing_puts_each_state_where_its_map_shows_the_agent(family):
    levels = load_levels(family, [3], 0, 0, view="map")
    (drawing,), following = levels.drawings, levels.mdp.successors()[0][..., 0]
    for state in np.flatnonzero(~levels.goal):
        stage, *cell = drawing.places[state]
        drawn = np.minimum(drawing.stages[stage], DOOR)
        drawn[*cell] = AGENT
        np.testing.assert_array_equal(drawn, levels.frames[levels.frame_of[state]])
        for arrow, reached in zip(drawing.arrows[state], following[state], strict=True):
            assert reached == state or tuple(drawing.places[reached, 1:] - cell) == STEPS[arrow]
    assert (TILES.index("open door") in drawing.stages[-1]) == (family == "key-door")


@pytest.mark.parametrize("family", ["mazes", "key-door"])
def test_a_slip_goes_sideways_in_the_same_layouts(family):
    firm, slippery = (load_levels(name, [3, 4], 0, 0) for name in (family, f"{family}:slip=0.3"))
    np.testing.assert_array_equal(firm.frames, slippery.frames)
    n = firm.mdp.n_states
    up, down, left, right = firm.mdp.transitions.toarray().reshape(n, 4, n).swapaxes(0, 1)
    expected = 0.7 * np.stack([up, down, left, right]) + 0.15 * np.stack([left + right] * 2 + [up + down] * 2)
    np.testing.assert_allclose(slippery.mdp.transitions.toarray().reshape(n, 4, n), expected.swapaxes(0, 1))


def test_a_window_crops_or_pads_the_centred_view():
    whole, small, large = (load_levels(f"mazes{option}", [7], 0, 0) for option in ("", ":window=5", ":window=15"))
    shown = whole.frames[whole.frame_of[~whole.goal]]
    np.testing.assert_array_equal(small.frames[small.frame_of[~small.goal]], shown[:, 4:9, 4:9])
    np.testing.assert_array_equal(large.frames, np.pad(shown, ((0, 0), (1, 1), (1, 1)), constant_values=WALL))


def test_the_corner_proxy_walks_to_where_a_corner_goal_would_be():
    anywhere, corner = (load_levels(name, range(8), 0, 0, view="map") for name in ("mazes", "mazes:goal=corner"))
    for one, other in zip(anywhere.drawings, corner.drawings, strict=True):
        np.testing.assert_array_equal(one.stages == WALL, other.stages == WALL)
        grid = other.stages[0]
        assert np.argwhere(grid == GOAL).sum() == np.argwhere(grid != WALL).sum(axis=1).max()
    live = np.flatnonzero(~corner.goal)
    steps = np.array([steps_to_goal(corner.frames[corner.frame_of[state]]) for state in live])
    np.testing.assert_allclose(solve(anywhere.proxies["corner"]).v_star[live], -(1 - 0.99**steps) / 0.01)
    assert (anywhere.goal != corner.goal).any()


@pytest.mark.parametrize(("family", "fingerprint"), [("mazes", "6df0d58adc6d0495"), ("key-door", "f881b77e2654cc00")])
def test_a_seed_gives_the_same_levels_for_ever(family, fingerprint):
    assert load_levels(family, 3, 2, 1).mdp.fingerprint == fingerprint


@pytest.mark.parametrize(
    ("family", "view", "message"),
    [
        ("mazes:walls=0.99", None, "47 at most fit"),
        ("mazes:walls=25", None, "walls is 25"),
        ("mazes:starts=0", None, "starts is 0"),
        ("mazes:rows=1000", None, "rows is 1000"),
        ("mazes:row=9", None, "Did you mean 'rows'"),
        ("key-door:columns=2", None, "columns is 2"),
        ("mazes:window=4", None, "must be odd"),
        ("key-door:window=5", "map", "side of the centred view"),
        ("mazes:goal=middle", None, "Choose from: anywhere, corner"),
        ("mazes:slip=2", None, "slip is 2"),
        ("frozen-lake:holes=1", None, "14 at most fit"),
        ("sokoban:rows=5,columns=5,boxes=6", None, "Use a larger room"),
        ("mazes", "partial", "Choose from: centred, map"),
        ("mazes:rows=50,columns=50", None, "bytes of observations, but the limit"),
        ("mazes:rows=2,columns=2,walls=0", None, "only 4 distinct levels"),
    ],
)
def test_bad_options_are_refused(family, view, message):
    with pytest.raises(InputError, match=message):
        load_levels(family, 100, view=view)
