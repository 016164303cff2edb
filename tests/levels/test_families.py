"""Choosing levels and joining them, on a family small enough to work by hand."""

import itertools
import time

import numpy as np
import pytest

from gengap import InputError, Level, TabularMDP, solve
from gengap.levels import is_family, load_levels
from gengap.mdps import draw_hold_out, hold_out, load_problem


def hall(length, actions=2, discount=1.0):
    """Action 0 moves on, at -1 a step."""
    following = np.minimum(np.arange(length + 1)[:, None] + (np.arange(actions) == 0), length)
    return TabularMDP(following, -np.ones(following.shape), terminal=[length], discount=discount)


def halls(seed):
    """Six levels, of 1 to 6 steps. A state shows the steps that are left."""
    length = seed % 6 + 1
    return Level(hall(length), np.arange(length, -1, -1))


def test_the_union_holds_each_level_whole():
    levels = load_levels(halls, [0, 2], [4], [1])
    assert (levels.seeds.tolist(), levels.offsets.tolist()) == ([0, 2, 1, 4], [0, 2, 6, 9, 15])
    left = [1, 0, 3, 2, 1, 0, 2, 1, 0, 5, 4, 3, 2, 1, 0]
    assert (-solve(levels.mdp).v_star).tolist() == left
    assert [0 if frame < 0 else levels.frames[frame, 0] for frame in levels.frame_of] == left
    assert np.flatnonzero(levels.states("validation")).tolist() == [6, 7]
    assert levels.start("train").tolist() == levels.mdp.start.tolist() == [0.5, 0, 0.5] + [0] * 12
    assert levels.start("test")[9] == 1
    assert (len(levels.frames), levels.overlap, levels.notes) == (5, 3 / 5, ())


def test_a_test_level_with_nothing_new_is_noted():
    levels = load_levels(halls, [2], [0, 4], 0)
    assert levels.overlap == 4 / 6
    assert "In 1 of the 2 test levels, every observation" in levels.notes[0]


def test_counts_take_distinct_levels_and_spare_listed_ones():
    levels = load_levels(halls, 3, 2, [0])
    assert sorted(levels.seeds % 6) == list(range(6))
    assert [len(levels.level_seeds(split)) for split in ("train", "validation", "test")] == [3, 1, 2]


def test_more_training_levels_change_no_other_level():
    few, many, other = (load_levels("mazes", count, 4, 3, seed=seed) for count, seed in [(3, 1), (9, 1), (3, 2)])
    assert few.level_seeds("train") == many.level_seeds("train")[:3]
    assert all(few.level_seeds(split) == many.level_seeds(split) for split in ("validation", "test"))
    assert not set(few.seeds) & set(other.seeds)


def test_a_splits_seeds_make_its_levels_again():
    drawn = load_levels("key-door", 3, 2, 1, seed=5)
    listed = load_levels("key-door", *(drawn.level_seeds(split) for split in ("train", "test", "validation")))
    assert listed.mdp.fingerprint == drawn.mdp.fingerprint


def test_a_family_can_be_named(tmp_path, monkeypatch):
    (tmp_path / "my_levels.py").write_text(
        "import gengap\ndef make(seed): return gengap.Level(gengap.TabularMDP([[1], [1]], [[1], [0]]), [seed, 0])"
    )
    monkeypatch.syspath_prepend(tmp_path)
    levels = load_levels("my_levels:make", [5], [8], 0)
    assert levels.frames.tolist() == [[5], [8]]
    assert "In 2 of 2 levels, such as that of seed 5: Taken as terminal" in levels.notes[0]
    assert not any(map(is_family, ["corridor", "maze:rows=5", "gymnasium:Taxi", "rooms.txt", hall(1)]))


def test_a_level_that_is_a_grid_has_a_drawing():
    lake = load_problem("gymnasium:FrozenLake-v1").mdp
    drawing = Level(lake, np.eye(16), goal=[15]).drawing
    assert "".join(".#G....H"[tile] for tile in drawing.stages.ravel()) == ".....H.H...HH..G"
    assert (drawing.places[6].tolist(), drawing.arrows[6].tolist()) == ([0, 1, 2], [2, 1, 3, 0])


