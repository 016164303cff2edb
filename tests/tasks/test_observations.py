from itertools import product

import numpy as np
import pytest
from tasks import toys

import gengap
from gengap.observations import SPLITS


def graded_states(task):
    return np.flatnonzero(task.holdout.seen_states | task.holdout.held_out_states)


def test_with_one_image_a_state_is_graded_on_its_whole_class():
    heads = toys.heads(toys.task().observations(3, "test"))[:, 0]
    assert sorted(heads.tolist()) == [[3, number, 1] for number in range(43)]


@pytest.mark.parametrize("split", SPLITS)
def test_a_cell_shows_its_row_and_then_its_column(split):
    task = toys.task("four-rooms")
    for state in np.flatnonzero(~task.mdp.terminal):
        assert (toys.heads(task.observations(state, split))[..., 0] == divmod(state, 9)).all()


def test_every_combination_is_graded_where_they_fit_the_budget():
    rows = toys.task("four-rooms").grading_rows(12, "train")
    assert sorted(map(tuple, rows.tolist())) == list(product(range(4, 8), range(12, 16)))


def test_a_sample_uses_images_evenly_in_each_state_and_overall():
    task = toys.task("four-rooms")
    split = task.split("test")
    rows = np.array([task.grading_rows(state, "test") for state in graded_states(task)])
    assert rows.shape == (47, 10_000 // 47, 2)
    for used in [*rows.transpose(0, 2, 1).reshape(94, -1), rows.ravel()]:
        counts = np.split(np.bincount(used, minlength=len(split)), split.offsets[1:-1])
        assert max(np.ptp(of_class) for of_class in counts) == 1


def test_a_sample_pairs_the_images_of_one_class_freely():
    # State 10 shows class 1 twice: 212 free draws from 41 x 41 pairs give about 200 distinct ones.
    rows = toys.task("four-rooms").grading_rows(10, "test")
    assert len(np.unique(rows, axis=0)) > 180
    assert np.mean(rows[:, 0] == rows[:, 1]) < 0.1


def test_a_sample_depends_on_the_seed_and_not_on_the_order_of_asking():
    forwards, backwards, other = (toys.task("four-rooms", seed=seed) for seed in (1, 1, 2))
    states = [0, 10, 13, 80]
    found = {state: backwards.grading_rows(state, "test") for state in reversed(states)}
    for state in states:
        np.testing.assert_array_equal(forwards.grading_rows(state, "test"), found[state])
        assert not np.array_equal(other.grading_rows(state, "test"), found[state])


def test_a_large_mdp_keeps_the_least_budget_for_each_state():
    task = toys.task("corridor:length=3000")
    assert [task.grading_rows(2718, split).shape for split in SPLITS] == [(100, 4), (32, 4), (32, 4)]
    assert (toys.heads(task.observations(2718, "test"))[..., 0] == [2, 7, 1, 8]).all()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3), (3, 5, 7)])
def test_the_image_format_stacks_images_as_channels(shape, dtype):
    flat = toys.task("four-rooms", dataset=toys.dataset(shape))
    task = toys.task("four-rooms", dataset=toys.dataset(shape), observation_format="image", observation_dtype=dtype)
    assert task.image_shape == shape
    found, plain = task.observations(12, "train"), flat.observations(12, "train")
    for observation, values in zip(found, plain, strict=True):
        channels = []
        for image in np.rint(values * 255).reshape(2, *shape):
            channels += [image[..., c] for c in range(3)] if shape == (5, 7, 3) else list(image.reshape(-1, 5, 7))
        np.testing.assert_allclose(observation, np.array(channels) / (1 if dtype == "uint8" else 255), rtol=1e-6)
    assert (found.dtype, found.shape[1:]) == (dtype, task.observation_shape)
    np.testing.assert_array_equal(task.format.flatten(found), plain, strict=True)

    env, vector = task.make_env(), task.make_vector_env(3)
    graded = {observation.tobytes() for observation in task.observations(10, "train")}
    assert {observation.tobytes() for observation in [env.reset()[0], *vector.reset()[0]]} <= graded


def test_features_that_are_not_pixels_are_left_as_they_are():
    features = np.random.default_rng(0).normal(5, 4, size=(300, 6)).astype(np.float32)
    data = gengap.load_dataset((features, np.arange(300) % 10))
    task = toys.task(dataset=data)
    assert {row.tobytes() for row in task.observations(2, "test")} <= {row.tobytes() for row in features[2::10]}
    space = task.make_env().observation_space
    assert (space.low[0], space.high[0]) == (features.min(), features.max())
    with pytest.raises(gengap.InputError, match="8-bit pixels"):
        toys.task(dataset=data, observation_dtype="uint8")
    with pytest.raises(gengap.InputError, match="no height and width"):
        toys.task(dataset=data, observation_format="image")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda task: task.observations(10, "test"), "State 10 is terminal"),
        (lambda task: task.observations(-1, "test"), "state is -1"),
        (lambda task: task.observations(0, "val"), "train, validation, test"),
        (lambda task: task.observe([[40]], "train"), "train has 40 images"),
        (lambda task: task.observe([1, 2], "train"), r"\[n, 1\]"),
        (lambda task: task.format.flatten(np.zeros((2, 5, 7))), r"\[n, 35\]"),
    ],
)
def test_asking_for_what_is_not_there_is_refused(call, message):
    with pytest.raises(gengap.InputError, match=message):
        call(toys.task())


def test_pixels_on_the_other_dtypes_scale_are_refused():
    floats, whole = (gengap.make_task("corridor", observation_dtype=dtype) for dtype in ("float32", "uint8"))
    for task, other in ((floats, whole), (whole, floats)):
        with pytest.raises(gengap.InputError, match="255"):
            task.format.flatten(other.observations(0, "train"))
    cast = whole.observations(0, "train").astype(np.float32)
    np.testing.assert_array_equal(whole.format.flatten(cast), floats.observations(0, "train"))


@pytest.mark.parametrize(("stored", "shown"), [((3, 9, 8), (3, 9, 8)), ((9, 8, 3), (3, 9, 8)), ((9, 8, 6), (6, 9, 8))])
def test_the_channels_of_an_image_are_found_first_or_last(stored, shown):
    data = np.random.default_rng(0).integers(256, size=(100, *stored), dtype=np.uint8), np.arange(100) % 10
    channels = "last" if min(stored) > 4 else None  # No picture has that many colours, so the user must say.
    assert (
        gengap.make_task("corridor", data, 2, observation_format="image", channels=channels).observation_shape == shown
    )
