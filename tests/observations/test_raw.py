"""An environment's own observations reach agents unchanged, and built-in agents encode them for themselves."""

import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import gengap
from gengap import nested
from gengap.levels import Family
from gengap.observations import as_float, caption, describe, pictures_of
from gengap.observations.encoding import Encoder
from gengap.tasks import pack_task, unpack_task

# In states 0 to 2 the action state % 2 leads on, and the other stays. State 3 is the goal.
MDP = gengap.TabularMDP([[1, 0], [1, 2], [3, 2], [3, 3]], -np.ones((4, 2)), terminal=[3])
SEEDS = {"levels": [0, 1], "test_levels": [2], "validation_levels": 0}
WORDS = ("go left", "go right now")

# Each kind gives the observation of a state in a level, and reads the right action from a batch.
KINDS = {
    "number": (lambda state, seed: 10 * seed + state + 2**40, lambda batch: batch % 2),
    "float64": (lambda state, seed: np.array([state % 2, state + seed / 7]), lambda batch: batch[:, 0].astype(int)),
    "bool": (lambda state, seed: np.array([state % 2, state > 1, seed % 2, seed > 1], bool), lambda b: 1 * b[:, 0]),
    "text": (lambda state, seed: f"{WORDS[state % 2]}\n{state} {seed}", lambda b: [int("right" in t) for t in b]),
    "tuple": (lambda state, seed: (state, (np.int8(seed), 0.5)), lambda batch: batch[0] % 2),
    "dictionary": (
        lambda state, seed: {
            "image": np.full((4, 5, 3), seed, np.uint8),
            "direction": state,
            "mission": WORDS[state % 2],
        },
        lambda batch: [WORDS.index(text) for text in batch["mission"]],
    ),
}


def family(observe):
    return lambda seed: gengap.Level(MDP, raw=[*(observe(state, seed) for state in range(3)), None])


def task_of(kind, **arguments):
    return gengap.make_task(family(KINDS[kind][0]), **SEEDS, **arguments)


@pytest.mark.parametrize("kind", KINDS)
def test_a_state_shows_exactly_what_its_level_gave_and_survives_packing(kind):
    task = task_of(kind)
    about, arrays = pack_task(task)
    again = unpack_task(json.loads(json.dumps(about)), arrays)
    assert not any(array.dtype.hasobject for array in map(np.asarray, arrays.values()))
    assert again.fingerprint == task.fingerprint
    for seed, state in np.ndindex(3, 3):
        given = KINDS[kind][0](state, seed)
        for batch in (task.observations(4 * seed + state, "test"), again.observations(4 * seed + state, "train")):
            for found, leaf in zip(nested.leaves(batch), nested.leaves(given), strict=True):
                assert isinstance(found, list if isinstance(leaf, str) else np.ndarray)
                np.testing.assert_array_equal(found, np.array([leaf]), strict=True)
            assert task.observation_space.contains(nested.item(batch, 0))
    assert task.observation_space.contains(nested.item(task.observe([[-1]], "train"), 0))
    assert pictures_of(task.observation_model, np.array([[0], [1]]), "train").shape[::4] == (2, 3)


@pytest.mark.parametrize("kind", KINDS)
def test_an_agent_that_reads_its_own_kind_of_observation_is_perfect(kind):
    task = task_of(kind)
    result = gengap.evaluate(task, policy=KINDS[kind][1], batch_size=2)
    assert (result.score("accuracy", levels="test"), result.expected_return("test")) == (1, -3)


def test_states_that_look_alike_share_a_frame_and_any_leaf_tells_tasks_apart():
    task = gengap.make_task(family(lambda state, seed: ("same", max(state, seed))), **SEEDS)
    assert task.levels.frame_of.tolist() == [0, 1, 2, -1, 1, 1, 2, -1, 2, 2, 2, -1]
    other = gengap.make_task(family(lambda state, seed: ("other", max(state, seed))), **SEEDS)
    assert task.fingerprint != other.fingerprint


