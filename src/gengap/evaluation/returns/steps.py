"""Each step of some episodes, with what it cost."""

from typing import TYPE_CHECKING

import numpy as np

from gengap.evaluation.returns.episodes import WASTED, PlayedEpisodes
from gengap.evaluation.scores.plan import plan_of
from gengap.mdps.arrays import Floats
from gengap.tasks import Task

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-9  # As a share of the returns. A smaller regret is a rounding error.


def step_regrets(task: Task, episodes: PlayedEpisodes) -> Floats:
    """[N]: the return that each action loses, if the optimal policy takes over for the time that is left.

    It goes back from the horizon, and so keeps the optimal policy's returns for only one time at once.
    """
    mdp, levels, times = task.mdp, task.levels, episodes.times
    rewards = mdp.rewards.ravel()
    slopes = np.zeros_like(rewards) if levels.reward_slopes is None else levels.reward_slopes.ravel()
    best = np.arange(mdp.n_states) * mdp.n_actions + plan_of(task).returns.optimal_policy.argmax(axis=1)
    best_steps, best_rewards, best_slopes = mdp.transitions[best], rewards[best], slopes[best]
    order = np.argsort(times, kind="stable")
    bounds = times[order].searchsorted(np.arange(levels.horizon + 1))

    regrets, later = np.zeros(len(times)), np.zeros(mdp.n_states)
    for time in reversed(range(levels.horizon)):
        now = (best_rewards + (time + 1) * best_slopes + best_steps @ later) * (time < levels.state_horizons)
        if len(steps := order[bounds[time] : bounds[time + 1]]):
            states = episodes.states[steps].astype(np.int64)
            pairs = states * mdp.n_actions + np.maximum(episodes.actions[steps], 0)
            lost = now[states] - (rewards[pairs] + (time + 1) * slopes[pairs] + mdp.transitions[pairs] @ later)
            if (wasted := episodes.actions[steps] == WASTED).any():
                lost[wasted] = (now - task.wasted_reward - later)[states[wasted]]
            regrets[steps] = np.where(np.abs(lost) > _ROUNDING * np.abs(now[states]), lost, 0.0)
        later = now
    return regrets


def steps_frame(task: Task, episodes: PlayedEpisodes) -> "pd.DataFrame":
    """What `Evaluation.steps` returns."""
    import pandas as pd

    regrets, episode_of = step_regrets(task, episodes), episodes.episode_of
    # Equal regrets may differ in their last bits. Of such steps, the earliest is the decisive one.
    costliest = np.lexsort((-regrets.astype(np.float32), episode_of))[episodes.offsets]
    decisive = np.zeros(len(regrets), dtype=bool)
    decisive[costliest] = regrets[costliest] > 0
    return pd.DataFrame(
        {
            "episode": episode_of,
            "level": task.levels.seeds[task.levels.level_of[episodes.states]],
            "step": episodes.times,
            "state": episodes.states,
            "action": episodes.actions,
            "reward": episodes.rewards,
            "regret": regrets,
            "decisive": decisive,
        }
    )
