"""A study that starts at a later seed, and one that names a recipe."""

import pytest
from studies.helpers import GRID, TUNED

import gengap
from gengap import load_results
from gengap.studies import open_results, plan_study, read_study
from gengap.studies.store.schedule import Shard, schedule


@pytest.mark.slow
@pytest.mark.parametrize("full_grid", [False, True])
def test_a_study_counts_its_seeds_from_the_first(lab, full_grid):
    lab.run("first_seed = 40\n" + TUNED, seeds=2, full_grid=full_grid)
    lab.run(seeds=1, full_grid=full_grid)
    final = load_results(lab.out).query("final")
    assert (sorted(final.seed), open_results(lab.out).seeds) == ([40, 40, 41, 41], 2)
    task = gengap.make_task("corridor", lab.folder / "data.npz", images_per_class=2, seed=41)
    assert set(final.query("seed == 41").fingerprint) == {task.fingerprint}


@pytest.mark.slow
def test_moving_the_first_seed_keeps_the_runs_of_the_seeds_that_remain(lab):
    lab.run(GRID)
    lab.calls(forget=True)
    lab.run("first_seed = 2\n" + GRID, seeds=2)
    assert ({call[0] for call in lab.calls()}, set(load_results(lab.out).seed)) == ({3}, {2, 3})


def test_shards_that_share_a_tuned_line_share_its_seeds(lab):
    (path := lab.folder / "later.toml").write_text("first_seed = 40\n" + TUNED)
    manifest = plan_study(read_study(path)).manifest
    seeds = [slot.seed for index in range(4) for slot in schedule(manifest, {}, Shard(index, 4)).undecided]
    assert sorted(seeds) == [40, 40, 41, 41, 42, 42]


def test_a_recipes_runs_are_those_of_its_ingredients_spelt_out_and_an_ablation_is_another(tmp_path):
    (path := tmp_path / "three.toml").write_text(
        'task = "mazes"\nlevels = 2\ntest_levels = 1\nvalidation_levels = 1\nseeds = 1\n'
        '[[block]]\nRecipe = "General"\nfallback = false\ngrid.symmetries = [true, false]\n'
        "[[block]]\nsymmetries = true\nlayer_norm = true\nanneal = true\nlearning_rate = 0.003\n"
    )
    whole, ablated, spelt_out = (line.candidates[0] for line in plan_study(read_study(path)).manifest.lines)
    assert whole.id == spelt_out.id != ablated.id
    assert [each.settings["recipe"] for each in (whole, ablated, spelt_out)] == ["general", "general", "none"]
