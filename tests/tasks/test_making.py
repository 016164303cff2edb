import hashlib
import json
import subprocess
import sys

import numpy as np
import pytest
from tasks import toys

import gengap
from gengap.observations import SPLITS


def test_every_argument_that_alters_the_problem_alters_the_fingerprint():
    x, y, x_test, y_test = toys.arrays()
    tasks = [
        toys.task(),
        toys.task("four-rooms"),
        toys.task("corridor-actions"),
        toys.task(seed=1),
        toys.task(images_per_class=5),
        toys.task(corruption=0.1),
        toys.task(dataset=(x[1:], y[1:], x_test, y_test)),
        toys.task(labels=[9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0]),
        toys.task("four-rooms", held_out_states=[13]),
    ]
    assert len({task.fingerprint for task in tasks}) == len(tasks)


def test_the_spelling_of_a_task_does_not_alter_its_fingerprint():
    named = toys.task("corridor-actions")
    pairs = [[state, state - 1] for state in range(9, 0, -1)]
    spellings = [
        toys.task("corridor", held_out_actions=pairs, corruption=-0.0),
        toys.task(named.mdp, held_out_actions=np.array(pairs), labels=[*range(10), 7], seed=np.int64(0), corruption=0),
        toys.task("corridor-actions", observation_format="image", observation_dtype="uint8"),
    ]
    assert {task.fingerprint for task in spellings} == {named.fingerprint}


@pytest.mark.parametrize(
    ("name", "corruption", "fingerprint", "draws"),
    [
        ("corridor", 0.0, "7aa7ae71dc96cd40cc7bf11caf5f0237", "2f4f2979ee374872"),
        ("four-rooms", 0.5, "34f0e15736031d58a3b201ada8d78b60", "08576b76316f4eed"),
    ],
)
def test_a_fingerprint_stands_for_the_same_images_and_log_in_every_release(name, corruption, fingerprint, draws):
    # Recorded from the first release. Stored results rest on these: if they move, raise METHOD_VERSION.
    task = gengap.make_task(name, corruption=corruption, seed=7)
    log = task.collect()
    state = int(log.states[0])
    arrays = [task.split(split).indices for split in SPLITS] + [task.grading_rows(state, split) for split in SPLITS]
    arrays += [log.states, log.actions, log.image_rows, log.next_image_rows]
    digest = hashlib.sha256(b"".join(array.astype("<i8").tobytes() for array in arrays)).hexdigest()[:16]
    assert (task.fingerprint, digest) == (fingerprint, draws)


def test_none_keeps_the_tasks_own_hold_out_and_an_empty_list_drops_it():
    assert toys.task("four-rooms").summary()["held_out_states"] == [13, 31, 37, 39, 41, 43, 49, 67]
    assert toys.task("four-rooms", held_out_states=[]).summary()["held_out_states"] == []


def test_a_share_is_drawn_by_the_task_seed():
    first, again, other = (
        toys.task(held_out_actions=0.2, seed=seed).summary()["held_out_actions"] for seed in (0, 0, 1)
    )
    assert first == again != other
    assert len(first) == len(other) == 20


def test_an_unsound_hold_out_needs_consent_and_stays_marked():
    with pytest.raises(gengap.InputError, match="unsound"):
        toys.slippery(held_out_actions=[(1, 0)])
    task = toys.slippery(held_out_actions=[(1, 0)], allow_unsound=True)
    assert task.summary()["sound"] is False
    assert "unsound" in repr(task)


def test_the_summary_is_plain_data_that_maps_the_task():
    summary = toys.task("four-rooms").summary()
    assert json.loads(json.dumps(summary)) == summary
    assert (summary["start"], summary["terminal"], summary["grid"]["shape"]) == ([10], [70], [9, 9])
    assert summary["grid"]["walls"][4] == [cell == "#" for cell in "##.###.##"]
    assert len(summary["seen_states"]) == 4 * 9 + 4 - 1


def test_plain_arguments_make_the_same_task_again(tmp_path):
    np.savez(tmp_path / "toy.npz", **dict(zip(["x_train", "y_train", "x_test", "y_test"], toys.arrays(), strict=True)))
    task = toys.task("maze:rows=7,columns=7,seed=3", dataset=tmp_path / "toy.npz", held_out_actions=0.1, seed=4)
    assert gengap.make_task(**json.loads(json.dumps(task.arguments))).fingerprint == task.fingerprint
    assert toys.task().arguments is None


def test_a_scarce_class_matters_only_if_the_task_shows_it():
    x, y, x_test, y_test = toys.arrays()
    kept = (y != 9) | (x[:, 0, 1] < 2)
    data = (x[kept], y[kept], x_test, y_test)
    assert toys.task("four-rooms", dataset=data).split("train").sizes.tolist() == [4] * 9 + [2]
    with pytest.raises(gengap.InputError, match="only 2 training images of class 9"):
        toys.task("corridor", dataset=data)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "coridor"}, "corridor"),
        ({"images_per_class": 7000}, r'7000, but mnist-small has only 500 training images of digit 0.*dataset="mnist"'),
        ({"images_per_class": 500}, "validation needs one. Use at most 499"),
        ({"images_per_class": 0}, "images_per_class is 0"),
        ({"corruption": 1.5}, "corruption is 1.5"),
        ({"seed": -1}, "seed is -1"),
        ({"seed": None}, "seed is None"),
        ({"allow_unsound": "no"}, "allow_unsound is 'no'"),
        ({"observation_format": "images"}, "Did you mean 'image'"),
        ({"observation_dtype": "float64"}, "float32, uint8"),
        ({"labels": [0] * 11}, "tell them apart"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.make_task(**{"task": "corridor", **arguments})


def test_gymnasium_finds_the_environments_and_nothing_heavy_is_imported():
    script = (
        "import sys, gymnasium;"
        "env = gymnasium.make('gengap:gengap/FourRooms-v0', split='train');"
        "print(env.reset()[1]['state'], {'jax', 'matplotlib', 'torch', 'minari', 'd3rlpy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "10 set()\n"


@pytest.mark.parametrize(
    ("name", "corruption", "steps", "episodes"),
    [("four-rooms", 0, 10_000, 250), ("corridor-actions", 0, 20_000, 250), ("corridor", 0.5, 20_000, 500)],
)
def test_a_task_carries_the_budget_of_table_1(name, corruption, steps, episodes):
    task = toys.task(name, corruption=corruption)
    assert (task.horizon, task.training_defaults) == (100, {"gradient_steps": steps, "online_episodes": episodes})
