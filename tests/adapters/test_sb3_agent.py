"""`sb3_agent` takes the very actions that the model takes in its own `evaluate_policy`."""

import warnings
from functools import cache

import gymnasium
import numpy as np
import pytest
from adapters.test_sb3_provenance import reloaded
from evaluation.planting import small_task

import gengap
from gengap import InputError
from gengap.adapters import CnnImages, sb3_agent, sb3_q
from gengap.tasks.outputs import NotFiniteError

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore:Treating image space")]
LAYOUT = {"observation_format": "image", "observation_dtype": "uint8"}


@cache
def mazes(form="flat"):
    sizes = {"levels": 3, "test_levels": 0, "validation_levels": 0, "horizon": 15}
    if form != "dictionary":
        return gengap.make_task("mazes:rows=4,columns=4", **sizes, **(LAYOUT if form == "image" else {}))

    def family(seed):
        rng = np.random.default_rng(seed)
        mdp = gengap.TabularMDP(rng.integers(12, size=(12, 4)), rng.random((12, 4)), terminal=[11])
        raw = [{"a": rng.normal(size=3).astype("f"), "b": rng.normal(size=2).astype("f")} for _ in range(12)]
        return gengap.Level(mdp, raw=raw)

    return gengap.make_task(family, **sizes)


def restless(model):
    """Large random weights, under which any change of the observations or the memory changes the actions."""
    import torch

    for weights in model.policy.parameters():
        torch.nn.init.normal_(weights, std=0.5 * (weights.ndim > 1) + 1e-9)
    return model


def assert_plays_as_in_evaluate_policy(task, model, agent, watched, evaluate_policy=None):
    if evaluate_policy is None:
        from stable_baselines3.common.evaluation import evaluate_policy
    count = len(task.level_seeds("train"))
    mean, _ = evaluate_policy(model, model.get_env(), n_eval_episodes=count, warn=False)
    played, recorded = gengap.evaluate(task, agent=agent), gengap.evaluate(task, recorded=watched)
    assert played.steps("train").action.nunique() > 1
    ours, theirs = (
        each.steps("train").groupby("episode").agg({"state": "first", "action": list, "reward": "sum"})
        for each in (played, recorded)
    )
    ours = ours.set_index("state").loc[theirs.state]
    assert ours.action.tolist() == theirs.action.tolist()
    assert ours.reward.mean() == pytest.approx(mean, abs=1e-5)
    assert played.exact
    assert not any("wrapper" in note or "Unfinished" in note for note in played.notes + recorded.notes)
    return played


@pytest.mark.parametrize(
    ("name", "policy", "form", "layers"),
    [
        ("RecurrentPPO", "MlpLstmPolicy", "flat", ""),
        ("RecurrentPPO", "MultiInputLstmPolicy", "dictionary", "normalize"),
        ("PPO", "MlpPolicy", "flat", "stack normalize"),
        ("PPO", "MlpPolicy", "flat", "normalize stack"),
        ("PPO", "MultiInputPolicy", "dictionary", "stack"),
        ("DQN", "MlpPolicy", "image", "stack"),
        ("DQN", "MlpPolicy", "flat", "reset"),
        ("QRDQN", "MlpPolicy", "flat", "zero"),
        ("PPO", "MlpPolicy", "image", "cnn stack"),
    ],
)
def test_memory_stacks_dictionaries_and_normalizers_are_followed(make, name, policy, form, layers):
    from stable_baselines3.common import vec_env

    task, layers = mazes(form), layers.split()
    env = watched = task.watch(task.make_env(), "train")
    for padding in {"reset", "zero"} & set(layers):
        env = gymnasium.wrappers.FrameStackObservation(env, 3, padding_type=padding)
    single = CnnImages(env) if "cnn" in layers else env
    env = vec_env.DummyVecEnv([lambda: single])
    for layer in layers:
        if layer == "stack":
            env = vec_env.VecFrameStack(env, 3)
        elif layer == "normalize":
            env = vec_env.VecNormalize(env, training=False, norm_reward=False)
            for statistics in gengap.nested.leaves(env.obs_rms):
                statistics.mean, statistics.count = statistics.mean + 0.3, 100
    model = restless(make(name, env, policy))
    played = assert_plays_as_in_evaluate_policy(task, model, sb3_agent(model), watched)
    assert gengap.evaluate(task, agent=sb3_agent(reloaded(model), env=env)).steps().equals(played.steps())
    if "stack" in layers:
        with pytest.raises(InputError, match=r"sb3_agent\(model, env=\.\.\.\)"):
            gengap.evaluate(task, agent=sb3_agent(reloaded(model)))


def test_a_model_of_dictionaries_with_no_memory_can_also_be_asked(make):
    task = mazes("dictionary")
    model = restless(make("PPO", task.make_env(), "MultiInputPolicy"))
    asked, played = gengap.evaluate(task, q=sb3_q(model)), gengap.evaluate(task, agent=sb3_agent(model))
    assert asked.steps().equals(played.steps())


