"""The adapter gives what the model's own `predict` and `evaluate_actions` give."""

import numpy as np
import pytest
from evaluation.planting import small_task

import gengap
from gengap import InputError
from gengap.adapters import CnnImages, sb3_policy, sb3_q

pytestmark = pytest.mark.peers


def inputs():
    return np.random.default_rng(0).normal(scale=5, size=(200, 3)).astype(np.float32)


@pytest.mark.parametrize("name", ["DQN", "QRDQN", "PPO", "MaskablePPO"])
def test_the_greedy_action_is_the_one_the_model_predicts(make, name):
    model = make(name, small_task("corridor").make_env("train"))
    predicted = model.predict(inputs(), deterministic=True)[0]
    assert len(set(predicted)) > 1
    np.testing.assert_array_equal(sb3_q(model)(inputs()).argmax(axis=1), predicted)
    assert sb3_q(model).has_values == ("DQN" in name)
    if "DQN" in name:
        np.testing.assert_array_equal(sb3_policy(model)(inputs()), predicted)


@pytest.mark.parametrize("name", ["DQN", "QRDQN"])
def test_planted_values_are_graded_by_arithmetic(make, name):
    import torch

    task = small_task("corridor")
    quantiles = {"n_quantiles": 3} if name == "QRDQN" else {}
    model = make(name, task.make_env("train"), policy_kwargs={"net_arch": [], **quantiles})
    weights, bias = (model.quantile_net if quantiles else model.q_net).parameters()
    with torch.no_grad():
        weights.zero_()
        # Quantiles of -9, -4 and -2 have the mean -5.
        bias.copy_(torch.tensor([-9.0, -4.0, -2.0]).repeat_interleave(10) if quantiles else torch.tensor(-5.0))
    result = gengap.evaluate(task, q=sb3_q(model))
    assert result.score("q_mse") == pytest.approx(np.mean((task.truth.q_star[:10] + 5) ** 2))


def test_ppos_probabilities_are_those_it_trains_on(make):
    import torch

    model = make("PPO", small_task("corridor").make_env("train"))
    actions = np.arange(200) % 10
    log_probabilities = model.policy.evaluate_actions(torch.tensor(inputs()), torch.tensor(actions))[1]
    expected = log_probabilities.exp().detach().numpy()
    np.testing.assert_allclose(sb3_policy(model)(inputs())[np.arange(200), actions], expected, rtol=1e-5)


def test_uint8_images_are_scaled_as_the_model_scales_them(make):
    task = gengap.make_task("corridor", observation_format="image", observation_dtype="uint8")
    model = make("DQN", task.make_env("train"))
    images = task.observations(3, "train")
    expected = model.q_net.q_net(model.q_net.q_net[0].weight.new_tensor(images.reshape(10, -1) / 255))
    np.testing.assert_allclose(sb3_q(model)(images), expected.detach().numpy(), atol=1e-6)


def test_normalized_observations_are_followed_and_normalized_rewards_leave_no_values(make):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    task = small_task("corridor")
    env = VecNormalize(DummyVecEnv([lambda: task.make_env("train")]))
    model = make("DQN", env).learn(40)
    predicted = model.predict(env.normalize_obs(inputs()), deterministic=True)[0]
    assert (predicted != model.predict(inputs(), deterministic=True)[0]).any()
    np.testing.assert_array_equal(sb3_q(model)(inputs()).argmax(axis=1), predicted)
    assert not gengap.evaluate(task, q=sb3_q(model), experience=env).has_values


def test_a_model_is_refused_on_another_task_but_a_loaded_one_cannot_tell(make, tmp_path):
    task, other = small_task("corridor"), small_task("corridor", seed=1)
    model = make("DQN", task.make_env("train"))
    for name, agent in (("q", sb3_q(model)), ("policy", sb3_policy(model))):
        with pytest.raises(InputError, match="another task"):
            gengap.evaluate(other, **{name: agent})
    model.save(tmp_path / "model")
    loaded = sb3_q(type(model).load(tmp_path / "model"))
    assert loaded.fingerprint is None
    assert gengap.evaluate(task, q=loaded).measures() == gengap.evaluate(task, q=sb3_q(model)).measures()
    with pytest.raises(InputError, match=r"shape \(3,\), but this task's have shape \(6,\)"):
        gengap.evaluate(small_task("four-rooms"), q=loaded)


def test_a_model_trained_on_several_tasks_is_refused(make):
    from stable_baselines3.common.vec_env import DummyVecEnv

    mixed = DummyVecEnv([lambda seed=seed: small_task("corridor", seed=seed).make_env("train") for seed in range(2)])
    with pytest.raises(InputError, match="2 different tasks"):
        sb3_q(make("DQN", mixed))


def test_values_of_another_discount_are_refused_unless_left_out(make):
    task = small_task("corridor")
    model = make("DQN", task.make_env("train"), gamma=0.9)
    with pytest.raises(InputError, match=r"discount 0\.9,.*values=False"):
        gengap.evaluate(task, q=sb3_q(model))
    assert not gengap.evaluate(task, q=sb3_q(model, values=False)).has_values


