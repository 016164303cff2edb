"""Where episodes are cut, what they really pay, and which endings are a success."""

import json

import numpy as np
import pytest

import gengap
from gengap import InputError, Level, TabularMDP
from gengap.evaluation.returns.policies import Returns
from gengap.tasks import pack_task, unpack_task


def numbered(spec, **arguments):
    """A task in which a state shows its number."""
    n_states = gengap.mdps.load_problem(spec).mdp.n_states
    return gengap.make_task(spec, observations=np.arange(n_states), **arguments)


def perfect(task):
    return gengap.evaluate(task, q=lambda shown: task.truth.q_star[shown[:, 0].astype(int)])


def saved(task):
    about, arrays = pack_task(task)
    return unpack_task(json.loads(json.dumps(about)), arrays)


def coin(chance):
    """Action 0 ends the episode with this chance, and action 1 waits."""
    return TabularMDP([[[1 - chance, chance], [1, 0]]] * 2, -np.ones((2, 2)), terminal=[1], order="state-first")


@pytest.mark.parametrize("spec", ["maze:rows=21,columns=21", "maze:rows=15,columns=15,slip=0.5", coin(0.002)])
def test_the_default_horizon_lets_a_perfect_agent_succeed(spec):
    assert perfect(numbered(spec)).success() > 0.998
    assert perfect(numbered(spec, horizon=100)).success() < 0.9


@pytest.mark.parametrize(
    ("spec", "horizon"),
    [
        ("four-rooms", 100),
        ("corridor:length=50", 100),
        ("corridor:length=51", 200),
        (coin(0.01), 700),  # Twice a mean of 100, and five standard deviations of 99.5.
        (TabularMDP(np.minimum(np.arange(1, 122), 120)[:, None], np.eye(121)[:, -1:]), 300),  # It never ends.
        ("gymnasium:FrozenLake8x8-v1", 200),
        ("gymnasium:FrozenLake-v1,max_episode_steps=7", 7),
    ],
)
def test_default_horizons(spec, horizon):
    assert numbered(spec).horizon == horizon


def test_a_default_horizon_that_would_be_too_slow_is_capped_with_a_note():
    task = numbered(coin(1e-6))
    assert (task.horizon, "cut at 100,000 steps" in task.notes[0]) == (100_000, True)
    assert not numbered(coin(1e-6), horizon=50).notes


def hall(length, **arguments):
    following = np.c_[np.minimum(np.arange(length + 1) + 1, length), np.arange(length + 1)]
    return Level(TabularMDP(following, -np.ones(following.shape), 0, [length]), np.arange(length + 1), **arguments)


def test_each_level_has_its_own_horizon_unless_the_task_sets_one():
    def family(seed):
        return hall(seed, horizon=5 if seed == 9 else None)

    choice = {"levels": [3, 9, 70], "test_levels": 0, "validation_levels": 0}
    task = gengap.make_task(family, **choice)
    assert (task.levels.horizons.tolist(), task.horizon) == ([100, 5, 200], 200)
    assert perfect(task).success("train") == pytest.approx(2 / 3)
    assert gengap.make_task(family, horizon=8, **choice).levels.horizons.tolist() == [8, 8, 8]


def timed_level(seed):
    rng = np.random.default_rng(seed)
    mdp = TabularMDP(rng.dirichlet(np.ones(4), (4, 2)), rng.normal(size=(4, 2)), terminal=[3])
    slopes = rng.normal(size=(4, 2)) if seed else None
    proxies = {"other": TabularMDP(mdp.transitions, -mdp.rewards, terminal=[2], infer_terminal=False)}
    return Level(mdp, np.arange(4), goal=[3], horizon=2 + 9 * seed, reward_slopes=slopes, proxies=proxies)


def test_returns_pay_rewards_that_change_with_time_up_to_each_levels_horizon():
    task = gengap.make_task(timed_level, levels=[0, 1, 2], test_levels=0, validation_levels=0)
    returns = Returns(task.levels, task.truth, np.ones(12, bool))
    policy = np.random.default_rng(0).dirichlet(np.ones(2), 12)
    for seed in range(3):
        level, own = timed_level(seed), slice(4 * seed, 4 * seed + 4)
        chances, slopes = level.mdp.transitions.toarray().reshape(4, 2, 4), level.reward_slopes if seed else 0
        where, total, worst = np.eye(4)[0], 0.0, np.zeros(4)
        for n in range(1, level.horizon + 1):
            pairs = where[:, None] * policy[own]
            total += (pairs * (level.mdp.rewards + n * slopes)).sum()
            where = np.einsum("sa,sat->t", pairs, chances)
            worst = (level.mdp.rewards + (level.horizon + 1 - n) * slopes + chances @ worst).min(axis=1)
        assert returns.values(policy)[own][0] == pytest.approx(total)
        assert returns.values(policy, task.goal)[own][0] == pytest.approx(where[3])
        np.testing.assert_allclose(returns.worst_values[own], worst)


def test_a_saved_task_keeps_its_horizons_slopes_and_proxies():
    task = gengap.make_task(timed_level, levels=[0, 1], test_levels=[2], validation_levels=0)
    again = saved(task)
    assert (again.fingerprint, again.levels.horizons.tolist()) == (task.fingerprint, [2, 11, 20])
    np.testing.assert_array_equal(again.levels.reward_slopes, task.levels.reward_slopes)
    np.testing.assert_array_equal(again.levels.proxies["other"].rewards[4:6], -timed_level(1).mdp.rewards[:2])
    assert np.flatnonzero(again.levels.proxies["other"].terminal).tolist() == [2, 6, 10]


