"""The recipe, and the ingredients that it brought: symmetries, a transform on half of the images, and annealing."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import gengap
from gengap.errors import InputError
from gengap.training import MLP, TrainSettings
from gengap.training.agents.context import Steps
from gengap.training.networks.symmetries import Turned
from gengap.training.recipes import ingredients, plan_recipe
from gengap.training.trainer import Training, train_alone
from gengap.training.transforms import OnHalf

FEW = {"levels": 2, "test_levels": 1, "validation_levels": 0}
SMALL = {"width": 16, "batch_size": 16, "checkpoints": 1}
MOVES = np.array([(-1, 0), (1, 0), (0, -1), (0, 1)])  # Up, down, left and right.


def features_task():
    return gengap.make_task(gengap.make_task("corridor").mdp, observations=np.eye(11))


def mazes(seed):
    mdp = gengap.TabularMDP([[1] * 4] * 2, [[-1] * 4, [0] * 4], action_names=("up", "down", "left", "right"))
    return gengap.Level(mdp, tiles=np.full((2, 3, 3), seed % 200))


class Neighbours:
    """Each action's two outputs are the cell that it leads to from the centre, and a fixed corner."""

    def __init__(self, channels_first):
        self.channels_first = channels_first

    def apply(self, params, observations, dropout):
        grids = observations[:, 0, 0] if self.channels_first else observations[:, 0, ..., 0]
        ahead = grids[:, 2 + MOVES[:, 0], 2 + MOVES[:, 1]]
        return jnp.stack([ahead, jnp.broadcast_to(grids[:, :1, 1], ahead.shape)], -1).reshape(len(grids), -1)


@pytest.mark.parametrize("channels_first", [False, True])
def test_under_each_of_eight_symmetries_an_action_still_leads_to_the_same_cell(channels_first):
    grid = np.arange(25.0).reshape(5, 5)
    batch = np.broadcast_to(
        grid[None] if channels_first else grid[..., None], (16, 1, *np.roll((5, 5, 1), channels_first))
    )
    outputs = Turned(Neighbours(channels_first), 2 + channels_first).apply(None, jnp.array(batch), None)
    ahead, beside_a_corner = np.moveaxis(np.reshape(outputs, (16, 4, 2)), -1, 0)
    assert ahead.tolist() == [[7, 17, 11, 13]] * 16
    assert sorted(beside_a_corner[::2, 0]) == [1, 3, 5, 9, 15, 19, 21, 23]


@pytest.mark.slow
def test_with_symmetries_one_level_teaches_its_mirror_images():
    task = gengap.make_task("mazes:rows=3,columns=3", levels=1, test_levels=1, validation_levels=0)
    run = gengap.train(task, "bc", experience=task.collect(policy="optimal"), symmetries=True, gradient_steps=600,
                       learning_rate=0.01, **SMALL | {"width": 64})  # fmt: skip
    states = np.flatnonzero(task.holdout.seen_states)
    grids = np.concatenate([task.observations(state, "train") for state in states]).reshape(len(states), 5, 5, -1)
    # A quarter turn anticlockwise makes up left, down right, left down and right up.
    chosen = run.q(np.rot90(grids, axes=(1, 2)).reshape(len(states), -1))[:, [2, 3, 1, 0]].argmax(axis=1)
    assert task.truth.optimal[states, chosen].all()


@pytest.mark.parametrize("count", [6, 7])
def test_one_of_each_two_observations_is_transformed_and_each_half_of_the_time(count):
    plain = jnp.arange(count, dtype=jnp.float32).reshape(count, 1, 1)
    half = OnHalf(lambda key, observations: observations + 100, by_image=True)
    added = np.asarray(jax.jit(jax.vmap(half, (0, None)))(jax.random.split(jax.random.key(0), 400), plain) - plain)
    assert set(added.ravel()) == {0, 100}
    assert (added[:, :6].reshape(400, 3, 2).sum(axis=2) == 100).all()
    np.testing.assert_allclose(added.mean(axis=0), 50, atol=10)


@pytest.mark.parametrize("batch_size", [8, 16])  # Fewer samples than the task has observations, and more.
def test_under_transform_half_targets_see_plain_observations_and_the_loss_both_kinds(batch_size):
    """The network passes its input on. With a rate of nearly 0, the measured loss is what the outputs show."""

    class Sum:
        def init(self, key, observation_shape, outputs):
            return {"gain": jnp.ones(outputs)}

        def apply(self, params, observations, dropout):
            return observations.sum(axis=(1, 2))[:, None] * params["gain"]

    def loss(outputs, batch):
        return jnp.mean(outputs) + 1000 * jnp.max(batch.next_outputs)

    run = gengap.train(features_task(), network=Sum(), loss=loss, transform=lambda key, x: 3 * x, transform_half=True,
                       learning_rate=1e-12, batch_size=batch_size, gradient_steps=128, checkpoints=1)  # fmt: skip
    assert run.rows[-1]["loss"] == pytest.approx(1000 * 1 + (1 + 3) / 2, abs=0.3)


