"""The adapter gives what the algorithm's own `predict` gives."""

import numpy as np
import pytest
from evaluation.planting import small_task

import gengap
from gengap import InputError
from gengap.adapters import d3rlpy_policy, d3rlpy_q, sb3_q


@pytest.fixture
def d3rlpy():
    d3rlpy = pytest.importorskip("d3rlpy")
    d3rlpy.seed(0)
    return d3rlpy


def built(config):
    algorithm = config.create()
    algorithm.build_with_dataset(small_task("corridor").collect(episodes=1).to_d3rlpy())
    return algorithm


@pytest.mark.peers
@pytest.mark.parametrize("quantiles", [False, True])
@pytest.mark.parametrize("n", [1, 200])
def test_the_greedy_action_is_the_one_the_algorithm_predicts(d3rlpy, quantiles, n):
    head = d3rlpy.models.QRQFunctionFactory() if quantiles else d3rlpy.models.MeanQFunctionFactory()
    encoder = d3rlpy.models.VectorEncoderFactory([16], dropout_rate=0.5)
    cql = built(d3rlpy.algos.DiscreteCQLConfig(n_critics=2, q_func_factory=head, encoder_factory=encoder))
    inputs = np.random.default_rng(0).normal(scale=5, size=(n, 3)).astype(np.float32)
    values = d3rlpy_q(cql)(inputs)
    assert values.shape == (n, 10)
    np.testing.assert_array_equal(values.argmax(axis=1), cql.predict(inputs))
    result = gengap.evaluate(small_task("corridor"), q=d3rlpy_q(cql))
    assert result.has_values
    assert [note for note in result.notes if "did not fit" not in note] == []


@pytest.mark.peers
def test_behaviour_cloning_is_graded_as_a_policy(d3rlpy):
    task = small_task("corridor")
    cloning = built(d3rlpy.algos.DiscreteBCConfig())
    with pytest.raises(InputError, match="d3rlpy_policy"):
        gengap.evaluate(task, q=d3rlpy_q(cloning))
    expected = np.mean([np.mean(cloning.predict(task.observations(state, "test")) == state) for state in range(10)])
    assert gengap.evaluate(task, policy=d3rlpy_policy(cloning)).score("accuracy") == pytest.approx(expected)


@pytest.mark.peers
def test_values_on_another_scale_are_not_compared_with_q_star(d3rlpy):
    task = small_task("corridor")
    rescaled = built(d3rlpy.algos.DQNConfig(reward_scaler=d3rlpy.preprocessing.MultiplyRewardScaler(0.1)))
    assert not gengap.evaluate(task, q=d3rlpy_q(rescaled)).has_values
    with pytest.raises(InputError, match=r"discount 0\.9,"):
        gengap.evaluate(task, q=d3rlpy_q(built(d3rlpy.algos.DQNConfig(gamma=0.9))))


@pytest.mark.peers
def test_an_unbuilt_or_continuous_algorithm_is_refused(d3rlpy):
    with pytest.raises(InputError, match="no network yet"):
        d3rlpy_q(d3rlpy.algos.DQNConfig().create())
    with pytest.raises(InputError, match="discrete actions"):
        d3rlpy_q(d3rlpy.algos.SACConfig().create())


@pytest.mark.parametrize("adapter", [d3rlpy_q, d3rlpy_policy, sb3_q])
def test_what_is_no_model_is_refused_whether_or_not_the_library_is_installed(adapter):
    with pytest.raises(InputError, match="is a str, but it must be"):
        adapter("model.zip")


@pytest.mark.peers
def test_the_values_of_an_algorithm_that_is_not_greedy_in_them_are_noted(d3rlpy):
    note, *_ = gengap.evaluate(small_task("corridor"), q=d3rlpy_q(built(d3rlpy.algos.DiscreteBCQConfig()))).notes
    assert "d3rlpy_policy" in note


@pytest.mark.peers
@pytest.mark.parametrize("config", ["DQNConfig", "DiscreteBCConfig"])
def test_nan_weights_are_refused_though_the_algorithm_predicts_an_action(d3rlpy, config):
    algorithm = built(getattr(d3rlpy.algos, config)())
    network = algorithm.impl.q_function if config == "DQNConfig" else algorithm.impl.modules.imitator
    next(network.parameters()).data.fill_(np.nan)
    for policy in (d3rlpy_policy(algorithm), algorithm.predict):
        with pytest.raises(InputError, match="weights that are NaN"):
            gengap.evaluate(small_task("corridor"), policy=policy)


@pytest.mark.peers
@pytest.mark.parametrize("name", ["DQNConfig", "DiscreteBCConfig", "DiscreteBCQConfig"])
def test_nan_weights_are_refused_though_an_argmax_hides_them(d3rlpy, name):
    algorithm = built(getattr(d3rlpy.algos, name)())
    modules = algorithm.impl.modules
    next((modules.q_funcs if name == "DQNConfig" else modules.imitator).parameters()).data[0, 0] = np.nan
    with pytest.raises(InputError, match="weights that are NaN"):
        gengap.evaluate(small_task("corridor"), policy=d3rlpy_policy(algorithm))


@pytest.mark.peers
def test_features_are_the_encoders_output(d3rlpy):
    import torch

    dqn, inputs = built(d3rlpy.algos.DQNConfig()), np.random.default_rng(0).normal(size=(5, 3)).astype(np.float32)
    expected = dqn.impl.modules.q_funcs[0].encoder(torch.tensor(inputs)).detach()
    np.testing.assert_allclose(d3rlpy_q(dqn).features(inputs), expected)
