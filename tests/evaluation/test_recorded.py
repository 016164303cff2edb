"""Episodes that were played elsewhere are followed in the model, and graded as if gengap had played them."""

import json
from functools import cache

import gymnasium
import numpy as np
import pytest
from evaluation.planting import level_task, small_task, three_axes
from evaluation.test_playing import homing, mazes

import gengap
from gengap import InputError


def ladder(seed):
    """Action 1 climbs, and the top is `seed` rungs up. Action 0 stays. Each step costs 1."""
    following = np.stack([np.arange(seed + 1), np.minimum(np.arange(seed + 1) + 1, seed)], axis=1)
    mdp = gengap.TabularMDP(following, -np.ones((seed + 1, 2)), terminal=[seed])
    return gengap.Level(mdp, np.arange(seed + 1.0) + 10 * seed, horizon=6)


class Ladder(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 100, (1,), np.float64), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.top, self.rung = seed, 0
        return np.array([10.0 * seed]), {}

    def step(self, action):
        self.rung += action
        return np.array([10.0 * self.top + self.rung]), -1.0, self.rung == self.top, False, {}


@cache
def ladders():
    return gengap.make_task(ladder, levels=[1, 2], test_levels=[3, 4, 4], validation_levels=0)


RECORDS = [
    {"level": 1, "actions": [1]},
    {"level": 2, "actions": [0, 1, 1]},
    {"level": 3, "actions": [1, 1, 1]},
    {"level": 4, "actions": [1, 0, 0, 0, 0, 0]},
]


def run(env, policy, episodes):
    """Plays as a vector environment does, with a reset after the last episode too. Returns the returns."""
    returns, (observation, _) = [0.0], env.reset(seed=0)
    while len(returns) <= episodes:
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        returns[-1] += reward
        if terminated or truncated:
            returns.append(0.0)
            observation, _ = env.reset()
    return returns[:-1]


def test_each_level_counts_as_often_as_the_task_lists_it_however_often_it_was_recorded():
    result = gengap.evaluate(ladders(), recorded=[*RECORDS, RECORDS[2], RECORDS[2]])
    assert (result.expected_return("train"), result.expected_return()) == (-2, pytest.approx((-3 - 6 - 6) / 3))
    assert result.gap("level", "success") == pytest.approx(2 / 3)
    assert result.diagnose().losses == pytest.approx({"fit": 0.5, "level": 4 / 3 - 0.5})
    assert result.steps("train").regret.tolist() == [0, 1, 0, 0]
    assert not result.exact  # One episode cannot show that the agent repeats itself.
    assert gengap.evaluate(ladders(), recorded=[RECORDS, RECORDS]).exact


def test_test_episodes_alone_give_scores_and_say_what_is_missing():
    result = gengap.evaluate(ladders(), recorded=RECORDS[2])
    assert result.success() == 1
    assert np.isnan(result.standard_error("success_test"))
    assert "cover 1 of the 2 levels" in str(result)
    assert "no gaps and no diagnosis" in result.notes[1]
    with pytest.raises(InputError, match="no whole episode was played in train levels"):
        result.gap("level", "success")


def test_an_unfinished_episode_is_reported_and_not_counted():
    result = gengap.evaluate(ladders(), recorded=[*RECORDS, {"level": 3, "actions": [1, 1]}])
    assert result.expected_return() == pytest.approx(-5)
    assert result.steps().episode.nunique() == 2
    assert result.notes[0].startswith("Unfinished and left out: 1 of the 3 episodes in test levels")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, RECORDS)),
        "\ufeff\r\n" + "\r\n\r\n".join(map(json.dumps, RECORDS)) + "\r\n",
        json.dumps(RECORDS, indent=2),
        "\n".join(
            json.dumps({"Level": str(each["level"]), "ACTIONS": each["actions"], "by": "me"}) for each in RECORDS
        ),
    ],
)
def test_a_file_gives_the_same_as_a_list(text, tmp_path):
    (tmp_path / "play.jsonl").write_text(text, encoding="utf-8")
    expected = gengap.evaluate(ladders(), recorded=RECORDS).measures()
    assert gengap.evaluate(ladders(), recorded=tmp_path / "play.jsonl").measures() == expected


@pytest.mark.parametrize(
    ("recorded", "message"),
    [
        ({"level": 9, "actions": [1]}, "level 9, but this task has no such level"),
        ({"actions": [1]}, 'no "level"'),
        ({"level": 1, "actions": [1], "split": "tset"}, "at recorded.*'tset'"),
        ({"level": 1, "action": [1]}, 'needs "actions"'),
        ({"level": 1, "actions": [0.5]}, "whole numbers"),
        ({"level": 1, "actions": [2]}, "actions run from 0 to 1"),
        ({"level": 1, "actions": [1, 1]}, "over after 1"),
        ({"level": 1, "actions": [0] * 7}, "over after 6. Give make_task the same horizon"),
        ({"level": 1, "actions": [1], "states": [0, 0]}, "state 0 after 1 steps, but that is impossible"),
        ({"level": 1, "actions": [1], "rewards": [1]}, "paid 1, but in the task it pays -1"),
        ({"level": 1, "actions": [1], "rewards": []}, "1 actions, but 0 rewards"),
        ({"level": 2, "actions": [1], "terminated": True}, "ends after 1 steps"),
        ({"level": 2, "actions": [1]}, "no whole episode"),
        ([RECORDS[0], *[{"level": 2, "actions": [0, 0]}] * 2], "as under a time limit.*horizon=2"),
        ([RECORDS[0], 3], r"recorded\[1\] is a int"),
        ("missing.jsonl", "no file"),
    ],
)
def test_bad_records_are_refused(recorded, message):
    with pytest.raises(InputError, match=message):
        gengap.evaluate(ladders(), recorded=recorded)


