"""Programs and files of release 054eff2 give the numbers that it gave. `record.py` ran on it to make them."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from release import program

import gengap

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def _in_a_copy_of_the_samples(tmp_path, monkeypatch):
    shutil.copytree(HERE / "samples", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("nearest", None)


def differences(now, then, tolerance, place=""):
    """Where `now` departs from `then`. A dict may have gained keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(now.get(key, "missing"), value, tolerance, f"{place}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        for index, pair in enumerate(zip(now, then, strict=True)):
            yield from differences(*pair, tolerance, f"{place}/{index}")
    elif now != (pytest.approx(then, rel=tolerance, abs=tolerance, nan_ok=True) if type(then) is float else then):
        yield f"{place}: {now!r}, but the release gave {then!r}"


@pytest.mark.parametrize(
    "part",
    [*program.PARTS, *program.TRAINED, *(pytest.param(each, marks=pytest.mark.peers) for each in program.WITH_PEERS)],
    ids=lambda part: part.__name__,
)
def test_a_program_of_the_release_gives_its_numbers(part):
    then = json.loads((HERE / "numbers" / f"{part.__name__}.json").read_text("utf-8"))
    # Another processor rounds float32 sums differently, and training magnifies that.
    tolerance = 2e-3 if part in program.TRAINED else 1e-6
    assert list(differences(json.loads(program.as_json(part())), then, tolerance)) == []


@pytest.mark.parametrize("folder", ["loose", "packed"])
def test_a_study_of_the_release_is_found_finished_and_reports(folder):
    def runs():
        return {path: path.read_bytes() for kind in ("loose", "packs") for path in Path(folder, kind).glob("*")}

    stored, frame = runs(), gengap.load_results(folder, tuning=True)
    program.command(f"run study.toml --out {folder} --workers 1")
    assert runs() == stored
    assert gengap.load_results(folder, tuning=True, stale=True).equals(frame)
    assert "A study of each kind of line" in Path(folder, "report.html").read_text("utf-8")
