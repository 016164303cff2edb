import subprocess
import sys

import numpy as np
import pytest
from studies.helpers import GRID, HEAD, TUNED, assert_same, cli, save_dataset, snapshot

import gengap
from gengap import InputError, load_results
from gengap.studies import Store, open_results
from gengap.studies.running import batching, job, runner
from gengap.studies.running.estimate import seconds_left
from gengap.studies.spec.study_file import builtin_studies, read_study
from gengap.studies.store.packing import merge
from gengap.studies.store.schedule import WHOLE, Shard, schedule

TINY = (
    'task = "corridor"\ndataset = "data.npz"\nimages_per_class = 2\nwidth = 8\ngradient_steps = 40\ncheckpoints = 2\n'
)


@pytest.mark.slow
def test_runs_go_in_seed_order_and_more_seeds_add_only_the_new_ones(lab):
    lab.run(GRID, seeds=2)
    assert [call[:2] for call in lab.calls(forget=True)] == [(0, 0.3), (0, 0.6), (1, 0.3), (1, 0.6)]
    progress = lab.run(seeds=3)
    assert [call[:2] for call in lab.calls()] == [(2, 0.3), (2, 0.6)]
    assert (progress.done, progress.done_now, progress.total) == (6, 2, 6)


@pytest.mark.slow
@pytest.mark.parametrize("full_grid", [False, True])
def test_fewer_seeds_hide_no_finished_run(lab, full_grid):
    lab.finish(TUNED, full_grid=full_grid)
    before = snapshot(lab.out)
    assert "finished runs of 3 seeds" in lab.run(seeds=1, full_grid=full_grid).notes[0]
    assert snapshot(lab.out) == before


def test_fewer_seeds_give_up_those_that_were_never_finished(lab):
    (lab.control / "raise-2").touch()
    lab.run(GRID)
    lab.run(seeds=1)
    assert (open_results(lab.out).seeds, set(load_results(lab.out).seed)) == (2, {0, 1})


@pytest.mark.slow
def test_a_changed_study_says_how_many_runs_went_stale_and_those_hold_no_seed_open(lab):
    lab.finish(GRID)
    progress = lab.run(GRID.replace("0.6", "0.7"), seeds=1)
    assert (progress.done_now, open_results(lab.out).seeds) == (1, 3)
    assert "3 of the folder's runs are now stale" in progress.notes[1]
    [note] = lab.run(GRID.replace("0.3, 0.6", "0.9"), seeds=1).notes
    assert ("4 of the folder's runs are now stale" in note, open_results(lab.out).seeds) == (True, 1)


def test_a_run_that_two_blocks_share_is_trained_once_and_shown_in_both(lab):
    lab.run(HEAD + 'seeds = 1\n[[block]]\nname = "a"\n[[block]]\nname = "b"')
    assert len(lab.calls()) == 1
    assert list(load_results(lab.out).query("final").block) == ["a", "b"]


def test_a_builtin_run_stores_what_train_gives_and_a_diverged_one_is_kept(lab):
    lab.run(TINY + "seeds = 2\n[grid]\nlearning_rate = [0.01, 1e9]")
    task = gengap.make_task("corridor", lab.folder / "data.npz", images_per_class=2, seed=1)
    run = gengap.train(task, width=8, gradient_steps=40, checkpoints=2, learning_rate=0.01)
    healthy, diverged = open_results(lab.out).lines
    stored = healthy.frame.query("seed == 1").assign(loss=lambda frame: frame.training_loss)
    np.testing.assert_array_equal(stored[run.curves.columns].astype(float), run.curves.astype(np.float32))
    assert (list(stored.final), set(stored.fingerprint), set(stored.batch_size)) == (
        [False, True],
        {task.fingerprint},
        {128},
    )
    np.testing.assert_allclose(healthy.state_accuracy["test"][1], run.evaluation.state_scores("accuracy", "test"), 1e-6)
    assert healthy.yardsticks["random"]["accuracy_seen_test"] == pytest.approx(0.1)
    final = diverged.frame.query("final")
    assert (list(final.diverged), set(final.accuracy_seen_test)) == ([True, True], {0})
    assert np.isposinf(final.value_mse_seen_test).all()
    assert np.nanmax(diverged.state_accuracy["test"]) == 0


