import hashlib

import numpy as np
import pytest
from tasks import toys

import gengap


def test_a_corridor_log_follows_the_corridors_rules_step_by_step():
    log = toys.task().collect(12, max_steps=400)
    state, length = 0, 0
    for step, action in enumerate(log.actions.tolist()):
        assert log.states[step] == state
        state += 1 if action == state else -1 if state > 0 and action == 9 - state else 0
        length += 1
        found = log.next_states[step], log.rewards[step], log.terminated[step], log.truncated[step]
        assert found == (state, -1, state == 10, state != 10 and length == 400)
        if state == 10 or length == 400:
            state, length = 0, 0
    assert len(log.episodes()) == log.terminated.sum() + log.truncated.sum() == 12
    assert log.terminated.any()
    assert log.truncated.any()


def test_an_episode_that_ends_on_its_last_allowed_step_is_not_truncated():
    log = toys.task().collect(2, policy="optimal", max_steps=10)
    assert log.actions.tolist() == [*range(10)] * 2
    assert (log.terminated.sum(), log.truncated.sum()) == (2, 0)


def test_observations_are_training_images_of_the_state_and_join_up():
    task = toys.task("four-rooms")
    log = task.collect(8, max_steps=300)
    before, after = log.observations, log.next_observations
    np.testing.assert_array_equal(toys.heads(before)[..., 0].T, np.divmod(log.states, 9))
    live = ~log.terminated
    np.testing.assert_array_equal(toys.heads(after[live])[..., 0].T, np.divmod(log.next_states[live], 9))
    inside = np.flatnonzero(live & ~log.truncated)
    np.testing.assert_array_equal(after[inside], before[inside + 1])
    assert log.terminated.any()
    assert not after[log.terminated].any()
    assert {row.tobytes() for row in before.reshape(-1, 35)} <= {row.tobytes() for row in task.split("train").images}


def test_each_step_draws_a_fresh_image_even_where_the_state_stays():
    log = toys.task().collect(10)
    stays = (log.states == 0) & (log.next_states == 0)
    toys.assert_shares(np.bincount(4 * log.image_rows[stays, 0] + log.next_image_rows[stays, 0]), np.full(16, 1 / 16))


def test_starts_and_moves_have_the_mdps_probabilities():
    log = toys.slippery().collect(6000)
    toys.assert_shares(np.bincount([log.states[steps.start] for steps in log.episodes()], minlength=5), toys.START)
    for state, action in np.ndindex(4, 3):
        taken = (log.states == state) & (log.actions == action)
        toys.assert_shares(np.bincount(log.next_states[taken], minlength=5), toys.TRANSITIONS[state, action])
        assert (log.rewards[taken] == toys.REWARDS[state, action]).all()
        assert log.visits().counts[state, action] == taken.sum()


def test_the_random_policy_is_uniform_over_what_is_neither_held_out_nor_blocked():
    counts = toys.restricted().collect(2000).visits().counts
    toys.assert_shares(counts[0], [1 / 3, 1 / 3, 1 / 3])
    toys.assert_shares(counts[1], [0.5, 0, 0.5])
    toys.assert_shares(counts[2], [0.5, 0, 0.5])
    assert not counts[3:].any()


@pytest.mark.parametrize("name", ["corridor-actions", "four-rooms", "four-rooms-all"])
def test_a_built_in_log_has_every_seen_pair_and_nothing_held_out(name):
    task = toys.task(name)
    log = task.collect()
    summary = task.summary()
    assert not {*log.states, *log.next_states} & set(summary["held_out_states"])
    assert not set(zip(log.states, log.actions, strict=True)) & set(map(tuple, summary["held_out_actions"]))
    np.testing.assert_array_equal(log.visits().counts > 0, task.holdout.seen_actions)


def test_a_seed_repeats_its_log_and_a_shorter_log_begins_a_longer_one():
    task = toys.task(seed=5)
    log = task.collect(3)
    toys.assert_same_log(toys.task(seed=5).collect(3, seed=5), log)
    longer = task.collect(6)
    np.testing.assert_array_equal(longer.actions[: len(log)], log.actions)
    np.testing.assert_array_equal(longer.image_rows[: len(log)], log.image_rows)
    assert task.collect(3, seed=6).actions[:50].tolist() != log.actions[:50].tolist()


def test_epsilon_is_spread_over_the_allowed_actions():
    counts = toys.restricted().collect(3000, policy="optimal", epsilon=0.3).visits().counts
    toys.assert_shares(counts[0], [0.8, 0.1, 0.1])
    toys.assert_shares(counts[2], [0.85, 0, 0.15])


def test_with_its_best_action_held_out_the_optimal_policy_takes_the_next_best():
    log = toys.slippery(held_out_actions=[(2, 0)], allow_unsound=True).collect(50, policy="optimal")
    assert set(log.actions[log.states == 2]) == {1}  # -6 + 0.99 v*(0) beats -7 + 0.99 v*(1): -8.05 and -8.24.


