"""Agents that play get the numbers of arithmetic, or of the same agent when it is asked."""

import io
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from evaluation.planting import level_task, noisy_q, slippery, small_task, three_axes

import gengap
from gengap import InputError
from gengap.evaluation import Evaluation
from gengap.text import number

LENGTH = 4


def t_maze(seed):
    """Only the first of four cells shows which way to turn at the end. Action 0 walks on; 1 and 2 turn."""
    states = np.arange(2 * LENGTH)
    cue, cell = np.divmod(states, LENGTH)
    goal, pit = 2 * LENGTH, 2 * LENGTH + 1
    following = np.stack([np.where(cell < LENGTH - 1, states + 1, states), states, states], axis=1)
    following[LENGTH - 1, 1:], following[2 * LENGTH - 1, 1:] = (goal, pit), (pit, goal)
    following = np.vstack([following, [[goal] * 3, [pit] * 3]])
    start = np.append((cell == 0) / 2, [0, 0])
    mdp = gengap.TabularMDP(following, (following == goal) * 1.0, start=start, terminal=[goal, pit], discount=0.9)
    shown = np.stack([(cue + 1) * (cell == 0), cell == LENGTH - 1, np.full(len(cell), seed)], axis=1)
    return gengap.Level(mdp, np.vstack([shown, np.zeros((2, 3))]), goal=[goal], horizon=10)


@cache
def t_task():
    return gengap.make_task(t_maze, levels=[1], test_levels=[2], validation_levels=0)


def remembers(count):
    """Turns as the cue says if that is among its last `count` observations, and otherwise always one way."""

    def agent(observations, memory):
        memory = [*(memory or []), observations][-count:]
        cue = np.max([each[:, 0] for each in memory], axis=0)
        return np.where(observations[:, 1], np.maximum(cue, 1), 0), memory

    return agent


def playing(policy):
    return lambda observations, memory: (policy(observations), None)


@cache
def mazes():
    return gengap.make_task("mazes:rows=4,columns=4", levels=6, test_levels=8, validation_levels=2, horizon=12)


def homing(task, wrong=()):
    """Optimal, except that it takes a worst action wherever it sees what a state in `wrong` shows."""
    states = np.flatnonzero(~task.mdp.terminal)
    best = {task.observations(s, "train")[0].tobytes(): task.truth.q_star[s].argmax() for s in states}
    best |= {task.observations(s, "train")[0].tobytes(): task.truth.q_star[s].argmin() for s in wrong}
    return lambda batch: np.array([best[each.tobytes()] for each in batch])


@pytest.mark.parametrize(("count", "success"), [(1, 0.5), (LENGTH - 1, 0.5), (LENGTH, 1.0)])
def test_an_agent_succeeds_in_the_t_maze_if_its_memory_reaches_the_cue(count, success):
    result = gengap.evaluate(t_task(), agent=remembers(count), batch_size=300)
    assert (result.success(), result.expected_return("train")) == (success, success)
    assert (result.exact, result.standard_error("success_test")) == (True, 0)
    assert result.diagnose().losses == {"information": 0, "fit": 1 - success, "level": 0}
    assert result.score("accuracy") == (1 if success == 1 else 7 / 8)
    assert "±" not in str(result)
    steps = result.steps()
    assert len(steps) == 2 * LENGTH
    mistakes = steps[steps.decisive][["level", "step", "action", "regret"]].to_numpy().tolist()
    assert mistakes == ([] if success == 1 else [[2, LENGTH - 1, 1, 1]])


def test_under_fixed_dynamics_an_agent_with_no_memory_gets_exactly_the_asked_numbers():
    task = mazes()
    policy = homing(task, wrong=np.flatnonzero(task.start("test"))[::2])
    asked, played = gengap.evaluate(task, policy=policy), gengap.evaluate(task, agent=playing(policy), episodes=2)
    names = [name for name in played.measures() if gengap.evaluation.describe_measure(name).is_of_episodes]
    assert {"level_gap_success", "level_gap_return", "lost_to_level", "return_validation"} <= set(names)
    assert {name: played.measures()[name] for name in names} == pytest.approx({n: asked.measures()[n] for n in names})
    assert played.exact
    assert played.steps().equals(asked.steps())
    visited = played.steps().state.unique()
    assert played.score(levels="test") == pytest.approx(asked.state_scores()[visited].mean())
    assert played.visited_share() == len(visited) / task.levels.states("test").sum()
    assert set(played.mistakes().states) == set(asked.mistakes().states) & set(visited)
    by_level = (each.level_scores().set_index("seed").sort_index()["return"] for each in (asked, played))
    np.testing.assert_allclose(*by_level)
    gap = asked.success("train") - asked.success("test")
    assert asked.gap("level", "success") == pytest.approx(gap)
    assert f"Success is {gap:.3f} lower on test levels" in " ".join(str(played.table()).split())


