"""An agent that is not graded as it was trained gets a note, and an honest one gets none."""

import io
from functools import partial

import gymnasium
import numpy as np
import pytest
from evaluation.planting import small_task
from gymnasium import wrappers

import gengap
from gengap.evaluation import Evaluation
from gengap.tasks.outputs import NotFiniteError

TASK = small_task("corridor")


def perfect_q(batch):
    """In the corridor the optimal action is the state, and a planted image begins with its class / 16."""
    return -((16 * batch[:, :1] - np.arange(10)) ** 2)


def perfect(batch):
    return perfect_q(batch).argmax(axis=1)


def zeros(batch):
    return np.zeros((len(batch), 10))


def notes(task=TASK, **arguments):
    return " ".join(gengap.evaluate(task, **arguments).notes)


def played(env, policy=perfect, steps=300, epsilon=0.1, seed=0):
    rng = np.random.default_rng(seed)
    observation, _ = env.reset(seed=seed)
    for _ in range(steps):
        action = rng.integers(env.action_space.n) if rng.random() < epsilon else policy(observation[None])[0]
        observation, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            observation, _ = env.reset()
    return env


class Shifted(gymnasium.ActionWrapper):
    def action(self, action):
        return (action + 1) % 10


class Bonus(gymnasium.Wrapper):
    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + 1, *rest


class Subclass(wrappers.RecordEpisodeStatistics):
    pass


class TimeLimit(gymnasium.Wrapper):
    """Only its name is that of a harmless one."""


@pytest.mark.parametrize("wrapper", [Shifted, wrappers.NormalizeObservation])
def test_a_wrapper_that_changes_the_play_is_named_even_under_a_harmless_one(wrapper):
    env = played(wrappers.RecordEpisodeStatistics(wrapper(TASK.make_env())), steps=3)
    assert f"{wrapper.__name__}) changes the observations, actions" in notes(q=perfect_q, experience=[env])
    assert "wrapper" not in notes(q=perfect_q, experience=env.unwrapped)
    assert env.unwrapped.visits().counts.sum() == 3  # The trial was on a copy.


@pytest.mark.parametrize("wrapper", [Bonus, wrappers.NormalizeReward, lambda env: wrappers.ClipReward(env, 0, 1)])
def test_values_that_were_learned_from_other_rewards_are_not_graded(wrapper):
    env = played(wrapper(TASK.make_env()), steps=3)
    result = gengap.evaluate(TASK, q=perfect_q, experience=env)
    assert not result.has_values
    assert f"{type(env).__name__}) pays other rewards" in result.notes[0]
    assert "pays other rewards" in notes(policy=perfect, experience=env)


@pytest.mark.parametrize(
    "wrapper", [Subclass, TimeLimit, wrappers.FlattenObservation, lambda env: wrappers.ClipReward(env, -5, 5)]
)
def test_a_wrapper_of_any_name_that_agrees_with_the_task_gets_no_note(wrapper):
    env = played(wrapper(wrappers.OrderEnforcing(wrappers.TimeLimit(TASK.make_env(), 50))), steps=3)
    result = gengap.evaluate(TASK, q=perfect_q, experience=env)
    assert result.has_values
    assert all(note.startswith(("The experience", "In training the agent never tried")) for note in result.notes)


def test_a_wrapper_that_cannot_be_copied_is_named():
    env = played(Subclass(TASK.make_env()), steps=3)
    env.log = (line for line in ())
    assert f"cannot try or follow: {__name__}.Subclass" in notes(q=perfect_q, experience=env)


@pytest.mark.parametrize(
    "vector", [gymnasium.vector.SyncVectorEnv, partial(gymnasium.vector.AsyncVectorEnv, context="fork")]
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_wrappers_are_found_inside_and_around_a_vector_environment(vector):
    envs = vector([lambda: wrappers.TimeLimit(TASK.make_env(), 9), lambda: Bonus(TASK.make_env())])
    try:
        envs.reset(seed=0)
        envs.step(np.array([0, 0]))
        found = notes(q=perfect_q, experience=wrappers.vector.NormalizeObservation(envs))
    finally:
        envs.close()
    assert "NormalizeObservation" in found
    assert "Bonus" in found
    assert "TimeLimit" not in found


@pytest.mark.parametrize("epsilon", [0.0, 0.1, 0.5])
def test_a_function_far_worse_than_the_latest_play_is_noted(epsilon):
    def unshifted(batch):
        return (perfect(batch) - 1) % 10

    env = played(Shifted(TASK.make_env()), unshifted, epsilon=epsilon).unwrapped
    assert "scores 0% in the same states" in notes(policy=unshifted, experience=env)
    assert "latest steps" not in notes(policy=perfect, experience=env)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [5, 60, 400])
@pytest.mark.parametrize("epsilon", [0.05, 0.6, 1.0])
def test_exploration_and_luck_do_not_make_a_poor_agent_a_false_one(steps, epsilon):
    # With two actions, random play is right half of the time, and this agent never is.
    mdp = gengap.TabularMDP(np.array([[1, 0], [2, 0], [2, 2]]), -np.ones((3, 2)), terminal=[2])
    task = small_task(mdp)

    def wrong(batch):
        return np.ones(len(batch), dtype=int)

    for seed in range(5):
        env = played(task.make_env(), wrong, steps, epsilon, seed)
        assert "latest steps" not in notes(task, policy=wrong, experience=env)


