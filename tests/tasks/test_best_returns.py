"""Best returns against a search over all histories and over all memoryless policies."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

import gengap
from gengap.levels.hidden import beliefs
from gengap.levels.hidden.planning import best_play, proves_memory_is_needed
from gengap.levels.hidden.problem import HiddenMDP

LOOKS, ACTIONS = 2, 2


def random_level(seed, is_random, is_timed):
    """Three states and an ending. Rewards are few and whole, so they often fail to tell states apart."""
    rng = np.random.default_rng(seed)
    chances = np.eye(4)[rng.integers(4, size=(4, ACTIONS))]
    if is_random:
        chances = 0.75 * chances + 0.25 * np.eye(4)[rng.integers(4, size=(4, ACTIONS))]
    mdp = gengap.TabularMDP(
        chances, rng.integers(-1, 2, (4, ACTIONS)), [0.25, 0.75, 0, 0], [3], 0.5, infer_terminal=False
    )
    slopes = rng.integers(-1, 1, (4, ACTIONS)) * is_timed
    return gengap.Level(mdp, rng.integers(LOOKS, size=4), horizon=int(rng.integers(2, 6)), reward_slopes=slopes)


def searched(levels, sees_state=False, policy=None):
    """The best return, by trying every action after every history; or that of `policy`, an action for each look."""

    def look(level, state):
        return (level, state) if sees_state else int(levels[level].frames[state, 0])

    def value(seen, weights, step):
        totals = []
        for action in range(ACTIONS) if policy is None else [policy[seen]]:
            total, following = 0.0, defaultdict(lambda: defaultdict(float))
            for (index, state), weight in weights.items():
                level = levels[index]
                slope = 0 if level.reward_slopes is None else level.reward_slopes[state, action]
                reward = level.mdp.rewards[state, action] + step * slope
                total += weight * reward
                for target, chance in enumerate(level.mdp.transitions.toarray()[state * ACTIONS + action, :3]):
                    if chance and step < level.horizon:
                        following[reward, look(index, target)][index, target] += weight * chance
            totals.append(total + sum(value(shown, each, step + 1) for (_, shown), each in following.items()))
        return max(totals)

    starts = defaultdict(dict)
    for (index, level), state in itertools.product(enumerate(levels), (0, 1)):
        starts[look(index, state)][index, state] = level.mdp.start[state] / len(levels)
    return sum(value(shown, weights, 1) for shown, weights in starts.items())


@pytest.mark.parametrize(("is_random", "is_timed"), list(itertools.product((False, True), repeat=2)))
def test_best_returns_agree_with_a_search_over_all_histories(is_random, is_timed):
    def family(seed):
        return random_level(seed, is_random, is_timed)

    hidden = proofs = 0
    for first in range(0, 30, 3):
        seeds = [first, first + 1, first + 1, first + 2]  # One level counts twice.
        task = gengap.make_task(family, levels=seeds, test_levels=0, validation_levels=0)
        levels = list(map(family, seeds))
        state, history, found = (task.best_return("train", sees) for sees in ("state", "history", "observation"))
        assert state == pytest.approx(searched(levels, sees_state=True))
        assert history == pytest.approx(searched(levels))
        fixed = max(searched(levels, policy=each) for each in itertools.product(range(ACTIONS), repeat=LOOKS))
        assert fixed - 0.25 <= found <= history + 1e-9
        graph = beliefs.belief_graph(HiddenMDP.of(task.levels, "train", task.levels.frame_of))
        if proves_memory_is_needed(graph, best_play(graph, kept_steps=5)):
            proofs += 1
            assert max(fixed, found) < history - 1e-9
        hidden += history < state - 1e-9
    assert hidden >= 5
    assert proofs >= 3


def test_the_t_maze_is_won_with_memory_and_is_a_coin_toss_without():
    task = gengap.make_task("t-maze:length=4", levels=3, test_levels=2, validation_levels=0)
    assert [task.best_return("test", sees) for sees in ("state", "history", "observation")] == pytest.approx(
        [1, 1, 0.5]
    )


def test_the_best_memoryless_policy_may_sample():
    # Each of two states that look alike is left by another action, at a cost of 1 a step. A fixed action is stuck in
    # one of them, and a fair coin takes two steps for each.
    mdp = gengap.TabularMDP([[1, 0], [1, 2], [2, 2]], -np.ones((3, 2)), terminal=[2])
    task = gengap.make_task(mdp, observations=np.zeros((3, 1)))
    assert task.best_return(sees="observation") == pytest.approx(-4, abs=1e-3)
    assert task.best_return(sees="history") == -2


def guess(**options):
    """One of two doors pays 1, and the two starts differ in which."""
    mdp = gengap.TabularMDP(np.full((3, 2), 2), [[1, 0], [0, 1], [0, 0]], [0.7, 0.3, 0], [2])
    return gengap.make_task(mdp, **options)


def test_labelled_images_tell_the_state_and_equal_arrays_do_not():
    assert guess().best_return() == guess(cue=0.9, distractors=1).best_return() == 1
    assert guess(observations=np.zeros((3, 1))).best_return() == pytest.approx(0.7)


class Noise(gengap.observations.ObservationModel):
    def frames(self, split):
        return np.eye(3)

    def ranges(self, split):
        return np.array([[0], [1], [0]]), np.array(2)


def test_what_cannot_be_exact_is_not_computed(monkeypatch):
    with pytest.raises(gengap.InputError, match="Not computed: gengap cannot tell which states look alike"):
        guess(observations=Noise()).best_return()
    with pytest.raises(gengap.InputError, match="Not computed: a shift"):
        guess().shifted("noise:0.2").best_return()
    with pytest.raises(gengap.InputError, match="sees"):
        guess().best_return(sees="future")
    monkeypatch.setattr(beliefs, "MAX_BELIEFS", 2)
    task = gengap.make_task("mazes:rows=5,columns=5,window=3", levels=5, test_levels=0, validation_levels=0)
    with pytest.raises(gengap.InputError, match="too many beliefs"):
        task.best_return("train")
