import sys
from pathlib import Path

import numpy as np
import pytest
from tasks import toys

import gengap


@pytest.fixture
def log():
    log = toys.restricted().collect(12, max_steps=4)
    assert log.terminated.any()
    assert log.truncated.any()
    return log


def altered(log, folder, **changes):
    with np.load(log.save(folder / "log.npz")) as saved:
        arrays = dict(saved)
    arrays |= {name: change(arrays[name]) for name, change in changes.items()}
    np.savez(folder / "altered.npz", **{name: array for name, array in arrays.items() if array is not None})
    return folder / "altered.npz"


def test_a_saved_log_loads_again_in_any_observation_format(log, tmp_path):
    path = log.save(tmp_path / "new folder" / "log")
    loaded = toys.restricted(observation_dtype="uint8").load_log(str(path))
    toys.assert_same_log(loaded, log)
    np.testing.assert_array_equal(loaded.observations, np.rint(log.observations * 255))


def test_numpy_alone_can_rebuild_the_observations(tmp_path):
    log = toys.task("four-rooms").collect(1, max_steps=20)
    with np.load(log.save(tmp_path / "log.npz")) as saved:
        np.testing.assert_array_equal(saved["images"][saved["image_rows"]].reshape(20, 70), log.observations)


def test_a_file_of_the_first_format_still_loads(log):
    toys.assert_same_log(toys.restricted().load_log(Path(__file__).with_name("log-v1.npz")), log)


def test_a_log_of_another_seed_is_refused_with_both_seeds(log, tmp_path):
    with pytest.raises(gengap.InputError, match=r"another task.*seed=0.*not of this one.*seed=1"):
        toys.restricted(seed=1).load_log(log.save(tmp_path / "log.npz"))


@pytest.mark.parametrize(
    ("policy", "message"), [([2, 0, 1, 0, 0], "pair that is held out"), ([0, 0, 0, 0, 0], "in a held-out state")]
)
def test_a_log_with_something_held_out_is_refused_whatever_its_fingerprint_says(tmp_path, policy, message):
    task = toys.restricted()
    source = toys.slippery(held_out_states=[3] if "pair" in message else []).collect(30, max_steps=5, policy=policy)
    with pytest.raises(gengap.InputError, match=message):
        task.load_log(altered(source, tmp_path, fingerprint=lambda _: task.fingerprint))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gengap_log_format": lambda _: 2}, "format 2.*Upgrade"),
        ({"gengap_log_format": lambda _: None}, "not a gengap log"),
        ({"actions": lambda _: None}, "has no actions"),
        ({"actions": lambda actions: actions[1:]}, "actions is int32 of shape"),
        ({"actions": lambda actions: actions * 1.0}, "must be whole numbers"),
        ({"actions": lambda actions: actions - 3}, "actions outside 0 to 2"),
        ({"actions": lambda actions: actions.astype(object)}, "never loads a pickle"),
        ({"next_states": lambda states: np.roll(states, 1)}, "a move that the MDP does not"),
        ({"rewards": lambda rewards: rewards + 0.01}, "wrong reward"),
        ({"terminated": np.zeros_like}, "terminated flag"),
        ({"truncated": np.zeros_like}, "neither ends its episode"),
        ({"image_rows": lambda rows: rows + 4}, "not of its state"),
        ({"image_rows": lambda rows: rows ^ 1}, "nor leads to the following step"),
    ],
)
def test_an_altered_log_is_refused(log, tmp_path, changes, message):
    with pytest.raises(gengap.InputError, match=message):
        log.task.load_log(altered(log, tmp_path, **changes))


def test_a_damaged_file_gives_the_true_log_or_a_clear_error(log, tmp_path):
    whole = log.save(tmp_path / "log.npz").read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for trial in range(200):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 10 == 0 else whole)
        damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
        (tmp_path / "damaged.npz").write_bytes(damaged)
        try:
            toys.assert_same_log(log.task.load_log(tmp_path / "damaged.npz"), log)
        except gengap.InputError:
            refused += 1
    assert refused > 80


def test_what_is_not_a_log_is_named(log, tmp_path):
    with pytest.raises(gengap.InputError, match="no file at"):
        log.task.load_log(tmp_path / "missing.npz")
    with pytest.raises(gengap.InputError, match="is a dict"):
        log.task.load_log({})
    with pytest.raises(gengap.InputError, match="Cannot write"):
        log.save(tmp_path)


def test_a_missing_library_comes_with_its_install_command(log, monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(gengap.InputError, match=r"pip install 'minari\[hdf5\]"):
        log.to_minari("toy/log-v0")


def test_a_log_that_went_on_in_an_unlisted_goal_is_cut_where_it_reaches_it():
    # The first release wrote it, with three episodes of 40 steps. Action 0 moves on, and state 10 loops for free.
    path, states = Path(__file__).with_name("log-v1-unlisted-goal.npz"), np.arange(11)
    mdp = gengap.TabularMDP(np.c_[np.minimum(states + 1, 10), states], np.where(states < 10, -1.0, 0)[:, None] * [1, 1])
    log = gengap.make_task(mdp).load_log(path)
    with np.load(path) as saved:
        np.testing.assert_array_equal(log.actions, saved["actions"][saved["states"] < 10])
    assert log.next_states[log.terminated].tolist() == [10] * 3
    with pytest.raises(gengap.InputError, match="another task"):
        gengap.make_task(mdp, seed=1).load_log(path)
