"""The examples run against the real libraries, and their agents learn."""

import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.peers


def run(name, library, tmp_path, monkeypatch):
    pytest.importorskip(library)
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / name), run_name="__main__")
    assert not list(tmp_path.iterdir())
    result = names["result"]
    assert result.score("accuracy", observations="train") > 0.7  # Chance is about 0.1.
    assert result.gap("observation") > 0.05
    assert result.notes == []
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
