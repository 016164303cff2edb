"""Shifts and cues in studies and commands, and the kept weights that spare a second training."""

import numpy as np
import pandas as pd
import pytest
from studies.helpers import cli

import gengap
from gengap import InputError, load_results
from gengap.report.pages.task.text import task_text
from gengap.studies import pack
from gengap.studies.store.packing import merge

# It reads the class off the brightest pixel, so it is perfect until the image is changed.
READER = """
import os, numpy as np
def train(task, record, skill=1, **options):
    with open(os.environ["CONTROL"] + "/calls", "a") as calls:
        calls.write(f"{task.seed} {skill} 0\\n")
    table = skill * task.truth.q_star
    record(1, q=lambda seen: table[seen.reshape(len(seen), 12, -1).max(2).argmax(1) % 10], **options)
def roll(rng, images):
    return np.roll(images, 1, axis=2)
def keep(rng, images):
    return images
"""
PICTURES = 'task = "corridor"\ndataset = "pictures.npz"\nimages_per_class = 2\nseeds = 1\n'
HEAD = PICTURES + 'agent = "reader:train"\n'
TINY = PICTURES + "width = 8\ngradient_steps = 40\ncheckpoints = 2\nkeep_weights = true\n"


@pytest.fixture
def lab(lab):
    labels = np.tile(np.arange(10), 9)
    for name, offset in (("pictures", 0), ("others", 1)):
        noise = np.random.default_rng(offset).random((90, 3, 4))
        images = (240 * np.eye(12)[labels + offset].reshape(90, 3, 4) + 9 * noise).astype(np.uint8)
        np.savez(lab.folder / name, x_train=images[:60], y_train=labels[:60], x_test=images[60:], y_test=labels[60:])
    lab.write("reader.py", READER)
    return lab


def shift_gaps(lab):
    last = load_results(lab.out).iloc[-1].filter(like="shift_gap_accuracy@")
    return {name.partition("@")[2]: gap for name, gap in last.items()}


def test_kinds_functions_and_second_datasets_are_graded_stored_and_exported(lab):
    lab.run(HEAD + 'shifts = ["Rotate:0", "reader:roll", "others.npz"]')
    assert shift_gaps(lab) == {"rotate:0": 0, "reader:roll": 1, "others.npz": 1}
    pack(lab.out)
    cli("export", lab.out, lab.root / "a.csv", "--measure", "shift_gap_accuracy@reader:roll")
    assert list(pd.read_csv(lab.root / "a.csv")["shift_gap_accuracy@reader:roll"]) == [1]
    cli("export", lab.out, lab.root / "a.npz", "--measure", "accuracy_seen_shifted@rotate:0")
    with np.load(lab.root / "a.npz") as arrays:
        assert [array.tolist() for array in arrays.values()] == [[[1]]]


def test_an_added_or_edited_shift_reaches_every_finished_run_and_repeats_no_tuning(lab):
    tune = "\n[tune]\nseeds = 1\nsettings.skill = [-1, 1]"
    lab.run(HEAD + tune)
    before = load_results(lab.out).drop(columns="run_id")
    lab.calls(forget=True)
    notes = str(lab.run(HEAD + 'shifts.mine = "reader:roll"' + tune).notes)
    assert ("graded again" in notes, "stale" in notes) == (True, False)
    assert (shift_gaps(lab), [seed for seed, *_ in lab.calls()]) == ({"mine": 1}, [0])
    pd.testing.assert_frame_equal(load_results(lab.out)[before.columns], before)
    lab.run(HEAD + 'shifts.mine = "reader:keep"' + tune)
    assert shift_gaps(lab) == {"mine": 0}
    assert lab.run(HEAD + tune).done_now == 0


def test_a_records_own_shifts_join_the_studys_and_the_last_record_cannot_skip_them(lab):
    lab.write("toy.py", "import reader\ndef train(task, record, own):\n    reader.train(task, record, shifts=own)")
    text = PICTURES + 'agent = "toy:train"\nshifts = "rotate:0"\nsettings.own = '
    lab.run(text + '["noise:0"]')
    assert shift_gaps(lab) == {"noise:0": 0, "rotate:0": 0}
    assert "has no shifts" in lab.run(text + "[]").failures[0].message


