"""The examples run against the real libraries, and their agents learn."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from report.planted import Parsed

from gengap.evaluation import CAUSES

pytestmark = pytest.mark.peers


def run(name, library, tmp_path, monkeypatch):
    pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")
    assert not list(tmp_path.iterdir())
    result = names["result"]
    assert result.score("accuracy", observations="train") > 0.7  # Chance is about 0.1.
    assert result.gap("observation") > 0.05
    # Whether so short a run fits well depends on the processor. No other note may appear.
    assert [note for note in result.notes if "did not fit" not in note] == []
    return names


def test_stable_baselines3s_dqn_learns_the_corridor(tmp_path, monkeypatch):
    names = run("sb3_dqn.py", "stable_baselines3", tmp_path, monkeypatch)
    assert list(names["callback"].curves["step"]) == [21_000, 22_000, 23_000]


def test_the_pytorch_loop_knows_taken_actions_better_than_untaken_ones(tmp_path, monkeypatch):
    assert run("pytorch_loop.py", "torch", tmp_path, monkeypatch)["result"].gap("action") > 0


def test_d3rlpys_cql_avoids_the_actions_it_never_saw(tmp_path, monkeypatch):
    result = run("d3rlpy_cql.py", "d3rlpy", tmp_path, monkeypatch)["result"]
    assert result.score("false_choice", actions="held_out", observations="train") < 0.02


def test_the_pytorch_lstm_remembers_the_cue():
    pytest.importorskip("torch")
    result = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pytorch_lstm.py"))["result"]
    assert result.success("test") > 0.9  # An agent with no memory has 0.5.
    assert result.exact


def scorecard_example(name, tmp_path, monkeypatch):
    """The example's names, and the text of its scorecard."""
    pytest.importorskip("sb3_contrib")
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")
    return names, " ".join(Parsed((tmp_path / "scorecard.html").read_text("utf-8")).text.split())


def real_means(env, model, seeds):
    """The return and the success of the model's own `predict` in the real environment."""
    outcomes = []
    for seed in seeds:
        observation, memory, total, ended = env.reset(seed=seed)[0], None, 0.0, False
        while not ended:
            action, memory = model.predict(observation, memory, deterministic=True)
            observation, reward, terminated, truncated, _ = env.step(action)
            total, ended = total + reward, terminated or truncated
        outcomes.append((total, reward > 0))
    return np.mean(outcomes, axis=0)


def test_the_scorecard_of_ones_own_environment_has_the_success_of_real_rollouts(tmp_path, monkeypatch):
    names, page = scorecard_example("own_environment.py", tmp_path, monkeypatch)
    result, real = names["result"], {}
    for split in ("train", "test"):
        real[split] = real_means(names["env"], names["model"], result.task.level_seeds(split))
        np.testing.assert_allclose([result.expected_return(split), result.success(split)], real[split], atol=1e-6)
    assert real["train"][1] > 0.8
    assert f"reaches the goal in {real['test'][1]:.0%} of test episodes ({real['train'][1]:.0%} in training)" in page


def test_the_scorecard_of_a_recurrent_ppo_on_memory_tells_its_three_losses_apart(tmp_path, monkeypatch):
    pytest.importorskip("minigrid")
    names, page = scorecard_example("minigrid_memory.py", tmp_path, monkeypatch)
    result, env = names["result"], names["env"]
    # A step costs 0.9 / 50. One who knew the answer would walk from column 3 to the goal's, turn, and step in. Any real
    # agent must also turn aside to see the object, and turn back.
    step, behind, real = 0.9 / 50, {}, {}
    for split in ("train", "test"):
        goals = [goal for (goal, _), seed in names["seeds"].items() if seed in result.task.level_seeds(split)]
        best = 1 - step * np.mean([column - 3 + 2 + 2 for column, _ in goals])
        real[split] = real_means(env, names["model"], result.task.level_seeds(split))
        np.testing.assert_allclose([result.expected_return(split), result.success(split)], real[split], atol=1e-6)
        behind[split] = best - real[split][0]
    expected = {"information": 2 * step, "fit": behind["train"], "level": behind["test"] - behind["train"]}
    assert result.diagnose().losses == pytest.approx(expected, abs=1e-6)
    assert real["train"][1] > 0.9
    for cause, loss in expected.items():
        assert loss < 0.001 or re.search(f"{loss:.3f} (comes )?from {CAUSES[cause].words}", page)