def test_a_share_of_states_leaves_each_level_a_start():
    def forks(seed):  # Two starts, which nothing else needs, and then one state that both do.
        mdp = TabularMDP([[2], [2], [3], [3]], -np.ones((4, 1)), start=[0.5, 0.5, 0, 0], terminal=[3])
        return Level(mdp, seed * 4 + np.arange(4))

    levels = load_levels(forks, range(30), 2, 0)
    truth = solve(levels.mdp)
    states, _ = draw_hold_out(levels.mdp, truth, 1 / 3, (), np.random.default_rng(0), levels.level_of)
    assert levels.level_of[states].tolist() == list(range(30))
    assert hold_out(levels.mdp, truth, states).seen_states.sum() == 60


def test_slow_work_shows_its_progress(monkeypatch, capsys):
    load_levels(halls, 3, 0, 0)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(time, "monotonic", itertools.count(step=6).__next__)
    load_levels(halls, 3, 0, 0)
    assert "Making halls: 2 of 3 levels" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("family", "message"),
    [
        (lambda seed: Level(hall(1, actions=seed + 2), [seed, 0]), "number of actions: 2 for seed 0, and 3 for seed 1"),
        (lambda seed: Level(hall(1, discount=1 - seed / 2), [7, 0]), "differ in their discount"),
        (lambda seed: Level(hall(1), np.ones((2, seed + 1))), "differ in their observation shape"),
        (lambda seed: Level(hall(1), np.ones(2, np.uint8 if seed else float)), "differ in their kind of observation"),
        (lambda seed: Level(hall(1), [seed, 0], proxies={"far": hall(2)}), "Give the proxy the level's states"),
        (lambda seed: Level(hall(1), [seed, 0], proxies={str(seed): hall(1)}), "differ in their proxies"),
        (lambda seed: Level(hall(1), [seed, 0], reward_slopes=[1, 0]), "one for each state and action"),
        (lambda seed: halls(1 // seed), "failed for seed 0: ZeroDivisionError"),
        (lambda seed: hall(1), "gave a TabularMDP for seed 0"),
        (lambda seed: Level(hall(1), np.random.default_rng().random(2)), "two different levels for seed 0"),
        (lambda seed: halls(0), "Every seed in test_levels repeats a training level"),
        (lambda seed: Level(hall(50_000), np.zeros(50_001)), "50,001 states, but the limit is"),
        (lambda seed: Level("corridor", [0]), "must be a gengap.TabularMDP"),
        (lambda seed: Level(hall(1)), "Give one"),
        (lambda seed: Level(hall(2), [1, 2]), "a row for each of the 3 states"),
        (lambda seed: Level(hall(2), [1, np.nan, 0]), "state 1 are not finite"),
        (lambda seed: Level(hall(1), tiles=np.full((2, 3, 3), 256)), "whole numbers from 0 to 255"),
        (lambda seed: Level(hall(2), [2, 1, 0], goal=[1]), "goal names state 1, where episodes go on"),
        ("corridor", "not a family of levels"),
    ],
)
def test_a_bad_family_is_refused(family, message):
    with pytest.raises(InputError, match=message):
        load_levels(family, [0], [1], 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"levels": 5, "test_levels": 2}, "only 6 distinct levels, too few for levels=5, test_levels=2"),
        ({"levels": -1}, "levels is -1"),
        ({"levels": 0.5}, "levels is 0.5"),
        ({"levels": "10"}, "levels is '10'"),
        ({"levels": []}, "must list from 1"),
        ({"levels": itertools.count()}, "to 100,000 seeds"),
        ({"test_levels": [-1]}, "A seed in test_levels is -1"),
        ({"view": "map"}, "makes its own observations"),
    ],
)
def test_bad_counts_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        load_levels(halls, **arguments)


@pytest.mark.slow
def test_too_many_states_in_all_are_refused_after_a_few_levels():
    made = set()

    def long_halls(seed):
        made.add(seed)
        return Level(hall(9_999), np.full(10_000, len(made)))

    with pytest.raises(InputError, match=r"about 3,500,000 states, but the limit is 1,000,000\. Ask for under 100,"):
        load_levels(long_halls)
    assert len(made) == 3
