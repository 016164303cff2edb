"""What each shift does to images, against arithmetic or Pillow, and what it refuses."""

import pickle
import random
from functools import cache

import numpy as np
import pytest
from PIL import Image

import gengap
from gengap import InputError
from gengap.observations import KINDS, parse_shifts

SHAPE = (12, 16)
LABELS = np.arange(60) % 10


def random_images(seed, shape=SHAPE):
    return np.random.default_rng(seed).integers(0, 256, (60, *shape), dtype=np.uint8)


def task_on(test_images, **options):
    train = random_images(0, test_images.shape[1:])
    return gengap.make_task("corridor", (train, LABELS, test_images, LABELS), images_per_class=2, **options)


@cache
def plain():
    return task_on(random_images(1))


def seen(task, shift=None):
    """Every graded test observation of the corridor, [60, *image_shape]."""
    return np.concatenate([task.observations(state, "test", shift) for state in range(10)]).reshape(
        -1, *task.image_shape
    )


def dots(row, column, side=21):
    """A white pixel on black. Faint specks along the top keep the images distinct."""
    images = np.zeros((60, side, side), np.uint8)
    images[:, row, column], images[np.arange(60), 0, np.arange(60) % 20] = 255, 1 + np.arange(60) // 20
    return images


def brightest(images):
    return {np.unravel_index(image.argmax(), image.shape) for image in images}


@pytest.mark.parametrize("kind", KINDS)
def test_strength_zero_changes_nothing_and_each_standard_one_changes_more(kind):
    task = gengap.make_task("corridor")
    rows = task.grading_rows(3, "test")[:20]
    before = task.observe(rows, "test")
    after = [task.shifted(f"{kind}:{strength}").observe(rows, "test") for strength in (0, *KINDS[kind].standard)]
    changes = [np.square(each - before).mean() for each in after]
    assert (changes[0], len(changes)) == (0, 6)
    assert (np.diff(changes) > 0)[:4].all()  # In the end, a digit that has moved off itself can differ no more.
    assert all(each.dtype == np.float32 and each.min() >= 0 and each.max() <= 1 for each in after)


def test_a_turn_is_anticlockwise_exact_at_right_angles_and_as_pillows_between():
    np.testing.assert_array_equal(seen(plain(), "rotate:180"), seen(plain())[:, ::-1, ::-1])
    square = task_on(random_images(1, (9, 9)))
    np.testing.assert_array_equal(seen(square, "rotate:90"), np.rot90(seen(square), axes=(1, 2)))
    pillows = [Image.fromarray(image).rotate(-30, Image.Resampling.BILINEAR) for image in seen(plain())]
    np.testing.assert_allclose(seen(plain(), "rotate:-30")[:, 4:8, 4:12], np.array(pillows)[:, 4:8, 4:12], atol=1e-5)


def test_moves_and_blur_are_in_the_units_that_they_state():
    task = task_on(dots(10, 14))
    assert brightest(seen(task, "translate:3")) == {(7, 14), (13, 14), (10, 11), (10, 17)}
    assert brightest(seen(task, "scale:0.5")) == {(10, 12)}
    spread = seen(task_on(dots(10, 10)), "blur:2")[0, 10]
    assert np.average((np.arange(21) - 10) ** 2, weights=spread) == pytest.approx(2**2, rel=0.01)