def fork(rewards, following=(1, 2), terminal=(1, 2)):
    """One choice, and the episode is over."""
    return TabularMDP([following, [1, 1], [2, 2]], [rewards, [0, 0], [0, 0]], terminal=terminal, infer_terminal=False)


SLIPPERY_GOAL = TabularMDP([[[0.2, 0.8], [0.9, 0.1], [1, 0]]] * 2, [[[-1, 9]] * 3] * 2, terminal=[1])
GAMBLE = TabularMDP([[[0, 0.5, 0.5]]] * 3, [[[0, 1, -1]]] * 3, terminal=[1, 2])


@pytest.mark.parametrize(
    ("mdp", "goal"),
    [
        (fork([1, 1]), [1, 2]),
        (SLIPPERY_GOAL, [1]),
        (fork([-1, -100]), None),
        (fork([1, -1], following=(1, 1), terminal=[1]), None),  # The hazard and the goal lead to the same state.
        (fork([-100, -1], following=(2, 0)), None),  # The goal is out of reach, which leaves the hazard.
        (GAMBLE, None),
        (fork([1, 1], terminal=[]), None),
    ],
)
def test_an_unnamed_goal_is_every_ending_only_if_all_end_alike(mdp, goal):
    shown = np.arange(mdp.n_states)
    family = gengap.make_task(lambda seed: Level(mdp, shown), levels=1, test_levels=0, validation_levels=0)
    for task in (numbered(mdp), family, saved(family)):
        assert goal == (None if task.goal is None else np.flatnonzero(task.goal).tolist())


def test_levels_that_end_unlike_each_other_have_no_success():
    def family(seed):
        return Level(fork([-100 if seed else 1, 0], following=(1, 0), terminal=[1]), np.arange(3))

    result = perfect(gengap.make_task(family, levels=[0, 1], test_levels=0, validation_levels=0))
    with pytest.raises(InputError, match="names no goal"):
        result.success()
    assert not any(name.startswith("success") for name in result.measures())


def test_a_level_may_have_an_unknown_or_an_unreachable_goal():
    choice = {"levels": [2, 3], "test_levels": 0, "validation_levels": 0}
    assert gengap.make_task(lambda seed: hall(seed, goal="unknown"), **choice).goal is None
    unsolvable = gengap.make_task(lambda seed: hall(seed, goal=[] if seed == 2 else [3]), **choice)
    assert perfect(unsolvable).success("train") == 0.5


def test_a_maps_hazard_is_no_success(tmp_path):
    (tmp_path / "map.txt").write_text("HS.G")
    task = numbered(tmp_path / "map.txt")
    left = gengap.evaluate(task, policy=lambda shown: np.full(len(shown), 2))
    assert (left.success(), perfect(task).success(), perfect(saved(task)).success()) == (0, 1, 1)


def test_a_horizon_and_a_goal_make_another_task_that_still_reads_the_first_ones_log(tmp_path):
    mdp = fork([-1, -100])
    tasks = [numbered(mdp, **arguments) for arguments in ({}, {"goal": [1]}, {"goal": [2]}, {"horizon": 7})]
    assert len({task.fingerprint for task in tasks}) == 4
    assert [saved(task).fingerprint for task in tasks] == [task.fingerprint for task in tasks]
    assert (perfect(tasks[1]).success(), perfect(tasks[2]).success()) == (1, 0)
    tasks[0].collect(3).save(tmp_path / "log.npz")
    assert len(tasks[3].load_log(tmp_path / "log.npz").actions) == 3


@pytest.mark.parametrize(
    ("mdp", "released"),
    [
        (fork([1, 1]), "9b9ff8b690b21a26eb50303d94fe7ffd"),
        (TabularMDP([[0, 1], [1, 1]], [[0, 1], [0, 0]], terminal=[1], discount=1), "7421d9a2dd3a5d0b6e14de37040717ca"),
    ],
)
def test_a_task_that_the_first_release_graded_otherwise_has_another_fingerprint(mdp, released):
    task = numbered(mdp)
    assert task.fingerprint != released
    assert task.has_fingerprint(released)


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        ("corridor", {"horizon": 0}, "horizon is 0"),
        ("corridor", {"goal": [3]}, "state 3, where episodes go on"),
        ("mazes", {"goal": [3]}, "for levels it must be a function"),
    ],
)
def test_a_bad_horizon_or_goal_is_refused(spec, arguments, message):
    with pytest.raises(InputError, match=message):
        gengap.make_task(spec, **arguments)


def test_with_no_discount_a_free_step_must_make_progress():
    # In a hall to state 3 the actions go on, wait and go back, and only the last step pays. From state 4, nothing
    # can be won. From state 5, two routes of different lengths both lead to the prize.
    following = np.array([[1, 0, 0], [2, 1, 0], [3, 2, 1], [3, 3, 3], [6, 4, 4], [0, 2, 4], [6, 6, 6]])
    truth = gengap.solve(TabularMDP(following, following == 3, terminal=[3, 6], discount=1))
    assert truth.optimal[[0, 1, 2, 4, 5]].tolist() == [[1, 0, 0]] * 3 + [[1, 1, 1], [1, 1, 0]]
    assert truth.decisive.tolist() == [1, 1, 1, 0, 0, 1, 0]


def test_with_no_discount_a_step_that_only_slips_forward_makes_no_progress():
    # Action 0 moves on nine times in ten, and action 1 moves back as often.
    on, back = np.eye(5)[[1, 2, 3, 4, 4]], np.eye(5)[[0, 0, 1, 2, 4]]
    chances = np.stack([0.9 * on + 0.1 * back, 0.1 * on + 0.9 * back], axis=1)
    truth = gengap.solve(TabularMDP(chances, chances[:, :, 4], terminal=[4], discount=1))
    assert truth.optimal[1:4].tolist() == [[1, 0]] * 3
