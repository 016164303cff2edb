"""Models written as a contributor would write them, taken through environments, logs, grading and saving."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

import gengap
from gengap.observations import SPLITS, ObservationModel, describe
from gengap.streams import stream
from gengap.tasks import pack_task, unpack_task

STATES = np.arange(11)[:, None]


@dataclass
class NoisyOneHot(ObservationModel):
    """A state's one-hot code, with noise. Training has `copies` of each, and the other splits have five."""

    copies: int = 3

    def frames(self, split):
        codes = np.eye(11).repeat(self.copies if split == "train" else 5, axis=0)
        return codes + 0.3 * stream(self.seed, split).random(codes.shape)

    def ranges(self, split):
        copies = self.copies if split == "train" else 5
        return STATES * copies, copies


@dataclass
class PaintedStrip(ObservationModel):
    """A row is a state, then one of four shades for the floor and one for the agent."""

    tiles: np.ndarray

    def frames(self, split):
        return np.uint8([10, 20, 30, 40, 210, 220, 230, 240]) + np.uint8(SPLITS.index(split))

    def ranges(self, split):
        return STATES * [1, 0, 0] + [0, 11, 15], [1, 4, 4]

    def extra_tables(self, split):
        return {"tiles": self.tiles}

    @staticmethod
    def render(tables, rows, xp=np):
        shades = tables["frames"][rows[:, 1:] - 11].astype(xp.float32) / 255
        return xp.take_along_axis(shades, tables["tiles"][rows[:, 0]], axis=1)[:, None, None]


class MostlyTruthful(ObservationModel):
    """The state's code, and then a cue that repeats it four times in five."""

    def frames(self, split):
        return np.eye(11)

    def ranges(self, split):
        return STATES * [1, 0], [1, 11]

    @staticmethod
    def draw(tables, states, draws, xp=np):
        return xp.stack([states, xp.where(draws[:, 1] < 0.8, states, 10)], axis=1)


MODELS = [NoisyOneHot(), PaintedStrip(np.eye(11, dtype=int)), MostlyTruthful()]


def read_state(observations):
    """In the corridor, that is also the best action."""
    return observations[:, :11].argmax(axis=1)


@pytest.fixture(params=MODELS, ids=lambda model: model.name)
def task(request):
    return gengap.make_task("corridor", observations=request.param)


def test_environments_show_the_state_and_then_a_blank(task):
    env, vector = task.make_env(render_mode="rgb_array"), task.make_vector_env(2, "test")
    observations = np.vstack([env.reset(seed=0)[0], vector.reset(seed=0)[0]])
    for state in range(10):
        assert read_state(observations).tolist() == [state] * 3
        assert env.observation_space.contains(observations[0])
        observations = np.vstack([env.step(state)[0], vector.step([state] * 2)[0]])
    assert not observations.any()
    assert env.render().shape[2] == 3


def test_a_log_shows_its_states_and_comes_back_from_a_file(task, tmp_path):
    log = task.load_log(task.collect(3, max_steps=60).save(tmp_path / "log.npz"))
    np.testing.assert_array_equal(read_state(log.observations), log.states)


def test_an_agent_that_reads_all_states_but_one_scores_nine_in_ten(task):
    result = gengap.evaluate(task, policy=lambda batch: np.maximum(read_state(batch), 1), experience=task.collect(3))
    assert [result.score("accuracy", observations=split) for split in SPLITS] == pytest.approx([0.9] * 3)


def test_a_packed_task_is_plain_data_and_comes_back_the_same(task):
    about, arrays = pack_task(task)
    again = unpack_task(json.loads(json.dumps(about)), arrays)
    assert again.fingerprint == task.fingerprint
    np.testing.assert_array_equal(again.observations(3, "test"), task.observations(3, "test"))
    with pytest.raises(gengap.InputError, match=r"class Elsewhere\. Import its module"):
        unpack_task(about | {"model": "Elsewhere"}, arrays)


def test_drawing_and_rendering_give_the_same_under_jit(task):
    import jax

    model, states = task.observation_model, np.arange(10)
    draws = np.random.default_rng(0).random((10, model.row_size), dtype=np.float32)

    def observe(tables):
        return model.render(tables, model.draw(tables, jax.numpy.array(states), draws, jax.numpy), jax.numpy)

    expected = task.observe(task.draw_rows(states, "train", draws), "train")
    np.testing.assert_allclose(jax.jit(observe)(model.tables("train")).reshape(10, -1), expected, rtol=1e-6)


