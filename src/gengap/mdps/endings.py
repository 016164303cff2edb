"""Which endings of an MDP are a success."""

from typing import Any

import numpy as np

from gengap.errors import InputError
from gengap.mdps.arrays import Floats, Mask, frozen, some, state_mask
from gengap.mdps.tabular import TabularMDP

_SAME_REWARD = 1e-6  # Rewards within this share of each other are equal, since they may once have been float32.


def goal_mask(mdp: TabularMDP, goal: Any) -> Mask:
    """[S]: the terminal states that a user lists as `goal`."""
    mask = state_mask("goal", goal, mdp.n_states)
    if (running := np.flatnonzero(mask & ~mdp.terminal)).size:
        raise InputError(f"goal names {some(running)}, where episodes go on. Name only terminal states.")
    return frozen(mask)


def unnamed_goal(mdp: TabularMDP) -> Mask | None:
    """The goal of an MDP that names none: every terminal state if all endings are alike, and otherwise None."""
    return None if last_reward(mdp) is None else mdp.terminal


def last_reward(mdp: TabularMDP) -> float | None:
    """The reward of an episode's last step, if it is the same however the episode ends.

    It is None if endings differ, or might, since one of them could be a hazard. So it is if they all look like one.
    """
    live = np.repeat(mdp.in_reach() & ~mdp.terminal, mdp.n_actions)
    into_terminal = mdp.transitions[live][:, mdp.terminal]
    ways_to_end = np.diff(into_terminal.indptr)
    # An MDP holds only the mean reward of a step. That hides what an ending pays if no episode gets there, or if one
    # step can lead to several.
    if not mdp.terminal.any() or len(np.unique(into_terminal.indices)) < mdp.terminal.sum() or ways_to_end.max() > 1:
        return None
    rewards, can_end = mdp.rewards.ravel()[live], ways_to_end > 0
    last, others = rewards[can_end], rewards[~can_end]
    if not all_equal(last) and others.size and all_equal(others):
        # A step that ends only by chance pays the usual reward the rest of the time.
        last = others[0] + (last - others[0]) / into_terminal.data
    if not all_equal(last) or looks_like_a_hazard(last[0], others.min(initial=np.inf)):
        return None
    return float(last[0])


def looks_like_a_hazard(last_reward: float, least_reward: float) -> bool:
    """Whether an ending is something to avoid, given the least that any other step pays, or inf if there is none.

    It is if it pays less than they all do, or the same bonus that they pay for staying alive.
    """
    if np.isinf(least_reward):
        return False
    return bool(least_reward > 0 if all_equal(np.array([last_reward, least_reward])) else last_reward < least_reward)


def all_equal(rewards: Floats) -> bool:
    """Whether `rewards` differ by no more than rounding."""
    return bool(np.ptp(rewards) <= _SAME_REWARD * np.abs(rewards).max())
