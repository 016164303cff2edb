import numpy as np
import pytest
from tasks import toys

import gengap
from gengap.observations import SPLITS
from gengap.streams import stream


def contents(task, split):
    return {image.tobytes() for image in task.split(split).images}


def assigned(split):
    return np.repeat(np.arange(len(split.sizes)), split.sizes)


def test_mnist_splits_share_no_image_and_stay_in_the_unit_interval():
    task = gengap.make_task("corridor")
    assert [len(task.split(name)) for name in SPLITS] == [100, 4900, 10_000]
    assert len(set.union(*(contents(task, name) for name in SPLITS))) == 15_000
    for name in SPLITS:
        images = task.split(name).images
        assert (images.dtype, images.min(), images.max()) == (np.float32, 0, 1)


def test_copies_of_an_image_never_land_in_two_splits():
    x, y, x_test, y_test = toys.arrays()
    copied = (np.concatenate([x, x, x_test]), np.concatenate([y, y, y_test]), x_test, y_test)
    task = toys.task(dataset=copied)
    assert sum(len(task.split(name)) for name in SPLITS) == len(x) + len(x_test)
    assert len(set.union(*(contents(task, name) for name in SPLITS))) == len(x) + len(x_test)


@pytest.mark.parametrize(
    ("name", "sizes", "part"),
    [("train", [4] * 10, 0), ("validation", np.subtract(toys.TRAIN_SIZES, 4), 0), ("test", toys.TEST_SIZES, 1)],
)
def test_a_split_holds_its_share_of_the_right_part_sorted_by_class(name, sizes, part):
    split = toys.task().split(name)
    heads = toys.heads(split.images)[:, 0]
    np.testing.assert_array_equal(heads[:, 0], np.repeat(np.arange(10), sizes))
    np.testing.assert_array_equal(split.offsets, [0, *np.cumsum(sizes)])
    assert (heads[:, 2] == part).all()


@pytest.mark.slow
def test_the_seed_picks_the_training_images_evenly():
    assert contents(toys.task(seed=3), "train") == contents(toys.task(seed=3), "train")
    firsts = [
        toys.heads(toys.task(seed=seed, images_per_class=1).split("train").images)[0, 0, 1] for seed in range(300)
    ]
    toys.assert_shares(np.bincount(firsts), np.full(14, 1 / 14))


def test_a_larger_train_split_contains_a_smaller_one():
    assert contents(toys.task(images_per_class=3), "train") < contents(toys.task(images_per_class=9), "train")


def test_the_order_of_a_file_has_no_say_in_the_task():
    x, y, x_test, y_test = toys.arrays()
    backwards = toys.task(dataset=(x[::-1], y[::-1], x_test[::-1], y_test[::-1]), corruption=0.5)
    forwards = toys.task(corruption=0.5)
    assert backwards.fingerprint == forwards.fingerprint
    for name in SPLITS:
        np.testing.assert_array_equal(backwards.split(name).images, forwards.split(name).images)


@pytest.mark.parametrize("name", SPLITS)
def test_corruption_keeps_the_images_and_the_class_sizes(name):
    clean, corrupted = toys.task(), toys.task(corruption=1.0)
    assert contents(corrupted, name) == contents(clean, name)
    split = corrupted.split(name)
    np.testing.assert_array_equal(split.offsets, clean.split(name).offsets)
    np.testing.assert_array_equal(split.true_labels, toys.heads(split.images)[:, 0, 0])
    assert np.mean(split.true_labels == assigned(split)) < 0.3
    np.testing.assert_array_equal(clean.split(name).true_labels, assigned(clean.split(name)))


@pytest.mark.parametrize("share", [0.2, 0.5, 1.0])
def test_a_shuffled_image_has_one_chance_in_ten_of_keeping_its_label(share):
    split = gengap.make_task("corridor", corruption=share).split("test")
    assert np.mean(split.true_labels != assigned(split)) == pytest.approx(0.9 * share, abs=0.012)


def test_shared_arrays_cannot_be_written_to():
    task = toys.task()
    for array in (task.split("test").images, task.grading_rows(0, "test"), task.collect(1).states):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_streams_differ_by_seed_and_by_name():
    draws = [
        stream(seed, name).random() for seed, name in [(1, "a"), (1, "a"), (2, "a"), (1, "b"), (11, "a"), (1, "1a")]
    ]
    assert draws[0] == draws[1]
    assert len(set(draws)) == 5
