import errno
import gzip
import json
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studies.helpers import GRID, HEAD, TUNED, assert_same, snapshot

from gengap import InputError, load_results
from gengap.studies import open_results
from gengap.studies.running import job
from gengap.studies.spec import candidates, planning
from gengap.studies.store import folder as store
from gengap.studies.store.packing import merge, pack
from gengap.studies.store.parquet import from_parquet, to_parquet
from gengap.studies.store.record import Record
from gengap.studies.store.schedule import Shard

SAMPLE = Path(__file__).parent / "format-1"


def test_a_folder_of_format_1_stays_readable():
    # An oracle on the corridor, and two seeds: one packed and one loose. Skill 0 lost the tuning.
    results = open_results(SAMPLE)
    [line] = results.lines
    assert (results.name, line.chosen, results.provenance["runs"]) == ("sample", {"skill": 1.0}, 4)
    final = load_results(SAMPLE).query("final")
    assert final[["seed", "step", "accuracy_seen_test", "return_test"]].values.tolist() == [
        [0, 2, 1, -10],
        [1, 2, 1, -10],
    ]
    np.testing.assert_array_equal(line.state_accuracy["test"], [[1] * 10 + [np.nan]] * 2)


def test_both_forms_keep_every_value_of_runs_with_different_measures():
    curve = {"updates": 2**40, "diverged": False}
    records = [
        Record.from_rows("a", {"é": None}, [{"step": 1, **curve, "x": 0.5}, {"step": 2, **curve, "x": 1e60, "z": -2}]),
        Record.from_rows("b", {}, [{"step": 7, **curve, "y": 0.25, "z": np.nan}]),
    ]
    for a, b in (from_parquet(to_parquet(records), ""), [Record.from_bytes(each.to_bytes(), "") for each in records]):
        assert (a.about, a.names, b.names, b.step[0], b.updates[0]) == ({"é": None}, ("x", "z"), ("y",), 7, 2**40)
        np.testing.assert_array_equal(a.measures, [[0.5, np.nan], [np.inf, -2]])
        np.testing.assert_array_equal(b.measures, [[0.25]])


@pytest.mark.slow
def test_packs_are_only_added_to_and_a_packed_folder_resumes(lab):
    lab.finish(TUNED, seeds=1)
    [first] = pack(lab.out).written
    content = first.read_bytes()
    assert lab.run().done_now == 4
    assert (pack(lab.out).runs, pack(lab.out).runs) == (4, 0)
    assert first.read_bytes() == content
    assert not list((lab.out / "loose").iterdir())
    lab.assert_as_if_undisturbed()
    for _ in range(2):  # The second time it writes the very file that it replaces.
        assert pack(lab.out, rewrite=True).written == list((lab.out / "packs").iterdir())
    assert_same(lab.out, lab.root / "undisturbed")
    assert len(pd.read_parquet(lab.out / "packs")) == 10 * 2


@pytest.mark.slow
def test_packing_during_a_study_loses_nothing(lab):
    lab.run(GRID, on_progress=lambda progress: pack(lab.out))
    assert len(list((lab.out / "packs").iterdir())) == 6
    lab.assert_as_if_undisturbed()


def test_a_reader_misses_nothing_that_is_packed_under_it(lab, monkeypatch):
    lab.finish(GRID)
    read_loose = store._read_loose

    def pack_first(*arguments):
        monkeypatch.setattr(store, "_read_loose", read_loose)
        pack(lab.out)
        return read_loose(*arguments)

    monkeypatch.setattr(store, "_read_loose", pack_first)
    assert load_results(lab.out).final.sum() == 6


