"""Test sets in `train`, in saved runs, in study files and on the command line."""

import sys

import numpy as np
import pytest

import gengap
from gengap.cli import main

QUICK = {"gradient_steps": 200, "width": 16, "checkpoints": 2}


def marked(marks):
    """A family whose levels show whole numbers: the state, and a mark that the seed picks among `marks`."""

    def level(seed):
        mdp = gengap.TabularMDP(np.array([[0, 1], [2, 0], [2, 2]]), -np.ones((3, 2)), start=0, terminal=[2])
        return gengap.Level(mdp, raw=[{"state": state, "mark": marks[seed % len(marks)]} for state in range(3)])

    return level


@pytest.mark.slow
def test_a_built_in_agent_encodes_a_test_set_as_it_did_its_task_and_learns_the_same(tmp_path):
    task = gengap.make_task(marked([3, 5, 7]), levels=[0, 1], test_levels=[2], validation_levels=0)
    # Encoded on its own terms, this set's marks would get other places than they had in training.
    sets = {"other": (marked([1, 7]), [0, 1])}
    run, plain = gengap.train(task, **QUICK, test_sets=sets), gengap.train(task, **QUICK)
    np.testing.assert_array_equal(run.params["weights"][0], plain.params["weights"][0])
    values = run.q({"state": np.array([0, 1, 0, 1]), "mark": np.array([1, 1, 7, 7])})
    q_star = np.tile([[-1 - 0.99 * 1.99, -1.99], [-1, -1 - 0.99 * 1.99]], (2, 1))
    assert run.evaluation.score("q_mse", test_set="other") == pytest.approx(np.mean((values - q_star) ** 2), rel=1e-5)
    assert run.curves["success_test_set@other"].isna().tolist() == [True, False]

    regraded = gengap.load_run(plain.save(tmp_path / "plain.npz")).regrade(test_sets=sets)
    loaded = gengap.load_run(run.save(tmp_path / "run.npz"))
    assert regraded.evaluation.measures() == loaded.evaluation.measures() == run.evaluation.measures()
    with pytest.raises(gengap.InputError, match="test set 'other'"):
        gengap.train(task, callback=pytest.fail, test_sets={"other": "mazes"})


def test_a_saved_task_gives_its_test_sets_the_same_view_and_horizon():
    task = gengap.make_task("mazes:rows=3,columns=3", levels=2, test_levels=2, view="map", horizon=3)
    loaded = gengap.tasks.unpack_task(*gengap.tasks.pack_task(task))
    sets = {"same": "mazes:rows=3,columns=3", "longer": {"task": "mazes:rows=3,columns=3", "horizon": 5}}
    result = gengap.evaluate(loaded, policy=lambda x: np.full((len(x), 4), 0.25), test_sets=sets)
    assert result.gap("distribution", "return", test_set="same") == 0
    assert -5 < result.expected_return(test_set="longer") < -3


AGENT = """
import numpy as np

def policy(observations):
    return np.ones(len(observations), int)

def train(task, record):
    record(1, policy=policy)
"""
STUDY = """
task = "maze:rows=3,columns=3,seed={seed}"
agent = "down_agent:train"
seeds = 2
test_sets.slippery = "maze:rows=3,columns=3,seed={seed},slip=SLIP"
"""


@pytest.mark.slow
def test_a_study_and_the_command_give_the_numbers_of_evaluate(tmp_path, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["gengap", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        assert not stop.value.code

    monkeypatch.chdir(tmp_path)
    (tmp_path / "down_agent.py").write_text(AGENT)
    task = gengap.make_task("maze:rows=3,columns=3,seed=1", seed=1)
    for slip in ("0.2", "0.5"):  # A changed test set is graded again.
        (tmp_path / "study.toml").write_text(STUDY.replace("SLIP", slip))
        command("run", "study.toml", "--out", "results", "--workers", "1")
        sets = {"slippery": f"maze:rows=3,columns=3,seed=1,slip={slip}"}
        expected = gengap.evaluate(task, policy=lambda x: np.ones(len(x), int), test_sets=sets)
        stored = gengap.load_results("results").query("seed == 1")["return_test_set@slippery"].item()
        assert stored == pytest.approx(expected.expected_return(test_set="slippery"))
    capsys.readouterr()
    options = ["--as", "policy", "--task", task.name, "--seed", "1", "--test-set", f"slippery={sets['slippery']}"]
    command("evaluate", "down_agent:policy", *options)
    assert str(expected.summary("--table")) in capsys.readouterr().out
