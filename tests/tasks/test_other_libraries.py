import numpy as np
import pytest
from tasks import toys

import gengap
from gengap import nested

pytestmark = pytest.mark.peers


@pytest.fixture
def minari(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return pytest.importorskip("minari")


def mixed_log(task):
    log = task.collect(12, max_steps=3)
    assert log.terminated.any()
    assert log.truncated.any()
    return log


@pytest.mark.parametrize("max_steps", [1, 3])
@pytest.mark.parametrize("options", [{}, {"observation_format": "image", "observation_dtype": "uint8"}])
def test_d3rlpy_has_one_transition_for_each_step(max_steps, options):
    d3rlpy = pytest.importorskip("d3rlpy")
    log = toys.restricted(**options).collect(12, max_steps=max_steps)
    dataset = log.to_d3rlpy()
    assert dataset.transition_count == len(log)
    assert (dataset.dataset_info.action_size, dataset.dataset_info.action_space) == (3, d3rlpy.ActionSpace.DISCRETE)
    found = [dataset.transition_picker(*dataset.buffer[step]) for step in range(len(log))]
    np.testing.assert_array_equal([step.observation for step in found], log.observations, strict=True)
    np.testing.assert_array_equal([step.next_observation for step in found], log.next_observations)
    np.testing.assert_array_equal([step.action[0] for step in found], log.actions)
    np.testing.assert_allclose([step.reward[0] for step in found], log.rewards, rtol=1e-6)
    np.testing.assert_array_equal([step.terminal for step in found], log.terminated)


def test_d3rlpy_counts_the_actions_that_a_log_never_takes():
    pytest.importorskip("d3rlpy")
    assert toys.task().collect(1, max_steps=3, policy="optimal").to_d3rlpy().dataset_info.action_size == 10


@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
def test_minari_holds_every_step_in_place(minari, data_format):
    log = mixed_log(toys.restricted())
    log.to_minari("toy/log-v0", author="A. Tester", data_format=data_format)
    dataset = minari.load_dataset("toy/log-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (12, len(log))
    assert dataset.storage.metadata["author"] == {"A. Tester"}
    for name, take in {
        "observations": lambda episode: episode.observations[:-1],
        "next_observations": lambda episode: episode.observations[1:],
        "actions": lambda episode: episode.actions,
        "rewards": lambda episode: episode.rewards,
        "terminated": lambda episode: episode.terminations,
        "truncated": lambda episode: episode.truncations,
        "states": lambda episode: episode.infos["state"][:-1],
    }.items():
        np.testing.assert_array_equal(np.concatenate([take(episode) for episode in dataset]), getattr(log, name))


@pytest.mark.parametrize("options", [{}, {"observation_format": "image", "observation_dtype": "uint8"}])
@pytest.mark.parametrize("data_format", ["hdf5", "arrow", "parquet"])
def test_a_log_comes_back_from_minari_unchanged(minari, options, data_format):
    # 32 channels of 32 x 40 pixels is a shape that Minari would otherwise take for an image, and compress.
    images = np.random.default_rng(0).integers(256, size=(100, 32, 32, 40), dtype=np.uint8)
    task = toys.restricted(dataset=(images, np.arange(100) % 4), corruption=0.5, channels="first", **options)
    log = mixed_log(task)
    log.to_minari("toy/log-v0", data_format=data_format)
    toys.assert_same_log(task.load_log(minari.load_dataset("toy/log-v0")), log)


@pytest.mark.parametrize(
    "make", [toys.mazes, lambda: toys.mazes("mazes-all"), lambda: gengap.make_task("corridor", cue=0.9, distractors=1)]
)
def test_levels_paintings_and_cues_come_back_from_minari_with_their_environment(minari, make):
    task = make()
    log = task.collect(3, max_steps=8)
    dataset = log.to_minari("toy/log-v0")
    toys.assert_same_log(task.load_log(dataset), log)
    assert dataset.recover_environment().unwrapped.task.fingerprint == task.fingerprint


def test_d3rlpy_keeps_each_pair_of_a_log_of_levels():
    pytest.importorskip("d3rlpy")
    log = toys.strips().collect()
    dataset = log.to_d3rlpy()
    steps = [dataset.transition_picker(*dataset.buffer[index]) for index in range(dataset.transition_count)]
    assert [step.terminal for step in steps] == log.terminated.tolist()
    np.testing.assert_array_equal([step.next_observation for step in steps], log.next_observations)


def test_plain_ppo_trains_where_actions_are_held_out_if_its_picks_are_replaced():
    env = toys.restricted().make_env(restrict="replace")
    pytest.importorskip("stable_baselines3").PPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(128)
    assert env.visits().replaced > 0
    assert env.visits().counts[env.task.holdout.seen_actions].sum() == 128


@pytest.mark.parametrize("data_format", ["arrow", "parquet"])
def test_an_episode_comes_back_whole_from_arrow_or_is_refused(minari, data_format):
    task = toys.task()
    longest, too_long = (task.collect(1, max_steps=steps, policy=[5] * 11) for steps in (32_767, 32_768))
    toys.assert_same_log(task.load_log(longest.to_minari("toy/log-v0", data_format=data_format)), longest)
    with pytest.raises(gengap.InputError, match=r"32,768 steps.*hdf5"):
        too_long.to_minari("toy/log-v1", data_format=data_format)


def test_minari_recovers_the_environment_and_another_seed_refuses_the_log(minari):
    log = gengap.make_task("four-rooms", seed=3).collect(2, max_steps=10)
    log.to_minari("toy/log-v0")
    dataset = minari.load_dataset("toy/log-v0")
    toys.assert_same_log(dataset.recover_environment().unwrapped.task.load_log(dataset), log)
    with pytest.raises(gengap.InputError, match="another task"):
        gengap.make_task("four-rooms", seed=4).load_log(dataset)
    with pytest.raises(gengap.InputError, match="observation_format"):
        gengap.make_task("four-rooms", seed=3, observation_dtype="uint8").load_log(dataset)
    with pytest.raises(gengap.InputError, match="exists already"):
        log.to_minari("toy/log-v0")
    with pytest.raises(gengap.InputError, match="not a Minari id"):
        log.to_minari("my log")


def record(minari, env, actions, record_infos=True):
    env = minari.DataCollector(env, record_infos=record_infos)
    observations = [env.reset(seed=0)[0]] + [env.step(action)[0] for action in actions]
    return env.create_dataset("toy/recorded-v0"), np.array(observations)


@pytest.mark.filterwarnings("ignore:.*is set to None")
def test_a_dataset_that_minari_recorded_loads_as_a_log(minari):
    task = gengap.make_task("corridor")
    dataset, observations = record(minari, task.make_env(), [5, *range(10)])
    log = task.load_log(dataset)
    assert log.states.tolist() == [0, *range(10)]
    np.testing.assert_array_equal(log.next_observations, observations[1:])


@pytest.mark.filterwarnings("ignore:.*is set to None")
@pytest.mark.parametrize(
    ("options", "record_infos", "message"),
    [
        ({"restrict": False}, True, r"Step 1 .*\(state 1, action 0\) takes a pair that is held out"),
        ({"split": "test"}, True, "not among this task's training images"),
        ({"restrict": False}, False, "record_infos=True"),
    ],
)
def test_a_recording_that_is_not_training_experience_is_refused(minari, options, record_infos, message):
    task = gengap.make_task("corridor-actions")
    dataset, _ = record(minari, task.make_env(**options), [0, 0, 1], record_infos)
    with pytest.raises(gengap.InputError, match=message):
        task.load_log(dataset)


@pytest.mark.parametrize("options", [{}, {"observation_format": "image", "observation_dtype": "uint8"}])
def test_stable_baselines3_finds_the_masks_and_leaves_the_observations_as_they_are(options):
    contrib = pytest.importorskip("sb3_contrib")
    task = gengap.make_task("four-rooms-all", **options)
    env = task.make_env()
    model = contrib.MaskablePPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0, device="cpu").learn(128)
    assert model.observation_space.shape == task.observation_shape
    assert env.visits().counts[task.holdout.seen_actions].sum() == 128


@pytest.mark.parametrize("kind", toys.RAW)
def test_raw_observations_come_back_from_minari(minari, kind):
    task = toys.raw_strips(kind)
    log = task.collect(3, policy="optimal")
    log.to_minari("toy/log-v0")
    dataset = minari.load_dataset("toy/log-v0")
    toys.assert_same_log(task.load_log(dataset), log)
    seed = int(task.levels.seeds[task.levels.level_of[log.states[0]]])
    np.testing.assert_equal(nested.item(dataset[0].observations, 1), toys.RAW[kind](1, seed))


@pytest.mark.filterwarnings("ignore:.*is set to None", "ignore:env_spec is None")
def test_a_recording_with_rewards_that_depend_on_time_loads_with_the_markov_ones(minari):
    task = gengap.make_task(toys.timed, levels=[0], validation_levels=[1], test_levels=[2])
    env = task.make_env()
    env.spec = None  # A function cannot be stored.
    dataset, _ = record(minari, env, [0, 1, 1])
    assert dataset[0].rewards[-1] == pytest.approx(1 - 0.9 * 3 / 10)
    assert task.load_log(dataset).rewards.tolist() == [0, 0, 1]
