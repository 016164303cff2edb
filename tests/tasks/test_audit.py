"""The audit, against levels whose answers are worked by hand or counted in the real environment."""

import gymnasium
import numpy as np
import pytest
from typer.testing import CliRunner

import gengap
from gengap.cli import app
from gengap.levels.hidden import beliefs


def bridge(last_reward=1.0):
    """A bridge of `seed % 10` planks, to be crossed in 3 steps. Action 1 falls off, which pays nothing."""

    def step(state, action):
        place, planks = state
        has_crossed = action == 0 and place + 1 == planks
        return (place + 1, planks), last_reward * has_crossed, has_crossed or action == 1

    return gengap.Simulator(lambda seed: (0, seed % 10), step, np.array, actions=2, horizon=3)


def test_shares_lengths_and_the_random_agent_count_each_listed_seed():
    report = gengap.audit(bridge(), levels=[1, 11, 2], test_levels=[21, 3, 13, 4, 12])
    assert (report.distinct_levels, report.distinct_test_levels) == (2, 4)
    assert (report.repeated_seeds, report.repeated) == ([21, 12], 0.4)
    assert (report.unsolvable_seeds, report.unsolvable) == ([4], 0.2)
    assert report.solution_lengths == [1, 3, 3, 2]
    assert report.random_success == report.random_return == pytest.approx((1 / 2 + 2 / 8 + 0 + 1 / 4) / 5)
    assert (report.needs_memory, report.best_returns["state"]) == (False, pytest.approx(0.8))
    assert "2 of 5 (40%)" in " ".join(str(report).split())


def test_a_solution_is_averaged_over_the_starts_that_can_reach_the_goal():
    # The states lie in a row, 3, 2 and 1 steps from the goal, and there is time for 2.
    mdp = gengap.TabularMDP([[1], [2], [3], [3]], -np.ones((4, 1)), [0.2, 0.6, 0.2, 0], [3])
    report = gengap.audit(lambda seed: gengap.Level(mdp, np.arange(4), horizon=2), [0], [1])
    assert report.solution_lengths == pytest.approx([0.75 * 2 + 0.25 * 1])
    assert (report.unsolvable, report.random_success) == (0, pytest.approx(0.8))


def test_every_test_seed_may_repeat_or_be_unsolvable():
    assert gengap.audit(bridge(), levels=[1, 2], test_levels=[11, 12]).repeated == 1
    # Every ending of the test levels is a fall. Only the training level shows that a fall is no success.
    report = gengap.audit(bridge(), levels=[1], test_levels=[5, 6])
    assert (report.unsolvable, report.solution_lengths, report.random_success) == (1, [], 0)
    assert "horizon: all." in " ".join(str(report).split())


def test_nothing_is_said_of_solutions_where_success_is_unknown():
    report = gengap.audit(bridge(last_reward=-1.0), levels=[1], test_levels=[2])
    assert (report.unsolvable, report.solution_lengths, report.random_success) == (None, None, None)
    assert report.random_return == -0.25
    assert "not known which endings" in str(report)
    named = gengap.audit(bridge(last_reward=-1.0), levels=[1], test_levels=[2], goal=lambda reward, info: reward < 0)
    assert named.random_success == 0.25


def test_levels_that_are_too_many_for_one_task_lose_only_the_answer_on_memory(monkeypatch):
    for module in ("levels.choosing", "tasks.auditing.auditing"):
        monkeypatch.setattr(f"gengap.{module}.MAX_STATES", 8)
    report = gengap.audit(bridge(), levels=[1, 2], test_levels=[11, 3, 4, 2])
    assert (report.repeated, report.unsolvable, report.needs_memory) == (0.5, 0.25, None)


def test_memory_is_called_needed_only_with_a_proof(monkeypatch):
    def audit():
        return gengap.audit("t-maze:length=3", levels=[0], test_levels=[1, 2])

    assert audit().needs_memory is True
    assert audit().best_returns == pytest.approx({"state": 1, "history": 1, "observation": 0.5})
    assert "lower bound" in " ".join(str(audit()).split())
    monkeypatch.setattr(beliefs, "MAX_BELIEFS", -1)
    assert (audit().needs_memory, list(audit().best_returns)) == (None, ["state", "observation"])


def test_minigrids_repeats_agree_with_its_own_grids():
    pytest.importorskip("minigrid")
    env = gymnasium.make("MiniGrid-LavaGapS6-v0")

    def grid(seed):
        env.reset(seed=seed)
        return env.unwrapped.grid.encode().tobytes()

    trained, tested = set(map(grid, range(3))), range(3, 9)
    report = gengap.audit("MiniGrid-LavaGapS6-v0", levels=range(3), test_levels=tested)
    assert report.repeated_seeds == [seed for seed in tested if grid(seed) in trained] != []
    assert (report.distinct_levels, report.distinct_test_levels) == (len(trained), len(set(map(grid, tested))))


def test_the_command_prints_the_same_report():
    printed = CliRunner().invoke(app, ["audit", "mazes-all", "--levels", "0-2", "--test-levels", "[2, 5-6]"]).stdout
    assert printed.strip() == str(gengap.audit("mazes:rows=5,columns=5", range(3), [2, 5, 6]))


@pytest.mark.parametrize("text", ["200", "9-3", "a", "", "0-99999999999"])
def test_the_command_refuses_what_is_no_list_of_seeds(text):
    assert isinstance(CliRunner().invoke(app, ["audit", "mazes", "--levels", text]).exception, gengap.InputError)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("mazes", 100), "own seeds"), (("mazes", [0], []), "own seeds"), (("four-rooms",), "not a family")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.audit(*arguments)
