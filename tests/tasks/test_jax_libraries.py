"""The JAX environment under other people's wrappers and trainers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tasks import toys

import gengap

pytestmark = pytest.mark.jax_peers

CELLS = 4


@pytest.fixture(scope="module")
def task():
    """A row of cells, in which action `cell % 2` goes on and the other stays. No constant action reaches the end."""

    def level(seed):
        moves = [[cell + (action == cell % 2) for action in (0, 1)] for cell in range(CELLS)]
        mdp = gengap.TabularMDP([*moves, [0, 0]], -np.ones((CELLS + 1, 2)), terminal=[CELLS])
        pictures = np.c_[np.eye(CELLS + 1), np.full(CELLS + 1, seed / 4)].astype(np.float32).reshape(-1, 2, 3)
        return gengap.Level(mdp, raw=list(pictures), horizon=20)

    return gengap.make_task(level, levels=[0, 1], validation_levels=[2], test_levels=[3])


def test_q_learning_under_gymnaxs_wrappers_learns_the_task(task):
    from gymnax.wrappers.purerl import FlattenObservationWrapper, LogWrapper, StickyActionWrapper

    env, params = task.make_jax_env(step_values=6)
    env = LogWrapper(FlattenObservationWrapper(StickyActionWrapper(env)))

    def step(carry, key):
        weights, observations, states = carry
        keys = jax.random.split(key, 17)
        actions = jax.random.categorical(keys[0], 5 * observations @ weights)
        following, states, rewards, terminated, _, info = jax.vmap(env.step, (0, 0, 0, None))(
            keys[1:], states, actions, params
        )
        targets = rewards + ~terminated * (info["final_observation"] @ weights).max(axis=1)
        errors = (targets[:, None] - observations @ weights) * jax.nn.one_hot(actions, 2)
        return (weights + 0.05 * observations.T @ errors, following, states), info

    start = jax.vmap(env.reset, (0, None))(jax.random.split(jax.random.key(0), 16), params)
    weights = jnp.zeros((*env.observation_space(params).shape, env.action_space(params).n))
    (weights, *_), infos = jax.lax.scan(step, (weights, *start), jax.random.split(jax.random.key(1), 300))
    assert np.median(infos["returned_episode_returns"][-1]) == -CELLS
    result = gengap.evaluate(task, q=lambda batch: batch.reshape(-1, 6) @ weights, experience=env.visits(infos))
    assert result.expected_return("train") == -CELLS


@pytest.mark.parametrize(
    ("name", "settings"),
    [("PPO", {"num_steps": 16, "num_minibatches": 2, "normalize_observations": True}), ("DQN", {"buffer_size": 1024})],
)
def test_rejax_learns_the_task(task, name, settings):
    import rejax

    env, params = task.make_jax_env()
    algorithm = getattr(rejax, name).create(
        env=env, env_params=params, num_envs=8, learning_rate=0.005, total_timesteps=8192, eval_freq=8192, **settings
    )
    _, (_, returns) = jax.jit(algorithm.train)(jax.random.PRNGKey(0))
    # A random policy takes two steps for each cell.
    assert returns[-1].mean() > -1.2 * CELLS


def test_the_spaces_are_gymnaxs_own_as_purejaxrls_wrappers_require():
    from gymnax.environments import spaces

    env, params = toys.slippery().make_jax_env()
    assert isinstance(env.observation_space(params), spaces.Box)
    assert isinstance(env.action_space(params), spaces.Discrete)
    for kind in ("number", "array", "tuple", "dictionary"):
        env, params = toys.raw_strips(kind).make_jax_env()
        assert env.observation_space(params).contains(env.reset(jax.random.key(0), params)[0])
