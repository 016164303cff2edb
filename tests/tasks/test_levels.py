"""Tasks on a family of levels, and on one MDP's own observations."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from tasks import toys

import gengap
from gengap.observations import SPLITS, FixedObservations, describe
from gengap.tasks import pack_task, unpack_task

TRAINING = [0, 1, 3, 4, 5, 7, 8, 9, 10]


def painted(**arguments):
    return toys.mazes(dataset=toys.dataset(), images_per_class=4, **arguments)


def test_a_state_shows_its_levels_own_observation_in_every_split():
    task = toys.strips()
    assert [task.observations(9, split).tolist() for split in SPLITS] == [[[2, 2]]] * 3
    assert np.flatnonzero(task.holdout.seen_states).tolist() == TRAINING
    assert (task.level_seeds("test"), task.horizon, task.has_observation_gap) == ([4, 5], 30, False)
    assert task.overlap == 2 / 13  # The first cells, of 6 + 7.


def test_one_mdp_takes_an_array_and_states_that_look_alike_share_a_row():
    features = np.arange(22.0).reshape(11, 2) % 8
    task = gengap.make_task("corridor", observations=features)
    assert [task.observations(state, "test").tolist() for state in range(10)] == features[:10, None].tolist()
    assert task.grading_rows(1, "train") == task.grading_rows(5, "test")
    assert (task.levels.has_own("test"), task.overlap, task.has_observation_gap) == (False, None, False)
    assert (
        describe(task.summary())
        == "The agent sees an array of 2 values (its own observations), which is fixed for each state."
    )


def test_held_out_states_that_look_like_seen_ones_are_noted_on_one_mdp_too():
    mdp = gengap.TabularMDP([[3, 1, 2], [3, 3, 3], [3, 3, 3], [3, 3, 3]], -np.ones((4, 3)), terminal=[3])
    task = gengap.make_task(mdp, observations=[7, 7, 8, 0], held_out_states=[1, 2])
    assert "1 of 2 held-out states look like a seen one" in task.notes[0]


def test_the_ceiling_on_levels_follows_a_model_that_replaces_their_observations():
    blind = FixedObservations(np.ones((1, 1), np.float32), np.zeros(toys.mazes().mdp.n_states, int))
    task = toys.mazes(observations=blind)
    best = task.truth.optimal[task.levels.states("train")].mean(axis=0).max()
    assert gengap.evaluate(task, q=lambda shown: shown.repeat(4, axis=1)).ceiling() == pytest.approx(best)


def test_an_own_image_keeps_its_axes_and_its_bytes():
    images = np.random.default_rng(0).integers(256, size=(11, 5, 7, 3), dtype=np.uint8)
    task = gengap.make_task("corridor", observations=images, observation_format="image", observation_dtype="uint8")
    for shown in (task.observations(0, "test")[0], task.make_env().reset()[0], task.make_vector_env(2).reset()[0][1]):
        np.testing.assert_array_equal(shown, images[0], strict=True)
    np.testing.assert_allclose(task.format.flatten(images), images.reshape(11, -1) / 255, rtol=1e-6)


@pytest.mark.parametrize(("name", "kinds"), [("mazes:rows=3,columns=4", 4), ("key-door:rows=4,columns=5", 6)])
def test_tiles_have_a_channel_for_each_kind_but_the_wall(name, kinds):
    task = toys.mazes(name, view="map", observation_format="image")
    state = int(task.mdp.start.argmax())
    tiles = task.levels.frames[task.levels.frame_of[state]]
    assert task.observations(state, "train")[0].tolist() == [(tiles == kind).tolist() for kind in (0, *range(2, kinds))]


@pytest.mark.parametrize("split", SPLITS)
def test_each_tile_is_painted_with_one_of_the_splits_images_of_its_kind(split):
    task = painted(view="map", observation_format="image", observation_dtype="uint8")
    state = int(task.start("test").argmax())
    tiles, own = task.levels.frames[task.levels.frame_of[state]], task.split(split)
    images = {image.tobytes() for image in own.raw_images(np.arange(len(own)))}
    for [picture] in task.observations(state, split):
        blocks = {(r, c): picture[5 * r : 5 * r + 5, 7 * c : 7 * c + 7] for r in range(3) for c in range(4)}
        assert all(block[0, 0] == tiles[place] + 1 for place, block in blocks.items())
        assert len(used := {block.tobytes() for block in blocks.values()}) == 4
        assert used <= images


@pytest.mark.parametrize(("shape", "expected"), [((2, 3, 3), (3, 6, 12)), ((3, 5, 6), (3, 15, 24)), ((7,), (7, 3, 4))])
def test_colour_images_and_features_paint_channels(shape, expected):
    task = toys.mazes(dataset=toys.dataset(shape), view="map", observation_format="image")
    state = int(task.mdp.start.argmax())
    first = task.observations(state, "train")[0, 0, :: expected[1] // 3, :: expected[2] // 4]
    assert task.observation_shape == expected
    classes = task.levels.frames[task.levels.frame_of[state]] + 1
    np.testing.assert_allclose(first, classes / (255 if task.dataset.is_pixels else 1), rtol=1e-6)


def test_painted_states_with_one_layout_are_graded_on_the_same_paintings():
    def family(seed):
        return gengap.Level(toys.strip(2).mdp, tiles=np.reshape([0, 0, 1, 2 + seed, 0], (5, 1, 1)))

    task = gengap.make_task(family, toys.dataset(), levels=[0, 1], test_levels=[2], validation_levels=0)
    np.testing.assert_array_equal(task.observations(0, "test"), task.observations(11, "test"))
    assert len(np.unique(task.observations(0, "test"), axis=0)) > 8


def test_the_fingerprint_follows_the_levels_their_splits_and_their_looks():
    changes = [{}, {"seed": 1}, {"levels": 6}, {"view": "map"}, {"test_levels": 2, "validation_levels": 3}]
    tasks = [*(toys.mazes(**change) for change in changes), painted(), painted(view="map"), painted(corruption=0.5)]
    tasks += [toys.strips(), toys.strips(validation_levels=[3, 4], test_levels=[5])]
    assert len({task.fingerprint for task in tasks}) == len(tasks)
    assert toys.mazes(observation_format="image", observation_dtype="uint8").fingerprint == tasks[0].fingerprint


@pytest.mark.parametrize("make", [toys.strips, toys.mazes, painted])
def test_a_packed_task_comes_back_with_its_levels_and_their_drawings(make, tmp_path):
    task = make(held_out_actions=0.1)
    about, arrays = pack_task(task)
    np.savez(tmp_path / "task.npz", **arrays)
    again = unpack_task(json.loads(json.dumps(about)), dict(np.load(tmp_path / "task.npz")))
    assert (again.summary(), again.level_seeds("test")) == (task.summary(), task.level_seeds("test"))
    frames = []
    for each in (task, again):
        env = each.make_env("test", render_mode="rgb_array")
        env.reset(seed=0)
        frames.append(env.render())
    np.testing.assert_array_equal(*frames)


def test_mazes_all_holds_out_levels_images_states_and_actions():
    task = toys.mazes(" Mazes-All")
    counts = task.summary()["levels"]
    assert (counts["held_out_states"], counts["test"], task.observation_shape) == (
        5,
        3,
        (9 * 9 * 3,),
    )  # 5% of 5 × 18.
    assert counts["held_out_actions"] > 0
    assert (task.split("train").sizes.tolist(), task.name, task.notes) == ([1] * 4, "mazes-all", [])
    assert task.fingerprint == "f8db23354b4383106e33df49d1ee204a"
    other = toys.mazes("mazes-all:rows=3", images_per_class=10, held_out_states=[], view="map")
    assert (other.image_shape, other.holdout.held_out_states.any(), len(other.split("train"))) == (
        (3, 5, 3),
        False,
        40,
    )


def test_the_summary_does_not_grow_with_the_levels():
    few, many = (toys.mazes(levels=count, held_out_states=0.1).summary() for count in (5, 100))
    assert len(json.dumps(many)) < len(json.dumps(few)) + 30
    assert many["levels"]["held_out_states"] == 80  # A tenth of 100 levels with 8 states each.


def test_a_share_is_held_out_in_training_levels_which_stay_equally_likely():
    task = toys.mazes(held_out_states=0.2, held_out_actions=0.1)
    held = task.holdout.held_out_states | task.holdout.held_out_actions.any(axis=1)
    assert not (held & ~task.levels.states("train")).any()
    np.testing.assert_allclose(np.bincount(task.levels.level_of, task.holdout.start), [0.2] * 5 + [0] * 5)


def test_a_share_never_takes_a_levels_only_start():
    def family(seed):  # The start has no way back to it, so it could go alone; so could either middle state.
        mdp = gengap.TabularMDP([[1, 2], [3, 3], [3, 3], [3, 3]], -np.ones((4, 2)), terminal=[3])
        return gengap.Level(mdp, observations=[[seed, state] for state in range(4)])

    task = gengap.make_task(family, levels=range(9), test_levels=0, validation_levels=0, held_out_states=0.3)
    assert task.holdout.seen_states[::4].all()


def test_held_out_states_that_look_like_seen_ones_are_noted():
    def family(seed):
        mdp = gengap.TabularMDP([[2, 2], [2, 2], [2, 2]], -np.ones((3, 2)), start=[0.5, 0.5, 0], terminal=[2])
        return gengap.Level(mdp, observations=[seed, 1, 0])

    task = gengap.make_task(family, levels=[2, 3], test_levels=0, validation_levels=0, held_out_states=[1, 3])
    assert "1 of 2 held-out states look like a seen one" in " ".join(task.notes)
    assert toys.mazes("mazes", held_out_states=0.1).notes == []


@pytest.mark.parametrize("make", [toys.mazes, painted])
def test_the_default_log_has_every_allowed_pair_of_the_training_levels_once(make, tmp_path):
    task = make(held_out_states=0.1, held_out_actions=0.1)
    log = task.collect()
    np.testing.assert_array_equal(log.visits().counts, task.holdout.seen_actions)
    assert len(log.episodes()) == len(log)
    toys.assert_same_log(task.load_log(log.save(tmp_path / "log.npz")), log)


def test_the_default_log_of_random_levels_gives_each_outcome_its_share():
    mdp = gengap.TabularMDP([[[0.25, 0.75], [0, 1]], [[0, 1], [0, 1]]], -np.ones((2, 2)), terminal=[1])
    task = gengap.make_task(lambda seed: gengap.Level(mdp, [seed, 0]), levels=[1], test_levels=0, validation_levels=0)
    log = task.collect()
    assert np.bincount(2 * log.actions + log.next_states).tolist() == [5, 15, 0, 20]


def test_the_optimal_log_has_every_optimal_pair_and_episodes_are_walked_as_before():
    task = toys.strips()
    log = task.collect(policy="optimal")
    assert (log.states.tolist(), set(log.actions), log.terminated.sum()) == (TRAINING, {1}, 3)
    walked = task.collect(300, policy="optimal")
    toys.assert_shares(walked.visits().counts[[0, 3, 7], 1], [1 / 3] * 3)
    assert walked.terminated.sum() == 300


def test_a_saved_log_holds_the_observations_of_the_training_levels_and_no_others(tmp_path):
    log = toys.strips().collect()
    saved = np.load(log.save(tmp_path / "log.npz"))
    np.testing.assert_array_equal(saved["images"][saved["image_rows"][:, 0]], log.observations)
    assert saved["images"][:, 1].max() == 2


@pytest.mark.parametrize(
    ("split", "levels", "starts"),
    [("train", None, [0, 3, 7]), ("validation", None, [12]), ("test", None, [18, 25]), ("test", "train", [0, 3, 7])],
)
def test_episodes_start_in_a_level_of_the_split_and_are_cut_at_its_horizon(split, levels, starts):
    task = toys.strips()
    env, vector = task.make_env(split, levels=levels), task.make_vector_env(600, split, levels=levels)
    assert {env.reset(seed=seed)[1]["state"] for seed in range(30)} == set(starts)
    toys.assert_shares(np.bincount(vector.reset(seed=0)[1]["state"])[starts], [1 / len(starts)] * len(starts))
    assert [env.step(0)[3] for _ in range(30)] == [False] * 29 + [True]


def test_visits_to_test_levels_cannot_pass_for_training_experience():
    env = painted().make_env("train", levels="test")
    with pytest.raises(gengap.InputError, match="test images or levels"):
        env.visits()
    with pytest.raises(gengap.InputError, match=r'in a train level.*levels="train"'):
        env.reset(options={"state": int(env.task.mdp.start.argmax())})


def test_gymnasium_makes_mazes_and_a_spec_makes_its_environment_again():
    counts = {"test_levels": 2, "validation_levels": 0}
    env = gymnasium.make("gengap/Mazes-v0", levels=3, **counts).unwrapped
    check_env(env)
    assert (env.observation_space.shape, len(env.task.level_seeds("train"))) == ((13 * 13 * 3,), 3)
    for other in (
        gymnasium.make(env.task.make_env(levels="test").spec),
        gymnasium.make("gengap/Task-v0", task=env.task, levels="test"),
    ):
        assert env.task.levels.states("test")[other.reset()[1]["state"]]
        assert other.unwrapped.task.fingerprint == env.task.fingerprint


def test_a_frame_maps_the_level_that_is_played():
    env = toys.mazes(view="map").make_env("test", render_mode="ansi")
    tiles = env.reset(seed=0)[0].reshape(3, 4, 3) @ [1, 2, 3]
    assert env.render().splitlines()[1:] == ["".join("#.G@"[int(tile)] for tile in row) for row in tiles]
    env = toys.strips().make_env(render_mode="ansi")
    env.reset(options={"state": 4})
    assert env.render().splitlines()[1:] == [".@.G"]


def test_levels_of_different_sizes_give_frames_of_one_size():
    envs = toys.strips().make_vector_env(3, render_mode="rgb_array")
    envs.reset(options={"state": [0, 3, 7]})
    assert len({frame.shape for frame in envs.render()}) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gengap.make_task("corridor", levels=3, view="map"), "levels and view cannot apply to corridor"),
        (lambda: toys.task().level_seeds("test"), "one MDP"),
        (lambda: toys.task().make_env(levels="test"), "one MDP"),
        (lambda: toys.mazes(images_per_class=3), "images_per_class cannot apply.*no dataset="),
        (lambda: toys.mazes(observations=np.eye(3)), "has its own observations"),
        (lambda: painted(labels="digits"), "labels cannot apply"),
        (lambda: toys.strips(dataset=toys.dataset()), "no tiles to paint"),
        (lambda: toys.mazes(dataset=(np.eye(6)[:4], [0, 0, 1, 1], np.eye(6)[4:], [0, 1])), "4 kinds.*only 2 classes"),
        (lambda: toys.mazes("mazes:rows=20,columns=20", dataset="mnist-small"), "1,192,464 values"),
        (lambda: toys.strips(held_out_states=[19]), "state 19, of a test level.*0 to 11"),
        (lambda: toys.strips(held_out_states=[3]), "Every start of the level of seed 1"),
        (lambda: toys.strips(test_levels=0).make_env("test"), "no test levels"),
        (lambda: gengap.make_task("corridor", observations=np.eye(10)), "a row for each of the 11 states"),
        (lambda: gengap.make_task("corridor", observations="features.npy"), "must be an array"),
        (lambda: gengap.make_task("corridor", "mnist-small", observations=np.eye(11)), "dataset cannot apply"),
    ],
)
def test_what_cannot_go_together_is_named(make, message):
    with pytest.raises(gengap.InputError, match=message):
        make()
