"""Which levels a task gets: what makes two levels the same, listed seeds, and families that are too small."""

import numpy as np
import pytest

import gengap
from gengap import InputError, Level, TabularMDP
from gengap.levels import Family, load_levels

SPLITS = ("train", "test", "validation")


def hall(length, start=0, flipped=False, shown=None):
    """One action moves on and the other stays. Nothing shows which."""
    stay = np.arange(length + 1)
    following = np.c_[np.minimum(stay + 1, length), stay][:, :: -1 if flipped else 1]
    mdp = TabularMDP(following, -np.ones(following.shape), start, [length])
    return Level(mdp, np.c_[stay, np.full(length + 1, length)] if shown is None else shown)


def halls(seed):
    """Seven levels, each with a start that depends on the seed."""
    length = seed % 7 + 2
    return hall(length, start=seed // 7 % length)


def counts(levels):
    return [len(levels.level_seeds(split)) for split in SPLITS]


def random_parts(rng, n=7):
    chances = rng.random((n, 3, n)) * (rng.random((n, 3, n)) < 0.4) + np.eye(n)[0] * 0.1
    return {
        "chances": chances / chances.sum(axis=2, keepdims=True),
        "rewards": rng.integers(2, size=(n, 3)) - 2.0,
        "slopes": np.zeros((n, 3)),
        "shown": rng.integers(2, size=n),  # Most states look alike.
        "terminal": np.arange(n) < 2,
        "goal": np.arange(n) == 0,
    }


def identity(parts, order=None, start=3, horizon=20):
    order = np.arange(7) if order is None else order
    chances, rewards, slopes, shown, terminal, goal = (part[order] for part in parts.values())
    mdp = TabularMDP(chances[:, :, order], rewards, int(np.argmax(order == start)), terminal)
    return Level(mdp, shown, goal=goal, reward_slopes=slopes, horizon=horizon).identity


@pytest.mark.parametrize("seed", range(5))
def test_identity_covers_every_rule_but_neither_the_numbering_nor_the_start(seed):
    rng = np.random.default_rng(seed)
    parts = random_parts(rng)
    assert identity(parts) == identity(parts, rng.permutation(7), start=5)
    found = {identity(parts), identity(parts, horizon=21)}
    for name, place, value in [
        ("chances", (4, 1), np.roll(parts["chances"][4, 1], 1)),
        ("chances", (4, 1), 0.999 * parts["chances"][4, 1] + 0.001 * np.eye(7)[1]),
        ("chances", 4, parts["chances"][4, ::-1]),
        ("rewards", (6, 2), 0.5),
        ("slopes", (6, 2), 0.5),
        ("shown", 2, 9),
        ("terminal", 6, True),
        ("goal", slice(2), [False, True]),
    ]:
        changed = parts[name].copy()
        changed[place] = value
        found.add(identity(parts | {name: changed}))
    assert len(found) == 10


def test_long_halls_that_show_nothing_differ_by_their_length():
    assert len({hall(length, shown=np.zeros(length + 1)).identity for length in (5, 6, 600, 601)}) == 4


def test_levels_that_look_alike_but_have_other_rules_are_both_kept():
    task = gengap.make_task(lambda seed: hall(3, flipped=seed % 2), levels=2, test_levels=0, validation_levels=0)
    assert gengap.evaluate(task, q=lambda shown: shown).ceiling() == pytest.approx(0.5)


def test_listed_seeds_keep_their_own_starts_and_their_repeats():
    task = gengap.make_task(halls, levels=[2, 9, 9, 16, 0], test_levels=[1], validation_levels=0)
    assert task.level_seeds("train") == [2, 9, 9, 16, 0]
    onward = gengap.evaluate(task, policy=lambda shown: np.zeros(len(shown), int))
    assert onward.expected_return("train") == pytest.approx(-(4 + 3 + 3 + 2 + 2) / 5)


def test_a_listed_test_seed_that_repeats_a_training_level_is_left_out():
    levels = load_levels(halls, [0, 1], [7, 2, 9, 3], [3])
    assert levels.level_seeds("test") == [2, 9, 3]
    assert levels.notes[0] == "1 of the 4 seeds in test_levels (25%) repeat a training level, and are left out."
    assert "validation levels repeat 1 of the test levels" in levels.notes[1]


@pytest.mark.slow
def test_another_start_does_not_make_a_level_new():
    with pytest.raises(InputError, match="only 7 distinct levels"):
        load_levels(halls, 8, 0, 0)


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, [2, 4, 1]), ({"levels": 4}, [4, 2, 1]), ({"levels": range(14)}, [14, 0, 0]), ({"test_levels": 6}, [1, 6, 0])],
)
def test_a_small_family_is_shared_out_after_few_tries(given, expected):
    made = []
    levels = load_levels(Family("halls", lambda seed: made.append(seed) or halls(seed)), **given)
    assert counts(levels) == expected
    assert "too few for the default counts" in levels.notes[0]
    assert len(set(levels.seeds % 7)) == 7
    assert len(made) < 80


def test_a_mark_skips_seeds_in_a_count_but_never_a_listed_one():
    blocks = []

    def make_many(seeds):
        blocks.append(list(seeds))
        return [halls(seed) for seed in seeds]

    levels = load_levels(Family("halls", halls, identify=lambda seed: seed % 7, make_many=make_many), [2, 9])
    # The last block is a few repeats, made to compare their starts.
    assert (blocks[0], [len(block) for block in blocks], counts(levels)) == ([2, 9], [2, 3, 3, 3], [2, 5, 1])
    assert levels.level_start[levels.offsets[1] + 1] == 1


def test_a_picture_is_made_only_when_it_is_asked_for():
    asked = []
    levels = load_levels(
        Family("halls", halls, picture=lambda seed, actions: asked.append(seed) or "image"), [4, 5], 0, 0
    )
    assert (levels.picture(1), asked) == ("image", [5])


def test_a_count_may_be_an_array_with_no_axes():
    task = gengap.make_task(halls, seed=np.array(1), levels=np.array(3), test_levels=np.array([1, 2]))
    assert counts(task.levels) == [3, 2, 2]
