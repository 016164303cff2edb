"""Saved runs: round trips, the stored sample of each format, and files that are not runs."""

import json
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import gengap

SAMPLES = Path(__file__).parent / "samples"
SMALL = {"width": 4, "gradient_steps": 20, "checkpoints": 2, "batch_size": 8}


@pytest.fixture(scope="module")
def own_task():
    """Nothing about it can be rebuilt from a name."""
    rng = np.random.default_rng(0)
    data = (rng.normal(size=(60, 5)), np.array(["cat", "dog", "eel"] * 20))
    return gengap.make_task(
        "random:states=7,actions=3,branching=2", data, 2, corruption=0.5, seed=4, held_out_actions=0.1
    )


def assert_same(loaded, run):
    assert (loaded.fingerprint, loaded.seed, loaded.made_with) == (run.fingerprint, run.seed, run.made_with)
    assert loaded.task.summary() == run.task.summary()
    pd.testing.assert_frame_equal(loaded.curves, run.curves)
    observations = run.task.observations(int(np.flatnonzero(run.task.holdout.seen_states)[0]), "test")
    np.testing.assert_array_equal(loaded.q(observations), run.q(observations))


def test_a_run_on_a_built_in_task_comes_back_whole(tmp_path):
    run = gengap.train(gengap.make_task("four-rooms-all", seed=3), "qr-dqn", quantiles=3, seed=9, **SMALL)
    loaded = gengap.load_run(run.save(tmp_path / "new folder" / "run"))
    assert_same(loaded, run)
    assert loaded.settings == run.settings
    assert loaded.evaluation.measures() == run.evaluation.measures()


@pytest.mark.slow
def test_a_diverged_run_on_a_users_own_task_comes_back_whole(own_task, tmp_path):
    run = gengap.train(own_task, learning_rate=1e4, **SMALL)
    loaded = gengap.load_run(run.save(tmp_path / "run.npz"))
    assert_same(loaded, run)
    assert loaded.diverged
    assert loaded.task.dataset.classes == ("cat", "dog", "eel")


@pytest.mark.slow
def test_a_users_loss_is_asked_for_and_never_imported(own_task, tmp_path):
    def loss(outputs, batch):
        return jnp.mean(outputs**2)

    run = gengap.train(own_task, loss=loss, **SMALL)
    bare = gengap.load_run(run.save(tmp_path / "run.npz"))
    assert bare.evaluation.measures() == run.evaluation.measures()
    with pytest.raises(gengap.InputError, match="Pass the same one again"):
        _ = bare.q
    assert_same(gengap.load_run(tmp_path / "run.npz", loss=loss), run)


def test_format_1_still_opens():
    expected = json.loads((SAMPLES / "run-format-1.json").read_text())
    run = gengap.load_run(SAMPLES / "run-format-1.npz")
    assert (run.fingerprint, run.settings.agent, run.method_version) == (expected["fingerprint"], "qr-dqn", 1)
    np.testing.assert_allclose(run.q(run.task.observations(0, "train")), expected["q"], atol=1e-5)
    assert run.evaluation.score("q_mse", observations="test") == pytest.approx(expected["q_mse_seen_test"])
    assert run.curves["q_mse_seen_test"].iloc[-1] == expected["q_mse_seen_test"]


def test_other_files_are_refused_with_the_reason(tmp_path):
    whole, arrays = (SAMPLES / "run-format-1.npz").read_bytes(), dict(np.load(SAMPLES / "run-format-1.npz"))
    header = json.loads(str(arrays["gengap_run"]))
    (tmp_path / "cut.npz").write_bytes(whole[: len(whole) // 2])
    np.savez(tmp_path / "other.npz", x=[1])
    np.savez(tmp_path / "pickled.npz", gengap_run=np.array([{}]))
    np.savez(tmp_path / "newer.npz", **arrays | {"gengap_run": json.dumps(header | {"format": 3})})
    np.savez(tmp_path / "altered.npz", **arrays | {"task/rewards": arrays["task/rewards"] * 2})
    np.savez(tmp_path / "lacking.npz", **{key: array for key, array in arrays.items() if key != "task/start"})
    reasons = {
        "missing": "no file",
        "cut": "not a whole .npz",
        "other": "not a gengap run",
        "pickled": "never loads a pickle",
        "newer": "Upgrade",
        "altered": "does not hold the task",
        "lacking": "not a whole run",
    }
    for name, reason in reasons.items():
        with pytest.raises(gengap.InputError, match=reason):
            gengap.load_run(tmp_path / f"{name}.npz")