def test_an_agent_that_knows_only_training_observations_has_an_observation_gap():
    task = gengap.make_task("corridor", observations=NoisyOneHot())
    known = {row.tobytes(): state for state in range(10) for row in task.observations(state, "train")}
    result = gengap.evaluate(task, policy=lambda batch: [known.get(row.tobytes(), 0) for row in batch])
    assert (len(known), result.gap("observation")) == (30, pytest.approx(0.9))


def test_grading_follows_a_models_own_chances():
    task = gengap.make_task("corridor", observations=MostlyTruthful())
    result = gengap.evaluate(task, policy=lambda batch: batch[:, 11:].argmax(axis=1) % 10 * (batch[:, -1] == 0))
    # A lying cue gives action 0, which is right in one state of ten. There are 10,000 samples.
    assert result.score("accuracy") == pytest.approx(0.8 + 0.2 * 0.1, abs=0.015)


def test_splits_that_look_alike_are_graded_on_one_sample():
    class Alike(MostlyTruthful):
        has_observation_gap = False

    task = gengap.make_task("corridor", observations=Alike())
    np.testing.assert_array_equal(task.observations(3, "test"), task.observations(3, "train"))


def test_the_rows_of_many_states_are_those_of_each_in_turn():
    task = gengap.make_task("corridor", observations=MODELS[1])
    rows, counts = task.graded_rows([7, 2], "test")
    assert counts.tolist() == [16, 16]
    assert rows.tolist() == [[s, floor, agent] for s in (7, 2) for floor in range(11, 15) for agent in range(15, 19)]


def test_the_fingerprint_follows_the_models_class_settings_and_seed():
    models = [*MODELS, NoisyOneHot(copies=4), PaintedStrip(np.eye(11, dtype=int)[::-1])]
    tasks = [gengap.make_task("corridor", observations=model, seed=seed) for model in models for seed in (0, 1)]
    assert len({task.fingerprint for task in tasks}) == 10
    assert not np.array_equal(tasks[0].observations(0, "train"), tasks[1].observations(0, "train"))
    assert describe(tasks[0].summary()) == "A state shows 1 image from NoisyOneHot."


def test_writing_to_a_models_array_later_does_not_alter_the_task():
    model = PaintedStrip(np.eye(11, dtype=int))
    task = gengap.make_task("corridor", observations=model)
    model.tiles[:] = 0
    assert set(read_state(task.observations(3, "test"))) == {3}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observations": NoisyOneHot}, "an instance of a subclass"),
        ({"observations": NoisyOneHot(), "corruption": 0.5}, "corruption cannot apply"),
        ({"observations": NoisyOneHot(), "task": "four-rooms"}, r"must be \[81, K\]"),
        ({"observations": NoisyOneHot(copies=0)}, "no size below 1"),
        ({"observations": PaintedStrip(range(3))}, "neither an array nor JSON"),
    ],
)
def test_a_model_that_cannot_serve_is_refused(arguments, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.make_task(**{"task": "corridor", **arguments})


def edited(**members):
    """A task on `MostlyTruthful` as it would be after an edit to its code, with its name and attributes unchanged."""
    return gengap.make_task("corridor", observations=type("Edited", (MostlyTruthful,), members)())


def test_the_fingerprint_follows_what_a_models_code_does():
    tasks = [
        edited(),
        edited(frames=lambda self, split: np.eye(11) * (1 + (split == "test"))),
        edited(ranges=lambda self, split: (STATES * [1, 0], [1, 10])),
        edited(draw=staticmethod(lambda tables, states, draws: MostlyTruthful.draw(tables, states, draws * 1.05))),
        edited(render=staticmethod(lambda tables, rows: tables["frames"][rows] * (rows != 7)[..., None])),
    ]
    assert len({task.fingerprint for task in tasks}) == len(tasks)
    assert edited(frames=lambda self, split: np.identity(11)).fingerprint == tasks[0].fingerprint


def test_files_that_the_first_release_stamped_still_belong_to_the_task():
    stamp = "5fb3bafa1ace75570bf5f9745c89af25"  # What release 0.1 gave this task.
    assert gengap.make_task("corridor", observations=MostlyTruthful()).has_fingerprint(stamp)
    assert not gengap.make_task("corridor", observations=MostlyTruthful(), seed=1).has_fingerprint(stamp)


class Planes(ObservationModel):
    def frames(self, split):
        return np.arange(11 * 60).reshape(11, 2, 5, 6)

    def ranges(self, split):
        return STATES, 1


def test_a_task_saved_before_channels_could_be_given_keeps_the_layout_that_it_had():
    about, arrays = pack_task(gengap.make_task("corridor", observations=Planes()))
    del about["arguments"]["channels"]
    about["arguments"]["observation_format"] = "image"
    np.testing.assert_array_equal(unpack_task(about, arrays).observations(0, "test")[0], np.arange(60).reshape(2, 5, 6))
