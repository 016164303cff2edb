"""A log as a dataset of d3rlpy."""

from typing import Any

import numpy as np

from gengap import nested
from gengap.errors import InputError
from gengap.tasks.logs.optional import import_optional
from gengap.tasks.logs.steps import LogArrays


def to_d3rlpy(log: LogArrays) -> Any:
    """The dataset that `Log.to_d3rlpy` describes."""
    example = log.task.observe(log.image_rows[:1], "train")
    if not isinstance(example, np.ndarray) or example.ndim < 2:
        raise InputError(
            f"d3rlpy needs each observation to be one array, but this task's are {nested.layout(example)}. Make the "
            "task from an environment that gives one, such as with gymnasium.wrappers.FlattenObservation."
        )
    d3rlpy = import_optional("d3rlpy", "d3rlpy")
    # d3rlpy makes no transition of a timed-out episode's last entry. So each such episode gets one entry more, with
    # its final observation; the action and reward there are fillers that are never sampled.
    cuts = np.flatnonzero(log.truncated)
    return d3rlpy.dataset.MDPDataset(
        observations=log.task.observe(np.insert(log.image_rows, cuts + 1, log.next_image_rows[cuts], axis=0), "train"),
        actions=np.insert(log.actions, cuts + 1, log.actions[cuts])[:, None],
        rewards=np.insert(log.rewards, cuts + 1, 0.0).astype(np.float32)[:, None],
        terminals=np.insert(log.terminated, cuts + 1, False).astype(np.float32),
        timeouts=np.insert(np.zeros(len(log), dtype=np.float32), cuts + 1, 1.0),
        action_space=d3rlpy.ActionSpace.DISCRETE,
        action_size=log.task.mdp.n_actions,
    )