def test_an_agent_that_has_lately_got_worse_is_still_the_agent():
    def worse(batch):
        return np.full(len(batch), 5)

    env = played(played(TASK.make_env()), worse, steps=64)
    assert "latest steps" not in notes(policy=worse, experience=env)


@pytest.mark.parametrize("chance", [0.5, 0.003])
def test_a_policy_that_samples_is_played_however_seldom_it_strays(chance):
    rng = np.random.default_rng(0)
    result = gengap.evaluate(TASK, policy=lambda x: (perfect(x) + (rng.random(len(x)) < chance)) % 10, episodes=4)
    assert result.played
    assert "different answers" in result.notes[0]


def test_noisy_values_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(gengap.InputError, match="dropout"):
        notes(q=lambda batch: rng.random((len(batch), 10)))


@pytest.mark.parametrize("as_policy", [False, True])
@pytest.mark.parametrize(
    "prepare",
    [
        lambda batch: (batch - batch.mean(axis=0)) / (batch.std(axis=0) + 1) + 0.3,
        lambda batch: batch / (batch[:, 0].max() + 1e-6) * 9 / 16,
        lambda batch: (batch + np.roll(batch, 1, axis=0)) / 2,
        lambda batch: batch + np.random.default_rng(0).normal(scale=0.1, size=batch.shape),
    ],
    ids=["standardized", "scaled by the largest", "mixed with the one before", "sampled with a fixed seed"],
)
def test_an_answer_that_depends_on_the_batch_is_refused(prepare, as_policy):
    name, agent = ("policy", perfect) if as_policy else ("q", perfect_q)
    with pytest.raises(gengap.InputError, match="rest of the batch"):
        notes(**{name: lambda batch: agent(prepare(batch))})


@pytest.mark.parametrize("as_policy", [False, True])
def test_an_agent_that_keeps_state_is_told_to_play(as_policy):
    memory, (name, agent) = np.zeros(3), ("policy", perfect) if as_policy else ("q", perfect_q)

    def remembering(batch):
        memory[:] = 0.5 * memory + batch[-1]
        return agent(batch + memory)

    with pytest.raises(gengap.InputError, match="pass it as agent="):
        notes(**{name: remembering})


def test_rounding_that_differs_with_the_size_of_a_batch_is_not_noted():
    assert notes(q=lambda batch: perfect_q(batch) * (1 + 4e-3 * (len(batch) % 3))) == ""
    assert notes(policy=perfect, batch_size=1) == ""


@pytest.mark.parametrize(
    ("name", "row", "diverged"),
    [
        ("q", [np.nan] + [0.0] * 9, True),
        ("q", [np.inf] + [0.0] * 9, True),
        ("q", [-np.inf] * 10, True),
        ("q", np.array([-np.inf] + [0.0] * 9, np.float16), True),
        ("q", [-np.inf] + [-6e4] * 9, True),
        ("q", [-np.inf] + [0.0] * 9, False),  # A mask.
        ("policy", [np.nan] * 10, True),
        ("policy", [0.5] * 10, False),
    ],
)
def test_divergence_is_told_from_other_bad_output(name, row, diverged):
    with pytest.raises(gengap.InputError) as caught:
        gengap.evaluate(TASK, **{name: lambda batch: np.tile(row, (len(batch), 1))})
    assert isinstance(caught.value, NotFiniteError) == diverged


@pytest.mark.parametrize("source", ["log", "environment"])
def test_pixels_of_another_scale_than_in_training_are_noted(source):
    floats, integers = gengap.make_task("corridor"), gengap.make_task("corridor", observation_dtype="uint8")
    given = integers.collect(episodes=1) if source == "log" else played(integers.make_env(), steps=1, epsilon=1)
    assert "learned from uint8 observations, but was graded on float32" in notes(floats, q=zeros, experience=given)
    assert "observation_dtype" not in notes(integers, q=zeros, experience=given)


def test_only_a_stochastic_policy_is_called_one_and_the_note_is_stored():
    assert notes(policy=lambda batch: np.eye(10)[perfect(batch)]) == ""
    result, file = gengap.evaluate(TASK, policy=lambda batch: np.eye(10)[perfect(batch)] * 0.99 + 0.001), io.BytesIO()
    np.savez(file, **result.to_arrays())
    [note] = Evaluation.from_arrays(TASK, np.load(io.BytesIO(file.getvalue()))).notes
    assert "stochastic" in note


@pytest.mark.parametrize("levels", [[0], 0])
def test_an_environment_is_tried_in_the_test_levels_if_there_are_no_training_levels(levels):
    def lake():
        return gymnasium.make("FrozenLake-v1", is_slippery=False)

    def grade(env):
        return gengap.evaluate(task, q=lambda batch: np.zeros((len(batch), 4)), experience=env)

    task = gengap.make_task(lake(), levels=levels, test_levels=0 if levels else [0], validation_levels=0)
    assert grade(lake()).has_values
    assert "pays other rewards" in grade(wrappers.TransformReward(lake(), lambda reward: 2 * reward)).notes[0]
