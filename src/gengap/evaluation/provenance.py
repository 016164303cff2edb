"""Refusing false measurements: an agent or experience from another task, or experience of what was held out."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError

if TYPE_CHECKING:
    from gengap.tasks import Task


def check_fingerprint(task: "Task", fingerprint: object, what: str) -> None:
    """Refuses `what` if it carries the fingerprint of another task. None means that it carries none."""
    if fingerprint is not None and fingerprint != task.fingerprint:
        raise InputError(
            f"{what} comes from another task (fingerprint {str(fingerprint)[:12]}, not {task.fingerprint[:12]}), "
            "so the images and states that count as familiar here are not the ones it knows. Grade it on the task "
            "it was trained on: the same arguments of make_task, the seed among them."
        )


def check_agent(task: "Task", agent: Any) -> None:
    """Refuses an agent that says it was trained on another task, or that its values have another discount."""
    check_fingerprint(task, getattr(agent, "fingerprint", None), "The agent")
    discount = getattr(agent, "values_discount", None)
    if discount is not None and abs(discount - task.mdp.discount) > 1e-6:
        raise InputError(
            f"The agent learned with discount {discount:g}, but q* has discount {task.mdp.discount:g}, so their values "
            "cannot be compared. Train with the task's discount, or give the adapter values=False."
        )


def visit_counts(task: "Task", experience: Any) -> NDArray[np.int64]:
    """[S, A]: how often `experience` took each pair, if it is experience of `task` and keeps to its hold-out."""
    counts = np.zeros((task.mdp.n_states, task.mdp.n_actions), dtype=np.int64)
    for visits in _visits(experience):
        check_fingerprint(task, visits.fingerprint, "The experience")
        counts += visits.counts
    if not counts.any():
        raise InputError("The experience has no steps. Pass the log or the environment that the agent learned from.")
    holdout = task.holdout
    for forbidden, what in (
        (holdout.held_out_states[:, None], "acts in a held-out state"),
        (holdout.held_out_actions, "takes a held-out action"),
        (holdout.blocked, "takes an action that can enter a held-out state"),
        (~holdout.seen_actions, "acts in a state that allowed actions cannot reach"),
    ):
        pairs = np.argwhere((counts > 0) & forbidden)
        if len(pairs):
            raise InputError(
                f"The experience {what} (state {pairs[0, 0]}, action {pairs[0, 1]}), so its gaps would be false. "
                'Learn from task.collect(), or follow the action mask of task.make_env("train").'
            )
    return counts


def _visits(experience: Any) -> list[Any]:
    """The visit counts of a log, an environment, a vector of environments or a list of any of these."""
    source = getattr(experience, "unwrapped", experience)
    if hasattr(source, "counts") and hasattr(source, "fingerprint"):
        return [source]
    if hasattr(source, "visits"):
        return [source.visits()]
    parts = getattr(source, "envs", source)
    if isinstance(parts, list | tuple):
        return [visits for part in parts for visits in _visits(part)]
    if hasattr(source, "env_method"):  # Stable-Baselines3's environments in other processes.
        return list(source.env_method("visits"))
    if hasattr(source, "call"):  # Gymnasium's.
        return list(source.call("visits"))
    raise InputError(
        f"experience is a {type(experience).__name__}, but it must be a log from task.collect() "
        'or an environment from task.make_env("train").'
    )