def test_a_recording_that_is_given_twice_does_not_pass_for_an_agent_that_repeats_itself(tmp_path):
    run(watched := ladders().watch(Ladder(), "test"), lambda observation: 1, 3)
    (path := tmp_path / "played.jsonl").write_text(json.dumps(RECORDS))
    for twice in ([watched, gymnasium.Wrapper(watched)], [path, str(path)]):
        with pytest.raises(InputError, match=r"recorded\[1\] is the same recording as recorded\[0\]"):
            gengap.evaluate(ladders(), recorded=twice)


def test_a_broken_line_is_named(tmp_path):
    (tmp_path / "play.jsonl").write_text(json.dumps(RECORDS[0]) + '\n\n{"level": 2, "actions": [0, 1')
    with pytest.raises(InputError, match="Line 3 of"):
        gengap.evaluate(ladders(), recorded=str(tmp_path / "play.jsonl"))


def test_random_steps_and_unnamed_images_must_be_spelt_out():
    with pytest.raises(InputError, match='Add "states"'):
        gengap.evaluate(level_task(), recorded={"level": 1, "actions": [0]})
    with pytest.raises(InputError, match="which images"):
        gengap.evaluate(small_task("corridor"), recorded={"actions": list(range(10))})


def test_a_watcher_deals_out_every_level_of_a_users_environment_and_cuts_at_the_horizon():
    watched = ladders().watch(Ladder(), "test")
    env = gymnasium.wrappers.TransformReward(watched, lambda reward: 100 * reward)
    returns = run(env, lambda shown: int(shown[0] % 10 < 3), 2) + run(env, lambda shown: int(shown[0] % 10 < 3), 4)
    assert [each["level"] for each in watched.episodes] == [3, 4, 4] * 2
    result = gengap.evaluate(ladders(), recorded=env)
    assert result.expected_return() == pytest.approx(np.mean(returns) / 100) == -5
    assert result.exact
    assert not any("Unfinished" in note for note in result.notes)
    with pytest.raises(InputError, match="another task"):
        gengap.evaluate(mazes(), recorded=watched)


def test_a_users_environment_is_experience_if_it_plays_as_the_task_does():
    def notes(env):
        return gengap.evaluate(ladders(), policy=lambda batch: np.ones(len(batch)), experience=env).notes

    assert "may have played any level" in notes(Ladder())[0]
    with pytest.raises(InputError, match="not a task's environment"):
        notes(gymnasium.wrappers.TransformObservation(Ladder(), lambda shown: shown / 2, None))


def test_watching_a_tasks_own_environment_gives_the_asked_numbers():
    task = mazes()
    policy = homing(task, wrong=np.flatnonzero(task.start("test"))[::2])
    watchers = [task.watch(task.make_env(split), split) for split in ("train", "test")]
    for watched, count in zip(watchers, (6, 8), strict=True):
        run(watched, lambda observation: policy(observation[None])[0], count)
    asked, recorded = gengap.evaluate(task, policy=policy), gengap.evaluate(task, recorded=watchers)
    assert recorded.diagnose().losses["fit"] == asked.diagnose().losses["fit"] == 0
    exact, seen = (
        each.steps().groupby("episode").agg({"state": "first", "regret": "sum"}) for each in (asked, recorded)
    )
    assert seen.regret.tolist() == exact.set_index("state").regret[seen.state].tolist()
    assert recorded.diagnose().losses["level"] == pytest.approx(seen.regret.mean())
    assert seen.regret.any()


def test_a_slippery_toy_text_environment_gets_the_mean_of_its_own_returns():
    env = gymnasium.make("FrozenLake-v1")
    task = gengap.make_task(gengap.TabularMDP.from_gymnasium(env), observations=np.eye(16), goal=[15], horizon=100)
    watched = task.watch(env)
    returns = run(watched, lambda state: task.truth.q_star[state].argmax(), 40)
    result = gengap.evaluate(task, recorded=watched)
    assert result.expected_return() == pytest.approx(np.mean(returns)) == result.success()
    assert result.standard_error("success_test") == pytest.approx(np.std(returns, ddof=1) / 40**0.5, rel=0.25)


def test_recorded_steps_that_meet_the_hold_out_give_no_diagnosis():
    task = three_axes()
    watched, rng = task.watch(task.make_env("train", restrict=False), "train"), np.random.default_rng(0)
    run(watched, lambda observation: rng.integers(4), 3)
    with pytest.raises(InputError, match="agent="):
        gengap.evaluate(task, recorded=watched).diagnose()


@pytest.mark.parametrize(
    ("watch", "message"),
    [
        (lambda: ladders().watch(gymnasium.make("CartPole-v1"), "validation"), "no validation levels"),
        (lambda: mazes().watch(Ladder()), "has the actions Discrete"),
        (lambda: ladders().watch(ladders().make_vector_env(2)), "single Gymnasium environment"),
        (lambda: small_task("corridor").watch(small_task("corridor", seed=1).make_env()), "another task"),
    ],
)
def test_what_cannot_be_watched_is_refused(watch, message):
    with pytest.raises(InputError, match=message):
        watch()