def test_what_only_the_trainer_can_judge_is_refused_before_any_run(lab):
    with pytest.raises(InputError, match=r"transform=random-shift.*needs images"):
        lab.run(TINY + '[grid]\ntransform = ["none", "random-shift"]')
    assert not (lab.out / "loose").exists()


def test_an_accelerator_gets_runs_of_one_shape_together_and_a_bad_one_fails_alone(lab, monkeypatch):
    sizes, train = [], job._train_builtin

    def spy(jobs):
        sizes.append(len(jobs))
        if any(each.seed == 1 and each.candidate.settings["l2"] for each in jobs):
            raise MemoryError
        return train(jobs)

    monkeypatch.setattr(job, "_train_builtin", spy)
    monkeypatch.setattr(batching, "may_have_accelerator", lambda: True)
    monkeypatch.setattr(batching, "has_accelerator", lambda executor: True)
    progress = lab.run(TINY + "seeds = 2\n[grid]\nl2 = [0.0, 0.1]")
    assert sizes == [4, 2, 2, 1, 1]
    assert (progress.done, [(failure.line, failure.seed) for failure in progress.failures]) == (3, [("l2=0.1", 1)])


def test_batches_never_mix_shapes_and_keep_the_study_balanced(lab):
    plan = lab.plan(TINY + 'seeds = 36\n[grid]\nagent = ["dqn", "qr-dqn", "toy:train"]\nl2 = [0.0, 0.1]')
    jobs = schedule(plan.manifest, {}, WHOLE).slots
    batches = [(batch[0].candidate.settings["agent"], len(batch)) for batch in batching.batches(jobs)]
    alone = [("toy:train", 1)]
    assert batches == [("dqn", 64), ("qr-dqn", 64), *alone * 32, ("dqn", 8), ("qr-dqn", 8), *alone * 4]


def test_a_worker_that_builds_another_task_is_caught(lab):
    plan = lab.plan(GRID, seeds=1)
    next(iter(plan.inputs.arguments.values()))["images_per_class"] = 3
    progress = runner.run_study(plan, lab.out)
    assert progress.done == 0
    assert "would not train what was planned" in progress.failures[0].message


def test_a_map_and_a_dataset_are_found_beside_the_file_and_editing_either_redoes_the_runs(lab):
    lab.write("maps/hall.txt", "#####\n#S.G#\n#####\n")
    lab.write("still.py", "def train(task, record):\n    record(0, policy=lambda seen: [3] * len(seen))")
    lab.run(
        'task = "maps/hall.txt"\nagent = "still:train"\nseeds = 1\nimages_per_class = 2\n[dataset]\npath = "data.npz"'
    )
    assert load_results(lab.out)[["task", "accuracy_seen_test"]].values.tolist() == [["maps/hall.txt", 1.0]]
    assert lab.run().done_now == 0
    lab.write("maps/hall.txt", "#####\n#G.S#\n#####\n")
    assert lab.run().done_now == 1
    assert list(load_results(lab.out).accuracy_seen_test) == [0.0]
    save_dataset(lab.folder / "data.npz", seed=1)
    assert lab.run().done_now == 1


@pytest.mark.slow
@pytest.mark.parametrize(("text", "count", "calls"), [(GRID, 4, 6), (TUNED, 2, 10), (TUNED, 3, 12), (TUNED, 9, 18)])
def test_merged_shards_are_the_whole_study(lab, text, count, calls):
    folders = [lab.root / f"part-{index}" for index in range(count)]
    for index, folder in enumerate(folders):
        lab.run(text, out=folder, shard=Shard.parse(f"{index + 1}/{count}"))
    assert len(lab.calls()) == calls  # Each extra shard that has a seed of a tuned line repeats its two tuning runs.
    merge(folders, lab.out)
    assert lab.run().done_now == 0
    lab.assert_as_if_undisturbed()


@pytest.mark.slow
def test_shards_may_work_in_one_folder_at_once(lab):
    def start_the_other(progress):
        if progress.done_now == 1:
            lab.run(shard=Shard(1, 2))

    lab.run(GRID, shard=Shard(0, 2), on_progress=start_the_other)
    assert len(lab.calls()) == 6
    lab.assert_as_if_undisturbed()