def test_changes_of_brightness_are_in_the_units_that_they_state():
    task, before = plain(), seen(plain())
    np.testing.assert_allclose(seen(task, "invert:1"), 1 - before, atol=1e-7)
    faded = seen(task, "contrast:0.75")
    np.testing.assert_allclose(faded.std(axis=(1, 2)), before.std(axis=(1, 2)) / 4, rtol=1e-4)
    np.testing.assert_allclose(faded.mean(axis=(1, 2)), before.mean(axis=(1, 2)), rtol=1e-4)
    added = (seen(task, "noise:0.05") - before)[(before > 0.25) & (before < 0.75)]
    assert (added.mean(), added.std()) == pytest.approx((0, 0.05), abs=0.002)
    covered = seen(task, "occlude:0.25") != before
    assert set(covered.sum(axis=(1, 2))) == {12 * 16 // 4}
    assert covered.any(axis=0).mean() > 0.9
    behind = seen(task_on(dots(10, 10)), "background:0.4")[:, 1:]
    assert (behind[:, 9, 10] == 1).all()
    assert (np.sort(behind.reshape(60, -1))[:, -2].max(), np.median(behind)) == pytest.approx((0.4, 0.2), abs=0.02)


@pytest.mark.parametrize("shift", ["blur:1", "rotate:20", "scale:0.3", "contrast:0.5"])
@pytest.mark.parametrize("axis", [1, 3])
def test_each_colour_channel_is_shifted_as_a_grey_image_is(shift, axis):
    grey = random_images(1)
    colour = seen(task_on(np.stack([grey, 0 * grey, grey], axis)), shift)
    expected = sorted(seen(plain(), shift).round(4).tolist())
    assert not colour.take(1, axis).any()
    np.testing.assert_allclose(sorted(colour.take(2, axis).round(4).tolist()), expected, atol=2e-4)


def jitter(rng, images):
    return images * rng.random(images.shape)


@pytest.mark.parametrize("shift", ["noise:0.2", "translate:2", "occlude:0.2", "background:0.5", jitter])
def test_what_is_drawn_for_an_image_depends_on_the_tasks_seed_and_not_on_the_batch(shift):
    task, rows = plain().shifted(shift), np.arange(60)[:, None]
    whole = task.observe(rows, "test")
    np.testing.assert_array_equal(whole[::-7], [task.observe(row[None], "test")[0] for row in rows[::-7]])
    np.testing.assert_array_equal(whole, pickle.loads(pickle.dumps(task)).observe(rows, "test"))
    assert not np.array_equal(whole, task_on(random_images(1), seed=1).shifted(shift).observe(rows, "test"))
    assert task.fingerprint == plain().fingerprint


@pytest.mark.parametrize("options", [{}, {"observation_format": "image", "observation_dtype": "uint8"}])
def test_environments_show_the_observations_that_are_graded(options):
    task = task_on(random_images(1), **options)
    graded = {each.tobytes() for each in task.observations(0, "test", "noise:0.3")}
    single, vector = task.make_env("test", shift="noise:0.3"), task.make_vector_env(40, "test", shift="noise:0.3")
    assert {single.reset(seed=seed)[0].tobytes() for seed in range(40)} == graded
    assert {each.tobytes() for each in vector.reset(seed=0)[0]} == graded
    assert graded.isdisjoint(each.tobytes() for each in task.observations(0, "test"))


@pytest.mark.parametrize("options", [{}, {"dataset": (random_images(0, (3, 4)), LABELS), "images_per_class": 2}])
def test_a_level_is_shifted_as_one_picture(options):
    task = gengap.make_task("mazes", levels=2, test_levels=1, validation_levels=0, view="map", **options)
    state = int(np.flatnonzero(task.holdout.seen_states)[0])
    before, after = (task.observations(state, "test", s).reshape(-1, *task.image_shape) for s in (None, "rotate:180"))
    np.testing.assert_array_equal(after, before[:, ::-1, ::-1])
    for kind in KINDS:
        assert not np.array_equal(task.observations(state, "test", f"{kind}:0.5"), before.reshape(len(before), -1))


def test_a_function_that_writes_into_its_argument_does_not_harm_the_task():
    def in_place(rng, images):
        images *= 0.5
        return images

    task = task_on(random_images(1))
    np.testing.assert_array_equal(seen(task, in_place), seen(plain()) / 2)
    np.testing.assert_array_equal(seen(task), seen(plain()))


def test_a_function_that_draws_does_not_depend_on_the_batch():
    def camera(rng, images):
        return (rng.poisson(20 * images) / 20 + rng.normal(0, 0.1, images.shape)).clip(0, 1)

    rows, noisy = plain().grading_rows(0, "test"), plain().shifted(camera)
    np.testing.assert_array_equal(noisy.observe(rows, "test")[3:], noisy.observe(rows[3:], "test"))


def test_a_shifted_task_does_not_pass_for_the_task_itself():
    shifted = plain().shifted("invert:1")
    for use in (shifted.collect, lambda: gengap.evaluate(shifted, q=lambda batch: batch[:, :10])):
        with pytest.raises(InputError, match="A shifted task only shows"):
            use()
    env = shifted.make_env()
    env.reset(seed=0), env.step(0)
    assert "learned under a shift" in str(gengap.evaluate(plain(), q=lambda batch: batch[:, :10], experience=env).notes)


@pytest.mark.parametrize("in_one_part", [True, False])
def test_a_second_dataset_gives_each_state_the_images_of_its_class(in_one_part):
    images = random_images(2)[:40]
    parts = (images, LABELS[:40]) if in_one_part else (random_images(0), LABELS, images, LABELS[:40])
    second = gengap.load_dataset(parts, classes=list(range(10))[::-1])
    for state in range(10):
        found = np.rint(plain().observations(state, "test", second) * 255).tolist()
        assert sorted(found) == sorted(images[state::10].reshape(4, -1).tolist())
    with pytest.raises(InputError, match="replaces the test images"):
        plain().observations(0, "train", second)


def test_names_have_one_spelling_and_the_suite_has_each_kind_at_five_strengths():
    assert list(parse_shifts([" Rotate: 30.0", "rotate=30", "noise .20", "blur:-0"])) == [
        "rotate:30",
        "noise:0.2",
        "blur:0",
    ]
    assert len(parse_shifts("standard")) == len(parse_shifts(["Standard", "blur:2"])) == 9 * 5


@pytest.mark.parametrize(
    ("shifts", "message"),
    [
        (["rotat:30"], "Did you mean 'rotate'.*noise, blur, rotate"),
        (["rotate"], "from -360 to 360 .*degrees.*rotate:10, rotate:20"),
        (["blur:strong"], "blur:0.5, blur:1"),
        (["noise:-1"], "from 0 to"),
        (["noise:nan"], "from 0 to"),
        (["noise:chance"], "from 0 to"),
        (["occlude:25"], "from 0 to 1 .*share of the area"),
        (["cue:0"], "the task has none"),
        ([0.3], "type float"),
        (["no/such/folder"], "no file or folder"),
        ([lambda rng, x: x, lambda rng, x: 1 - x], "Two shifts are called"),
        ({"rotate:30": jitter}, "another name"),
        ({"all": "standard"}, "just one"),
        ({"mine": lambda rng, x: x[:, 1:]}, r"'mine' returned .* \(4, 11, 16\) for images of shape \(4, 12, 16\)"),
        ({"mine": lambda rng, x: None}, "same shape"),
        ({"mine": lambda rng, x: x * np.nan}, "NaN"),
        ({"mine": lambda rng, x: x * 255}, r"stay in \[0, 1\]"),
        ({"mine": lambda rng, x: x - 0.1}, r"from -0.1 to"),
        ({"mine": lambda rng, x: (x + x[::-1]) / 2}, "mixes the images of a batch"),
        ({"mine": lambda rng, x: (x - x.mean(axis=0)).clip(0, 1)}, "mixes the images of a batch"),
        ({"mine": lambda rng, x: (x + rng.permutation(x)) / 2}, "mixes the images of a batch"),
        ({"mine": lambda rng, x: x * np.random.default_rng().random()}, "randomness of its own"),
        ({"mine": lambda x: 1 - x}, r"\(rng, images\)"),
        ({"other": (random_images(2), LABELS + 1)}, "has the classes '1', .* the task's are '0'"),
        ({"other": (random_images(2, (16, 12)), LABELS)}, r"shape \(16, 12\).* shape \(12, 16\)"),
        ({"other": (random_images(2) - 9.5, LABELS)}, "holds features"),
        ({"other": (np.r_[random_images(2)[:57], random_images(0)[57:]], LABELS)}, "has 3 of the training images"),
    ],
)
def test_a_bad_shift_is_refused_before_anything_is_graded(shifts, message):
    with pytest.raises(InputError, match=message):
        plain().parse_shifts(shifts)


@pytest.mark.parametrize(
    "observations",
    [np.eye(11), np.arange(99.0).reshape(11, 3, 3), (np.arange(11 * 27) % 11).astype(np.uint8).reshape(11, 3, 3, 3)],
    ids=["flat", "unbounded", "codes"],
)
def test_what_is_no_image_can_be_shifted_only_by_a_function(observations):
    task = gengap.make_task("corridor", observations=observations)
    with pytest.raises(InputError, match="needs images"):
        task.parse_shifts(["blur:1"])
    np.testing.assert_array_equal(
        task.observations(1, "test", lambda rng, x: x[:, ::-1].copy()).reshape(task.image_shape),
        task.observations(1, "test").reshape(task.image_shape)[::-1],
    )


def own_array(observations, **arguments):
    mdp = gengap.TabularMDP([[1, 0], [1, 1]], -np.ones((2, 2)), terminal=[1])
    return gengap.make_task(mdp, observations=observations, observation_format="image", **arguments)


@pytest.mark.parametrize("shape", [(5, 5, 5), (3, 3, 3), (4, 4, 4)])
def test_a_users_array_is_turned_in_the_plane_that_they_name_and_never_in_a_guessed_one(shape):
    images = np.random.default_rng(0).random((2, *shape), np.float32)
    for channels, plane in [("last", (0, 1)), ("first", (1, 2))]:
        turned = own_array(images, channels=channels).observations(0, "test", shift="rotate:90")[0]
        np.testing.assert_allclose(turned, np.rot90(images[0], axes=plane), atol=1e-6)
    with pytest.raises(gengap.InputError, match='Give make_task channels="last"'):
        own_array(images).shifted("rotate:90")


@pytest.mark.parametrize("seeded", ["numpy", "python", "generator"])
def test_a_shift_that_seeds_its_own_randomness_does_not_depend_on_the_batch(seeded):
    legacy, own = np.random.RandomState(), random.Random()

    def speckle(rng, images):
        legacy.seed(0), own.seed(0)
        draws = {
            "numpy": lambda: legacy.rand(images.size),
            "python": lambda: [own.random() for _ in range(images.size)],
            "generator": lambda: np.random.default_rng(0).random(images.size),
        }
        return images * np.reshape(draws[seeded](), images.shape)

    task, rows = plain().shifted(speckle), np.arange(6)[:, None]
    np.testing.assert_array_equal(task.observe(rows, "test"), [task.observe([row], "test")[0] for row in rows])


def test_a_dataset_whose_shape_leaves_the_channels_open_needs_the_users_word():
    images = np.random.default_rng(0).integers(256, size=(80, 5, 5, 5), dtype=np.uint8)
    data = (images[:40], np.arange(40) % 10, images[40:], np.arange(40) % 10)
    with pytest.raises(gengap.InputError, match='Give make_task channels="last"'):
        gengap.make_task("corridor", data, images_per_class=2).shifted("rotate:90")
    task = gengap.make_task("corridor", data, images_per_class=2, channels="last")
    before, after = (task.observations(0, "test", shift).reshape(-1, 5, 5, 5) for shift in (None, "rotate:90"))
    np.testing.assert_allclose(after, np.rot90(before, axes=(1, 2)), atol=1e-6)
