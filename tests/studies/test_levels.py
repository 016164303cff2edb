"""Studies on level tasks, and options that a seed draws or shares."""

import numpy as np
import pytest
from studies.helpers import HEAD

import gengap
from gengap import InputError, load_results
from gengap.studies import open_results

# Knows the states of some splits' levels by their looks, and elsewhere takes action 0.
RECALL = """
import numpy as np
def train(task, record, splits=("train",)):
    states = np.flatnonzero(sum(task.levels.states(split) for split in splits))
    best = {task.observations(state, "train")[0].tobytes(): task.truth.optimal[state].argmax() for state in states}
    record(1, policy=lambda seen: [best.get(each.tobytes(), 0) for each in seen])
"""
FEW = 'agent = "recall:train"\ntest_levels = 3\nvalidation_levels = 2\n'
MAZES = 'task = "mazes:rows=4,columns=4"\n' + FEW
CODES = """
import numpy as np, gengap.observations
class Codes(gengap.observations.ObservationModel):
    def frames(self, split): return np.eye(11)
    def ranges(self, split): return np.arange(11)[:, None], 1
"""
FAMILY = """
import numpy as np, gengap
def level(seed):
    mdp = gengap.make_task("corridor").mdp
    return gengap.Level(mdp, observations=np.random.default_rng(seed).random((11, 3)))
"""


@pytest.fixture
def lab(lab):
    lab.write("recall.py", RECALL)
    return lab


@pytest.mark.slow
def test_levels_and_view_are_swept_and_each_seed_draws_its_own_levels(lab):
    lab.run(MAZES + 'seeds = 2\n[grid]\nlevels = [1, "2"]\nview = ["Map", "centred"]')
    frame = load_results(lab.out)
    assert len(frame) == frame.fingerprint.nunique() == 8
    for row in frame.itertuples():
        counts = {"levels": row.levels, "test_levels": 3, "validation_levels": 2}
        assert row.fingerprint == gengap.make_task(row.task, view=row.view, seed=row.seed, **counts).fingerprint
    assert (set(frame.accuracy_seen_train), frame.dataset.isna().all()) == ({1}, True)
    assert (frame.level_gap_accuracy > 0.2).all()
    np.testing.assert_allclose(frame.lost_to_level, frame.optimal_return - frame.return_test, atol=1e-4)
    assert open_results(lab.out).lines[0].state_accuracy == {}  # No two seeds have the same states.


def test_tuning_goes_by_the_validation_levels_and_never_by_the_test_levels(lab):
    lab.run(MAZES + 'seeds = 1\nlevels = 2\n[tune]\nsettings.splits = [["train", "test"], ["validation"]]')
    [line] = open_results(lab.out).lines
    assert (line.chosen, line.selected_by) == ({"splits": ["validation"]}, "accuracy_validation_levels_validation")


def test_a_list_of_levels_outside_the_grid_and_tuning_without_validation_levels_are_pointed_out(lab):
    text = MAZES.replace("levels = 2", "levels = 0") + "levels = [1, 2]\n[tune]\nsettings.splits = [1, 2]"
    seeds, tuning = lab.plan(text, seeds=1).notes
    assert ("lists the seeds of 2 levels" in seeds, "no validation levels" in tuning) == (True, True)


def test_a_users_family_is_part_of_the_identity_even_where_its_levels_stay(lab):
    lab.write("family.py", FAMILY)
    assert lab.run('task = "family:level"\nlevels = 2\nseeds = 1\n' + FEW).done_now == 1
    assert lab.run().done_now == 0
    lab.write("family.py", FAMILY + "# Edited.")
    assert lab.run().done_now == 1
    assert load_results(lab.out, stale=True).fingerprint.nunique() == 1


def test_an_mdp_may_show_observations_from_a_file(lab):
    np.save(lab.folder / "features.npy", np.eye(11)[:, :10])
    lab.run('task = "corridor"\nobservations = "features.npy"\nagent = "toy:train"\nsettings.skill = 1\nseeds = 1')
    assert list(load_results(lab.out).accuracy_seen_test) == [1, 1]


def test_an_observation_model_may_be_named_by_its_class(lab):
    lab.write("codes.py", CODES)
    plan = lab.plan('task = "corridor"\nobservations = "codes:Codes"\nseeds = 1')
    [key] = plan.manifest.tasks
    np.testing.assert_array_equal(plan.inputs.make_task(key, 0).observations(3, "test"), np.eye(11)[[3]])


def test_a_generators_mdp_is_drawn_by_the_seed_only_where_the_file_says_so(lab):
    def mdps(seed):
        plan = lab.plan(f'task = "maze:rows=5,columns=5,seed={seed}"\nseeds = 2')
        [key] = plan.manifest.tasks
        return [plan.inputs.make_task(key, each).mdp.fingerprint for each in (0, 1)]

    (zero, again), (one, _) = mdps(0), mdps(1)
    assert zero == again != one
    assert mdps("{seed}") == [zero, one]


@pytest.mark.parametrize(
    ("text", "option", "drawn"),
    [
        (MAZES + "levels = 2\n", "levels", lambda task: [task.level_seeds("train"), task.level_seeds("test")]),
        ('task = "four-rooms"\nheld_out_states = 0.1\n', "held_out_states", lambda task: task.holdout.held_out_states),
        (HEAD + "held_out_actions = 0.2\n", "held_out_actions", lambda task: task.holdout.held_out_actions),
    ],
)
def test_what_a_seed_draws_may_be_the_same_for_every_seed(lab, text, option, drawn):
    def draws(text):
        plan = lab.plan(text, seeds=1)
        return [str(drawn(plan.inputs.make_task(*plan.manifest.tasks, seed))) for seed in (0, 1)]

    first, second = draws(text)
    assert first != second
    assert draws(f'{text}same_for_every_seed = ["{option}"]') == [first, first]


def test_a_hold_out_cannot_be_shared_by_seeds_whose_states_differ(lab):
    for text in (MAZES, 'task = "maze:rows=5,columns=5,seed={seed}"\n'):
        with pytest.raises(InputError, match="needs one MDP"):
            lab.plan(text + 'same_for_every_seed = ["held_out_states"]')


def test_an_older_agents_keyword_keeps_its_meaning_though_gengap_now_has_that_key(lab):
    lab.write("toy.py", "def train(task, record, levels, n_step, optimizer, measure): ...")
    own = 'settings = {levels = 1, n_step = 1, optimizer = "none:such", measure = 1}\n'
    [line] = lab.plan(HEAD + own + "grid = {levels = [5]}\ntune = {n_step = [2], measure = [3]}").manifest.lines
    assert line.candidates[0].call.keywords == {"levels": 5, "n_step": 2, "optimizer": "none:such", "measure": 3}
