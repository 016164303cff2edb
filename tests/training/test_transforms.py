"""Images whose channels hold each pixel's row and column show where a transform took every pixel from."""

import jax
import numpy as np
import pytest
from scipy import ndimage

import gengap
from gengap.training.settings.shared import TRANSFORMS as NAMES
from gengap.training.transforms import TRANSFORMS, built_in_transform

N, HEIGHT, WIDTH = 300, 20, 24
PLACES = np.indices((HEIGHT, WIDTH))
TEXTURE = np.random.default_rng(0).random((N, HEIGHT, WIDTH))
IMAGES = np.stack([*np.broadcast_to(PLACES[:, None], (2, N, HEIGHT, WIDTH)), TEXTURE], -1).astype(np.float32)
INNER = np.s_[..., 7:13, 9:15]  # These pixels never come from beyond the edge.


def transformed(name, images=IMAGES, channels_last=True):
    pairs = images.reshape(N // 2, 2, *images.shape[1:])
    return np.asarray(jax.jit(built_in_transform(name, channels_last))(jax.random.key(1), pairs)).reshape(images.shape)


def affine_parts(name):
    """Each image's best affine map, as matrices [N, 2, 2] and moves [N, 2], and the most that it leaves unexplained."""
    centre = np.array([HEIGHT - 1, WIDTH - 1]) / 2
    places = np.c_[PLACES[INNER].reshape(2, -1).T - centre, np.ones(36)]
    sources = np.moveaxis(transformed(name), 3, 1)[:, :2][INNER].reshape(N, 2, -1) - centre[:, None]
    fit = sources @ np.linalg.pinv(places).T
    return fit[..., :2], fit[..., 2], np.abs(sources - fit @ places.T).max()


@pytest.mark.parametrize("name", ["random-shift", "random-rotate", "random-scale", "warp"])
def test_every_channel_is_interpolated_as_scipy_does(name):
    result = transformed(name)
    for image, texture in zip(result, TEXTURE, strict=True):
        expected = ndimage.map_coordinates(texture, [image[..., 0], image[..., 1]], order=1, mode="nearest")
        np.testing.assert_allclose(image[..., 2], expected, atol=1e-5)


def test_rotation_is_about_the_centre_and_up_to_30_degrees():
    matrices, moves, rest = affine_parts("random-rotate")
    np.testing.assert_allclose(matrices @ matrices.mT, np.broadcast_to(np.eye(2), (N, 2, 2)), atol=1e-4)
    degrees = np.degrees(np.arctan2(matrices[:, 0, 1], matrices[:, 0, 0]))
    np.testing.assert_allclose(np.quantile(degrees, [0, 0.5, 1]), [-30, 0, 30], atol=3)
    assert max(np.abs(moves).max(), rest) < 1e-4


def test_scaling_keeps_proportions_and_is_up_to_a_quarter():
    matrices, moves, rest = affine_parts("random-scale")
    np.testing.assert_allclose(matrices, matrices[:, :1, :1] * np.eye(2), atol=1e-4)
    np.testing.assert_allclose(np.quantile(1 / matrices[:, 0, 0], [0, 1]), [0.75, 1.25], atol=0.01)
    assert max(np.abs(moves).max(), rest) < 1e-4


def test_a_warp_is_small_unbiased_and_bends_smoothly():
    matrices, moves, rest = affine_parts("warp")
    np.testing.assert_allclose(matrices.mean(axis=0), np.eye(2), atol=0.03)
    np.testing.assert_allclose(moves.mean(axis=0), 0, atol=0.2)
    assert 0.1 < rest < 1
    assert 2 < np.abs(moves).max() < 4
    assert np.linalg.det(matrices).min() > 0  # Nothing is folded over.


def test_grey_images_and_channels_first_get_the_same_warp():
    expected = transformed("warp")
    np.testing.assert_allclose(transformed("warp", IMAGES[..., 2], False), expected[..., 2], atol=1e-5)
    first = transformed("warp", np.moveaxis(IMAGES, 3, 1), False)
    np.testing.assert_allclose(np.moveaxis(first, 1, 3), expected, atol=1e-5)


def test_noise_has_its_deviation_and_keeps_pixels_in_range():
    noisy = transformed("noise", np.full((N, 200), 0.5, np.float32))
    assert (noisy.min(), noisy.max()) == (0, 1)
    np.testing.assert_allclose(np.quantile(noisy, [0.1587, 0.5, 0.8413]), [0.3, 0.5, 0.7], atol=0.005)


def test_settings_name_every_transform_and_features_cannot_be_warped():
    assert ("none", *TRANSFORMS) == NAMES
    with pytest.raises(gengap.InputError, match="needs images"):
        gengap.train(gengap.make_task("corridor", observations=np.eye(11)), transform="warp", gradient_steps=1)