def test_a_full_disk_while_packing_loses_nothing(lab, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    lab.run(GRID)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            pack(lab.out)
    assert not list((lab.out / "packs").iterdir())
    assert lab.run().done_now == 0


def flip_a_bit(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [flip_a_bit, lambda content: content[:-9], lambda content: b""])
@pytest.mark.parametrize(("kind", "lost"), [("loose", 1), ("packs", 2)])
def test_a_damaged_result_is_named_and_redone(lab, kind, lost, damage):
    lab.finish(GRID, seeds=1)
    pack(lab.out)
    lab.run(seeds=2)
    path = min((lab.out / kind).iterdir())
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(UserWarning, match=f"lacks {lost} of its 4 runs"), pytest.warns(UserWarning, match=path.name):
        assert load_results(lab.out).final.sum() == 4 - lost
    progress = lab.run(seeds=2)
    assert path.name in progress.notes[0]
    assert progress.done_now == lost
    lab.assert_as_if_undisturbed(seeds=2)


def test_one_runs_file_does_not_pass_for_anothers(lab):
    lab.finish(GRID, seeds=1)
    shutil.copy(*sorted((lab.out / "loose").iterdir()))
    assert lab.run(seeds=1).done_now == 1


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_what_a_killed_command_left_does_not_lock_out_another_node(lab, monkeypatch, code):
    def unsupported(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    (lab.out / ".locks").mkdir(parents=True)
    (lab.out / ".locks" / "run-1-of-1").write_text("4242\nanother-node\n")
    assert lab.run(GRID, seeds=1).done == pack(lab.out).runs == 2


def test_a_damaged_manifest_is_refused_by_readers_and_rewritten_with_no_run_redone(lab):
    lab.finish(GRID)
    path = lab.out / "study.json"
    path.write_text(path.read_text().replace('"skill":0.3', '"skill":0.4'))
    with pytest.raises(InputError, match=r"study\.json is damaged"):
        load_results(lab.out)
    progress = lab.run()
    assert ("study.json is damaged" in progress.notes[0], progress.done_now) == (True, 0)
    assert set(load_results(lab.out).skill) == {0.3, 0.6}


@pytest.mark.parametrize("where", ["manifest", "run"])
def test_a_newer_format_is_refused_untouched(lab, where):
    lab.finish(GRID, seeds=1)
    if where == "manifest":
        shutil.rmtree(lab.out / ".locks")
        (lab.out / "study.json").write_text(json.dumps({"format": 99}))
    else:
        pack(lab.out)
        (lab.out / "loose" / "new.json.gz").write_bytes(gzip.compress(b'{"format": 99}'))
    before = snapshot(lab.out)
    for action in (lambda out: lab.run(), load_results, pack, lambda out: merge([out], out)):
        with pytest.raises(InputError, match="result format 99"):
            action(lab.out)
    assert snapshot(lab.out) == before


def test_the_folder_of_another_study_is_refused_untouched(lab):
    lab.finish(GRID, seeds=1)
    before = snapshot(lab.out)
    with pytest.raises(InputError, match="holds the study 'study', not 'other'"):
        lab.run('name = "other"\n' + GRID)
    assert snapshot(lab.out) == before


def test_runs_of_an_old_method_stay_readable_and_are_never_pooled(lab, monkeypatch):
    lab.finish(GRID, seeds=1)
    for module in (planning, candidates, job):
        monkeypatch.setattr(module, "METHOD_VERSION", 2)
    assert set(load_results(lab.out).method_version) == {1}
    assert lab.run(seeds=1).done_now == 2
    assert set(load_results(lab.out).method_version) == {2}
    everything = load_results(lab.out, stale=True).query("final")
    assert sorted(everything[["method_version", "stage", "skill"]].values.tolist()) == [
        [1, "stale", 0.3],
        [1, "stale", 0.6],
        [2, "study", 0.3],
        [2, "study", 0.6],
    ]


@pytest.mark.slow
def test_an_exception_is_recorded_the_others_go_on_and_the_next_command_tries_again(lab):
    (lab.control / "raise-1").touch()
    assert lab.run(GRID).done == 4
    failures = open_results(lab.out).failures
    assert [(failure.line, failure.seed) for failure in failures] == [("skill=0.3", 1), ("skill=0.6", 1)]
    assert "FileNotFoundError" in failures[0].message
    assert 'File "toy.py"' in failures[0].traceback
    (lab.control / "raise-1").unlink()
    assert lab.run().done_now == 2
    assert not list((lab.out / "failures").iterdir())


@pytest.mark.slow
def test_the_table_warns_of_failed_and_unfinished_runs_until_the_study_is_whole(lab):
    lab.run(GRID, shard=Shard(0, 2))
    with pytest.warns(UserWarning, match=r"lacks 3 of its 6 runs, so a mean is over the others alone\. Run"):
        load_results(lab.out)
    (lab.control / "raise-1").touch()
    lab.run()
    with pytest.warns(UserWarning, match=r"lacks 1 of its 6 .* 1 failed, first skill=0\.6 with seed 1 \(FileNotF"):
        load_results(lab.out)
    (lab.control / "raise-1").unlink()
    lab.run()
    with warnings.catch_warnings(action="error"):
        load_results(lab.out)


def test_the_table_warns_of_lines_that_wait_for_their_tuning(lab):
    (lab.control / "raise-1000001").touch()
    lab.run(TUNED.replace("seeds = 1", "seeds = 2"))
    with pytest.warns(UserWarning, match=r"lacks 10 of its 14 runs.* 4 failed"):
        assert load_results(lab.out).empty


def test_nothing_stored_holds_a_path_of_this_machine(lab):
    (lab.control / "raise-1").touch()
    lab.run(HEAD.replace('"data.npz"', f"'{lab.folder / 'data.npz'}'") + "seeds = 2")
    stored = [path.read_bytes() for path in lab.out.rglob("*.json*")]
    assert len(stored) == 3
    for content in stored:
        text = (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).decode()
        assert not any(part in text for part in (lab.root.name, "my project", "gengap/studies"))
