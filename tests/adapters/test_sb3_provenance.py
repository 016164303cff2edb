"""A model that is graded otherwise than it was trained is caught, and an honest one is not, also when reloaded."""

import contextlib
import io
import warnings

import gymnasium
import numpy as np
import pytest
from evaluation.planting import small_task
from evaluation.test_agent_notes import Bonus, Shifted

import gengap
from gengap.adapters import sb3_policy, sb3_q
from gengap.text import number

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:.*fork")]
TASK = small_task("corridor")
BOTH = pytest.mark.parametrize("name", ["DQN", "PPO"])


@pytest.fixture
def vec():
    return pytest.importorskip("stable_baselines3.common.vec_env")


def notes(model, task=TASK, **arguments):
    """All but those on the experience, the fit and missing levels, which so small a trial earns."""
    found = gengap.evaluate(task, q=sb3_q(model), **arguments).notes
    return " ".join(
        note
        for note in found
        if not note.startswith(("Training accuracy", "The experience", "In training", "There are no"))
    )


def reloaded(model, env=None):
    file = io.BytesIO()
    model.save(file)
    return type(model).load(io.BytesIO(file.getvalue()), env=env, device="cpu")


@pytest.mark.parametrize("vector", ["DummyVecEnv", "SubprocVecEnv"])
@pytest.mark.parametrize("wrapper", [None, Shifted, Bonus])
def test_an_unknown_wrapper_is_named_in_any_process(make, vec, vector, wrapper):
    options = {"start_method": "fork"} if vector == "SubprocVecEnv" else {}
    copies = [TASK.make_env, lambda: wrapper(TASK.make_env()) if wrapper else TASK.make_env()]
    env = vec.VecCheckNan(vec.VecMonitor(getattr(vec, vector)(copies, **options)))
    try:
        found = notes(make("DQN", env).learn(8))
    except gengap.InputError as error:  # Only a wrapper in this process can be tried.
        found = str(error)
        assert (vector, wrapper) == ("DummyVecEnv", Shifted)
    finally:
        env.close()
    assert wrapper.__name__ in found if wrapper else found == ""


def test_a_vector_wrapper_is_named_even_if_it_extends_one_that_is_followed(make, vec):
    class Mine(vec.VecNormalize):
        pass

    def plain():
        return vec.DummyVecEnv([TASK.make_env])

    assert "Mine" in notes(make("DQN", Mine(plain())).learn(8))
    assert "follow: VecNormalize" in notes(make("DQN", vec.VecNormalize(vec.VecNormalize(plain()))).learn(8))
    env = vec.VecNormalize(plain())
    model = make("DQN", env).learn(8)
    assert notes(model, experience=env) == ""
    unscaled = gengap.evaluate(TASK, policy=lambda batch: model.predict(batch, deterministic=True)[0], experience=env)
    assert "follow: VecNormalize" in unscaled.notes[0]


def test_rewards_pixels_and_actions_that_differ_from_the_tasks_are_noted(make, vec):
    frozen = vec.VecNormalize(vec.DummyVecEnv([TASK.make_env]), training=False, norm_reward=False)
    assert "rescaled the rewards" in notes(make("DQN", frozen).learn(8))
    assert "values are not graded" in notes(make("DQN", gymnasium.wrappers.NormalizeReward(TASK.make_env())).learn(8))
    actions = small_task("corridor-actions")
    assert "hold-out forbids" in notes(
        make("DQN", actions.make_env(restrict=False), learning_starts=99).learn(99), actions
    )
    integers = gengap.make_task("corridor", observation_dtype="uint8").make_env()
    assert "learned from uint8" in notes(make("DQN", integers).learn(8), gengap.make_task("corridor"))


@BOTH
def test_a_missing_or_fresh_vec_normalize_is_noted_and_the_saved_one_is_not(make, vec, name, tmp_path):
    def plain():
        return vec.DummyVecEnv([TASK.make_env])

    env = vec.VecNormalize(plain(), norm_reward=False)
    model = make(name, env).learn(128)
    env.save(tmp_path / "scales")
    assert notes(reloaded(model, vec.VecNormalize.load(tmp_path / "scales", plain()))) == ""
    assert "VecNormalize" in notes(reloaded(model))
    assert "VecNormalize" in notes(reloaded(model, plain()))
    assert "fresh one" in notes(reloaded(model, vec.VecNormalize(plain())))


@BOTH
def test_a_model_loaded_onto_test_images_is_graded_even_after_rollouts_there(make, name):
    from stable_baselines3.common.evaluation import evaluate_policy

    model = make(name, TASK.make_env()).learn(128)
    loaded = reloaded(model, TASK.make_env("test"))
    evaluate_policy(loaded, loaded.get_env(), n_eval_episodes=2)
    assert gengap.evaluate(TASK, q=sb3_q(loaded)).measures() == gengap.evaluate(TASK, q=sb3_q(model)).measures()
    assert notes(loaded) == notes(reloaded(model)) == ""
    q = sb3_q(loaded)
    loaded.learn(32)
    with pytest.raises(gengap.InputError, match="test images"):
        gengap.evaluate(TASK, q=q)


