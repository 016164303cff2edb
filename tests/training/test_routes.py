"""The fast route against the plain one, and both against a textbook DQN that shares no code with them."""

import jax
import numpy as np
import pytest

import gengap
from gengap.streams import stream
from gengap.training import MLP, TrainSettings
from gengap.training.routes import FastRoute, PlainRoute, choose_capacities
from gengap.training.trainer import Training, train_alone

SMALL = {"width": 24, "checkpoints": 2}
REGULARIZERS = [{}, {"l2": 0.01, "dropout": 0.2}]


def both_routes(task, **settings):
    fast, plain = (Training(task, TrainSettings(**SMALL, **settings), plain=plain) for plain in (False, True))
    assert isinstance(fast.progress.state.extra.route, FastRoute)
    assert isinstance(plain.progress.state.extra.route, PlainRoute)
    return fast, plain


def gradients(training, batches):
    """The whole network's gradient on each of `batches`, [n, B] steps of the log, with a target unlike the network."""
    agent, context, state = training.agent, training.context, training.progress.state

    @jax.jit
    @jax.default_matmul_precision("float32")  # As in the loop. A GPU would otherwise use fewer bits.
    def gradient(state, replay, context, steps):
        target = agent.refresh(state._replace(params=jax.tree.map(lambda w: -1.5 * w, state.params)), context).target
        sample = replay.sample(context, steps, np.arange(6, dtype=np.uint32))
        return agent.gradient(state._replace(target=target), sample, context)[1]

    replay = training.progress.replay
    results = [jax.tree.map(np.array, gradient(state, replay, context, steps.astype(np.uint32))) for steps in batches]
    for result in results if state.extra.blank else ():
        for position, trained in enumerate(result["first"]):
            result["first"][position] = np.zeros((784, trained.shape[1]), np.float32)
            result["first"][position][np.asarray(state.extra.blank.live)] = trained
    return results


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("corridor", {}),
        ("corridor", {"agent": "qr-dqn", "dropout": 0.3}),
        ("four-rooms", {"agent": "qr-dqn"}),
        ("four-rooms", {"dropout": 0.3, "target_update_steps": 4}),  # Too short a period for a table of targets.
        ("four-rooms-all", {"agent": "c51", "double": True, "cql": 1.0, "layer_norm": True, "depth": 3}),
        ("four-rooms", {"network": "conv"}),
    ],
)
def test_gradients_match_however_many_images_a_batch_repeats(task, settings):
    task = gengap.make_task(task)
    log, rng = task.collect(), np.random.default_rng(0)
    every_image = np.unique(log.image_rows[:, 0], return_index=True)[1]
    batches = [np.resize(every_image[:count], 128) for count in (1, 64, 65, 73, 100)]
    batches.append(rng.integers(len(log), size=128))
    fast, plain = both_routes(task, **settings)
    for ours, theirs in zip(gradients(fast, batches), gradients(plain, batches), strict=True):
        for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
            assert np.abs(b).max() > 0
            np.testing.assert_allclose(a, b, atol=2e-5 * np.abs(b).max())


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        *[(task, {"gradient_steps": 140, **more}) for task in ("corridor", "four-rooms") for more in REGULARIZERS],
        ("corridor", {"regime": "online", "online_episodes": 2, "agent": "qr-dqn", "weight_decay": 1.0}),
    ],
)
def test_short_runs_match_on_test_images(task, settings):
    """Test images light up pixels that no training image does, so this covers the weights that were set aside."""
    task = gengap.make_task(task, seed=1)
    fast, plain = map(train_alone, both_routes(task, learning_rate=3e-4, **settings))
    observations = np.concatenate([task.observations(state, "test")[:50] for state in task.collect().states[:200:40]])
    np.testing.assert_allclose(fast.q(observations), plain.q(observations), atol=2e-3)
    np.testing.assert_allclose(np.vstack(fast.q.params["first"]), np.vstack(plain.q.params["first"]), atol=1e-3)
    assert fast.curves["updates"].tolist() == plain.curves["updates"].tolist()


def test_a_run_matches_textbook_dqn_in_numpy():
    """Hand-derived backpropagation and Adam in float64, on pixels from the log, over several target copies."""
    task, steps, period, l2, rate = gengap.make_task("four-rooms", seed=2), 30, 7, 0.01, 1e-3
    log = task.collect(episodes=20, max_steps=60)
    assert log.truncated.any()
    assert log.terminated.any()
    settings = {"gradient_steps": steps, "target_update_steps": period, "l2": l2, "batch_size": 512}
    run = gengap.train(task, experience=log, **settings, **SMALL)

    # Nothing is read from the trainer: the first weights and the batches follow from the task's seed.
    def key(name):
        return jax.random.wrap_key_data(stream(2, f"training/{name}").bit_generator.random_raw(2).astype(np.uint32))

    start = jax.jit(lambda key: MLP(width=24).init(key, (2, 28, 28), 4))(key("weights"))
    bits = np.asarray(jax.random.bits(jax.random.fold_in(key("batches"), 0), (128, 512), "uint32"))

    def as_list(params):
        return [np.float64(w) for w in (np.vstack(params["first"]), *(w.T for w in params["later"]), *params["biases"])]

    def forward(w, x):
        h1 = np.maximum(x @ w[0] + w[3], 0)
        h2 = np.maximum(h1 @ w[1] + w[4], 0)
        return h1, h2, h2 @ w[2] + w[5]

    w, observations, next_observations = as_list(start), log.observations, log.next_observations
    m, v = [0 * p for p in w], [0 * p for p in w]
    for t in range(steps):
        if t % period == 0:
            target = w
        i = bits[t] % len(log)
        y = log.rewards[i] + 0.99 * ~log.terminated[i] * forward(target, next_observations[i])[2].max(axis=1)
        h1, h2, q = forward(w, observations[i])
        d3 = np.eye(4)[log.actions[i]] * 2 * (q - y[:, None]) / 512
        d2 = d3 @ w[2].T * (h2 > 0)
        d1 = d2 @ w[1].T * (h1 > 0)
        g = [observations[i].T @ d1, h1.T @ d2, h2.T @ d3, d1.sum(0), d2.sum(0), d3.sum(0)]
        g = [gi + l2 * wi for gi, wi in zip(g, w, strict=True)]
        m = [0.9 * mi + 0.1 * gi for mi, gi in zip(m, g, strict=True)]
        v = [0.999 * vi + 0.001 * gi**2 for vi, gi in zip(v, g, strict=True)]
        w = [
            wi - rate * mi / (1 - 0.9 ** (t + 1)) / (np.sqrt(vi / (1 - 0.999 ** (t + 1))) + 1e-8)
            for wi, mi, vi in zip(w, m, v, strict=True)
        ]

    for ours, theirs in zip(as_list(run.q.params), w, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=5e-5)  # A weight moves by up to 0.03.


@pytest.mark.parametrize("images", [1, 10, 70, 100, 300, 5000])
def test_the_last_capacity_fits_any_batch(images):
    capacities = choose_capacities(images, 128)
    assert capacities == () or (capacities[-1] == min(images, 128) and list(capacities) == sorted(set(capacities)))


def test_many_images_and_augmentation_take_the_plain_route():
    task = gengap.make_task("corridor", images_per_class=100)
    for settings in ({"target_update_steps": 2}, {"transform": "random-shift"}):
        assert isinstance(Training(task, TrainSettings(**SMALL, **settings)).progress.state.extra.route, PlainRoute)
