import json
import zipfile

import pandas as pd
import pytest
from studies.helpers import HEAD, cli

from gengap import load_results
from gengap.studies import open_results, pack
from gengap.studies.store.notes import summarize_notes

# On its odd seeds it hands in a function with a note on it, as an adapter does.
NOTED = """
from gengap.adapters.agent import Adapted
from gengap.evaluation.checks.provenance import Provenance

def train(task, record, **settings):
    q = lambda seen: seen @ task.truth.q_star[:10]
    notes = ("=Planted.",) * (task.seed % 2)
    record(1, q=Adapted(q, (task.observation_shape,), True, find_provenance=lambda: Provenance(notes=notes)))
"""
SENTENCE = "toy:train (1 of 3 runs): =Planted."


@pytest.mark.slow
def test_a_runs_notes_are_stored_packed_and_shown_in_the_terminal_and_in_every_export(lab):
    lab.write("toy.py", NOTED)
    lab.write("study.toml", HEAD + "seeds = 3")
    assert f"note: {SENTENCE}" in cli("run", lab.file, "--out", lab.out).stdout
    pack(lab.out)
    assert open_results(lab.out).notes == [SENTENCE]
    assert list(load_results(lab.out).grading_notes) == ["", "=Planted.", ""]
    for name in ("a.csv", "a.parquet", "a.npz"):
        assert SENTENCE in cli("export", lab.out, lab.root / name, "--measure", "accuracy_seen_test").stdout
    assert pd.read_csv(lab.root / "a.csv").grading_notes[1] == "'=Planted."
    assert pd.read_parquet(lab.root / "a.parquet").grading_notes[1] == "=Planted."
    with zipfile.ZipFile(lab.root / "a.npz") as archive:
        assert (archive.namelist(), json.loads(archive.comment)["notes"]) == (["agent=toy:train.npy"], [SENTENCE])


def test_notes_that_differ_only_in_their_figures_make_one_sentence():
    first = [
        "It misses 2 states (3, 4).\nDropout is on.",
        "It misses 2 states (3, 4).",
        "It misses 1 state (7).",
        "",
        None,
    ]
    notes = [*first, *["It misses 9 states (1, 2 and 7 more)."] * 4]
    frame = pd.DataFrame({"block": "", "line": list("aaaaabbbb"), "final": True, "grading_notes": notes})
    assert summarize_notes(frame) == [
        "A note on one run says: “It misses 2 states (3, 4).” The same note, with different numbers, is on runs of "
        "a (3 of 5 runs); "
        "b (4 of 4 runs).",
        "a (1 of 5 runs): Dropout is on.",
    ]
    blocks = frame.assign(block=list("xxxxxxxyy"), grading_notes="Noted.")
    assert summarize_notes(blocks) == ["x: a (5 of 5 runs); x: b (2 of 2 runs); y (2 of 2 runs): Noted."]
