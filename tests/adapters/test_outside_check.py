"""Given the same first weights and batches, the built-in agents and Stable-Baselines3's take the same steps."""

import runpy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import gengap

pytestmark = pytest.mark.peers

STEPS, TARGET_UPDATE_STEPS = 24, 8


def outside_q(name, task, log, outputs_per_action):
    """The benchmark's outside agent, fed the random numbers that `gengap.train` draws for seed 0."""
    import jax
    import torch
    from stable_baselines3.common.buffers import ReplayBuffer

    from gengap.training.bits import stream_key
    from gengap.training.loops.off_policy import BLOCK_STEPS
    from gengap.training.networks import MLP

    params = MLP().init(stream_key(0, "weights"), (1, 28, 28), 10 * outputs_per_action)
    hidden, last = map(np.array, params["later"])
    last = last.reshape(10, outputs_per_action, -1).swapaxes(0, 1).reshape(last.shape)  # Theirs is quantile-major.
    weights = iter([np.array(params["first"][0]).T, hidden, last])
    bits = jax.random.bits(jax.random.fold_in(stream_key(0, "batches"), 0), (BLOCK_STEPS, 128), "uint32")
    batches = iter(np.array(bits).astype(int) % len(log))

    train_outside = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "outside_check.py"))["train_outside"]
    with (
        mock.patch("torch.nn.init.xavier_uniform_", lambda layer: layer.data.copy_(torch.tensor(next(weights)))),
        mock.patch.object(ReplayBuffer, "sample", lambda buffer, size, env: buffer._get_samples(next(batches), env)),
    ):
        return train_outside(name, task, log, STEPS, TARGET_UPDATE_STEPS)


@pytest.mark.parametrize(("agent", "outputs_per_action"), [("dqn", 1), ("qr-dqn", 10)])
def test_values_on_test_images_agree_after_three_target_networks(agent, outputs_per_action):
    pytest.importorskip("sb3_contrib")
    task = gengap.make_task("corridor", seed=0)
    log, images = task.collect(episodes=3), task.split("test").images[::20]
    settings = {"gradient_steps": STEPS, "target_update_steps": TARGET_UPDATE_STEPS, "checkpoints": 1}
    ours = gengap.train(task, agent=agent, experience=log, **settings).q(images)
    # Values are 2 to 3 in size. Rounding leaves 1e-5, or 3e-3 once it has tipped a ReLU over.
    np.testing.assert_allclose(outside_q(f"sb3-{agent}", task, log, outputs_per_action)(images), ours, atol=0.02)
    if agent == "dqn":  # A real change, of the loss alone, does show.
        assert np.abs(outside_q("sb3-dqn-huber", task, log, 1)(images) - ours).max() > 0.04
