import jax
import numpy as np
import pytest
from tasks import toys

import gengap


def rollout(task, steps=40, copies=200, split="train", action=None, **options):
    """What scan and vmap stack, [steps, copies, ...], for random actions or for one."""
    env, params = task.make_jax_env(split, **options)

    def episodes(key, params):
        def step(carry, key):
            observation, state = carry
            acting, stepping = jax.random.split(key)
            pick = env.action_space(params).sample(acting) if action is None else action
            following, after, reward, done, info = env.step(stepping, state, pick, params)
            final = env.observe(info["next_row"], params)
            seen = {"observation": observation, "final": final, "after": after.state, "reward": reward, "done": done}
            return (following, after), info | seen | {"pick": pick, "mask": env.action_mask(state, params)}

        return jax.lax.scan(step, env.reset(key, params), jax.random.split(key, steps))[1]

    keys = jax.random.split(jax.random.key(0), copies)
    return env, jax.tree.map(np.asarray, jax.jit(jax.vmap(episodes, (0, None), 1))(keys, params))


@pytest.fixture(scope="module")
def slippery():
    return rollout(toys.slippery(), max_episode_steps=3)[1]


@pytest.fixture(scope="module")
def restricted():
    return rollout(toys.restricted())


@pytest.mark.slow
def test_starts_moves_and_rewards_are_those_of_the_mdp(slippery):
    toys.assert_shares(np.bincount(slippery["state"][0], minlength=5), toys.START)
    toys.assert_shares(np.bincount(slippery["after"][slippery["done"]], minlength=5), toys.START)
    reached = np.where(
        slippery["terminated"], 4, toys.heads(slippery["final"].reshape(8000, -1))[:, 0, 0].reshape(40, -1)
    )
    for state, action in [(0, 0), (1, 1), (1, 2), (2, 0)]:
        taken = (slippery["state"] == state) & (slippery["action"] == action)
        toys.assert_shares(np.bincount(reached[taken], minlength=5), toys.TRANSITIONS[state, action])
    np.testing.assert_allclose(slippery["reward"], toys.REWARDS[slippery["state"], slippery["action"]], rtol=1e-6)


def test_observations_are_the_training_images_of_the_state_each_as_likely(slippery):
    shown = slippery["observation"][slippery["state"] == 2]
    images, counts = np.unique(shown, axis=0, return_counts=True)
    np.testing.assert_array_equal(images, np.unique(toys.slippery().observations(2, "train"), axis=0))
    toys.assert_shares(counts, [0.25] * 4)
    assert not slippery["final"][slippery["terminated"]].any()


def test_a_time_limit_is_told_apart_from_an_ending(slippery):
    steps = np.zeros(200, int)
    for terminated, truncated, done in zip(
        *(slippery[key] for key in ("terminated", "truncated", "done")), strict=True
    ):
        steps += 1
        np.testing.assert_array_equal(truncated, (steps == 3) & ~terminated)
        np.testing.assert_array_equal(done, terminated | truncated)
        steps[done] = 0
    assert slippery["truncated"].any()
    np.testing.assert_array_equal(slippery["discount"], ~slippery["terminated"])


def test_forbidden_picks_are_replaced_as_in_the_gymnasium_environment(restricted):
    env, steps = restricted
    allowed = np.take_along_axis(steps["mask"], steps["pick"][..., None], axis=2)[..., 0]
    np.testing.assert_array_equal(steps["replaced"], ~allowed)
    np.testing.assert_array_equal(steps["action"] == steps["pick"], allowed)
    toys.assert_shares(np.bincount(steps["action"][~allowed & (steps["state"] == 2)]), [0.5, 0, 0.5])
    visits = env.visits(steps)
    assert (visits.counts.sum(), visits.replaced, visits.shown.sum()) == (8000, (~allowed).sum(), 12)
    np.testing.assert_array_equal(visits.counts > 0, env.task.holdout.seen_actions)


def test_its_experience_is_checked_against_the_task(restricted):
    env, steps = restricted

    def policy(observations):
        return np.zeros(len(observations), int)

    for experience in (env.visits(steps), env):
        assert gengap.evaluate(env.task, policy=policy, experience=experience).score("accuracy") == 1
        with pytest.raises(gengap.InputError, match="another task"):
            gengap.evaluate(toys.restricted(seed=1), policy=policy, experience=experience)
    for options, message in [({"split": "test"}, "test images"), ({"restrict": False}, "shows what is held out")]:
        with pytest.raises(gengap.InputError, match=message):
            gengap.evaluate(env.task, policy=policy, experience=env.task.make_jax_env(**options)[0])


@pytest.mark.slow
@pytest.mark.parametrize("dataset", [None, toys.dataset((2, 3, 3))], ids=["one-hot", "painted"])
def test_levels_show_what_the_task_shows_in_its_format(dataset):
    task = toys.mazes(dataset=dataset, observation_format="image", observation_dtype="uint8")
    env, steps = rollout(task, steps=1, copies=600, split="test")
    np.testing.assert_array_equal(steps["observation"][0], task.observe(steps["row"][0], "test"), strict=True)
    assert task.observation_model.can_show(steps["state"][0], steps["row"][0], "test").all()
    toys.assert_shares(np.bincount(task.levels.level_of[steps["state"][0]]), [0] * 7 + [1 / 3] * 3)
    assert env.observation_space().shape == task.observation_shape


def test_a_batch_of_actions_asks_for_vmap():
    env, params = toys.slippery().make_jax_env()
    key = jax.random.PRNGKey(0)
    with pytest.raises(gengap.InputError, match="Use vmap"):
        env.step(key, jax.eval_shape(env.reset, key)[1], np.zeros(3, int), params)


def test_a_shift_is_refused_before_anything_compiles():
    with pytest.raises(gengap.InputError, match="no shift"):
        toys.slippery().make_jax_env("test", shift="noise:0.1")


def test_info_holds_only_scalars_so_that_purejaxql_can_mask_and_average_it():
    env, params = toys.task("four-rooms").make_jax_env()  # Its observations are rows of two images.
    key = jax.random.key(0)
    observation, state, *_, info = jax.jit(lambda: env.step(key, env.reset(key)[1], 1))()
    assert {value.shape for value in info.values()} == {leaf.shape for leaf in jax.tree.leaves(info)} == {()}
    np.testing.assert_array_equal(info["next_row"], state.row)
    np.testing.assert_array_equal(env.observe(info["next_row"], params), observation)
    assert env.visits(dict(info)).shown.sum() == len(set(info["row"].tolist()))