@pytest.mark.slow
@pytest.mark.parametrize("make", [slippery, three_axes, level_task])
def test_with_chance_it_gets_them_within_its_errors_for_every_cause_and_shift(make):
    task = make()
    q, shifts = noisy_q(task), {"halved": lambda rng, batch: batch / 2}

    def policy(batch):
        return 0.5 * np.eye(task.mdp.n_actions)[q(batch).argmax(axis=1)] + 0.5 / task.mdp.n_actions

    asked = gengap.evaluate(task, policy=policy, shifts=shifts).measures()
    played = gengap.evaluate(task, agent=playing(policy), shifts=shifts, episodes=300)
    names = [name for name in played.measures() if gengap.evaluation.describe_measure(name).is_of_episodes]
    assert {name for name in asked if name.startswith("lost_to") and "_any" not in name} <= set(names)
    for name in names:
        assert played.measures()[name] == pytest.approx(asked[name], abs=4 * played.standard_error(name) + 0.01), name
    assert not played.exact


@pytest.mark.slow
@pytest.mark.parametrize("episodes", [6, 60])
def test_standard_errors_match_the_spread_over_samples_and_their_intervals_cover(episodes, monkeypatch):
    monkeypatch.setattr("gengap.evaluation.scores.uncertainty.RESAMPLES", 20)
    task = level_task(validation_levels=0)

    def policy(batch):
        return np.full((len(batch), 3), 1 / 3)

    truth = gengap.evaluate(task, policy=policy).measures()
    results = [gengap.evaluate(task, agent=playing(policy), episodes=episodes, seed=seed) for seed in range(40)]
    for name in ("success_test", "level_gap_return", "accuracy_test_levels_test")[: 2 + (episodes > 6)]:
        values, errors = np.array([(each.measures()[name], each.standard_error(name)) for each in results]).T
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(values.std(), rel=0.45), name
        assert np.mean(np.abs(values - truth[name]) <= 2 * errors) >= (0.85 if episodes > 6 else 0.75), name


@pytest.mark.parametrize("shares_draws", [False, True])
def test_a_policy_that_samples_is_played_and_not_frozen_at_one_draw(shares_draws):
    """Each try reaches the goal with chance 0.3, and there are two. One frozen draw would give 0 or 1."""
    mdp = gengap.TabularMDP(np.array([[0, 1], [1, 1]]), [[0, 1], [0, 0]], terminal=[1], discount=0.9)
    task, rng = gengap.make_task(mdp, observations=np.eye(2), horizon=2), np.random.default_rng(0)
    result = gengap.evaluate(
        task, policy=lambda x: (rng.random(1 if shares_draws else len(x)) < np.full(len(x), 0.3)) * 1
    )
    assert result.standard_error("success_test") == pytest.approx(np.sqrt(0.51 * 0.49 / 1000), rel=0.25)
    assert result.success() == pytest.approx(1 - 0.7**2, abs=0.05)
    text = " ".join(str(result).split())
    assert f"success is {result.success():.3f} ± 0.01" in text
    assert f"return is {number(result.expected_return())} ± 0.01" in text
    assert result.to_frame().standard_error["success_test"] == result.standard_error("success_test")


def test_an_agent_that_samples_under_fixed_dynamics_is_not_called_exact():
    rng = np.random.default_rng(0)

    def seldom_waits(observations, memory):
        actions, memory = remembers(9)(observations, memory)
        return np.where((rng.random(len(actions)) < 0.005) & (actions == 0), 1, actions), memory

    result = gengap.evaluate(t_task(), agent=seldom_waits)
    assert not result.exact
    assert result.steps().episode.nunique() == 1000


