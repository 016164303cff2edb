import csv
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from studies.helpers import GRID, HEAD, TUNED
from typer.testing import CliRunner

from gengap import InputError, load_results
from gengap.cli import app
from gengap.studies.store.export import export_results

TWO_TASKS = GRID + "corruption = [0.0, 0.5]\n"
MEASURE = "accuracy_seen_test"


def scores(frame, **settings):
    """The final scores of one setting, in seed order."""
    rows = frame[frame["final"]].query(" and ".join(f"{name} == {value}" for name, value in settings.items()))
    return rows.sort_values("seed")[MEASURE].tolist()


def test_csv_and_parquet_hold_exactly_what_load_results_gives(lab):
    lab.finish(TUNED)
    expected = load_results(lab.out, tuning=True)
    parquet, text = (export_results(lab.out, lab.root / name, tuning=True).path for name in ("a.parquet", "a.CSV"))
    pd.testing.assert_frame_equal(pd.read_parquet(parquet), expected, check_exact=True)
    read = pd.read_csv(text, dtype={"run_id": str, "fingerprint": str})
    assert list(read) == list(expected)
    kept = [name for name in expected if expected[name].notna().all() and name not in ("block", "grading_notes")]
    pd.testing.assert_frame_equal(read[kept], expected[kept], rtol=1e-12, atol=1e-15, check_dtype=False)


@pytest.mark.slow
def test_a_users_words_stay_text_in_a_spreadsheet_and_numbers_stay_numbers(lab):
    words = ["=1+1", "+1", "-x", "@x", " =1", 'a;=1,"b"\nc', "größe"]
    lab.run(f'{HEAD}seeds = 1\n[[block]]\nname = "=A1"\n[block.grid]\nsettings.flavour = {json.dumps([*words, -3])}\n')
    path = export_results(lab.out, lab.root / "a.csv", final=True).path
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["flavour"] for row in rows] == ["'=1+1", "'+1", "'-x", "'@x", "' =1", *words[5:], "-3"]
    assert {row["block"] for row in rows} == {"'=A1"}
    assert float(rows[0]["optimal_return"]) == -10
    assert pd.read_parquet(export_results(lab.out, lab.root / "a.parquet", final=True).path)["flavour"][0] == "=1+1"


@pytest.mark.slow
def test_the_npz_has_an_array_of_runs_by_tasks_for_each_algorithm(lab):
    lab.finish(TWO_TASKS)
    frame, path = load_results(lab.out), export_results(lab.out, lab.root / "a.npz").path
    with np.load(path, allow_pickle=False) as arrays:
        assert list(arrays) == ["agent=toy:train, skill=0.3", "agent=toy:train, skill=0.6"]
        for array, skill in zip(arrays.values(), (0.3, 0.6), strict=True):
            assert array.T.tolist() == [scores(frame, skill=skill, corruption=share) for share in (0, 0.5)]
    with zipfile.ZipFile(path) as archive:
        about = json.loads(archive.comment)
    assert "did not fit" in about.pop("notes")[0]
    assert about == {
        "format": 1,
        "measure": MEASURE,
        "tasks": ["task=corridor, corruption=0", "task=corridor, corruption=0.5"],
    }


def test_a_tuned_setting_does_not_split_an_algorithm_and_tuning_runs_stay_out(lab):
    lab.finish(TUNED)
    with np.load(export_results(lab.out, lab.root / "a.npz").path) as arrays:
        shapes = {name: array.shape for name, array in arrays.items()}
    assert shapes == {"agent=toy:train, flavour=0": (3, 1), "agent=toy:train, flavour=1": (3, 1)}


def test_algorithms_on_different_tasks_never_share_a_column(lab):
    blocks = (
        '[[block]]\nname = "a"\nsettings.skill = 0.3\n[[block]]\nname = "b"\nsettings.skill = 0.6\ncorruption = 0.5\n'
    )
    lab.run(f"{HEAD}seeds = 2\n{blocks}")
    written = export_results(lab.out, lab.root / "a.npz", measures=["observation_gap_accuracy"])
    with np.load(written.path) as arrays:
        assert list(arrays) == [
            "task=corridor, corruption=0: agent=toy:train, skill=0.3",
            "task=corridor, corruption=0.5: agent=toy:train, skill=0.6",
        ]
    assert "Not every algorithm has every task" in written.notes[0]
    assert "Lower observation_gap_accuracy is better" in written.notes[2]


def test_a_seed_that_lacks_a_task_is_left_out_aloud(lab):
    lab.finish(TWO_TASKS)
    lost = load_results(lab.out).query("seed == 1 and skill == 0.3 and corruption == 0.5")["run_id"].iloc[0]
    (lab.out / "loose" / f"{lost}.json.gz").unlink()
    written = export_results(lab.out, lab.root / "a.npz")
    with np.load(written.path) as arrays:
        assert [array.shape for array in arrays.values()] == [(2, 2), (3, 2)]
    assert "1 seeds are left out" in written.notes[0]
    assert "lacks 1 of its 12 runs" in export_results(lab.out, lab.root / "a.csv").notes[-1]


def test_the_command_narrows_rows_and_columns(lab):
    lab.finish(TWO_TASKS)
    options = ["--final", "--measure", MEASURE, "--where", "skill=.6", "--where", "seed=0", "--where", "seed=2"]
    result = CliRunner().invoke(app, ["export", str(lab.out), str(lab.root / "a.csv"), *options])
    assert "Wrote 4 rows from 4 runs" in result.output
    read = pd.read_csv(lab.root / "a.csv")
    assert (set(read["skill"]), set(read["seed"]), set(read["step"])) == ({0.6}, {0, 2}, {2})
    assert [name for name in read if "accuracy" in name] == [MEASURE]


def test_a_bad_request_is_refused_and_writes_nothing(lab):
    lab.finish(GRID)
    for name, options, message in [
        ("a.xlsx", {}, "Cannot tell the format"),
        ("a.csv", {"measures": ["acuracy_seen_test"]}, "Did you mean 'accuracy_seen_test'"),
        ("a.npz", {"measures": ["state_gap_accuracy"]}, "not measured"),
        ("a.npz", {"measures": [MEASURE, "return_test"]}, "holds one measure"),
        ("a.csv", {"where": {"skil": ["0.3"]}}, "Did you mean 'skill'"),
        ("a.csv", {"where": {"skill": ["0.4"]}}, "No run has skill=0.4"),
        ("out/packs/a.parquet", {}, "own packs"),
        ("out/study.json/a.csv", {}, "Cannot write"),
    ]:
        with pytest.raises(InputError, match=message):
            export_results(lab.out, lab.root / name, **options)
        assert not (lab.root / name).exists()
