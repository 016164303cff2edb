"""Optimizers from Optax, against Optax used directly on a network that is written out by hand."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import gengap

SMALL = {"width": 6, "depth": 1, "batch_size": 4, "checkpoints": 1}
SCHEDULE_FREE = optax.contrib.schedule_free_sgd(0.1, warmup_steps=1)


@pytest.fixture(scope="module")
def task():
    """Its one live state always shows the same two images, so every batch is the same."""
    data = np.random.default_rng(0).normal(size=(20, 5)), np.arange(20) % 2
    mdp = gengap.TabularMDP([[1, 1], [1, 1]], [[1, 0], [0, 0]], terminal=[1])
    return gengap.make_task(mdp, data, 1, labels=[[0, 1], [0, 1]])


def distance(outputs, batch=None):
    return jnp.mean((outputs.reshape(-1, 2) - jnp.array([3.0, -1.0])) ** 2)


def by_hand(task, optimizer, steps):
    """The parameters and the optimizer's state after `steps`, from the weights that every run of `task` starts with."""
    params = gengap.train(task, optimizer=optax.set_to_zero(), gradient_steps=1, **SMALL).params
    x = task.observations(0, "train")

    def loss(params):
        (first, last), biases = params["weights"], params["biases"]
        return distance(jax.nn.relu(x @ first + biases[0]) @ last + biases[1])

    @jax.jit
    def step(params, state):
        updates, state = optimizer.update(jax.grad(loss)(params), state, params)
        return optax.apply_updates(params, updates), state

    state = optimizer.init(params)
    for _ in range(steps):
        params, state = step(params, state)
    return params, state


def assert_close(ours, theirs, atol=1e-5):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol), ours, theirs)


@pytest.mark.slow
def test_muon_takes_the_steps_that_it_takes_on_whole_matrices_of_inputs_by_outputs(task):
    muon = optax.contrib.muon(0.1)
    run = gengap.train(task, optimizer=muon, loss=distance, gradient_steps=3, **SMALL)
    assert_close(run.params, by_hand(task, muon, 3)[0], atol=1e-3)  # A weight moves by about 0.1.


@pytest.mark.slow
@pytest.mark.parametrize("inside", [False, True], ids=["alone", "chained and masked"])
def test_a_schedule_free_optimizer_is_graded_at_its_average(task, inside):
    params, state = by_hand(task, SCHEDULE_FREE, 5)
    optimizer, expected = SCHEDULE_FREE, optax.contrib.schedule_free_eval_params(state, params)
    if inside:
        labels = {"weights": "free", "biases": "plain"}
        optimizer = optax.chain(optax.clip(9), optax.partition({"free": optimizer, "plain": optax.sgd(0.1)}, labels))
        params, state = by_hand(task, optimizer, 5)
        free = state[1].inner_states["free"].inner_state
        averaged = optax.contrib.schedule_free_eval_params(free._replace(z=free.z["weights"]), params["weights"])
        expected = params | {"weights": averaged}
    assert np.abs(expected["weights"][1] - params["weights"][1]).max() > 1e-3
    assert_close(gengap.train(task, optimizer=optimizer, loss=distance, gradient_steps=5, **SMALL).params, expected)


@pytest.mark.slow
def test_a_run_with_bfloat16_state_resumes_from_its_file(task, tmp_path):
    adam = optax.adam(0.1, mu_dtype=jnp.bfloat16)
    saved = gengap.train(task, optimizer=adam, loss=distance, gradient_steps=2, **SMALL).save(tmp_path / "run.npz")
    resumed = gengap.train(task, resume=saved, optimizer=adam, loss=distance, gradient_steps=4)
    assert_close(resumed.params, by_hand(task, adam, 4)[0], atol=1e-3)


@pytest.mark.slow
def test_a_run_that_gengap_0_1_saved_with_such_an_optimizer_resumes():
    saved = gengap.load_run(Path(__file__).with_name("samples") / "run-own-optimizer.npz")
    longer = {"optimizer": optax.adam(0.01, mu_dtype=jnp.bfloat16), "gradient_steps": 10}
    resumed = gengap.train(saved.task, resume=saved, **longer)
    # Adam treats each weight alone, so it takes the same steps in any layout.
    assert_close(resumed.params, gengap.train(saved.task, **saved.settings.changed() | longer).params, atol=1e-3)
