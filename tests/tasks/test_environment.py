import copy
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from tasks import toys

import gengap
from gengap.observations import SPLITS


def rollout(env, steps, seed=0):
    """Random allowed steps as (state, action, reward, next state, observation, terminated, truncated)."""
    env.action_space.seed(seed)
    _, info = env.reset(seed=seed)
    for _ in range(steps):
        state, action = info["state"], int(env.action_space.sample(info["action_mask"]))
        observation, reward, terminated, truncated, info = env.step(action)
        yield state, action, reward, info["state"], observation, terminated, truncated
        if terminated or truncated:
            _, info = env.reset()


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make("gengap/Corridor-v0").unwrapped,
        lambda: gymnasium.make("gengap/FourRooms-v0", split="test", render_mode="rgb_array").unwrapped,
        lambda: gymnasium.make("gengap/FourRooms-v0", observation_format="image", observation_dtype="uint8").unwrapped,
        lambda: gymnasium.make("gengap/Corridor-v0", observation_format="image", render_mode="ansi").unwrapped,
        lambda: gymnasium.make("gengap/Task-v0", task="corridor-actions", restrict=False).unwrapped,
        lambda: toys.slippery().make_env("validation"),
        lambda: toys.task(dataset=(np.random.default_rng(0).normal(size=(200, 6)), np.arange(200) % 10)).make_env(),
    ],
)
def test_gymnasiums_checker_passes_with_no_warning(make):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(make())


def test_gymnasium_make_passes_the_tasks_arguments_on():
    env = gymnasium.make("gengap/FourRooms-v0", split="validation", seed=3, images_per_class=7)
    assert env.unwrapped.task.fingerprint == gengap.make_task("four-rooms", seed=3, images_per_class=7).fingerprint
    assert env.unwrapped.split == "validation"


def test_steps_follow_the_mdp_and_are_counted():
    env = toys.slippery().make_env()
    moves = np.zeros((5, 3, 5), dtype=int)
    for state, action, reward, following, observation, terminated, _ in rollout(env, 12_000):
        moves[state, action, following] += 1
        assert (reward, terminated) == (toys.REWARDS[state, action], following == 4)
        assert round(observation[0] * 255) == (0 if terminated else following + 1)
    for pair in np.ndindex(3, 3):
        toys.assert_shares(moves[pair], toys.TRANSITIONS[pair])
    np.testing.assert_array_equal(env.visits().counts, moves.sum(axis=2))
    assert env.visits().fingerprint == env.task.fingerprint


@pytest.mark.parametrize("split", SPLITS)
def test_any_reset_seed_shows_all_of_the_splits_images_and_no_others(split):
    task = toys.task()
    env = task.make_env(split, max_episode_steps=None)
    for seed in (0, 1):
        env.reset(seed=seed)
        shown = {env.step(5)[0].tobytes() for _ in range(600)}
        assert shown == {observation.tobytes() for observation in task.observations(0, split)}


def test_a_reset_seed_repeats_its_episodes():
    env = toys.slippery().make_env()
    first, again, other = ([step[4].tobytes() for step in rollout(env, 40, seed)] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: toys.task().make_env(), 100),
        (lambda: toys.task().make_env(max_episode_steps=7), 7),
        (lambda: toys.task().make_env(max_episode_steps=7).spec.make(), 7),
        (lambda: gymnasium.make("gengap/Corridor-v0"), 100),
        (lambda: gymnasium.make("gengap/Corridor-v0", max_episode_steps=150), 150),
    ],
)
def test_the_time_limit_truncates_and_does_not_terminate(make, limit):
    env = make()
    for _ in range(2):
        env.reset()
        assert [env.step(5)[2:4] for _ in range(limit)] == [(False, False)] * (limit - 1) + [(False, True)]


def test_the_train_environment_keeps_to_what_is_allowed():
    env = toys.restricted().make_env()
    toys.assert_shares(
        np.bincount([env.reset(seed=n)[1]["state"] for n in range(400)], minlength=4), [0.75, 0, 0.25, 0]
    )
    masks = {0: [True, True, True], 1: [True, False, True], 2: [True, False, True], 4: [True, True, True]}
    reasons = {1: "could enter a held-out state", 2: "is held out"}
    for _, _, _, state, *_ in rollout(env, 100):
        assert env.action_masks().tolist() == masks[state]
        if state in reasons:
            with pytest.raises(gengap.InputError, match=rf"state {state} {reasons[state]}.*\[0, 2\].*restrict=False"):
                env.step(1)
    assert (env.visits().counts > 0).tolist() == [masks[0], masks[1], masks[2], [False] * 3, [False] * 3]


@pytest.mark.parametrize("options", [{"restrict": False}, {"split": "validation"}, {"split": "test"}])
def test_the_whole_mdp_is_open_off_the_train_split_or_on_request(options):
    steps = list(rollout(toys.restricted().make_env(**options), 600))
    assert {step[:2] for step in steps} == set(np.ndindex(4, 3))