def test_with_no_discount_the_optimal_policy_takes_no_free_step_in_a_circle():
    # Going back to the start is free, so it ties with going on. A uniform choice would need about 2**20 steps.
    rewards = np.zeros((21, 2))
    rewards[19, 1] = 1
    mdp = gengap.TabularMDP([[0, min(state + 1, 20)] for state in range(21)], rewards, terminal=[20], discount=1)
    log = gengap.make_task(mdp).collect(2, max_steps=50, policy="optimal")
    assert log.states.tolist() == [*range(20)] * 2


def test_a_table_is_rescaled_over_the_allowed_actions():
    counts = toys.restricted().collect(2000, policy=np.tile([0.2, 0.5, 0.3], (5, 1))).visits().counts
    toys.assert_shares(counts[0], [0.2, 0.5, 0.3])
    toys.assert_shares(counts[2], [0.4, 0, 0.6])


def test_a_function_acts_on_the_very_observations_that_are_logged():
    seen = []

    def policy(observations):
        seen.append(observations[0])
        return toys.heads(observations)[..., 1].sum(axis=1) % 4

    log = toys.task("four-rooms").collect(4, max_steps=30, policy=policy)
    np.testing.assert_array_equal(log.observations, seen)
    np.testing.assert_array_equal(log.actions, policy(log.observations))


def test_a_function_that_reads_the_state_gives_the_log_of_its_table():
    table = np.random.default_rng(0).dirichlet(np.ones(3), size=5)
    task = toys.restricted()
    log = task.collect(30, policy=lambda observations: table[toys.heads(observations)[:, 0, 0]], epsilon=0.1)
    toys.assert_same_log(log, task.collect(30, policy=table, epsilon=0.1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 0}, "episodes is 0"),
        ({"max_steps": 2.5}, "max_steps is 2.5"),
        ({"epsilon": 2}, "epsilon is 2"),
        ({"policy": "greedy"}, "random, optimal"),
        ({"policy": [0, 0, 1, 0, 0]}, r"In state 2 .* held out or blocked.*\[0, 2\]"),
        ({"policy": [0, 0, 3, 0, 0]}, "action 3, but actions are whole numbers from 0 to 2"),
        ({"policy": np.ones((3, 5))}, r"shape \(3, 5\)"),
        ({"policy": lambda observations: [[2.0, -1.0, 0.0]]}, "softmax to logits.*argmax"),
        ({"policy": lambda observations: [[np.nan] * 3]}, "nan"),
        ({"policy": lambda observations: ([0], None)}, "returned a tuple"),
    ],
)
def test_a_bad_behaviour_is_named(arguments, message):
    with pytest.raises(gengap.InputError, match=message):
        toys.restricted().collect(**arguments)


def test_a_log_that_would_fill_the_memory_is_refused(monkeypatch):
    monkeypatch.setattr("gengap.tasks.logs.collect.MAX_LOG_STEPS", 1000)
    with pytest.raises(gengap.InputError, match="After 3 of 50 episodes"):
        toys.task().collect(max_steps=400, policy=[5] * 11)


@pytest.mark.parametrize(
    "policy",
    [
        lambda observations: np.full((len(observations), 1), 2),
        lambda observations: np.full(len(observations), 2, dtype=object),
        lambda observations: np.tile([0, 0, 0.995], (len(observations), 1)),
    ],
)
def test_collect_and_evaluate_read_a_policy_alike(policy):
    task = toys.slippery()
    assert set(task.collect(2, max_steps=5, policy=policy).actions) == {2}
    assert gengap.evaluate(task, policy=policy).score("accuracy") == task.truth.optimal[:4, 2].mean()


def test_a_log_knows_which_training_images_it_acted_on():
    task = toys.task()
    log = task.collect(1, policy="optimal", max_steps=6)  # One image of each of six classes, and a seventh at the end.
    acted_on = {observation.tobytes() for observation in log.observations}
    assert log.visits().shown.tolist() == [image.tobytes() in acted_on for image in task.split("train").images]
    assert log.visits().shown.sum() == 6


@pytest.mark.parametrize(
    ("make", "digest"),
    [
        (lambda: gengap.make_task("corridor"), "b207e7f37c35"),
        (toys.restricted, "99d60f582d68"),
        (toys.mazes, "ae71a1c11062"),
    ],
    ids=["corridor", "random-moves", "levels"],
)
def test_the_default_log_is_the_one_that_release_0_1_0_collected(make, digest):
    log, names = make().collect(), ("states", "actions", "next_states", "truncated", "image_rows", "next_image_rows")
    content = b"".join(getattr(log, name).astype("<i8").tobytes() for name in names)
    assert hashlib.sha256(content).hexdigest()[:12] == digest
