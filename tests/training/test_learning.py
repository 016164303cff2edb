"""Every agent on an MDP small enough to solve by hand."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gengap
from gengap.observations import ObservationModel
from gengap.training import Agent, Loss, TrainSettings, take

# Action 0 moves on, action 1 stays, action 2 quits. With a discount of 1/2:
# state 1 can move on for 2, stay for 0 + 1, or quit for -1;
# state 0 can move on for -1 + 1, stay for -1 + 1/2, or quit for 1.
Q_STAR = np.array([[0.0, -0.5, 1.0], [2.0, 1.0, -1.0]])
TINY = {"width": 32, "batch_size": 64, "target_update_steps": 50, "learning_rate": 2e-3, "checkpoints": 1}


@pytest.fixture(scope="module")
def task():
    mdp = gengap.TabularMDP([[1, 0, 2], [2, 1, 2], [2, 2, 2]], [[-1, -1, 1], [2, 0, -1], [0, 0, 0]], 0, [2], 0.5)
    rng = np.random.default_rng(0)
    images, labels = rng.integers(0, 60, (80, 9, 9), np.uint8), np.arange(80) % 2
    images[labels == 0, :4] += 180
    images[labels == 1, 5:] += 180
    return gengap.make_task(mdp, dataset=(images, labels), images_per_class=3, labels=[[0], [1], [0]])


def learned(task, experience=None, **settings):
    """[2 states, 3 images, 3 actions]."""
    usual = TINY | {"gradient_steps": 800}
    idle = TrainSettings(**settings).idle(task)
    run = gengap.train(
        task, experience=experience, **{name: usual[name] for name in usual if name not in idle} | settings
    )
    return np.stack([run.q(task.observations(state, "train")) for state in (0, 1)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"regime": "online", "online_episodes": 600, "epsilon": 0.7},
        {"agent": "qr-dqn", "quantiles": 5},
        {"agent": "c51", "bins": 21},
        {"agent": "hl-gauss", "bins": 21},
        {"agent": "q-regression"},
        {"double": True, "layer_norm": True, "weight_decay": 0.01, "depth": 3},
        {"network": "conv", "depth": 1},
        {"transform": "random-shift", "gradient_steps": 1500},
    ],
    ids=str,
)
def test_agents_find_q_star(task, settings):
    np.testing.assert_allclose(learned(task, **settings), np.repeat(Q_STAR[:, None], 3, axis=1), atol=0.12)


@pytest.mark.parametrize("settings", [{"agent": "supervised"}, {"cql": 1.0}, {"dropout": 0.2}], ids=str)
def test_agents_that_bend_values_find_the_optimal_policy(task, settings):
    assert learned(task, **settings).argmax(axis=2).tolist() == [[2, 2, 2], [0, 0, 0]]


def test_cql_lowers_the_actions_that_the_log_never_takes(task):
    log = task.collect(policy=np.array([[0.5, 0, 0.5], [1, 0, 0], [1, 0, 0]]))
    assert (learned(task, experience=log, cql=1.0)[:, :, 1] < learned(task, experience=log)[:, :, 1] - 2).all()


@pytest.mark.slow
def test_a_truncated_step_bootstraps():
    # One state pays 1 for ever, so q* is 2. Every logged step is truncated; taking those for ends would give 1.
    task = gengap.make_task(gengap.TabularMDP([[0]], [[1.0]], discount=0.5), images_per_class=2)
    log = task.collect(max_steps=1)
    assert log.truncated.all()
    run = gengap.train(task, experience=log, gradient_steps=1000, **TINY)
    np.testing.assert_allclose(run.q(task.observations(0, "train")), 2, atol=0.05)


def test_double_dqn_picks_with_the_online_network_and_values_with_the_target(task):
    seen = []

    def spy(outputs, batch):
        jax.debug.callback(lambda *arrays: seen.append(arrays), outputs, batch.next_outputs, batch.next_actions)
        return -outputs[:, 1].mean()  # Makes action 1 the online network's choice, while the target never moves.

    settings = {**TINY, "target_update_steps": 10**6, "gradient_steps": 60, "loss": spy}
    gengap.train(task, double=True, **settings)
    _, next_outputs, next_actions = seen[-1]
    assert (np.asarray(next_actions) == 1).all()
    assert (np.asarray(next_outputs)[..., 0].argmax(axis=1) != 1).any()
    assert np.abs(next_outputs).max() <= max(np.abs(each[1]).max() for each in seen[:5])


class Tripled(Loss):
    """Two outputs for each action, whose sum is the value, and three times the reward."""

    outputs_per_action = 2

    def values(self, outputs):
        return outputs.sum(axis=-1)

    def __call__(self, outputs, batch):
        batch = batch._replace(rewards=3 * batch.rewards)
        return jnp.mean((self.values(take(outputs, batch.actions)) - self.td_targets(batch)) ** 2)


class Linear:
    def init(self, key, observation_shape, outputs):
        return {"w": jnp.zeros((int(np.prod(observation_shape)), outputs))}

    def apply(self, params, observations, dropout):
        return observations.reshape(len(observations), -1) @ params["w"]


def test_a_users_loss_network_and_transform_each_leave_their_mark(task):
    # The loss learns 3 q*. It does so on images of twice the brightness, so a linear network gives half on true ones.
    values = learned(task, loss=Tripled(), network=Linear(), transform=lambda key, x: 2 * x)
    np.testing.assert_allclose(values, 1.5 * np.repeat(Q_STAR[:, None], 3, axis=1), atol=0.12)


class Stripes(ObservationModel):
    """State s lights pixel s, dimly one time in four and else brightly. It has its own draw and render."""

    def frames(self, split):
        return np.eye(3)

    def ranges(self, split):
        return 2 * np.arange(3)[:, None], 2

    @staticmethod
    def draw(tables, states, draws, xp=np):
        return tables["first"][states] + (draws >= 0.25)

    @staticmethod
    def render(tables, rows, xp=np):
        return (tables["frames"][rows // 2] * (1 + rows[..., None] % 2)).astype(xp.float32)


@pytest.mark.slow
def test_any_observation_model_trains_online_and_is_drawn_its_own_way(task):
    task, seen = gengap.make_task(task.mdp, observations=Stripes()), []

    def spy(key, observations):
        jax.debug.callback(lambda share: seen.append(share), (observations.max(axis=(1, 2)) == 1).mean())
        return observations

    settings = {"online_episodes": 600, "epsilon": 1.0, "random_episodes": 1, "transform": spy}
    run = gengap.train(task, regime="online", **settings, **TINY)
    np.testing.assert_allclose(
        run.q(np.float32([[1, 0, 0], [0, 1, 0], [2, 0, 0], [0, 2, 0]])), [*Q_STAR] * 2, atol=0.12
    )
    assert np.mean(seen[-200:]) == pytest.approx(0.25, abs=0.07)


@pytest.fixture(scope="module")
def twin_q():
    """The one new file that a user would write."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "examples" / "methods")
        yield importlib.import_module("twin_q")