def test_visits_on_test_images_cannot_pass_for_training_experience():
    with pytest.raises(gengap.InputError, match="shows test images"):
        toys.task().make_env("test").visits()


def test_writing_to_what_a_step_returns_alters_nothing():
    env = toys.task(images_per_class=1).make_env()
    observation, info = env.reset()
    expected = observation.copy()
    for array in (observation, info["action_mask"], env.action_masks(), env.visits().counts):
        array[:] = 7 * (array.dtype != bool)
    observation, *_, info = env.step(5)
    np.testing.assert_array_equal(observation, expected)
    assert (info["action_mask"] == 1).all()
    assert env.visits().counts.sum() == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_like_the_original(clone):
    env = toys.task("four-rooms").make_env()
    env.reset(seed=0)
    twin = clone(env)
    for action in (1, 3, 0, 0, 2):
        np.testing.assert_array_equal(twin.step(action)[0], env.step(action)[0])
    assert twin.visits().counts.sum() == 5


@pytest.mark.parametrize("action", [-1, 10, 1.0, "up", None, np.array([1, 2])])
def test_what_is_not_an_action_is_refused(action):
    env = toys.task().make_env()
    env.reset()
    with pytest.raises(gengap.InputError, match="whole number from 0 to 9"):
        env.step(action)


def test_a_step_outside_an_episode_asks_for_a_reset():
    env = toys.task().make_env()
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    env.reset()
    assert [env.step(np.array(action))[2] for action in range(10)] == [False] * 9 + [True]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a task"),
        ({"task": "corridor", "splits": "test"}, "Did you mean 'split'"),
        ({"task": "corridor", "restrict": "no"}, "restrict is 'no'"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(gengap.InputError, match=message):
        gymnasium.make("gengap/Task-v0", **arguments)


def test_a_seed_beside_a_made_task_is_refused_and_not_ignored():
    with pytest.raises(gengap.InputError, match="already made, so seed"):
        gymnasium.make("gengap/Task-v0", task=toys.task(), seed=3)


def test_the_text_frame_maps_the_hidden_state():
    env = toys.task("four-rooms").make_env(render_mode="ansi")
    env.reset()
    env.step(3)
    lines = env.render().splitlines()
    assert lines[:3] == ["State 11 shows 1 2", "#########", "#.@.?...#"]
    assert lines[8] == "#...?..G#"


def test_the_picture_shows_the_current_observation_at_a_steady_size():
    env = gengap.make_task("corridor").make_env(render_mode="rgb_array")
    env.reset(seed=0)
    for action in range(10):
        observation, frame = env.step(action)[0], env.render()
        assert (frame.shape, frame.dtype) == ((240, 476, 3), np.uint8)
        np.testing.assert_array_equal(frame[8:232:8, 8:232:8, 0].ravel(), np.rint(observation * 255))


def test_the_record_has_the_images_acted_on_and_the_latest_steps():
    task = toys.task("four-rooms")
    env = task.make_env()
    first = env.reset(seed=0)[0].reshape(2, 35)
    env.step(1)
    assert {image.tobytes() for image in task.split("train").images[env.visits().shown]} == set(map(bytes, first))
    steps = [list(step[:2]) for step in rollout(env, 1500)]
    assert env.visits().latest.tolist() == steps[-256:]
    assert env.visits().counts.sum() == 1501


def test_the_record_of_another_split_says_so_and_does_not_raise():
    record = toys.task(observation_dtype="uint8").make_env("test").record()
    assert (record.split, record.dtype, record.latest.shape, record.shown.any()) == ("test", "uint8", (0, 2), False)


@pytest.mark.parametrize("options", [{"split": "test"}, {"restrict": False}])
def test_a_reset_starts_in_the_state_that_is_asked_for_once(options):
    env = gymnasium.make("gengap/FourRooms-v0", dataset=toys.dataset(), **options)
    observation, info = env.reset(options={"state": np.int64(31), "minari_autoseed": False})
    assert (info["state"], toys.heads([observation])[0, :, 0].tolist()) == (31, [3, 4])
    assert env.step(3)[-1]["state"] == 32
    assert env.reset()[1]["state"] == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": 31}, "State 31 is held out.*restrict=False"),
        ({"state": 0}, "State 0 cannot be reached"),
        ({"state": 70}, "State 70 is terminal"),
        ({"state": 81}, "state is 81.*0 to 80"),
        ({"state": -1}, "state is -1"),
        ({"state": 11.5}, "state is 11.5"),
        ({"state": (1, 2)}, "one state's number"),
        ({"states": 11}, "Did you mean 'state'"),
        (11, "must be a dict"),
    ],
)
def test_an_impossible_reset_is_refused_and_nothing_moves(options, message):
    env = toys.task("four-rooms").make_env()
    env.reset(options={"state": 12})
    with pytest.raises(gengap.InputError, match=message):
        env.reset(options=options)
    assert env.step(1)[-1]["state"] == 21
