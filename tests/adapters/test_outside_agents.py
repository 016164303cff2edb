"""Given the same first weights and the same steps, PPO, BC and BCQ learn what the libraries' own agents learn."""

import runpy
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from evaluation.planting import small_task

import gengap
from gengap.adapters import d3rlpy_policy, d3rlpy_q, sb3_q

pytestmark = pytest.mark.peers


def benchmark(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "outside_agents.py"))[name]


def load(layers, matrices):
    """Gives linear `layers` our [outputs, inputs] `matrices`. Biases start at 0 in both."""
    import torch

    linear = [each for layer in layers for each in layer.modules() if isinstance(each, torch.nn.Linear)]
    for layer, matrix in zip(linear, matrices, strict=True):
        layer.weight.data.copy_(torch.tensor(np.array(matrix)))


def matrices(params):
    return [params["first"][0].T, *params["later"]]


def test_ppo_learns_from_a_rollout_what_sb3_does():
    pytest.importorskip("stable_baselines3")
    import jax
    import torch

    from gengap.training import TrainSettings
    from gengap.training.loops.on_policy import Rollout
    from gengap.training.observation_table import ObservationIndex
    from gengap.training.trainer import Training

    moves, rewards = np.array([[1, 0, 0], [0, 2, 1], [1, 0, 3], [3, 3, 3]]), -np.arange(12.0).reshape(4, 3) / 6
    task = gengap.make_task(
        gengap.TabularMDP(moves, rewards * [[1], [1], [1], [0]], terminal=[3]), observations=np.eye(4)
    )
    # One batch holds the whole rollout, so its order is of no matter. Twenty steps of this size reach the clipping.
    sizes = {"envs": 4, "rollout_steps": 32, "batch_size": 128, "epochs": 20, "width": 16, "learning_rate": 0.01}
    training = Training(task, TrainSettings("ppo", "online", **sizes))
    state = training.progress.state
    model = benchmark("sb3_ppo")(task, lambda: task.make_env(max_episode_steps=7), training.settings)
    policy, steps = model.policy, []
    load([policy.mlp_extractor.policy_net, policy.action_net], matrices(state.params["policy"]))
    load([policy.mlp_extractor.value_net, policy.value_net], matrices(state.params["critic"]))

    def keep(known, _):
        reached = [info["state"] for info in known["infos"]]
        steps.append(
            (model._last_obs.argmax(axis=1), known["actions"], known["rewards"].copy(), reached, known["dones"])
        )
        return True

    model.learn(128, callback=keep)
    states, actions, paid, reached, over = map(np.array, zip(*steps, strict=True))
    assert 0 < (reached == 3).sum() < over.sum()  # Some episodes terminated, and some were truncated.
    assert model.logger.name_to_value["train/clip_fraction"] > 0.1

    shown, next_shown = (ObservationIndex(each, np.zeros((32, 4, 1), int)) for each in (states, reached))
    rollout = jax.device_put(Rollout(shown, actions, paid, next_shown, over))
    learned, _ = training.agent.learn(state, rollout, jax.random.key(0), training.context)
    seen = np.eye(4, dtype=np.float32)[:3]
    ours = jax.nn.log_softmax(training.agent.values(learned.params, seen[:, None]))
    np.testing.assert_allclose(ours, sb3_q(model)(seen), atol=1e-3)
    theirs = policy.predict_values(torch.tensor(seen)).detach()
    np.testing.assert_allclose(training.agent.critic(learned.params, seen[:, None]), theirs, atol=1e-3)


@pytest.mark.parametrize("agent", ["bc", "bcq"])
def test_an_offline_agent_learns_from_the_same_batches_what_d3rlpy_does(agent):
    d3rlpy = pytest.importorskip("d3rlpy")
    import jax

    from gengap.training.bits import stream_key
    from gengap.training.loops.off_policy import BLOCK_STEPS
    from gengap.training.networks import MLP

    task, outputs = small_task("corridor"), 1 if agent == "bc" else 2
    # One action is far likelier than the rest and no better, so that BCQ's filter has work to do.
    log = task.collect(episodes=10, policy=lambda batch: np.full(len(batch), 5), epsilon=0.3, max_steps=50)
    settings = {"gradient_steps": 96, "target_update_steps": 16, "width": 16, "learning_rate": 0.01, "checkpoints": 1}
    if agent == "bc":
        del settings["target_update_steps"]
    # d3rlpy penalizes log probabilities where the source penalizes logits, so both go without.
    with mock.patch("gengap.training.agents.bcq._LOGIT_PENALTY", 0.0):
        run = gengap.train(task, agent, experience=log, **settings)

    algorithm = benchmark("d3rlpy_agent")(task, log, run.settings)
    impl = algorithm.impl
    *hidden, last = matrices(MLP(width=16).init(stream_key(0, "weights"), (1, 3), 10 * outputs))
    load([impl.modules.imitator], [*hidden, last[outputs - 1 :: outputs]])
    if agent == "bcq":
        load([impl.modules.q_funcs], [*hidden, last[::2]])
        impl._beta, impl._target_update_interval = 0.0, 10**6
        algorithm.set_grad_step(1)  # It copies its target after a step, and we do before one.
    bits = jax.random.bits(jax.random.fold_in(stream_key(0, "batches"), 0), (BLOCK_STEPS, 128), "uint32")
    for step, picked in enumerate(np.array(bits).astype(int)[:96] % len(log)):
        if agent == "bcq" and step % 16 == 0:
            impl.update_target()
        actions, rewards, ends = (
            each[picked, None].astype(np.float32) for each in (log.actions, log.rewards, log.terminated)
        )
        batch = d3rlpy.dataset.TransitionMiniBatch(
            log.observations[picked],
            actions,
            rewards,
            log.next_observations[picked],
            actions,
            ends,
            np.ones_like(ends),
            [],
        )
        with benchmark("squared_error")():
            algorithm.update(batch)

    images = np.concatenate([task.observations(state, "test") for state in range(10)])
    if agent == "bc":
        theirs = impl.modules.imitator(pytest.importorskip("torch").tensor(images)).logits.detach()
        np.testing.assert_allclose(jax.nn.log_softmax(run.q(images)), theirs, atol=0.01)
    else:
        np.testing.assert_allclose(run.q(images), d3rlpy_q(algorithm)(images), atol=0.01)
        choices = run.q.choose_by(images).argmax(axis=1)
        np.testing.assert_array_equal(choices, d3rlpy_policy(algorithm)(images))
        assert (choices != run.q(images).argmax(axis=1)).any()  # The filter is at work.