def test_a_batch_can_be_written_to_without_harm_to_the_task():
    task = task_of("dictionary")
    batch = task.observations(0, "train")
    batch["image"][:], batch["mission"][0] = 9, "changed"
    assert nested.key_of(nested.item(task.observations(0, "train"), 0)) == nested.key_of(KINDS["dictionary"][0](0, 0))


def test_a_familys_own_space_is_the_tasks_and_holds_what_an_ending_shows():
    space = spaces.Discrete(30, start=5)
    own = Family("own", family(lambda state, seed: 5 + state + 3 * seed), observation_space=space)
    task = gengap.make_task(own, **SEEDS)
    assert task.observation_space is space
    assert task.observe([[4], [-1]], "train").tolist() == [9, 5]


def test_pages_name_the_leaves_and_the_mission():
    task = task_of("dictionary")
    assert "'image': 'uint8[4, 5, 3]'" in describe(task.summary())
    assert caption(task.observation_model, 1) == "observation 1, 1, go right now"


def test_raw_pictures_can_be_shifted_and_keep_their_dtype():
    pictures = family(lambda state, seed: np.uint8([[200, state], [seed, 7]]))
    shown = gengap.make_task(pictures, **SEEDS).observations(5, "test", shift="invert:1")
    np.testing.assert_array_equal(shown, np.uint8([[[55, 254], [254, 248]]]), strict=True)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: task_of("number", observation_format="image"), "observation_format cannot apply"),
        (lambda: task_of("number", observation_dtype="uint8"), "observation_dtype cannot apply"),
        (lambda: task_of("dictionary").shifted("noise:0.1"), "one array"),
        (lambda: task_of("text").shifted(lambda rng, images: images), "one array"),
        (lambda: task_of("dictionary").encode(np.zeros((2, 4))), "One observation holds a dictionary"),
        (lambda: task_of("float64").encode(np.zeros((2, 4))), r"shape \(2, 4\), but this task's are float64\[2\]"),
        (lambda: gengap.Level(MDP, raw=[0, 1, 2]), "one observation for each of the 4 states"),
        (lambda: gengap.Level(MDP, raw={"a": np.zeros(4)}), "one observation for each of the 4 states"),
        (lambda: gengap.Level(MDP, raw=[0, None, 2, None]), "NoneType"),
        (lambda: gengap.Level(MDP, raw=[0, np.nan, 2, None]), "NaN"),
        (lambda: gengap.Level(MDP, np.eye(4), raw=[0, 1, 2, 3]), "Give one"),
        (lambda: gengap.Level(MDP, raw=[np.broadcast_to(np.uint8(1), (2**15, 2**15))] * 4), "bytes"),
        (lambda: gengap.make_task(family(lambda state, seed: {str(seed): state}), **SEEDS), "differ in their"),
    ],
)
def test_what_cannot_work_is_refused(make, message):
    with pytest.raises(gengap.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        (np.array([7, -2, 7]), [[0, 1], [1, 0], [0, 1]]),
        (np.array([[1, 5, 0], [2, 5, 9]]), [[1, 0, 1, 0], [0, 1, 0, 1]]),  # The 5 never varies.
        (np.array([[[3, 4]], [[4, 4]]]), [[[[1, 0], [0, 1]]], [[[0, 1], [0, 1]]]]),
        (np.uint8([[255, 51], [0, 102]]), [[1, 0.2], [0, 0.4]]),
        (np.array([[-3.5, 200]]), [[-3.5, 200]]),
        (["go left", "go right now"], [[1, 0, 1, 0], [0, 1, 0, 1]]),
        (["#.P", "#P."], [[1, 0, 0, 1], [0, 1, 1, 0]]),
        ({"b": np.array([0.5, 2]), "a": np.array([True, False])}, [[0, 1, 0.5], [1, 0, 2]]),
        (np.arange(-(2**17), 1), np.arange(-(2**17), 1)[:, None] / 2**17),  # Too many codes for one-hot.
    ],
)
def test_each_kind_of_leaf_is_encoded_by_its_rule(known, expected):
    np.testing.assert_allclose(as_float(Encoder(known, None)(known)), expected, rtol=1e-6, atol=0)