def test_a_users_own_masks_are_asked_for_and_applied(make):
    from sb3_contrib.common.maskable.evaluation import evaluate_policy
    from sb3_contrib.common.wrappers import ActionMasker

    task, allowed = mazes(), np.array([False, True, True, True])
    watched = task.watch(task.make_env(), "train")
    model = restless(make("MaskablePPO", ActionMasker(watched, lambda env: allowed)))
    model.policy.action_net.bias.data[0] = 100
    with pytest.raises(InputError, match="masks="):
        sb3_agent(model)
    agent = sb3_agent(model, masks=lambda batch: np.tile(allowed, (len(batch), 1)))
    assert_plays_as_in_evaluate_policy(task, model, agent, watched, evaluate_policy)
    assert set(gengap.evaluate(task, agent=sb3_agent(model, masks=False)).steps().action) == {0}


def test_an_exploring_dqn_gets_the_return_of_its_probabilities(make):
    task = small_task("corridor", horizon=5)
    model = make("DQN", task.make_env())
    model.exploration_rate = 0.4

    def chances(batch):
        return 0.6 * np.eye(10)[model.predict(batch, deterministic=True)[0]] + 0.04

    played = gengap.evaluate(task, agent=sb3_agent(model, deterministic=False))
    first = played.steps().query("step == 0")
    shares = np.bincount(first.action, minlength=10) / len(first)
    np.testing.assert_allclose(shares, gengap.evaluate(task, policy=chances).policy()[0], atol=0.05)


def test_a_recurrent_model_that_is_asked_is_told_to_play(make):
    model = make("RecurrentPPO", mazes().make_env(), "MlpLstmPolicy")
    with pytest.raises(InputError, match="sb3_agent"):
        sb3_q(model)
    with pytest.raises(InputError, match=r"recurrent layer \(LSTM\).*agent="):
        gengap.evaluate(mazes(), policy=lambda batch: model.predict(batch, deterministic=True)[0])


def test_recurrent_ppo_in_the_real_minigrid_memory_agrees_with_ours(make):
    import torch

    wrappers, name = pytest.importorskip("minigrid.wrappers"), "MiniGrid-MemoryS7-v0"
    task = gengap.make_task(f"minigrid:{name}", levels=range(8), test_levels=0, validation_levels=0, **LAYOUT)
    watched = task.watch(gymnasium.make(name), "train")
    options = {"normalize_images": False, "lstm_hidden_size": 16}
    model = make("RecurrentPPO", wrappers.ImgObsWrapper(watched), "MlpLstmPolicy", policy_kwargs=options)
    # It is taught the best way in half of the levels, which is quicker than PPO and leaves some failures.
    env, lessons, network = task.make_env(), [], model.policy
    for seed in range(4):
        (observation, info), seen, taken, is_over = env.reset(options={"level": seed}), [], [], False
        while not is_over:
            seen.append(observation)
            taken.append(task.truth.optimal[info["state"]].argmax())
            observation, _, is_over, _, info = env.step(taken[-1])
        lessons.append((network.obs_to_tensor(np.array(seen))[0], torch.tensor(taken)))
    optimizer, zeros = torch.optim.Adam(network.parameters(), 3e-3), (torch.zeros(1, 1, 16),) * 2
    for seen, taken in lessons * 100:
        optimizer.zero_grad()
        (-network.get_distribution(seen, zeros, torch.zeros(len(seen)))[0].log_prob(taken).mean()).backward()
        optimizer.step()
    played = assert_plays_as_in_evaluate_policy(task, model, sb3_agent(model), watched)
    assert 0 < played.success("train") == np.mean([each["rewards"][-1] > 0 for each in watched.episodes]) < 1


@pytest.mark.parametrize(("trained", "graded"), [("full", "partial"), ("partial", "full"), ("full", "full")])
def test_a_view_of_the_same_shape_is_judged_by_what_it_shows(make, trained, graded):
    wrappers, name = pytest.importorskip("minigrid.wrappers"), "MiniGrid-LavaGapS7-v0"
    task = gengap.make_task(f"minigrid:{name}", levels=2, test_levels=0, validation_levels=0, view=graded, **LAYOUT)
    env = gymnasium.make(name)
    with warnings.catch_warnings(action="ignore"):
        model = make("PPO", wrappers.ImgObsWrapper(wrappers.FullyObsWrapper(env) if trained == "full" else env))
    if trained == graded:
        assert not any("rapper" in note for note in gengap.evaluate(task, q=sb3_q(model)).notes)
    else:
        with pytest.raises(InputError, match=r"ImgObsWrapper.*other observations.*view="):
            gengap.evaluate(task, q=sb3_q(model))


@pytest.mark.parametrize("memory", ["recurrent", "stack"])
def test_the_callback_lets_a_model_with_memory_play(make, memory):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

    task = mazes()
    env = DummyVecEnv([lambda: task.make_env("train")])
    model = make("PPO", VecFrameStack(env, 3)) if memory == "stack" else make("RecurrentPPO", env, "MlpLstmPolicy")
    callback = gengap.adapters.SB3Callback(task, env_steps=32)
    model.learn(64, callback=callback)
    assert (list(callback.curves["step"]), callback.evaluation.played) == ([32, 64], True)
    assert callback.evaluation.steps().equals(gengap.evaluate(task, agent=sb3_agent(model)).steps())
    assert callback.evaluation.visits.counts.sum() == 64


def test_a_model_whose_weights_blew_up_has_diverged(make):
    model = make("DQN", mazes().make_env("train"))
    next(model.policy.parameters()).data.fill_(np.nan)
    with pytest.raises(NotFiniteError):
        gengap.evaluate(mazes(), agent=sb3_agent(model))
