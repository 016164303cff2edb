"""Tasks on which one-step Q-learning fails because different states look alike, and the agent to use there."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gengap.tasks import Task
from gengap.training.settings import BUILT_IN

_TOO_MANY = 0.1  # As a share of the training states.
Q_LEARNING_CANNOT_TELL = (
    "Many training states look alike but differ in value. Bootstrapped values then mislead, and a greedy policy can go "
    'round in circles however long it trains. agent="ppo" does not have this weakness.'
)


def hides_state(task: Task) -> bool:
    """Whether many training states look just like another whose value is different.

    Q-learning gives all the states of one look their mean value. A step into such a look can then seem better than real
    progress, and the greedy policy goes round in circles. Even an exact table over observations does so.
    """
    if (looks := task.observation_model.look_of_state) is None:
        return False
    seen, v_star = task.holdout.seen_states, task.truth.v_star
    look_of = np.unique(looks[seen], return_inverse=True)[1]
    means = np.bincount(look_of, v_star[seen]) / np.bincount(look_of)
    return bool(np.mean(~np.isclose(v_star[seen], means[look_of])) > _TOO_MANY)


def default_agent(task: Task, given: Mapping[str, Any]) -> str:
    """DQN; or, on a task that hides the state, PPO, unless something in `given` is only for a learner from a replay.

    PPO learns from whole stretches of its own episodes, and its policy is stochastic, so it escapes those circles.
    """
    for_ppo = {"regime", *BUILT_IN["ppo"].names}
    suits_ppo = given.keys() <= for_ppo and given.get("regime", "online") == "online"
    return "ppo" if suits_ppo and hides_state(task) else "dqn"