@pytest.mark.parametrize("text", ["0/4", "5/4", "1", "1/0", "a/b", "-1/2"])
def test_a_shard_outside_its_range_is_refused(text):
    with pytest.raises(InputError, match="from 1 to N"):
        Shard.parse(text)


@pytest.mark.slow
def test_only_folders_of_one_study_merge_but_their_seeds_may_differ(lab):
    few, many, other = (lab.root / name for name in ("few", "many", "other"))
    lab.run(GRID, out=few, seeds=1)
    lab.run(out=many)
    lab.run(GRID.replace("0.6", "0.7"), out=other)
    with pytest.raises(InputError, match="different studies"):
        merge([few, other], lab.out)
    assert not lab.out.exists()
    assert "has 6 of the study's 6" in cli("merge", few, many, "--out", lab.out).output
    assert_same(lab.out, many)


def test_a_dry_run_counts_and_times_the_runs_and_writes_nothing(lab):
    lab.write("study.toml", TUNED)
    output = cli("run", lab.file, "--out", lab.out, "--dry-run").output
    assert "10 runs (4 for tuning): 0 done, 10 to do" in output
    assert "No time is estimated for the 10 runs" in output
    assert not lab.out.exists()
    lab.run(seeds=1)
    before = snapshot(lab.out)
    assert "6 done, 4 to do" in cli("run", lab.file, "--out", lab.out, "--dry-run").output
    assert snapshot(lab.out) == before


def test_the_estimate_follows_the_finished_runs(lab):
    lab.finish(GRID, seeds=1)
    spent = open_results(lab.out).provenance["seconds"]
    records = Store(lab.out).read().records
    assert sum(seconds_left(schedule(lab.plan(seeds=11).manifest, records), records)) == pytest.approx(10 * spent)


@pytest.mark.slow
def test_the_command_ends_with_the_gaps_and_the_report_and_says_when_a_run_failed(lab):
    lab.write("study.toml", 'name = "../[red]x"\n' + HEAD + "seeds = 2")
    (lab.control / "raise-0").touch()
    result = cli("run", lab.file)
    assert result.exit_code == 1
    assert "1 of 2 runs failed" in result.stderr
    assert "Observation gap" in result.stdout
    assert [path.parent.parent for path in lab.root.rglob("report.html")] == [lab.control / "runs"]


def test_the_template_of_an_own_agent_measures_all_three_axes_for_both_agents(lab):
    lab.write("my_agent.py", "def train(task, record, epochs): ...")
    manifest = lab.plan(cli("template", "own-agent").output, seeds=1).manifest
    assert [line.label for line in manifest.lines] == ["dqn", "my_agent:train"]
    [task] = manifest.tasks.values()
    assert task.summary["held_out_states"]
    assert task.summary["held_out_actions"]


@pytest.mark.parametrize("name", builtin_studies())
def test_a_copy_of_a_template_is_named_after_its_file_and_so_gets_its_own_folder(lab, name):
    lab.write("mine.toml", cli("template", name).output)
    assert read_study(lab.folder / "mine.toml").name == "mine"


def test_a_study_whose_runs_all_fail_shows_why(lab):
    lab.write("study.toml", HEAD + "seeds = 1")
    (lab.control / "raise-0").touch()
    result = cli("run", lab.file)
    assert (result.exit_code, 'open(control / "no such file")' in result.stderr) == (1, True)


@pytest.mark.slow
def test_a_worker_imports_no_pandas_and_planning_and_reading_no_jax(lab):
    mazes = 'task = "mazes"\nlevels = 1\ntest_levels = 1\nvalidation_levels = 1'
    lab.write("study.toml", f"seeds = 1\n[[block]]\n{TINY}[[block]]\n{mazes}")
    code = (
        "import sys, gengap.studies.running.job; assert not {'pandas', 'pyarrow'} & set(sys.modules);"
        "import gengap.cli; gengap.cli.app(['run', sys.argv[1], '--dry-run'], standalone_mode=False);"
        "assert not {'jax', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, lab.file], check=True)
