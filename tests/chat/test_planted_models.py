"""Grades of language models that are known beforehand, and what their replies cost."""

import hashlib
import html
import itertools
import random
import re

import numpy as np
import pytest
from chat.planted_models import FEW, STEPS, USUAL, Model, cells_of, solution, solver

import gengap
from gengap.adapters import chat_agent
from gengap.errors import InputError
from gengap.evaluation import Evaluation
from gengap.evaluation.errors import NotMeasuredError


@pytest.fixture(scope="module")
def task():
    return gengap.make_task("sokoban", view="text", **FEW)


def move_in(reply):
    return list(STEPS).index(reply.split()[-1].lower())


def causes(result):
    return [name for name, loss in result.diagnose().losses.items() if loss]


def test_a_model_that_reads_the_legend_has_no_gap_and_is_asked_nothing_twice(task, capsys):
    model = Model()
    result = gengap.evaluate(task, agent=chat_agent(model), shifts="standard")
    assert (result.exact, causes(result), result.shifts) == (True, [], ("coordinates", "action-names"))
    assert [result.gap(axis, "success") for axis in ("observation", "level", "shift")] == [0, 0, 0]
    announced = int(re.search(r"up to ([\d,]+) replies", capsys.readouterr().err)[1].replace(",", ""))
    assert len(set(model.asked)) == len(model.asked) <= announced


def test_a_model_that_knows_only_the_training_symbols_loses_everything_to_observation(task):
    result = gengap.evaluate(task, agent=chat_agent(Model(lambda prompt: solver(prompt, USUAL))))
    assert (result.success("train"), result.success("test"), causes(result)) == (1, 0, ["observation"])


@pytest.mark.parametrize("greedy", [True, False])
def test_a_model_that_garbles_every_third_reply_loses_only_to_format(task, greedy):
    turns = itertools.cycle([solver, solver, lambda prompt: "Hm, lef"])
    agent = chat_agent(Model(lambda prompt: next(turns)(prompt)), greedy=greedy)
    result = gengap.evaluate(task, agent=agent, episodes=8)
    steps = result.steps()
    assert (causes(result), result.exact) == (["format"], greedy)
    assert steps["regret"].sum() / steps["episode"].nunique() == pytest.approx(result.diagnose().losses["format"])
    assert (result.standard_error("lost_to_format") > 0) != greedy
    assert set(steps["action"][steps["regret"] > 0]) == {-1}


def test_a_model_that_says_nothing_stays_put_and_is_never_right(task):
    result = gengap.evaluate(task, agent=chat_agent(Model(lambda prompt: "")))
    assert (result.expected_return(), result.score(), len(result.mistakes())) == (-20, 0, 0)
    # Waiting for one step costs 1 and delays the rest, which comes to 0.99 ** (the moves that are left).
    moves = [len(solution(cells_of(prompt))) for prompt in result.replies("train")["prompt"]]
    assert result.score("regret") == pytest.approx(np.mean(0.99 ** np.array(moves)))
    assert Evaluation.from_arrays(task, result.to_arrays()).replies().equals(result.replies())


@pytest.mark.slow
def test_returns_are_those_of_the_same_model_in_the_environment(task):
    def erring(prompt):
        return "up" if hashlib.sha256(prompt.encode()).digest()[0] < 40 else solver(prompt)

    result = gengap.evaluate(task, agent=chat_agent(Model(erring)))
    asked = gengap.evaluate(task, policy=lambda prompts: np.array([move_in(erring(each)) for each in prompts]))
    for split in ("train", "test"):
        env, returns = task.make_env(split), []
        for seed in task.level_seeds(split):
            (prompt, _), ended = env.reset(options={"level": seed}), [False]
            while not any(ended):
                prompt, reward, *ended, _ = env.step(move_in(erring(prompt)))
                returns.append(reward / 4)
        assert result.expected_return(split) == asked.expected_return(split) == sum(returns)
    assert asked.diagnose().losses | {"format": 0} == result.diagnose().losses
    assert causes(result)