@BOTH
@pytest.mark.parametrize("problem", ["corridor", "four-rooms"])
def test_a_model_that_learned_on_test_images_is_caught_after_reloading(make, name, problem):
    task = small_task(problem)
    env = task.make_env("test")
    model = make(name, env).learn(32)
    assert "test images" in notes(reloaded(model), task)
    assert "gaps are false" in notes(reloaded(model, env), task)


def test_a_wrapper_lost_in_saving_shows_in_the_returns_of_the_last_episodes(make):
    import torch

    model = make("DQN", Shifted(TASK.make_env()), policy_kwargs={"net_arch": []}, learning_starts=30, learning_rate=0.0)
    weights, bias = model.q_net.parameters()
    taken = (torch.arange(10.0) + 1) % 10
    with torch.no_grad():  # The largest of 2ac - a² is at a = c, the class, which an image holds as c / 16.
        weights.copy_(torch.outer(taken, torch.tensor([32.0, 0, 0])))
        bias.copy_(-(taken**2))
    model.learn(300)
    assert "latest steps" in notes(model, experience=model.get_env().envs[0].unwrapped)
    assert "as graded it returns -100" in notes(reloaded(model, TASK.make_env()))
    for steps, noted in ((10, True), (4, False)):  # Episodes of one length: all perfect, or all cut by a time limit.
        model.ep_info_buffer = [{"r": -steps, "l": steps}] * 100
        assert ("as graded it returns" in notes(reloaded(model, TASK.make_env()))) == noted


class Skip(gymnasium.Wrapper):
    def step(self, action):
        first = self.env.step(action)
        if first[2] or first[3]:
            return first
        observation, reward, *rest = self.env.step(action)
        return observation, first[1] + reward, *rest


@pytest.mark.parametrize(("wrapper", "paid"), [(Bonus, 0), (Skip, -2)])
def test_changed_rewards_and_skipped_frames_show_in_what_a_saved_model_was_paid(make, wrapper, paid):
    model = make("DQN", wrapper(TASK.make_env(max_episode_steps=4))).learn(8)
    with pytest.raises(gengap.InputError, match="Skip") if wrapper is Skip else contextlib.nullcontext():
        assert "Bonus" in notes(model)
    assert f"paid {number(float(paid))} a step, but the task pays from -1.000 to -1.000" in notes(reloaded(model))


@BOTH
def test_sampling_and_nan_weights_are_found_behind_a_lambda(make, name):
    model = make(name, TASK.make_env()).learn(32)
    model.exploration_rate = 0.05
    found = gengap.evaluate(TASK, policy=lambda batch: model.predict(batch)[0], episodes=2).notes
    assert "different answers" in found[0]
    next(model.policy.parameters()).data[0, 0] = np.nan
    for policy in (sb3_policy(model), lambda batch: model.predict(batch, deterministic=True)[0]):
        with pytest.raises(gengap.InputError, match="weights that are NaN"):
            gengap.evaluate(TASK, policy=policy)


def test_a_model_that_learned_in_test_levels_is_caught_after_reloading(make):
    task = gengap.make_task("mazes:rows=4,columns=4", levels=3, test_levels=3, validation_levels=0)
    assert notes(reloaded(make("DQN", task.make_env()).learn(8)), task) == ""
    assert "No training level" in notes(reloaded(make("DQN", task.make_env("test")).learn(8)), task)


@pytest.mark.parametrize("vector", ["DummyVecEnv", "SubprocVecEnv"])
@pytest.mark.parametrize("split", ["train", "test", None])
def test_the_real_minigrid_must_be_held_to_the_training_levels(make, vec, vector, split):
    wrappers, name = pytest.importorskip("minigrid.wrappers"), "MiniGrid-LavaGapS5-v0"
    layout = {"observation_format": "image", "observation_dtype": "uint8"}
    task = gengap.make_task(f"minigrid:{name}", levels=2, test_levels=1, validation_levels=0, **layout)

    def real():
        env = gymnasium.make(name)
        return wrappers.ImgObsWrapper(wrappers.ReseedWrapper(env, task.level_seeds(split)) if split else env)

    from gengap.adapters import SB3Callback

    options, callback = {"start_method": "fork"} if vector == "SubprocVecEnv" else {}, SB3Callback(task)
    with contextlib.closing(getattr(vec, vector)([real], **options)) as env, warnings.catch_warnings(action="ignore"):
        found = notes(make("DQN", env).learn(8, callback=callback), task)
    assert ("may have played any level" in found) == (split != "train")
    assert "model" not in found or split != "train"
    assert ("wrapper" in found) == (vector == "SubprocVecEnv")
    assert "level_gap_accuracy" in callback.curves
