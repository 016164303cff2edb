import re
import runpy
import sys
from pathlib import Path

import pytest

import gengap

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example, and return the figures that it prints by name."""

    def figures(name):
        monkeypatch.setattr(sys, "argv", [name])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return {key: float(value) for key, value in re.findall(r"(.+): (\S+)\n", capsys.readouterr().out)}

    return figures


@pytest.mark.slow
def test_dqn_crosses_the_frozen_lake_more_often_than_chance(run):
    printed = run("frozen_lake.py")
    assert printed["v* at the start"] == 0.5420
    assert printed["chance of the goal on train images"] > 10 * 0.014  # The random policy's is 0.014.
    gap = printed["accuracy on train images"] - printed["accuracy on test images"]
    assert printed["observation gap"] == pytest.approx(gap, abs=0.011)


@pytest.mark.slow
def test_dqn_learns_the_drawn_maze_and_all_three_gaps_are_measured(run):
    printed = run("drawn_maze.py")
    assert printed["accuracy in training"] > 0.8
    assert printed["observation gap (accuracy)"] > 0
    assert printed["state gap (accuracy)"] > 0
    assert "action gap (q_mse)" in printed


def test_every_arrow_of_the_drawn_maze_is_in_a_seen_state():
    holdout = gengap.make_task(EXAMPLES / "drawn_maze.txt").holdout
    assert (holdout.held_out_actions & ~holdout.blocked)[holdout.seen_states].sum() == 12
