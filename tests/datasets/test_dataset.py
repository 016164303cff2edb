import hashlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from gengap import InputError, load_dataset, make_task
from gengap.datasets import limits


def contents(images, labels):
    return sorted((image.tobytes(), int(label)) for image, label in zip(images, labels, strict=True))


def test_mnist_small_has_the_published_first_labels_and_class_sizes():
    mnist = load_dataset("mnist-small")
    assert mnist.train_labels[:10].tolist() == [5, 0, 4, 1, 9, 2, 1, 3, 1, 4]
    assert mnist.test_labels[:10].tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    assert np.bincount(mnist.train_labels).tolist() == [500] * 10
    assert (mnist.image_shape, mnist.class_noun, mnist.classes) == ((28, 28), "digit", tuple("0123456789"))


def test_the_embedded_test_part_is_the_official_one_byte_for_byte(write):
    mnist = load_dataset("mnist-small")
    images, labels = (hashlib.sha256(write.idx_bytes(a)).hexdigest() for a in (mnist.test_images, mnist.test_labels))
    assert images == "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7"
    assert labels == "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2"


def test_the_fingerprint_that_stored_results_carry_never_changes():
    assert load_dataset("mnist-small").fingerprint == "9eeca632c86851aaa65720f7011fab25"


def test_the_fingerprint_of_a_seeded_test_part_and_of_features_never_changes():
    features = np.arange(60).reshape(20, 3) / 8 - 2
    assert load_dataset((features, np.arange(20) % 2)).fingerprint == "f64d0001eacf6ebabbb16ad29a6683b9"


def test_a_name_keeps_its_meaning_beside_a_folder_of_that_name(tmp_path, monkeypatch, sample, write):
    monkeypatch.chdir(tmp_path)
    write.idx(tmp_path / "mnist-small", sample.arrays)
    assert len(load_dataset("mnist-small").train_labels) == 5000
    assert load_dataset("./mnist-small").name == "./mnist-small"


def test_bright_pixels_stay_bright(sample):
    dataset = load_dataset(sample.arrays)
    features = dataset.features(dataset.train_images)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, sample.x.reshape(24, 25) / 255, rtol=1e-7)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x / 255,
        lambda x: (x / 255).astype(np.float16),
        lambda x: (x / 255).round(3),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(">i4"),
        lambda x: x.reshape(len(x), -1),
        lambda x: x[:, None],
        lambda x: x[..., None],
        lambda x: x.tolist(),
        np.asfortranarray,
    ],
)
def test_pixels_come_out_alike_in_every_scale_type_and_shape(sample, change):
    dataset = load_dataset((change(sample.x), sample.y, change(sample.x_test), sample.y_test))
    np.testing.assert_array_equal(dataset.train_images, sample.x, strict=True)
    assert dataset.fingerprint == sample.fingerprint


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y + 1,
        lambda y: y.astype(float),
        lambda y: y[:, None],
        lambda y: np.eye(3)[y],
        lambda y: np.array(["ant", "Bee", "cat"])[y],
        lambda y: np.array([b"class 2", b"class 9", b"class 10"])[y],
        lambda y: np.array(["-1", "02", "10"])[y],
        lambda y: pd.Series(np.array(["a", "b", "c"])[y], dtype="category"),
    ],
)
def test_labels_in_any_spelling_give_the_same_classes(sample, change):
    dataset = load_dataset((sample.x, change(sample.y), sample.x_test, change(sample.y_test)))
    np.testing.assert_array_equal(dataset.train_labels, sample.y.astype(np.int64), strict=True)
    assert dataset.fingerprint == sample.fingerprint


@pytest.mark.parametrize("low", [-3.0, 0.0])
@pytest.mark.parametrize("high", [1.0, 200.0, 1e4])
def test_features_that_are_no_pixels_are_left_as_they_are(sample, low, high):
    x, x_test = np.split(np.random.default_rng(1).uniform(low, high, (33, 7)).astype(np.float32), [24])
    dataset = load_dataset((x, sample.y, x_test, sample.y_test))
    assert not dataset.is_pixels
    np.testing.assert_array_equal(dataset.features(dataset.train_images), x)