def test_codes_become_one_hot_along_the_channels_that_the_user_names():
    grids = np.random.default_rng(0).integers(2, size=(9, 4, 5, 3)) * [1, 2, 3]
    expected = np.stack([grids[..., channel] == code for channel in range(3) for code in (0, channel + 1)], axis=-1)
    np.testing.assert_array_equal(as_float(Encoder(grids, "last")(grids)), expected)
    first = np.moveaxis(grids, -1, 1)
    np.testing.assert_array_equal(as_float(Encoder(first, "first")(first)), np.moveaxis(expected, -1, 1))


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_a_users_bytes_reach_their_agent_unscaled_and_built_in_agents_one_hot(dtype):
    codes = np.uint8([[2, 10], [1, 10], [2, 5], [0, 0]])
    task = gengap.make_task(MDP, observations=codes, observation_dtype=dtype)
    shown = np.concatenate([task.observations(state, "train") for state in range(3)])
    np.testing.assert_array_equal(shown, codes[:3].astype(dtype), strict=True)
    np.testing.assert_array_equal(task.make_env().reset(seed=0, options={"state": 2})[0], [2, 5])
    assert task.encode(shown)[:, 0].tolist() == [[0, 1, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0]]
    with pytest.raises(gengap.InputError, match="run from 0 to 1"):
        task.encode(shown / 255)


@pytest.mark.slow
def test_a_built_in_agent_learns_from_a_dictionary_and_its_saved_run_takes_one(tmp_path):
    task = task_of("dictionary")
    trained = gengap.train(
        task, agent="bc", experience=task.collect(policy="optimal"), gradient_steps=200, checkpoints=1
    )
    run = gengap.load_run(trained.save(tmp_path / "run.npz"))
    batch = nested.stack([KINDS["dictionary"][0](state, 1) for state in range(3)])
    assert run.q(batch).argmax(axis=1).tolist() == [0, 1, 0]


def test_minigrids_dictionaries_come_back_from_environments_and_logs_as_it_gave_them():
    pytest.importorskip("minigrid")
    real, path = gymnasium.make("MiniGrid-Empty-5x5-v0"), [2, 2, 1, 2, 2]
    shown = [real.reset(seed=0)[0], *(real.step(action)[0] for action in path)]
    # Only the path's action leads on.
    mdp = gengap.TabularMDP(
        np.arange(6)[:, None] + np.eye(3, dtype=int)[[*path, 0]] * (np.arange(6) < 5)[:, None],
        -np.ones((6, 3)),
        terminal=[5],
    )
    own = Family("path", lambda seed: gengap.Level(mdp, raw=shown), observation_space=real.observation_space)
    task = gengap.make_task(own, levels=[0], test_levels=0, validation_levels=0)
    env = task.make_env()
    played = [env.reset(seed=0)[0], *(env.step(action)[0] for action in path)]
    assert all(map(real.observation_space.contains, played))
    for batch in (nested.stack(played[:5]), task.collect(1, policy="optimal").observations):
        np.testing.assert_array_equal(batch["image"], np.array([each["image"] for each in shown[:5]]), strict=True)
        assert batch["direction"].tolist() == [0, 0, 0, 1, 1]
        assert batch["mission"] == ["get to the green goal square"] * 5


@pytest.mark.peers
def test_a_pytorch_module_gets_a_tensor_for_each_array():
    import torch

    class Reader(torch.nn.Module):
        def forward(self, batch):
            assert (batch["image"].dtype, batch["mission"][0][:2]) == (torch.uint8, "go")
            return torch.eye(2)[batch["direction"] % 2]

    assert gengap.evaluate(task_of("dictionary"), q=Reader()).score("accuracy", levels="test") == 1
