"""The compiled environment and its replay, read back step by step and checked against the MDP."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import gengap
from gengap.training import TrainSettings
from gengap.training.trainer import Training, compiled_loop


def interact(task, episodes, **settings):
    """The progress after `episodes`, and the online steps."""
    settings = TrainSettings(regime="online", width=8, batch_size=4, online_episodes=episodes, **settings)
    training = Training(task, settings)
    first = int(training.progress.replay.end)
    progress = compiled_loop(*training.program)(training.progress, training.constants, np.int32(episodes))
    places = np.arange(first, int(progress.replay.end)) % len(progress.replay.steps.actions)
    return progress, jax.tree.map(lambda column: np.asarray(column)[places], progress.replay.steps)


def episode_ends(task, steps):
    ends, length = [], 0
    for index, state in enumerate(steps.next_shown.states):
        length += 1
        if task.mdp.terminal[state] or length == task.horizon:
            ends.append(index + 1)
            length = 0
    return np.array(ends)


@pytest.mark.slow
def test_online_steps_follow_the_mdp_and_keep_to_the_hold_out():
    task = gengap.make_task("four-rooms-all", horizon=60)
    progress, steps = interact(task, 30, epsilon=0.8, replay_episodes=7)
    states, following = steps.shown.states, steps.next_shown.states
    assert task.holdout.seen_actions[states, steps.actions].all()
    assert (task.mdp.transitions.toarray()[states * 4 + steps.actions, following] == 1).all()
    np.testing.assert_allclose(steps.rewards, task.mdp.rewards[states, steps.actions], rtol=1e-6)

    ends = episode_ends(task, steps)
    assert (len(ends), np.diff(ends).max()) == (30, 60)
    assert ends[-1] == len(states) == progress.updates  # One update for each step.
    assert (states[ends[:-1]] == 10).all()
    inside = np.setdiff1d(np.arange(1, len(states)), ends)
    assert (states[inside] == following[inside - 1]).all()
    assert (steps.shown.picks[inside] == steps.next_shown.picks[inside - 1]).all()

    # Three steps at once stop at a termination, at a cut and at the newest step, which here is made to lie mid-episode.
    replay = progress.replay._replace(oldest=progress.replay.end - len(states), end=progress.replay.end - 1)
    context = replace(Training(task, TrainSettings(width=8)).context, n_step=3)
    ahead = jax.jit(type(replay).sample)(replay, context, np.arange(len(states) - 1, dtype=np.uint32), np.zeros(6))
    for first in range(len(states) - 1):
        stop = min(first + 3, ends[ends > first][0], len(states) - 1)
        discount = 0 if task.mdp.terminal[following[stop - 1]] else 0.99 ** (stop - first)
        expected = [steps.rewards[first:stop] @ 0.99 ** np.arange(stop - first), discount, following[stop - 1]]
        found = [np.asarray(each)[first] for each in (ahead.rewards, ahead.discounts, ahead.next_shown.states)]
        np.testing.assert_allclose(found, expected, rtol=1e-5)

    stayed = states == following  # A fresh pair of images is the old one once in a hundred.
    assert (steps.shown.picks == steps.next_shown.picks).all(axis=1)[stayed].mean() < 0.04
    assert set(steps.next_shown.picks.ravel()) == set(range(10))

    newest = np.zeros((81, 4), int)
    np.add.at(newest, (states[ends[-8] :], steps.actions[ends[-8] :]), 1)
    np.testing.assert_array_equal(progress.replay.visits(task).counts, newest)


@pytest.mark.slow
def test_the_default_replay_keeps_the_random_episodes_to_the_end():
    task = gengap.make_task("corridor", observations=np.eye(11))
    progress, steps = interact(task, 250)
    assert progress.replay.visits(task).counts.sum() == len(task.collect(50, max_steps=100)) + len(steps.actions)


@pytest.mark.slow
def test_chances_of_starts_successors_and_exploration_are_as_given():
    transitions = np.zeros((4, 2, 4))
    transitions[:, :] = [0.5, 0.0, 0.3, 0.2]
    mdp = gengap.TabularMDP(transitions, np.zeros((4, 2)), start=[0.0, 0.75, 0.25, 0.0], terminal=[3])
    task = gengap.make_task(mdp, observations=np.eye(4))
    # So small a rate leaves the first network in place, and each state with one greedy action. The ring wraps.
    progress, steps = interact(task, 14_000, epsilon=0.3, learning_rate=1e-30)
    assert progress.replay.end > len(progress.replay.steps.actions)
    states, actions, following = (x[-60_000:] for x in (steps.shown.states, steps.actions, steps.next_shown.states))
    np.testing.assert_allclose(np.bincount(following) / len(following), [0.5, 0, 0.3, 0.2], atol=0.01)
    assert (states[1:][following[:-1] == 3] == 1).mean() == pytest.approx(0.75, abs=0.02)
    for state in range(3):
        assert np.bincount(actions[states == state]).min() / (states == state).sum() == pytest.approx(0.15, abs=0.015)
