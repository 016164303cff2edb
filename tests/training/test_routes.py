"""The fast route against the plain one, and both against a textbook DQN that shares no code with them."""

import jax
import numpy as np
import optax
import pytest

import gengap
from gengap.streams import stream
from gengap.training import MLP, TrainSettings
from gengap.training.fast.distinct import choose_capacities
from gengap.training.fast.routes import FastRoute, PlainRoute
from gengap.training.trainer import Training, train_alone

SMALL = {"width": 24, "checkpoints": 2}
REGULARIZERS = [{}, {"l2": 0.01, "dropout": 0.2}]


def slow(*case):
    return pytest.param(*case, marks=pytest.mark.slow)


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
        return agent.gradient(state._replace(target=target), sample, context, state.params)[1]

    replay = training.progress.replay
    results = [jax.tree.map(np.array, gradient(state, replay, context, steps.astype(np.uint32))) for steps in batches]
    for result in results if state.extra.blank else ():
        for position, trained in enumerate(result["first"]):
            result["first"][position] = np.zeros((784, trained.shape[1]), np.float32)
            result["first"][position][np.asarray(state.extra.blank.live)] = trained
    return results


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("corridor", {}),
        slow("corridor", {"agent": "qr-dqn", "dropout": 0.3}),
        slow("four-rooms", {"agent": "qr-dqn"}),
        ("four-rooms", {"dropout": 0.3, "target_update_steps": 4}),  # Too short a period for a table of targets.
        slow("four-rooms-all", {"agent": "c51", "double": True, "cql": 1.0, "layer_norm": True, "depth": 3}),
        slow("four-rooms", {"network": "conv"}),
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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("corridor", {"gradient_steps": 40, "target_update_steps": 16, **REGULARIZERS[1]}),
        *[slow(task, {"gradient_steps": 140, **more}) for task in ("corridor", "four-rooms") for more in REGULARIZERS],
        slow("corridor", {"regime": "online", "online_episodes": 2, "agent": "qr-dqn", "weight_decay": 1.0}),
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


def falling(step):
    return 2e-3 * 0.9**step


@pytest.mark.slow
@pytest.mark.parametrize(
    "more",
    [
        {"target_update_steps": 7},
        {"polyak": 0.2, "n_step": 3, "clip_norm": 22.0, "learning_rate": falling},
        slow({"target_update_steps": 7, "optimizer": optax.sgd, "learning_rate": falling}),
    ],
    ids=lambda more: " ".join(more),
)
def test_a_run_matches_textbook_dqn_in_numpy(more):
    """Hand-derived backpropagation and Adam in float64, on pixels from the log, over several target copies."""
    task, steps, l2 = gengap.make_task("four-rooms", seed=2), 30, 0.01
    log = task.collect(episodes=20, max_steps=60)
    assert log.truncated.any()
    assert log.terminated.any()
    run = gengap.train(task, experience=log, gradient_steps=steps, l2=l2, batch_size=512, **more, **SMALL)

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
    m, v, target, measured, clipped = [0 * p for p in w], [0 * p for p in w], w, [], set()
    rewards, discounts, lasts = np.zeros(len(log)), np.ones(len(log)), np.zeros(len(log), int)
    for episode in log.episodes():
        for i in range(episode.start, episode.stop):
            for j in range(i, min(i + more.get("n_step", 1), episode.stop)):
                rewards[i] += discounts[i] * log.rewards[j]
                discounts[i], lasts[i] = discounts[i] * 0.99 * ~log.terminated[j], j

    for t in range(steps):
        if "polyak" not in more and t % 7 == 0:
            target = w
        i, rate = bits[t] % len(log), falling(t) if "learning_rate" in more else 1e-3
        y = rewards[i] + discounts[i] * forward(target, next_observations[lasts[i]])[2].max(axis=1)
        h1, h2, q = forward(w, observations[i])
        errors = np.eye(4)[log.actions[i]] * (q - y[:, None])
        d3 = 2 * errors / 512
        d2 = d3 @ w[2].T * (h2 > 0)
        d1 = d2 @ w[1].T * (h1 > 0)
        g = [observations[i].T @ d1, h1.T @ d2, h2.T @ d3, d1.sum(0), d2.sum(0), d3.sum(0)]
        norm = np.sqrt(sum((gi**2).sum() for gi in g))
        measured.append([(errors**2).sum() / 512, norm])
        clipped.add(norm > more.get("clip_norm", np.inf))
        g = [gi * min(1, more.get("clip_norm", np.inf) / norm) + l2 * wi for gi, wi in zip(g, w, strict=True)]
        m = [0.9 * mi + 0.1 * gi for mi, gi in zip(m, g, strict=True)]
        v = [0.999 * vi + 0.001 * gi**2 for vi, gi in zip(v, g, strict=True)]
        adam = [
            mi / (1 - 0.9 ** (t + 1)) / (np.sqrt(vi / (1 - 0.999 ** (t + 1))) + 1e-8)
            for mi, vi in zip(m, v, strict=True)
        ]
        w = [wi - rate * di for wi, di in zip(w, g if "optimizer" in more else adam, strict=True)]
        target = [ti + more.get("polyak", 0) * (wi - ti) for ti, wi in zip(target, w, strict=True)]

    assert clipped == {False, "clip_norm" in more}
    for ours, theirs in zip([*run.params["weights"], *run.params["biases"]], w, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=5e-5)  # A weight moves by up to 0.03.
    expected = [measured[0], np.mean(measured[::16], axis=0)]  # After 15 steps, and after 30.
    np.testing.assert_allclose(run.curves[["loss", "gradient_norm"]], expected, rtol=1e-3)


@pytest.mark.parametrize("images", [1, 10, 70, 100, 300, 5000])
def test_the_last_capacity_fits_any_batch(images):
    capacities = choose_capacities(images, 128)
    assert capacities == () or (capacities[-1] == min(images, 128) and list(capacities) == sorted(set(capacities)))


def test_many_images_and_augmentation_take_the_plain_route():
    task = gengap.make_task("corridor", images_per_class=100)
    for settings in ({"target_update_steps": 2}, {"transform": "random-shift"}):
        assert isinstance(Training(task, TrainSettings(**SMALL, **settings)).progress.state.extra.route, PlainRoute)