def test_a_diverged_run_has_the_worst_score_under_each_shift(lab):
    lab.run(HEAD + 'shifts = "rotate:0"\nsettings.skill = 1e9')
    assert load_results(lab.out)[["diverged", "accuracy_seen_shifted@rotate:0"]].values.tolist() == [[True, 0]]


def test_a_cue_is_swept_and_graded_without_being_asked(lab):
    lab.run(HEAD + "[grid]\ncue = [0.9]")
    assert shift_gaps(lab) == {"cue:0": 0, "cue:chance": 0}  # The reader sees no colour.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('shifts = ["rotat:30"]', "Did you mean 'rotate'"),
        ('shifts = ["blur:much"]', "much"),
        ('shifts = ["nowhere/images.npz"]', "nowhere"),
        ('shifts = ["reader:rol"]', "has no 'rol'"),
        ("shifts = [30]", "type int"),
        ('shifts = "cue:0"', "cue"),
        ('grid.shifts = ["rotate:30", "noise:0.1"]', "not swept"),
        ('agent = "dqn"\nkeep_weights = "maybe"', "true or false"),
    ],
)
def test_a_bad_shift_is_refused_before_any_run(lab, text, message):
    with pytest.raises(InputError, match=message):
        lab.plan(PICTURES + text)


@pytest.mark.slow
def test_kept_weights_are_graded_under_a_new_shift_with_no_training_and_give_what_training_would(lab, monkeypatch):
    lab.run(TINY + "grid.l2 = [0.0, 0.1]", out=lab.root / "two", seeds=2)
    assert gengap.compare(load_results(lab.root / "two"), "accuracy_seen_test", {"l2": 0.0}, {"l2": 0.1}).pairs == 2
    lab.run(TINY)
    [path] = set(load_results(lab.out).weights_file)
    run = gengap.load_run(lab.out / path)
    np.testing.assert_allclose(load_results(lab.out).q_mse_seen_test, run.curves.q_mse_seen_test, rtol=1e-6)
    lab.run(TINY + 'shifts = ["reader:roll"]', out=lab.root / "undisturbed")
    with monkeypatch.context() as patch:
        patch.setattr("gengap.training.trainer.Training", None)
        assert lab.run().done_now == 1
    pd.testing.assert_frame_equal(load_results(lab.out), load_results(lab.root / "undisturbed"))
    merge([lab.out], lab.root / "merged")
    assert (lab.root / "merged" / path).read_bytes() == (lab.out / path).read_bytes()

    (lab.out / path).write_bytes(b"damaged")
    assert lab.run(TINY + 'shifts = ["rotate:0"]').done_now == 1
    result = cli("evaluate", lab.out / path, "--shift", "noise:0.5", "--out", lab.root / "card.html")
    assert str(run.regrade(["noise:0.5"]).evaluation.summary("--table")) in result.stdout
    with pytest.raises(InputError, match="Leave out --levels, --seed"):
        cli("evaluate", lab.out / path, "--seed", 1, "--levels", 3)


@pytest.mark.slow
def test_the_commands_take_levels_a_cue_and_shifts(lab, monkeypatch):
    def printed(*arguments):
        return " ".join(cli(*arguments).stdout.split())

    monkeypatch.syspath_prepend(lab.folder)
    pictures = ["--dataset", lab.folder / "pictures.npz", "--images-per-class", 2, "--shift", "reader:roll"]
    assert "reader:roll" in printed("show", "corridor", *pictures, "--cue", 0.9)
    graded = printed("evaluate", "reader:train", "--as", "train", "--task", "corridor", "--seed", 0, *pictures)
    assert "reader:roll" in graded
    levels = ["--levels", "[4, 7]", "--test-levels", 3, "--validation-levels", 0, "--view", "map"]
    task = gengap.make_task("mazes", levels=[4, 7], test_levels=3, validation_levels=0, view="map")
    assert " ".join(task_text(task).split()) in printed("show", "mazes", *levels)
    with pytest.raises(InputError, match="Give the --task and the --seed"):
        cli("evaluate", "reader:train", "--task", "corridor")