def test_a_bare_model_or_one_with_memory_is_refused(make):
    task = small_task("corridor")
    with pytest.raises(InputError, match=r"gengap\.adapters"):
        gengap.evaluate(task, q=make("DQN", task.make_env("train")))
    with pytest.raises(InputError, match="RecurrentPPO"):
        sb3_q(make("RecurrentPPO", task.make_env("train"), "MlpLstmPolicy"))


@pytest.mark.parametrize(("name", "steps"), [("DQN", [40, 80, 120]), ("PPO", [40, 80, 128])])
def test_the_callback_ends_on_the_trained_model_and_does_not_alter_training(make, name, steps):
    from gengap.adapters import SB3Callback

    task = small_task("corridor")
    env, callback = task.make_env("train"), SB3Callback(task, env_steps=40)
    make(name, env).learn(120, callback=callback)
    unwatched = make(name, task.make_env("train")).learn(120)
    assert list(callback.curves["step"]) == steps
    final = gengap.evaluate(task, q=sb3_q(unwatched), experience=env).measures()
    assert callback.evaluation.measures() == final
    assert callback.curves.iloc[-1].to_dict() == {"step": steps[-1], **final}


@pytest.mark.parametrize("vector", ["DummyVecEnv", "SubprocVecEnv"])
def test_in_a_study_the_callback_records_the_visits_of_every_environment(make, vector):
    from stable_baselines3.common import vec_env

    from gengap.adapters import SB3Callback
    from gengap.evaluation.checks.provenance import visit_counts

    task, recorded = small_task("corridor"), []
    options = {"start_method": "fork"} if vector == "SubprocVecEnv" else {}
    env = getattr(vec_env, vector)([lambda: task.make_env("train")] * 2, **options)

    def record(step, q, experience):
        assert q.fingerprint == task.fingerprint
        recorded.append((step, visit_counts(task, experience).sum()))

    try:
        make("DQN", env).learn(48, callback=SB3Callback(task, env_steps=20, record=record))
    finally:
        env.close()
    assert recorded == [(20, 20), (40, 40), (48, 48)]


@pytest.mark.parametrize(
    ("problem", "options", "shape"),
    [
        ("corridor", {}, (1, 56, 56)),
        ("four-rooms", {"observation_format": "image", "observation_dtype": "uint8"}, (2, 56, 56)),
        ("mazes:rows=3,columns=3", {"levels": 2, "test_levels": 2, "validation_levels": 0}, (3, 40, 40)),
    ],
)
def test_one_line_gives_a_vector_of_images_that_cnn_policy_takes_and_grading_follows(make, problem, options, shape):
    from adapters.test_sb3_provenance import notes, reloaded
    from stable_baselines3.common.env_util import make_vec_env

    task = gengap.make_task(problem, **options)
    envs = make_vec_env(task.make_env, 2, wrapper_class=CnnImages, env_kwargs={"restrict": "replace"})
    model = make("PPO", envs, "CnnPolicy", n_epochs=1, policy_kwargs={"features_extractor_kwargs": {"features_dim": 8}})
    model.learn(64)
    plain, (shown, _) = task.make_env().reset(seed=1)[0], CnnImages(task.make_env()).reset(seed=1)
    assert shown.shape == shape
    pixels = plain if plain.dtype == np.uint8 else np.rint(255 * plain)
    small = np.moveaxis(shown[:, ::8, ::8], 0, -1) if task.levels.is_family else shown[:, ::2, ::2]
    np.testing.assert_array_equal(small.ravel(), pixels.ravel())
    expected = model.policy.get_distribution(model.policy.obs_to_tensor(shown)[0]).distribution.logits.detach()
    np.testing.assert_allclose(sb3_q(reloaded(model))(plain[None]), expected, atol=1e-6)
    if task.levels.is_family:  # Grading the others' thousands of images would take a while.
        assert notes(model, task, experience=envs) == notes(reloaded(model), task) == ""


def test_cnn_images_refuses_what_is_no_picture():
    with pytest.raises(InputError, match="MlpPolicy"):
        CnnImages(small_task("corridor").make_env())


def test_the_callback_grades_levels_shifts_and_the_last_hidden_layer(make):
    import torch

    from gengap.adapters import SB3Callback

    task = gengap.make_task("mazes:rows=3,columns=3", levels=4, test_levels=4, validation_levels=2)
    callback = SB3Callback(task, shifts=["noise:0.5"], features=True)
    model = make("DQN", task.make_env(), policy_kwargs={"net_arch": [7]}).learn(20, callback=callback)

    def hidden(observations):
        return model.q_net.q_net[:-1](torch.tensor(observations))

    expected = gengap.evaluate(task, q=sb3_q(model), shifts=["noise:0.5"], features=hidden).measures()
    assert {"level_gap_accuracy", "shift_gap_accuracy@noise:0.5", "probe_action_accuracy"} <= expected.keys()
    assert expected.items() <= callback.evaluation.measures().items()
    with pytest.raises(InputError, match="nois"):
        SB3Callback(task, shifts=["nois:0.5"])
