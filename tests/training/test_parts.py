"""Networks, dropout masks and the random shift, against their definitions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal

import gengap
from gengap.training.agents.histograms import histogram_range
from gengap.training.networks import MLP, ConvNet, no_dropout
from gengap.training.networks.dropout import make_dropout
from gengap.training.transforms import random_shift


def test_first_weights_are_glorot_uniform_over_the_whole_observation():
    params = MLP().init(jax.random.key(0), (2, 28, 28), 4)
    first, limit = np.vstack(params["first"]), np.sqrt(6 / (1568 + 256))
    assert 0.999 * limit < np.abs(first).max() <= limit
    assert first.std() == pytest.approx(limit / np.sqrt(3), rel=0.01)
    assert [w.shape for w in params["later"]] == [(256, 256), (4, 256)]
    assert not any(bias.any() for bias in params["biases"])


def test_layer_norm_comes_ahead_of_the_relu():
    params = {"first": [jnp.array([[1.0, 5.0]])], "later": [jnp.array([[10.0, 1.0]])], "biases": [jnp.zeros(2), 0.0]}
    params |= {"gains": [jnp.array([1.0, 3.0])], "shifts": [jnp.array([0.5, 1.0])]}
    # (1, 5) is standardized to (-1, 1), then becomes (-0.5, 4), and (0, 4) after the ReLU.
    output = MLP(1, 2, layer_norm=True).apply(params, jnp.ones((1, 1, 1)), no_dropout)
    np.testing.assert_allclose(output, [[4.0]], rtol=1e-5)


def test_convolutions_match_scipy_on_colour_images_of_odd_and_even_size():
    network, images = ConvNet(), np.random.default_rng(0).random((2, 15, 12, 3), np.float32)
    params = jax.jit(network.init, static_argnums=(1, 2))(jax.random.key(0), (1, 15, 12, 3), 4)
    expected = images[1]
    for layer in params["trunk"]:
        kernels = np.moveaxis(layer["kernel"], -1, 0)
        maps = [signal.correlate(expected, kernel, "valid")[::2, ::2, 0] for kernel in kernels]
        expected = np.maximum(np.stack(maps, axis=-1), 0)
    features = jax.jit(jax.default_matmul_precision("float32")(network.features))(params, images)
    np.testing.assert_allclose(features[1], np.moveaxis(expected, -1, 0).ravel(), atol=1e-5)


def test_dropout_keeps_the_mean_and_its_masks_are_independent():
    def two_layers(salts):
        dropout = make_dropout(salts, jnp.float32(0.1))
        return jnp.stack([dropout(jnp.ones((32, 64))) for _ in range(2)])

    salts = np.random.default_rng(0).integers(2**32, size=(500, 2), dtype=np.uint32)
    masks = np.asarray(jax.jit(jax.vmap(two_layers))(salts))  # [step, layer, sample, unit]
    np.testing.assert_allclose(np.unique(masks), [0, 1 / 0.9], rtol=1e-6)
    dropped = masks == 0
    assert dropped.mean() == pytest.approx(0.1, abs=0.001)
    for axis in range(4):  # Neighbours along any axis are dropped together as often as chance has it.
        assert (dropped & np.roll(dropped, 1, axis)).mean() == pytest.approx(0.01, abs=0.0004)
    assert dropped.sum(axis=3).var() == pytest.approx(64 * 0.1 * 0.9, rel=0.03)


def test_random_shift_moves_each_image_by_its_own_offset_of_up_to_two_pixels():
    observations = np.zeros((400, 2, 9, 11), np.float32)
    observations[:, :, 4, 5] = 1
    shifted = np.asarray(jax.jit(random_shift)(jax.random.key(0), observations))
    offsets = (np.argwhere(shifted)[:, 2:] - [4, 5]).reshape(400, 2, 2)
    assert set(map(tuple, offsets[:, 0])) == {(row, column) for row in range(-2, 3) for column in range(-2, 3)}
    assert (offsets[:, 0] == offsets[:, 1]).all(axis=1).mean() < 0.1  # One in 25, by chance.


def test_histograms_span_the_values_that_occur_and_not_those_of_sealed_walls():
    task = gengap.make_task("four-rooms-all")
    lowest = task.truth.q_star[task.holdout.seen_states | task.holdout.held_out_states].min()
    assert task.truth.q_star.min() < 5 * lowest
    for of_returns in (False, True):
        assert histogram_range(task, of_returns) == pytest.approx((1.5 * lowest, 0), abs=1e-3)
