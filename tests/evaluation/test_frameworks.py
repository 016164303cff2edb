"""Agents as people bring them: batched calls, and arrays of NumPy, JAX or PyTorch."""

import numpy as np
import pytest
from evaluation.planting import noisy_q, small_task, three_axes

import gengap


def test_the_agent_sees_exactly_the_tasks_observations_in_bounded_batches():
    task, batches = small_task("corridor"), []

    def policy(batch):
        batches.append(batch.copy())
        return np.zeros(len(batch))

    gengap.evaluate(task, policy=policy, batch_size=7)
    expected = [task.observations(state, split) for split in ("train", "validation", "test") for state in range(10)]
    assert max(map(len, batches)) == 7
    np.testing.assert_array_equal(np.concatenate(batches)[: sum(map(len, expected))], np.concatenate(expected))


def test_large_observations_come_in_batches_of_eight_megabytes_or_less():
    images = np.random.default_rng(0).integers(256, size=(64, 256, 256), dtype=np.uint8)
    labels = np.arange(64) % 2
    mdp = gengap.TabularMDP(np.array([[0, 1], [1, 2], [2, 2]]), -np.ones((3, 2)), terminal=[2])
    task = gengap.make_task(mdp, dataset=(images[:4], labels[:4], images[4:], labels[4:]), images_per_class=1)
    sizes = []
    gengap.evaluate(task, policy=lambda batch: sizes.append(batch.nbytes) or np.zeros(len(batch)))
    assert max(sizes) == 8 * 2**20


def test_an_agent_that_overwrites_its_input_or_reuses_its_output_spoils_nothing():
    task = three_axes()
    q, buffer = noisy_q(task), np.empty((16, 4))

    def careless(batch):
        buffer[: len(batch)] = q(batch)
        batch[:] = 0
        return buffer[: len(batch)]

    assert gengap.evaluate(task, q=careless, batch_size=16).measures() == gengap.evaluate(task, q=q).measures()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_jax_outputs_are_graded_like_numpys(dtype):
    import jax.numpy as jnp

    task = small_task("corridor")
    q = noisy_q(task)
    result = gengap.evaluate(task, q=lambda batch: jnp.asarray(q(batch).astype(jnp.dtype(dtype))))
    assert result.measures() == gengap.evaluate(task, q=q).measures()


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.mark.peers
@pytest.mark.parametrize("through", [lambda net: net, lambda net: net.forward], ids=["module", "forward"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_module_is_graded_without_dropout_and_each_part_gets_its_mode_back(torch, through, dtype):
    task = small_task("corridor")
    linear, dropout, frozen = torch.nn.Linear(3, 10), torch.nn.Dropout(0.5), torch.nn.Dropout(0.5)
    net = torch.nn.Sequential(linear, dropout, frozen.eval()).to(getattr(torch, dtype))
    weights, bias = linear.weight.detach().numpy(), linear.bias.detach().numpy()
    result = gengap.evaluate(task, q=through(net))
    assert result.measures() == pytest.approx(
        gengap.evaluate(task, q=lambda x: x @ weights.T + bias).measures(), abs=1e-4
    )
    assert (net.training, dropout.training, frozen.training) == (True, True, False)
    assert [note for note in result.notes if "did not fit" not in note] == []


@pytest.mark.peers
def test_batch_statistics_stay_and_the_mode_comes_back_after_an_error(torch):
    net = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 9))
    with pytest.raises(gengap.InputError, match="shape"):
        gengap.evaluate(small_task("corridor"), q=net)
    assert net.training
    assert net[0].num_batches_tracked == 0


@pytest.mark.peers
def test_a_function_may_return_tensors_of_any_precision_that_carry_gradients(torch):
    task = small_task("corridor")
    q = noisy_q(task)
    result = gengap.evaluate(task, q=lambda batch: torch.tensor(q(batch), dtype=torch.bfloat16, requires_grad=True))
    assert result.measures() == gengap.evaluate(task, q=q).measures()


@pytest.mark.peers
def test_dropout_hidden_in_a_function_is_refused(torch):
    net = torch.nn.Sequential(torch.nn.Linear(3, 10), torch.nn.Dropout(0.5))
    with pytest.raises(gengap.InputError, match="dropout"):
        gengap.evaluate(small_task("corridor"), q=lambda batch: net(torch.from_numpy(batch)))


@pytest.mark.peers
def test_batch_normalization_hidden_in_a_function_is_refused(torch):
    net = torch.nn.Sequential(torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 10))
    with pytest.raises(gengap.InputError, match="rest of the batch"):
        gengap.evaluate(small_task("corridor"), policy=lambda batch: net(torch.from_numpy(batch)).argmax(dim=1))


@pytest.mark.peers
def test_nan_weights_are_refused_where_an_argmax_hides_them(torch):
    class Greedy(torch.nn.Linear):
        def forward(self, batch):
            return super().forward(batch).argmax(dim=1)

    net = Greedy(3, 10)
    net.bias.data[4] = np.nan
    for policy in (net, net.forward, lambda batch: net(torch.from_numpy(batch))):
        with pytest.raises(gengap.InputError, match="Greedy has weights that are NaN"):
            gengap.evaluate(small_task("corridor"), policy=policy)
    net(torch.zeros(1, 3))  # No check is left behind.


def test_nan_weights_in_a_callable_pytree_are_refused():
    import jax

    policy = jax.tree_util.Partial(lambda weights, x: (x @ weights).argmax(axis=1), jax.numpy.full((3, 10), np.nan))
    with pytest.raises(gengap.InputError, match="weights that are NaN"):
        gengap.evaluate(small_task("corridor"), policy=policy)
