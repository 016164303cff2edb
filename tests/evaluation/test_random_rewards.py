"""A simulator whose outcomes pay differently. Its model has their mean, which no real agent ever sees."""

import numpy as np
import pytest
from real_play import NO_OTHERS

import gengap
from gengap.tasks.packing import pack_task, unpack_task


def bandit(ends=False):
    """The seed is the hidden arm that pays 4 times in 5. The other pays once in 5. The last reward is shown."""

    def step(state, action):
        chance = 0.8 if action == state[0] else 0.2
        return [(chance, (state[0], 1), 1.0, ends), (1 - chance, (state[0], 0), 0.0, ends)]

    return gengap.Simulator(lambda seed: (seed % 2, 1), step, lambda state: state[1], actions=2, horizon=10)


def by_reward(observations, memory, last_actions, last_rewards):
    """Stays with an arm that paid, and otherwise switches."""
    return np.where(last_rewards > 0, last_actions, 1 - last_actions), None


def test_an_agent_is_never_handed_a_mean_reward():
    task = gengap.make_task(bandit(), levels=[0, 1], **NO_OTHERS)
    for each in (task, unpack_task(*pack_task(task))):
        with pytest.raises(gengap.InputError, match="last reward in the state"):
            gengap.evaluate(each, agent=by_reward)

    result = gengap.evaluate(task, agent=lambda seen, memory, last_actions: by_reward(seen, memory, last_actions, seen))
    # After the first pull it is on the better arm with chance 0.8, so a pull pays 0.8 * 0.8 + 0.2 * 0.2.
    assert abs(result.expected_return("train") - (0.5 + 9 * 0.68)) < 3 * result.standard_error("return_train")


def test_a_random_last_reward_hides_nothing():
    task = gengap.make_task(bandit(ends=True), levels=[0, 1], **NO_OTHERS)
    assert gengap.evaluate(task, agent=by_reward).expected_return("train") == pytest.approx(0.5)
    assert task.best_return("train", sees="history") == pytest.approx(0.5)


def test_the_best_agent_does_not_read_the_arm_from_a_mean_reward():
    with pytest.raises(gengap.InputError, match="random rewards"):
        gengap.make_task(bandit(), levels=[0, 1], **NO_OTHERS).best_return("train", sees="history")
    report = gengap.audit(bandit(), levels=[0], test_levels=[0, 1])
    assert (report.needs_memory, "history" in report.best_returns) == (None, False)


def test_recorded_random_rewards_are_a_sample():
    coin = gengap.Simulator(int, lambda state, action: [(0.5, 0, 1.0, False), (0.5, 0, 0.0, False)], int, 2, horizon=2)
    episodes = [{"actions": [0, 0], "rewards": rewards} for rewards in ([1, 1], [0, 1])]
    result = gengap.evaluate(gengap.make_task(coin, levels=[0], **NO_OTHERS), recorded=episodes)
    assert (result.expected_return("train"), result.exact) == (1.5, False)