@pytest.mark.slow
def test_the_recipe_learns_the_same_with_and_without_shortcuts_and_anneals_as_optax_does():
    task = gengap.make_task("corridor", images_per_class=1)
    run = gengap.train(task, recipe="general", fallback=False, gradient_steps=12, target_update_steps=4, **SMALL)
    spelt_out = run.settings.replace(anneal=False, learning_rate=optax.cosine_decay_schedule(0.001, 12))
    plain = train_alone(Training(task, spelt_out, plain=True))
    for ours, theirs in zip(jax.tree.leaves(run.params), jax.tree.leaves(plain.params), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


@pytest.mark.slow
def test_a_resumed_run_takes_no_recipe_and_an_annealed_one_no_other_length():
    task = features_task()
    run = gengap.train(task, anneal=True, gradient_steps=12, **SMALL)
    with pytest.raises(InputError, match="resume and recipe"):
        gengap.train(task, resume=run, recipe="general")
    with pytest.raises(InputError, match="annealed over 12 gradient_steps"):
        gengap.train(task, resume=run, gradient_steps=24)


@pytest.mark.parametrize(
    ("make", "augmentation"),
    [
        (lambda: gengap.make_task("four-rooms-all"), "transform"),
        (lambda: gengap.make_task("corridor", cue=0.9), "transform"),
        (lambda: gengap.make_task("mazes", **FEW), "symmetries"),
        (lambda: gengap.make_task("key-door", view="map", **FEW), "symmetries"),
        (lambda: gengap.make_task("mazes-all", **FEW), "symmetries"),
        (lambda: gengap.make_task("mazes:rows=5,columns=7", **FEW), None),
        (lambda: gengap.make_task("mazes:rows=3,columns=3", dataset="mnist-small", **FEW), None),  # Digits have a top.
        (lambda: gengap.make_task(mazes, **FEW), None),  # A namesake, whose rules may differ by direction.
        (features_task, None),
    ],
)
def test_the_recipe_augments_only_where_that_keeps_the_meaning(make, augmentation):
    found = ingredients(make(), TrainSettings(), "general")
    assert found.keys() & {"transform", "symmetries"} == {augmentation} - {None}
    assert found["layer_norm"]


@pytest.mark.parametrize(
    ("name", "l2"), [("corridor", 0.001), ("four-rooms", 0.001), ("corridor-actions", 0.01), ("four-rooms-all", 0.01)]
)
def test_the_recipe_risks_its_strong_l2_only_where_actions_are_held_out(name, l2):
    assert ingredients(gengap.make_task(name), TrainSettings(), "general")["l2"] == l2


@pytest.mark.parametrize(
    "given",
    [
        {"l2": 0.0},
        {"transform": "none"},
        {"regime": "online"},
        {"learning_rate": optax.constant_schedule(0.1)},
        {"optimizer": optax.sgd(0.1)},
    ],
)
def test_a_given_setting_wins_even_at_its_default_and_takes_out_what_cannot_go_with_it(given):
    settings, _ = plan_recipe(gengap.make_task("corridor"), TrainSettings(**given), "general")
    assert given.items() <= settings.as_dict().items()
    assert (settings.anneal, settings.transform_half) == (
        bool(given.keys() & {"l2", "transform"}),
        "transform" not in given,
    )
    assert settings.network == "conv"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"recipe": "best"}, "general"),
        ({"recipe": "general", "agent": "ppo", "regime": "online"}, "learn from a replay"),
        ({"symmetries": True}, "square grids"),
        ({"symmetries": True, "batch_size": 12}, "multiple of 8"),
        ({"transform_half": True}, "no effect without a transform"),
        ({"anneal": True, "regime": "online"}, "anneal has no effect online"),
        ({"anneal": True, "optimizer": optax.sgd(0.1)}, "its own rate"),
    ],
)
def test_what_cannot_apply_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        gengap.train(gengap.make_task("corridor"), **given)


@pytest.mark.slow
def test_a_cql_run_stores_how_far_its_values_lie_above_those_of_its_own_policy():
    task = features_task()
    run = gengap.train(task, cql=1.0, gradient_steps=20, **SMALL)
    q, mdp = run.q(np.eye(11)[:10]), task.mdp
    following, truth = mdp.successors()[0][np.arange(10), q.argmax(axis=1), 0], np.zeros(11)
    for _ in range(3000):
        truth[:10] = -1 + mdp.discount * truth[following]
    for row in (run.rows[-1], run.regrade([]).rows[-1]):
        assert row["extra_overestimate"] == pytest.approx(np.mean(q.max(axis=1) - truth[:10]), abs=1e-4)
        assert row["extra_overestimated_share"] == np.mean(q.max(axis=1) > truth[:10])


def test_a_cql_run_that_diverges_gets_the_worst_overestimate():
    row = gengap.train(features_task(), cql=1.0, gradient_steps=20, learning_rate=1e9, **SMALL).rows[-1]
    assert (row["diverged"], row["extra_overestimate"], row["extra_overestimated_share"]) == (True, np.inf, 1)


def test_your_own_network_and_transform_are_taken_as_they_are():
    shapes = set()

    def note(key, observations):
        shapes.add(observations.shape[1])
        return observations

    task = gengap.make_task("four-rooms", images_per_class=1)
    settings = plan_recipe(task, TrainSettings(network=MLP(1, 4), transform=note), "general")[0]
    training = Training(task, settings)
    jax.eval_shape(lambda state: training.agent.update(state, Steps.zeros(training.context), training.context),
                   training.progress.state)  # fmt: skip
    assert shapes == {2}  # Both images of an observation, though training has few.