@pytest.mark.parametrize("shares_draws", [False, True])
def test_a_coin_that_an_agent_tosses_at_the_start_and_remembers_is_tossed_in_each_episode(shares_draws):
    rng = np.random.default_rng(0)

    def guesses(observations, memory):
        turns = rng.integers(1, 3, size=1 if shares_draws else len(observations)) if memory is None else memory
        return np.where(observations[:, 1], turns, 0), turns

    result = gengap.evaluate(t_task(), agent=guesses, episodes=200)
    assert result.standard_error("success_test") == pytest.approx(np.sqrt(0.25 / 200), rel=0.25)
    assert not any(gengap.evaluate(t_task(), agent=guesses, episodes=2, seed=seed).exact for seed in range(3))


def test_a_cause_that_no_episode_meets_loses_nothing_though_the_agent_samples():
    rng = np.random.default_rng(0)
    task = gengap.make_task("four-rooms", horizon=30)
    result = gengap.evaluate(task, agent=lambda x, memory: (rng.integers(4, size=len(x)), None), episodes=50)
    assert result.diagnose().losses["state"] == 0


def test_luck_cancels_between_images_that_the_agent_ignores():
    result = gengap.evaluate(slippery(), agent=playing(lambda x: np.zeros(len(x), int)), episodes=50, batch_size=20)
    assert result.gap("observation", "return") == 0 < result.standard_error("return_test")


def test_a_seed_that_is_listed_often_is_not_counted_twice_over_in_a_sample_of_levels():
    def pays_if_first(seed):
        mdp = gengap.TabularMDP(np.ones((2, 2), int), [[seed == 0] * 2, [0, 0]], terminal=[1], discount=0.9)
        return gengap.Level(mdp, [seed, 0], horizon=1)

    task = gengap.make_task(pays_if_first, levels=[0] * 10 + [*range(1, 11)], test_levels=0, validation_levels=0)
    result = gengap.evaluate(task, agent=playing(lambda x: np.full((len(x), 2), 0.5)), episodes=4)
    assert result.expected_return() == pytest.approx(0.5)


def test_the_batch_keeps_its_size_and_the_agent_gets_what_it_names():
    task, calls = level_task(test_levels=0, validation_levels=0), []

    def agent(observations, memory, last_actions, last_rewards, live):
        calls.append((len(observations), memory, last_actions, last_rewards, live))
        return np.full(len(observations), (memory or 0) % 3), (memory or 0) + 1

    steps = gengap.evaluate(task, agent=agent, episodes=30).steps()
    calls = [call for call in calls if call[0] == 30]  # The others ask whether it makes draws of its own.
    assert [call[:2] for call in calls] == [(30, None), (30, 1), (30, 2), (30, 3)]
    assert not np.any(calls[0][2:4])
    for step, (_, _, actions, rewards, live) in enumerate(calls[1:], start=1):
        assert np.flatnonzero(live).tolist() == steps[steps.step == step].episode.tolist()
        before = steps[(steps.step == step - 1) & live[steps.episode]]
        assert (actions[live].tolist(), rewards[live].tolist()) == (before.action.tolist(), before.reward.tolist())