@pytest.mark.slow
def test_a_users_agent_is_one_file_and_finds_q_star_offline_and_online(task, twin_q, tmp_path):
    settings = {name: value for name, value in TINY.items() if name != "width"}
    offline = gengap.train(task, agent=twin_q.TwinQ(), gradient_steps=800, **settings)
    online = gengap.train(task, "twin_q:TwinQ", "online", online_episodes=600, epsilon=0.7, **settings)
    loaded = gengap.load_run(offline.save(tmp_path / "run.npz"), agent=twin_q.TwinQ)
    for run in (offline, online, loaded):
        np.testing.assert_allclose([run.q(task.observations(state, "train"))[0] for state in (0, 1)], Q_STAR, atol=0.12)
        assert run.evaluation.score("accuracy") == 1
    assert gengap.load_run(tmp_path / "run.npz").settings.agent == "twin_q:TwinQ"


@dataclass
class Counter(Agent):
    """It plays one action, and its values are its count of refreshes, its count of updates and its mean reward."""

    action: int = 2
    has_values = False

    def init(self, key, observation_shape, n_actions):
        return jnp.zeros(3)

    def refresh(self, state, context):
        return state._replace(params=state.params.at[0].add(1))

    def update(self, state, steps, context):
        return state._replace(params=state.params.at[1].add(1).at[2].set(steps.rewards.mean()))

    def values(self, params, observations):
        return jnp.tile(params, (len(observations), 1))

    def act(self, state, view, context):
        return jnp.full(len(view.allowed), self.action)


COUNTED = {"regime": "online", "online_episodes": 25, "replay_episodes": 5, "target_update_steps": 10, "checkpoints": 2}


def test_the_loop_acts_updates_and_refreshes_as_the_agent_says(task, tmp_path):
    run = gengap.train(task, Counter(), **COUNTED)
    # Quitting at once pays 1, so an episode is one step. Refreshes come before updates 0, 10 and 20.
    for each in (run, gengap.load_run(run.save(tmp_path / "run.npz"), agent=Counter())):
        assert each.q(task.observations(0, "train"))[0].tolist() == [3, 25, 1]
    assert "q_mse_seen_train" not in run.curves


def altered(**methods):
    return type("Altered", (Counter,), methods)


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        (Linear(), {}, "or a gengap.training.Agent"),
        (3, {}, "Unknown agent"),
        (Agent, {}, "lacks init, update, values"),
        (Counter(), {"dropout": 0.1}, "dropout has no effect on your own agent"),
        (Counter(action=3), {}, "took action 3"),
        (altered(values=lambda self, params, observations: params), {}, r"must give \(1009, 3\)"),
        (altered(update=lambda self, state, steps, context: None), {}, "update returned"),
        (altered(update=lambda self, state, *_: state._replace(params=jnp.zeros(2))), {}, "shapes of state.params"),
    ],
)
def test_a_faulty_agent_is_told_what_is_wrong(task, agent, settings, message):
    with pytest.raises(gengap.InputError, match=message):
        gengap.train(task, agent, **COUNTED, **settings)


@pytest.mark.slow
def test_altering_a_users_loss_between_runs_takes_effect(task):
    goal = [3.0]

    def loss(outputs, batch):
        return jnp.mean((outputs - goal[0]) ** 2)

    assert learned(task, loss=loss).mean() == pytest.approx(3, abs=0.05)
    goal[0] = -2.0
    assert learned(task, loss=loss).mean() == pytest.approx(-2, abs=0.05)
