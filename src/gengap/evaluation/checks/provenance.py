"""Refusing false measurements: an agent or experience from another task, or experience of what was held out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.checks.environments import Source, sources_of
from gengap.evaluation.returns.next_steps import TrainedBy
from gengap.tasks import Task, Visits


@dataclass(frozen=True)
class Provenance:
    """What an adapter knows of how its model was trained."""

    trained_by: TrainedBy = TrainedBy()  # noqa: RUF009  # It is immutable.
    discount: float | None = None  # Of its values.
    dtype: str | None = None  # Of the observations that it learned from.
    sources: tuple[Source, ...] = ()  # Its environments, with their visits if it learned there.
    follows: tuple[str, ...] = ()  # Wrappers whose work on observations the adapter repeats.
    notes: tuple[str, ...] = ()
    foreign: tuple[Source, ...] = ()  # The environments that it learned in and that are no task's.
    # A reloaded model has left its environment behind, and keeps only these traces of it.
    last_observations: tuple[NDArray[Any], ...] = ()  # The last one, in each layout that it may have had.
    step_rewards: tuple[float, ...] = ()  # The mean reward of a step, in each of its last episodes.
    latest_return: float | None = None  # Of its last episodes. NaN: unknown, and nothing else would show a wrapper.
    may_be_cut: bool = False  # A time limit may have cut those episodes, which would flatter their returns.


def check_fingerprint(task: Task, fingerprint: object, what: str) -> None:
    """Refuses `what` if it carries the fingerprint of another task. None means that it carries none."""
    if fingerprint is not None and not task.has_fingerprint(fingerprint):
        raise InputError(
            f"{what} comes from another task (fingerprint {str(fingerprint)[:12]}, not {task.fingerprint[:12]}), "
            "so the images and states that count as familiar here are not the ones it knows. Grade it on the task "
            "it was trained on: the same arguments of make_task, the seed among them."
        )


def check_discount(task: Task, provenance: Provenance) -> None:
    """Refuses an agent whose values have another discount than q*."""
    if provenance.discount is not None and abs(provenance.discount - task.mdp.discount) > 1e-6:
        raise InputError(
            f"The agent learned with discount {provenance.discount:g}, but q* has discount {task.mdp.discount:g}, so "
            "their values cannot be compared. Train with the task's discount, or give the adapter values=False."
        )


def visit_counts(task: Task, experience: Any) -> NDArray[np.int64] | None:
    """[S, A]: how often `experience` took each pair, if it is experience of `task` and keeps to its hold-out."""
    visits = checked_visits(task, sources_of(experience))
    return None if visits is None else visits.counts


def checked_visits(task: Task, sources: list[Source]) -> Visits | None:
    """The visits of all `sources` together, if they are training experience of `task` and keep to its hold-out.

    None if one of them did not count its steps.
    """
    parts = []
    for source in sources:
        if source.visits is None:
            raise InputError('The experience is not a task\'s environment. Pass one from task.make_env("train").')
        check_split(source.visits)
        check_fingerprint(task, source.visits.fingerprint, "The experience")
        parts.append(source.visits)
    if not any(each.counts.any() or not each.counted for each in parts):
        raise InputError("The experience has no steps. Pass the log or the environment that the agent learned from.")
    counts: NDArray[np.int64] = np.sum([each.counts for each in parts], axis=0, dtype=np.int64)
    if step := forbidden_step(task, counts):
        raise InputError(
            f"The experience {step}, so its gaps would be false. "
            'Learn from task.collect(), or follow the action mask of task.make_env("train").'
        )
    if not all(each.counted for each in parts):
        return None
    shown = [each.shown for each in parts if each.shown is not None]
    return Visits(task.fingerprint, counts, np.logical_or.reduce(shown) if len(shown) == len(parts) else None)


def check_split(visits: Visits) -> None:
    """Refuses learning from any images but the training ones."""
    if visits.split != "train":
        raise InputError(
            f"The agent's environment shows {visits.split} images or levels, and an agent that learned from those "
            'has no gap to measure. Train on task.make_env("train"), and give that one.'
        )


def forbidden_step(task: Task, counts: NDArray[np.int64]) -> str | None:
    """In words, the first way in which the visits `counts`, [S, A], break the hold-out."""
    holdout = task.holdout
    for forbidden, what in (
        (holdout.held_out_states[:, None], "acts in a held-out state"),
        (holdout.held_out_actions, "takes a held-out action"),
        (holdout.blocked, "takes an action that can enter a held-out state"),
        (~holdout.seen_actions, "acts in a state that allowed actions cannot reach"),
    ):
        if len(pairs := np.argwhere((counts > 0) & forbidden)):
            return f"{what} (state {pairs[0, 0]}, action {pairs[0, 1]})"
    return None