def test_small_counts_are_no_pixels_unless_the_user_says_so(sample):
    arrays = (sample.x.astype(int) // 16, sample.y, sample.x_test.astype(int) // 16, sample.y_test)
    counts, pixels = load_dataset(arrays), load_dataset(arrays, pixels=True)
    assert counts.features(counts.train_images).max() == 15
    assert pixels.features(pixels.train_images).max() == pytest.approx(15 / 255)
    assert load_dataset(sample.arrays, pixels=False).train_images.max() == 255.0


def test_colour_images_keep_their_shape(sample):
    images = np.random.default_rng(2).integers(0, 256, (24, 4, 6, 3))
    assert load_dataset((images, sample.y)).image_shape == (4, 6, 3)
    assert load_dataset((images.reshape(24, -1), sample.y), image_shape=[4, 6, 3]).image_shape == (4, 6, 3)


def test_every_container_of_arrays_gives_the_same_dataset(sample):
    x, y, x_test, y_test = sample.arrays
    for source in (
        ((x, y), (x_test, y_test)),
        [x, y, x_test, y_test],
        {"x_train": x, "y_train": y, "x_test": x_test, "y_test": y_test},
        {"train_images": x[:15], "train_labels": y[:15], "X_val": x[15:], "Y_val": y[15:]}
        | {"test_images": x_test, "test_labels": y_test},
    ):
        assert contents(load_dataset(source).train_images, load_dataset(source).train_labels) == contents(x, y)


@pytest.mark.parametrize("with_test_part", [True, False])
def test_the_order_of_the_images_has_no_say_in_a_task(with_test_part):
    rng = np.random.default_rng(3)
    x, y = rng.integers(0, 256, (130, 3, 3), dtype=np.uint8), np.arange(130) % 10
    tasks = []
    for order in (np.arange(130), np.concatenate([rng.permutation(100), 100 + rng.permutation(30)])):
        train, test = order[:100], order[100:]
        source = (x[train], y[train], x[test], y[test]) if with_test_part else (x[order], y[order])
        tasks.append(make_task("corridor", dataset=source, images_per_class=3, corruption=0.5, seed=4))
    assert tasks[0].fingerprint == tasks[1].fingerprint
    for split in ("train", "validation", "test"):
        np.testing.assert_array_equal(tasks[0].split(split).images, tasks[1].split(split).images)


def test_one_pixel_one_label_or_one_moved_image_changes_the_fingerprint(sample):
    x, y = sample.x.copy(), sample.y.copy()
    x[3, 2, 2] ^= 1
    y[0] = (y[0] + 1) % 3
    moved = (sample.x[1:], sample.y[1:], np.r_[sample.x_test, sample.x[:1]], np.r_[sample.y_test, sample.y[:1]])
    changed = [(x, *sample.arrays[1:]), (sample.x, y, *sample.arrays[2:]), moved]
    assert len({sample.fingerprint, *(load_dataset(arrays).fingerprint for arrays in changed)}) == 4


def test_a_missing_test_part_is_stratified_and_seeded():
    x, y = np.random.default_rng(5).normal(size=(72, 4)).astype(np.float32), np.repeat([0, 1, 2], [50, 20, 2])
    dataset = load_dataset((x, y))
    assert np.bincount(dataset.test_labels).tolist() == [10, 4, 1]  # A fifth, and never none.
    both = contents(dataset.train_images, dataset.train_labels) + contents(dataset.test_images, dataset.test_labels)
    assert sorted(both) == contents(x, y)
    assert np.bincount(load_dataset((x, y), test_share=0.9).train_labels).tolist() == [5, 2, 1]
    assert load_dataset((x, y), split_seed=1).fingerprint != dataset.fingerprint


def test_no_image_is_kept_twice_and_one_with_two_labels_is_not_kept(sample):
    other_label = (sample.y[1] + 1) % 3
    x = np.r_[sample.x, sample.x[:2], sample.x_test[:1]]
    y = np.r_[sample.y, sample.y[0], other_label, sample.y_test[0]]
    dataset = load_dataset((x, y, sample.x_test, sample.y_test))
    kept = np.arange(24) != 1
    assert contents(dataset.train_images, dataset.train_labels) == contents(sample.x[kept], sample.y[kept])
    np.testing.assert_array_equal(dataset.test_images, sample.x_test)
    assert "copies of another image: 3" in " ".join(dataset.notes)


def test_classes_picks_and_orders():
    mnist = load_dataset("mnist-small")
    picked = load_dataset({"name": "mnist-small", "classes": [8, "3"]})
    assert picked.classes == ("8", "3")
    np.testing.assert_array_equal(
        picked.test_images[picked.test_labels == 0], mnist.test_images[mnist.test_labels == 8]
    )


def test_a_dataset_is_safe_from_later_changes_to_its_arrays(sample):
    x = sample.x.copy()
    dataset = load_dataset((x, *sample.arrays[1:]))
    x[:] = 0
    np.testing.assert_array_equal(dataset.train_images, sample.x)
    assert not dataset.train_images.flags.writeable


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (lambda s: "mnsit", {}, "Did you mean 'mnist'"),
        (lambda s: "no/such.csv", {}, "no file or folder"),
        (lambda s: "", {}, "must be the path"),
        (lambda s: 3, {}, "has the type int"),
        (lambda s: s.x, {}, "has the type ndarray"),
        (lambda s: {"file": "a.csv"}, {}, "needs a path"),
        (lambda s: s.arrays[:3], {}, "sequence of 3"),
        (lambda s: (s.x, s.x_test, s.y, s.y_test), {}, "shape"),
        (lambda s: (s.x, s.y[:-1]), {}, "24 images but 23 labels"),
        (lambda s: (s.x, s.y * 0), {}, "too few classes"),
        (lambda s: (s.x, np.r_[7, s.y[1:]]), {}, "too few distinct images of class '7'"),
        (lambda s: (s.x, s.y, s.x_test, s.y_test + 1), {}, "class '3': none in its train part"),
        (lambda s: (s.x, s.y / 2), {}, "label '0.5'"),
        (lambda s: (s.x, [None, None, *s.y[2:]]), {}, "Image 0 .* has the label ''"),
        (lambda s: (s.x, ["NA", "NA", *map(str, s.y[2:])]), {}, "has the label 'NA'"),
        (lambda s: ([s.x[0], s.x[1, :3]], [0, 1]), {}, "same shape"),
        (lambda s: (s.x, s.y, s.x_test[:, :4], s.y_test), {}, r"\(5, 5\), but .* \(4, 5\)"),
        (lambda s: (s.x, s.y, s.x_test / 255, s.y_test), {}, "Scale both parts alike"),
        (lambda s: (np.where(np.arange(24)[:, None, None] == 5, np.nan, s.x), s.y), {}, "NaN.* in image 5"),
        (lambda s: (s.x * 1e300, s.y), {}, "too large for float32"),
        (lambda s: (s.x.astype(str), s.y), {}, "real numbers"),
        (lambda s: (s.x[:0], s.y[:0]), {}, "at least one image"),
        (lambda s: (s.x - 100.0, s.y), {"pixels": True}, "run from -100"),
        (lambda s: s.arrays, {"test_share": 0.1}, "test part of its own"),
        (lambda s: s.arrays[:2], {"test_share": 1}, "both parts need images"),
        (lambda s: s.arrays, {"image_shape": [4, 4]}, "product is 25"),
        (lambda s: s.arrays, {"classes": [0, 5]}, "names '5'"),
        (lambda s: s.arrays, {"classes": [0, 0, 1]}, "twice"),
        (lambda s: s.arrays, {"label_colum": 0}, "Did you mean 'label_column'"),
        (lambda s: s.arrays, {"label_column": 0}, "given by its path"),
    ],
)
def test_bad_input_is_named(sample, source, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(source(sample), **options)


@pytest.mark.parametrize("shape", [(limits.MAX_IMAGES + 1, 1), (2, 2**20 + 1), (10**6, 10**4)])
def test_arrays_past_a_limit_are_refused_before_they_are_touched(shape):
    with pytest.raises(InputError, match="past the limit"):
        load_dataset((np.broadcast_to(np.uint8(0), shape), [0, 1]))


def test_loading_the_embedded_dataset_imports_nothing_heavy():
    code = "import sys, gengap; gengap.load_dataset(); print({'jax', 'pandas', 'PIL', 'pooch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
