"""`gengap report`, `gengap show` and `gengap evaluate`, as a user types them."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from report.planted import Oracle, Parsed, result_folder

import gengap
from gengap.cli import main
from gengap.report import baselines, write_report

STUDY = 'name = "two"\ntask = "corridor"\nseeds = 2\n[grid]\nagent = ["dqn", "qr-dqn"]\n'
AGENT = """
import numpy as np

def always_zero(observations):
    return np.zeros(len(observations), int)

def train(task, record):
    table = np.zeros(10)
    record(1, q=lambda observations: np.tile(table, (len(observations), 1)))
    table += 1e6  # After the last record, so it must not be graded.

def idle(task, record):
    pass

class Network:
    pass
"""


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs a command line in an empty folder, and gives its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "graded_agent", raising=False)
    (tmp_path / "graded_agent.py").write_text(AGENT)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["gengap", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """On test images, dqn is wrong in three of ten states and qr-dqn in one."""

    def grade(task, settings):
        return gengap.evaluate(task, q=Oracle(wrong=[1, 2, 3] if settings["agent"] == "dqn" else [1]))

    return result_folder(tmp_path_factory.mktemp("study"), STUDY, grade)


@pytest.mark.slow
def test_a_result_folder_gets_its_report(results):
    path = write_report(results)
    assert path == results / "report.html"
    assert "The observation gap is 0.300 for dqn and 0.100 for qr-dqn." in Parsed(path.read_text("utf-8")).text


@pytest.mark.slow
def test_report_exports_beside_the_page(command, results):
    assert command(f"report {results} --out paper/page.html --export")[0] == 0
    assert {"corridor-curves.pdf", "corridor-map.png"} <= {path.name for path in Path("paper/figures").iterdir()}
    assert "0.300" in Path("paper/figures/corridor-gaps.tex").read_text("utf-8")


def test_the_baseline_script_summarizes_a_result_folder(results, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["make_baselines.py", str(results), "--out", str(tmp_path / "out.json")])
    runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_baselines.py"), run_name="__main__")
    found = baselines.parse((tmp_path / "out.json").read_text())
    assert {each.agent: each.measures["accuracy_seen_test"] for each in found} == {
        "dqn": [0.7] * 2,
        "qr-dqn": [0.9] * 2,
    }


def test_show_prints_four_rooms_with_its_walls_and_hold_out(command):
    _, text = command("show four-rooms")
    assert "-20.2431" in text
    # Row 4: two doors, four held-out walls, and three plain ones.
    assert re.search(r"^ 4  # \([v>]\) v \([v>]\) # \([v>]\) v \([v>]\) #$", text, re.MULTILINE)
    assert max(map(len, text.splitlines())) <= 80


def test_show_takes_the_arguments_of_make_task(command):
    _, text = command("show corridor --held-out-actions 2:5,4:0 --images-per-class 3 --corruption 0.5")
    assert re.search(r"^ +2 +2 +2 +3 +-7.726  held-out action: 5$", text, re.MULTILINE)
    assert all(words in " ".join(text.split()) for words in ("3 images of each digit", "50% of"))
    assert "No state or action is held out" in " ".join(command("show four-rooms --held-out-states none")[1].split())
    assert "unsound" in command("show corridor --held-out-actions 3:3 --allow-unsound")[1]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["random:states=9,actions=3,branching=2", "corridor:length=40"])
def test_show_draws_any_mdp_on_rows_of_features(command, task):
    np.savez("rows.npz", x=np.random.default_rng(0).normal(size=(120, 5)), y=np.arange(120) % 4)
    status, text = command(f"show {task} --dataset \"{{path='rows.npz'}}\" --out task.png")
    assert (status, text.splitlines()[-1]) == (0, "Drawing: task.png")
    with Image.open("task.png") as picture:
        assert np.asarray(picture.convert("L")).std() > 20


def test_evaluate_grades_a_policy_and_writes_its_scorecard(command):
    status, text = command("evaluate graded_agent:always_zero --as policy --task corridor --seed 4")
    assert status == 0
    assert "--table shows every score" in text
    assert re.search(r"accuracy +0.100 +0.100 +0.000", text)  # Action 0 is right in one state of ten.
    assert "corridor, seed 4" in Parsed(Path("scorecard.html").read_text("utf-8")).text


@pytest.mark.slow
def test_evaluate_grades_a_training_function_as_it_was_when_it_recorded(command):
    _, text = command("evaluate graded_agent:train --as train --task corridor --seed 0 --table")
    values = -(1 - 0.99 ** np.arange(1, 11)) / 0.01
    assert re.search(rf"value MSE +{np.mean(values**2):.1f}", text)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("report nowhere", "not a result folder"),
        ("report nowhere --out study.json", "must end in .html"),
        ("show corridor --out task.gif", ".png"),
        ("show corridor --held-out-states a,b", "13,31"),
        ("show corridor --labels [[0,", "cannot be read"),
        ("evaluate graded_agent:always_zero --task corridor", "--seed"),
        ("evaluate graded_agent:train --task corridor --seed 0", "add --as train"),
        ("evaluate graded_agent:always_zero --as train --task corridor --seed 0", "drop --as train"),
        ("evaluate graded_agent:idle --as train --task corridor --seed 0", "never called record"),
        ("evaluate graded_agent:Network --task corridor --seed 0", "is a class"),
        ("evaluate graded_agent:idle --as polcy --task corridor --seed 0", "Did you mean 'policy'"),
    ],
)
def test_bad_input_exits_with_2_and_says_what_to_do(command, line, advice):
    status, text = command(line)
    assert status == 2
    assert advice in text
