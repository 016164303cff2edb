"""The cause `information`, on guessing games whose answers are worked by hand."""

import numpy as np
import pytest

import gengap
from gengap.evaluation import Diagnosis, diverged_measures
from gengap.levels.hidden import beliefs


def doors(seed):
    """A blank hall, then two doors. Door `seed % 2` pays 1, and the seed shows only once a door is opened."""
    following = [[1, 1], [2, 2], [3, 3], [3, 3]]
    rewards = [[0, 0], np.eye(2)[seed % 2], [0, 0], [0, 0]]
    return gengap.Level(
        gengap.TabularMDP(following, rewards, terminal=[3]), np.array([-2, -1, seed, 0]), goal="unknown"
    )


def doors_task():
    """Door 0 pays in 3 of the 4 training levels, and in 2 of the 5 test levels."""
    return gengap.make_task(doors, levels=[0, 0, 2, 1], test_levels=[4, 6, 3, 5, 7], validation_levels=0)


@pytest.mark.parametrize("way", ["policy", "agent"])
@pytest.mark.parametrize(("door", "fit", "level"), [(0, 0, 0.2), (1, 0.5, -0.5)])
def test_each_split_is_measured_from_its_own_best_guess(way, door, fit, level):
    agents = {"policy": lambda x: np.full(len(x), door), "agent": lambda x, memory: (np.full(len(x), door), None)}
    result = gengap.evaluate(doors_task(), **{way: agents[way]})
    found = result.diagnose()
    assert found.losses == pytest.approx({"information": 0.4, "fit": fit, "level": level})
    assert sum(found.losses.values()) == pytest.approx(1 - result.expected_return())
    assert Diagnosis.from_measures(result.measures()).losses == found.losses
    assert "what no agent can know" in " ".join(str(result).split())
    assert any("did not fit" in note for note in result.notes) == (fit > 0)


def test_the_waterfall_and_a_diverged_run_keep_the_part():
    task = doors_task()
    ax = gengap.plot.waterfall(gengap.evaluate(task, policy=lambda x: np.zeros(len(x), int)))
    assert "no agent" in ax.get_yticklabels()[0].get_text()
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.4, 0, 0.2, 0.6])
    worst = diverged_measures(task)
    assert [worst[f"lost_to_{cause}"] for cause in ("information", "fit", "level")] == pytest.approx([0.4, 0.6, 0])


def test_nothing_is_out_of_reach_where_a_blind_agent_beats_the_discounted_optimum():
    # With no regard for later rewards, the optimal policy takes the 1 or the 2 at once. Waiting pays 5.
    following, rewards = [[3, 2], [3, 2], [3, 3], [3, 3]], [[1, 0], [2, 0], [5, 5], [0, 0]]
    mdp = gengap.TabularMDP(following, rewards, [0.5, 0.5, 0, 0], [3], discount=0.1)
    task = gengap.make_task(mdp, observations=np.array([0, 0, 1, 0]))
    assert task.best_return() == 5
    result = gengap.evaluate(task, policy=lambda x: np.ones(len(x), int))
    assert result.diagnose().losses == {"information": 0, "fit": 1.5 - 5}


def test_past_the_limit_the_other_parts_include_it_and_a_note_says_so(monkeypatch):
    monkeypatch.setattr(beliefs, "MAX_BELIEFS", 0)
    result = gengap.evaluate(doors_task(), policy=lambda x: np.zeros(len(x), int))
    assert result.diagnose().losses == pytest.approx({"fit": 0.25, "level": 0.35})
    assert "not computed" in str(result.diagnose())
    assert any("too many beliefs" in note for note in result.notes)


@pytest.mark.slow
def test_prompts_tell_the_state_even_with_no_training_levels():
    task = gengap.make_task("mazes:rows=3,columns=3", view="text", levels=0, test_levels=2)
    result = gengap.evaluate(task, agent=lambda prompts, memory: (np.zeros(len(prompts), int), None))
    assert "information" not in result.diagnose().losses
    assert "not computed" not in " ".join(result.notes)
    assert task.best_return() == pytest.approx(result.optimal_return)


def test_no_belief_is_listed_where_observations_tell_the_state(monkeypatch):
    monkeypatch.setattr("gengap.tasks.best_returns.best_play", None)
    task = gengap.make_task("mazes:rows=5,columns=5", levels=[0, 0, 1], test_levels=2, validation_levels=0)
    assert list(gengap.evaluate(task, policy=lambda x: np.zeros(len(x), int)).diagnose().losses) == ["fit", "level"]
