from dataclasses import replace

import numpy as np
import pytest
from studies.helpers import HEAD, TUNED

from gengap import InputError, load_results
from gengap.studies import open_results, select
from gengap.studies.store.folder import Store
from gengap.studies.store.selection import select_for_line


def runs(*pairs):
    return [{"accuracy_seen_validation": accuracy, "value_mse_seen_validation": error} for accuracy, error in pairs]


def test_the_best_mean_accuracy_wins_whatever_the_error():
    assert select([runs((0.9, 1), (0.5, 1)), runs((0.7, 8), (0.8, 10))], "validation") == (1, (0.75, -9))


def test_a_tie_goes_to_the_lower_error_even_if_float32_rounding_hides_it():
    a, b, c = (float(np.float32(value)) for value in (0.1, 0.2, 0.3))
    assert a + c != b + b
    assert select([runs((a, 2), (c, 2)), runs((b, 1), (b, 1))], "validation")[0] == 1
    assert select([runs((a, 1), (c, 1)), runs((b, 2), (b, 2))], "validation")[0] == 0


def test_a_diverged_run_counts_against_its_candidate():
    assert select([runs((1.0, 0.1), (0.0, np.inf)), runs((0.6, 5), (0.6, 5))], "validation")[0] == 1


def test_the_test_split_cannot_be_selected_on():
    with pytest.raises(InputError, match="never on 'test'"):
        select([[{"accuracy_seen_test": 1.0}]], "test")


@pytest.mark.slow
@pytest.mark.parametrize("full_grid", [False, True])
@pytest.mark.parametrize(("corruption", "split"), [(0, "validation"), (0.5, "train")])
def test_only_final_accuracy_and_error_on_the_selection_split_have_a_say(lab, corruption, split, full_grid):
    # Flavour changes nothing, so the candidates tie and the slightest outside influence would decide.
    lab.run(HEAD + f"seeds = 2\ncorruption = {corruption}\n[tune]\nsettings.flavour = [0, 1, 2]", full_grid=full_grid)
    manifest, records = Store(lab.out).read_manifest(), Store(lab.out).read().records
    line, rng = manifest.lines[0], np.random.default_rng(0)
    honest = select_for_line(manifest, line, records)

    def scrambled(spare):
        changed = {}
        for run_id, record in records.items():
            assert sum(name.endswith("_test") for name in record.names) > 3
            measures = rng.random(record.measures.shape, np.float32)
            columns = [record.names.index(name) for name in spare]
            measures[-1, columns] = record.measures[-1, columns]
            changed[run_id] = replace(record, measures=measures)
        return select_for_line(manifest, line, changed)

    accuracy, error = f"accuracy_seen_{split}", f"value_mse_seen_{split}"
    assert all(scrambled([accuracy, error]) == honest for _ in range(30))
    assert any(scrambled([accuracy]).winner != honest.winner for _ in range(30))
    assert any(scrambled([error]).winner != honest.winner for _ in range(30))


@pytest.mark.slow
def test_tuning_uses_its_own_seeds_and_gives_the_studys_to_the_winner_alone(lab):
    lab.run(TUNED)
    tuning = [(1_000_000, 0.0), (1_000_000, 1.0)] * 2
    assert [call[:2] for call in lab.calls()] == tuning + [(seed, 1.0) for seed in (0, 0, 1, 1, 2, 2)]
    line = open_results(lab.out).lines[1]
    assert (line.point, line.chosen, line.selection_score[0]) == ({"flavour": 1}, {"skill": 1.0}, 1.0)
    assert set(line.frame.seed) == set(load_results(lab.out).seed) == {0, 1, 2}
    assert set(line.tuning.skill) == {0.0, 1.0}
    assert load_results(lab.out, tuning=True).query("final").stage.value_counts().to_dict() == {"study": 6, "tuning": 4}


@pytest.mark.slow
def test_a_full_grid_runs_every_candidate_on_the_studys_seeds_and_reports_the_winner(lab):
    lab.run(TUNED, seeds=2, full_grid=True)
    assert sorted(call[:2] for call in lab.calls()) == sorted([(0, 0.0), (0, 1.0), (1, 0.0), (1, 1.0)] * 2)
    assert set(load_results(lab.out).skill) == {1.0}
    assert load_results(lab.out, tuning=True).query("final").run_id.is_unique
    assert "was run with --full-grid" in lab.run(seeds=2).notes[0]


def test_a_line_has_no_winner_while_a_tuning_run_is_missing(lab):
    (lab.control / "raise-1000001").touch()
    progress = lab.run(TUNED.replace("seeds = 1", "seeds = 2"))
    assert (progress.done, len(progress.failures), progress.total) == (4, 4, 14)
    line = open_results(lab.out).lines[0]
    assert (line.chosen, line.selection_score, len(line.frame)) == ({}, None, 0)
    assert "skill" not in line.settings
