"""Users' methods: what a loss may read, the three examples, and `check`."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import gengap
from gengap.training import Loss, TrainSettings, check, take
from gengap.training.agents.losses import SquaredTD
from gengap.training.trainer import Training

EXAMPLES = Path(__file__).parents[2] / "examples" / "methods"
SMALL = {"width": 16, "batch_size": 16, "checkpoints": 1}


@pytest.fixture(scope="module")
def task():
    return gengap.make_task("corridor", images_per_class=2)


@pytest.fixture(autouse=True)
def examples(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)


@pytest.mark.slow
def test_a_loss_reads_the_logged_observations_and_the_networks_passes_over_them(task):
    seen, log = [], task.collect(1, policy="optimal")

    def spy(outputs, batch):
        batch = batch._replace(rewards=0)
        read = {name: getattr(batch, name) for name in ("observations", "next_observations", "features", "actions")}
        passes = {"outputs": outputs, "again": batch.outputs_of(batch.observations), "target": batch.target_outputs}
        following = {"next": batch.next_online_outputs, "going": batch.discounts > 0}
        jax.debug.callback(seen.append, read | passes | following | {"random": jax.random.uniform(batch.key)})
        return 0 * outputs.sum()

    run = gengap.train(task, loss=spy, experience=log, gradient_steps=3, **SMALL)
    batch = jax.tree.map(np.asarray, seen[-1])
    x, following = (batch[name].reshape(16, -1) for name in ("observations", "next_observations"))
    steps = (x[:, None] == log.observations).all(axis=2).argmax(axis=1)
    np.testing.assert_array_equal(x, log.observations[steps])
    np.testing.assert_array_equal(following[batch["going"]], log.next_observations[steps][batch["going"]])
    np.testing.assert_allclose(batch["features"], run.features(x), atol=1e-5)
    for name, shown in (("outputs", x), ("again", x), ("target", x), ("next", following)):
        np.testing.assert_allclose(batch[name][..., 0], run.q(shown), atol=1e-5)
    assert len({float(each["random"]) for each in seen}) == 3


@pytest.mark.parametrize(("read", "whole"), [("observations", False), ("key", False), ("features", True)])
def test_only_a_loss_that_calls_the_network_pays_for_blank_pixels(task, read, whole):
    settings = TrainSettings(loss=lambda outputs, batch: (getattr(batch, read), outputs.sum())[1], **SMALL)
    assert (Training(task, settings).progress.state.extra.blank is None) == whole


class Contrary(SquaredTD):
    def preferences(self, outputs):
        return -self.values(outputs)


@pytest.mark.slow
def test_a_loss_may_choose_by_other_numbers_than_its_values(task):
    run = gengap.train(task, loss=Contrary(), gradient_steps=20, **SMALL)
    values, choices = gengap.evaluate(task, q=lambda x: run.q(x)), gengap.evaluate(task, q=lambda x: -run.q(x))
    for result in (run.evaluation, gengap.evaluate(task, q=run.q)):
        assert result.score("q_mse") == pytest.approx(values.score("q_mse"))
        assert result.score("regret") == choices.score("regret") != values.score("regret")


@pytest.mark.slow
@pytest.mark.parametrize("piece", ["dr3:DR3", "consistency:Consistency", "twin_q:TwinQ"])
def test_an_example_is_short_and_finds_q_star(piece):
    assert len((EXAMPLES / f"{piece.partition(':')[0]}.py").read_text(encoding="utf-8").splitlines()) <= 25
    assert "values are within" in check(piece, **({} if "Twin" in piece else {"width": 32}))


@pytest.mark.slow
def test_dr3_parts_consecutive_features_and_consistency_holds_values_under_a_shift(task):
    from consistency import Consistency
    from dr3 import DR3

    log = task.collect()
    x, following = log.observations[:200], log.next_observations[:200]
    moved = np.roll(x.reshape(-1, 28, 28), 2, axis=2).reshape(x.shape)
    plain, dr3, consistent = (
        gengap.train(task, loss=loss, gradient_steps=600, **SMALL) for loss in (None, DR3(0.1), Consistency())
    )
    products = [(run.features(x) * run.features(following)).sum(axis=1).mean() for run in (dr3, plain)]
    assert products[0] < products[1] / 2
    changes = [np.abs(run.q(x) - run.q(moved)).mean() / np.abs(run.q(x)).mean() for run in (consistent, plain)]
    assert changes[0] < 0.8 * changes[1]


def taken(outputs, batch):
    return take(outputs[..., 0], batch.actions)


td = SquaredTD()


class Centred:
    def init(self, key, observation_shape, outputs):
        return jnp.zeros((784, outputs))

    def apply(self, params, observations, dropout):
        return (observations - observations.mean(axis=0)).reshape(len(observations), -1) @ params / 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"loss": lambda outputs, batch: np.exp(outputs).mean()}, r"needs an array's value in <lambda>.*jax\.numpy"),
        ({"loss": lambda outputs, batch: batch.reward}, "fails in <lambda>.*no 'reward'"),
        ({"loss": lambda outputs, batch: None}, "returned nothing"),
        ({"loss": lambda outputs, batch: -td(outputs, batch)}, "diverged"),
        ({"loss": lambda outputs, batch: batch.next_outputs.mean()}, "Nothing is learned"),
        ({"loss": lambda outputs, batch: ((taken(outputs, batch) - batch.rewards) ** 2).mean()}, "only 67%"),
        ({"transform": lambda key, x: x * np.random.default_rng().uniform(0.3, 1, x.shape[1:])}, "one seed differ"),
        ({"network": Centred()}, "others in its batch"),
    ],
)
def test_check_says_what_is_wrong(given, message):
    with pytest.raises(gengap.InputError, match=message):
        check(gradient_steps=400, **given if "network" in given else given | {"width": 16})


@pytest.mark.slow
def test_check_passes_a_sound_method_that_learns_only_from_the_logs_own_actions():
    assert "No fault found" in check(agent="iql", width=64, gradient_steps=4000)


def test_check_asks_what_a_plain_function_is_and_what_a_class_lacks():
    with pytest.raises(gengap.InputError, match=r"check\(loss="):
        check(taken)
    with pytest.raises(gengap.InputError, match="lacks __call__"):
        check(Loss)


def test_an_optimizer_that_watches_the_loss_is_told_it(task):
    def add_the_loss(gradient, state, params, *, value, **_):
        return jax.tree.map(lambda each: jnp.full_like(each, value), gradient), state

    rule = optax.GradientTransformationExtraArgs(lambda params: (), add_the_loss)
    run = gengap.train(
        task, optimizer=rule, loss=lambda outputs, batch: 0 * outputs.sum() + 0.25, gradient_steps=2, **SMALL
    )
    assert (run.params["biases"][-1] == 0.5).all()
    assert run.curves[["loss", "gradient_norm"]].to_numpy().tolist() == [[0.25, 0.0]]


@pytest.mark.slow
def test_an_optimizer_that_gathers_steps_waits_for_them(task):
    run = gengap.train(task, optimizer=optax.MultiSteps(optax.sgd(0.1), 3), gradient_steps=2, **SMALL)
    assert not run.params["biases"][-1].any()
    assert gengap.train(task, resume=run, gradient_steps=3).params["biases"][-1].any()