def test_an_agent_gets_dictionaries_and_strings_as_the_environment_gives_them():
    def family(seed):
        level = t_maze(seed)
        raw = [{"said": ["left", "right"][s // LENGTH] * (s % LENGTH == 0), "cell": s % LENGTH} for s in range(8)]
        return gengap.Level(level.mdp, raw=[*raw, None, None], goal=[8], horizon=10)

    def agent(observations, memory):
        memory = memory or [1 + (word == "right") for word in observations["said"]]
        return np.where(observations["cell"] == LENGTH - 1, memory, 0), memory

    task = gengap.make_task(family, levels=1, test_levels=0, validation_levels=0)
    assert gengap.evaluate(task, agent=agent, episodes=4).success() == 1


def test_regrets_use_the_real_rewards_and_each_levels_horizon():
    """The goal is two steps away and pays 1 - 0.1 n on the n-th step. The agent waits three times first."""

    def family(seed):
        mdp = gengap.TabularMDP(np.array([[0, 1], [1, 2], [2, 2]]), [[0, 0], [0, 1], [0, 0]], terminal=[2])
        slopes = np.array([[0, 0], [0, -0.1], [0, 0]])
        return gengap.Level(mdp, np.arange(3.0) + 10 * seed, horizon=seed, reward_slopes=slopes)

    def agent(observations, memory):
        return np.full(len(observations), (memory or 0) >= 3), (memory or 0) + 1

    task = gengap.make_task(family, levels=[3, 6], test_levels=0, validation_levels=0)
    result = gengap.evaluate(task, agent=agent, episodes=2)
    steps = result.steps()
    np.testing.assert_allclose(steps[steps.level == 6].regret, [0.1, 0.1, 0.1, 0, 0])
    np.testing.assert_allclose(steps[steps.level == 3].regret, [0.1, 0.7, 0])  # The second wait leaves too little time.
    assert steps[steps.decisive].step.tolist() == [1, 0]
    assert result.expected_return() == pytest.approx((0 + 0.5) / 2)


def test_with_chance_an_episodes_regrets_add_up_to_the_shortfall_on_average():
    task = level_task()
    result = gengap.evaluate(task, q=noisy_q(task))
    totals = result.steps(episodes=4000).groupby("episode").regret.sum()
    assert totals.mean() == pytest.approx(result.optimal_return - result.expected_return(), abs=4 * totals.sem())


def test_a_played_evaluation_is_stored_whole():
    task, file = slippery(), io.BytesIO()
    result = gengap.evaluate(task, agent=playing(lambda x: noisy_q(task)(x).argmax(axis=1)), episodes=20)
    np.savez(file, **result.to_arrays())
    loaded = Evaluation.from_arrays(task, np.load(io.BytesIO(file.getvalue())))
    assert (loaded.measures(), loaded.exact) == (result.measures(), False)
    assert loaded.standard_error("lost_to_fit") == result.standard_error("lost_to_fit") > 0
    assert loaded.steps().equals(result.steps())


def test_a_stored_sample_of_format_2_opens():
    loaded = Evaluation.from_arrays(t_task(), np.load(Path(__file__).parent / "evaluation-v2.npz"))
    assert (loaded.success(), loaded.exact, len(loaded.steps())) == (0.5, True, 2 * LENGTH)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": lambda x, memory: np.zeros(len(x))}, r"returned a ndarray.*\(actions, memory\)"),
        ({"agent": lambda x, memory: (np.zeros(len(x) + 1), None)}, "agent returned shape"),
        ({"agent": lambda x, memory: (np.full(len(x), 3), None)}, "the action 3"),
        ({"agent": lambda x: x}, r"agent takes \(x\).*policy="),
        ({"agent": "model.zip"}, "sb3_agent"),
        ({"agent": remembers(1), "policy": len}, "exactly one"),
        ({"agent": remembers(1), "episodes": 1}, "episodes is 1"),
        ({"agent": remembers(1), "critic": len}, "critic goes with q= or policy="),
        ({"recorded": [], "shifts": "standard"}, "not with recorded="),
    ],
)
def test_bad_agents_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        gengap.evaluate(t_task(), **arguments)


def test_what_only_asking_can_tell_is_not_measured():
    result = gengap.evaluate(t_task(), agent=remembers(LENGTH), episodes=4)
    for ask in (result.ceiling, result.own_values, result.rollout_returns, lambda: result.diagnose(start="any")):
        with pytest.raises(InputError, match="Not measured"):
            ask()
    with pytest.raises(InputError, match="diagnose"):
        gengap.evaluate(small_task("four-rooms"), policy=lambda x: np.zeros(len(x))).gap("state", "success")


@pytest.mark.slow
def test_the_recurrent_example_in_jax_remembers_the_cue():
    result = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "jax_recurrent.py"))["result"]
    assert result.success("test") > 0.9  # An agent with no memory has 0.5.


def test_a_sample_whose_episodes_all_end_alike_is_not_passed_off_as_exact():
    # It fails one time in a million, so all 100 episodes succeed. Two standard errors reach 3 in 100.
    mdp = gengap.TabularMDP(
        np.eye(3)[[[1, 2], [1, 1], [2, 2]]],
        np.array([[4.0, 0], [0, 0], [0, 0]]),
        start=0,
        terminal=[1, 2],
        discount=0.9,
        order="state-first",
    )
    task = gengap.make_task(mdp, observations=np.eye(3), goal=[1])
    result = gengap.evaluate(
        task, agent=lambda seen, _: (np.tile([1 - 1e-6, 1e-6], (len(seen), 1)), None), episodes=100
    )
    errors = [result.standard_error(name) for name in ("success_test", "return_test", "optimal_return")]
    assert errors == pytest.approx([0.015, 4 * 0.015, 0])
    assert "1.000 ± 0.015" in str(result)
    assert "± 0 " not in str(result).replace("\n", " ")