def test_a_sampling_model_that_always_answers_loses_nothing_to_format(task):
    rng = random.Random(0)
    model = Model(lambda prompt: rng.choice(list(STEPS)))
    result = gengap.evaluate(task, agent=chat_agent(model, greedy=False), episodes=8)
    assert result.diagnose().losses["format"] == 0
    assert result.steps().groupby("episode")["action"].agg(tuple).nunique() == 8


def test_test_sets_give_larger_levels_and_more_boxes_under_one_budget():
    task = gengap.make_task("sokoban:view=text", **FEW)
    sets = {"larger": "sokoban:rows=7,columns=7", "boxes": "sokoban:boxes=2"}
    model = Model(lambda prompt: solver(prompt) if len(cells_of(prompt)) == 36 else "up")
    result = gengap.evaluate(task, agent=chat_agent(model), test_sets=sets)
    assert [result.success(test_set=name) for name in sets] == [0, 1]
    assert "# = wall" not in model.asked[-1]  # They have the test's wordings.
    model.asked.clear()
    assert not gengap.evaluate(task, agent=chat_agent(model), test_sets=sets, budget=120).exact
    assert len(model.asked) <= 120


def test_a_test_set_equal_to_the_test_levels_has_no_gap_under_chance():
    task = gengap.make_task("frozen-lake:slip=0.3", view="text", **FEW)
    agent = chat_agent(Model(lambda prompt: ("down", "right")[hashlib.md5(prompt.encode()).digest()[0] % 2]))
    result = gengap.evaluate(task, agent=agent, episodes=60, test_sets={"same": "frozen-lake:slip=0.3"})
    assert [result.gap("distribution", each, test_set="same") for each in ("return", "accuracy")] == [0, 0]


def test_a_likely_start_keeps_its_weight_when_the_budget_runs_out():
    rewards, start = np.outer(np.arange(12) == 0, [1, 0]), [0.9, *[0.01] * 10, 0]
    mdp = gengap.TabularMDP(np.full((12, 2), 11), rewards, start=start, terminal=[11], action_names=["aa", "bb"])
    level = gengap.Level(mdp, raw=[f"Room {state}" for state in range(12)], horizon=1)
    task = gengap.make_task(lambda seed: level, levels=[0], test_levels=0, validation_levels=0)
    cut, whole = (gengap.evaluate(task, agent=chat_agent(Model(lambda prompt: "aa")), budget=n) for n in (6, 11))
    assert (cut.exact, cut.expected_return()) == (False, pytest.approx(0.9, abs=0.12))
    assert (whole.exact, whole.expected_return(), len(whole.steps())) == (True, pytest.approx(0.9), 11)


def test_history_gives_a_model_its_memory():
    task = gengap.make_task("t-maze:length=3", view="text", **FEW)

    def reply(conversations):
        assert all(each[0] == {"role": "system", "content": "Be brief."} for each in conversations)
        return ["up" if cells_of(each[1]["content"])[0, 0] == "goal" else "down" for each in conversations]

    agents = [chat_agent(reply, history, system="Be brief.") for history in (2, 3)]
    assert [gengap.evaluate(task, agent=agent).success() for agent in agents] == [0.5, 1]


def test_with_no_training_levels_there_are_scores_and_no_gaps(tmp_path):
    task = gengap.make_task("sokoban", view="text", levels=0, test_levels=3, horizon=20)
    result = gengap.evaluate(task, agent=chat_agent(Model(lambda prompt: "left")), shifts="coordinates")
    assert not [name for name in result.measures() if re.search("gap|return_train|success_train|validation|fit", name)]
    assert (result.success(), causes(result)) == (0, ["level"])
    assert set(result.mistakes().actions) == {2}
    assert result.score() == result.measures()["accuracy_test_levels_test"]
    assert "success" in str(result)
    assert "costliest replies" in gengap.scorecard(result, tmp_path / "page.html").read_text(encoding="utf-8")
    for call in (task.collect, task.make_env, task.prompts, lambda: result.success("train")):
        with pytest.raises(InputError, match="no train"):
            call()
    with pytest.raises(NotMeasuredError):
        result.gap("level", "success")


