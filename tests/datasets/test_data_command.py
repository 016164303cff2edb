import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from gengap import load_dataset
from gengap.cli.data import app

TABLE = "Weights\n;a;b;c\n" + "".join(f"{i};{i % 2};{i},5;{i % 3}\n" for i in range(15))


def gengap(*arguments, **environment):
    command = [sys.executable, "-m", "gengap", "data", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_check_shows_what_was_understood(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    output = CliRunner().invoke(app, ["check", str(tmp_path / "t.csv"), "--label-column", "last"]).stdout
    expected = load_dataset(([[i % 2, i + 0.5] for i in range(15)], [i % 3 for i in range(15)]))
    for fact in (
        expected.fingerprint,
        "12 for training, 3 for testing",
        "split at semicolons",
        "title lines passed over: 1",
        "line 2 is the header",
        "decimal commas",
        "the labels are in column 'c'",
        "left out: column 0",
        "20% of each class",
    ):
        assert fact in output


def test_the_flags_of_check_are_the_options_of_load_dataset(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    flags = "--label-column 3 --ignore-columns 0,a --classes 2,0 --test-share 0.4 --split-seed 5 --no-pixels --header"
    output = CliRunner().invoke(app, ["check", str(tmp_path / "t.csv"), *flags.split()]).stdout
    arrays = ([[i + 0.5] for i in range(15)], [i % 3 for i in range(15)])
    assert load_dataset(arrays, classes=[2, 0], test_share=0.4, split_seed=5).fingerprint in output


def test_an_ambiguous_file_exits_with_2_and_no_traceback(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    result = gengap("check", tmp_path / "t.csv")
    assert result.returncode == 2
    assert "label_column" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_labels_are_printed_as_text_on_any_terminal(tmp_path):
    labels = ["[bold]猫", "\x1b[31mdog"]
    (tmp_path / "t.csv").write_text("".join(f"{i}.5,{labels[i % 2]}\n" for i in range(6)), encoding="utf-8")
    output = gengap("check", tmp_path / "t.csv", PYTHONIOENCODING="ascii").stdout
    assert r"[bold]\u732b" in output
    assert r"\x1b[31mdog" in output