@pytest.mark.slow
def test_a_budget_is_kept_and_does_not_favour_short_episodes():
    """Half of these episodes take 1 step, and half take 12. Only the short ones succeed."""

    def level(seed):
        length = 1 if seed % 2 else 12
        following = np.minimum(np.arange(length + 1) + 1, length)[:, None]
        mdp = gengap.TabularMDP(following, -np.ones(following.shape), terminal=[length], action_names=["go"])
        return gengap.Level(
            mdp, raw=[f"go {seed} {n}" for n in range(length + 1)], goal=[length] * (seed % 2), horizon=12
        )

    task, successes = gengap.make_task(level, levels=0, test_levels=range(40)), []
    for seed in range(50):
        model = Model(lambda prompt: "go")
        result = gengap.evaluate(task, agent=chat_agent(model), budget=40, seed=seed)
        assert 40 - 12 < len(model.asked) <= 40
        assert not result.exact
        successes.append(result.success())
    assert np.mean(successes) == pytest.approx(0.5, abs=3 * np.std(successes) / np.sqrt(50))
    with pytest.raises(InputError, match="budget of 0 replies"):
        gengap.evaluate(task, agent=chat_agent(model), budget=0)


def test_a_run_that_is_killed_in_mid_write_goes_on_without_paying_again(task, tmp_path):
    def grade(model, name="solver"):
        return gengap.evaluate(task, agent=chat_agent(model, cache=tmp_path, name=name), budget=100, batch_size=1)

    def dying(prompt):
        if len(first.asked) > 20:
            raise KeyboardInterrupt
        return solver(prompt)

    first, second, third, other = Model(dying), Model(), Model(), Model()
    with pytest.raises(KeyboardInterrupt):
        grade(first)
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert grade(second).measures() == grade(third).measures() == grade(other, "another").measures()
    assert (first.asked[:19] + second.asked, third.asked) == (other.asked, [])


def test_replies_in_the_first_format_are_found(tmp_path):
    task = gengap.make_task(
        lambda seed: gengap.Level(
            gengap.TabularMDP([[1], [1]], [[1], [0]], terminal=[1], action_names=["go"]), raw=["go?", ""]
        ),
        levels=0,
        test_levels=[0],
    )
    (tmp_path / "8c3476cf1c577cca35f90edf067ba9a7.jsonl").write_text(
        '\n{"question": "7b75bd547592b1a6b7e3bc29856eb6c5", "reply": null}'  # A damaged line is passed over.
        '\n{"question": "7b75bd547592b1a6b7e3bc29856eb6c5", "reply": "Go."}'
    )
    model = Model()
    assert gengap.evaluate(task, agent=chat_agent(model, cache=tmp_path, name="old")).replies()["reply"][0] == "Go."


@pytest.mark.parametrize("replies", [lambda n: ["up"] * (n + 1), lambda n: "up", lambda n: [None] * n])
def test_the_wrong_number_or_kind_of_replies_is_an_error(task, replies):
    with pytest.raises(InputError, match="reply returned"):
        gengap.evaluate(task, agent=chat_agent(lambda conversations: replies(len(conversations))))


def test_the_scorecard_shows_the_costliest_replies_as_text(task, tmp_path):
    words = "<script>alert(1)</script> {{ 7 * 7 }} $\\input{x}$"
    result = gengap.evaluate(task, agent=chat_agent(Model(lambda prompt: f"{words}\x1b\ud800\nAnswer: down")))
    page = gengap.scorecard(result, tmp_path / "page.html").read_text(encoding="utf-8")
    worst = result.replies().iloc[0]
    assert "<script" not in page
    assert "\x1b" not in page
    assert all(text in html.unescape(page) for text in (words, worst["prompt"], f"“{worst['best']}” is best"))
    assert solution(cells_of(worst["prompt"]))[0] in worst["best"]
