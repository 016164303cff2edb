"""Behaviour cloning: predict the log's action. Source: "ALVINN: An Autonomous Land Vehicle in a Neural Network"."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from gengap.evaluation import Evaluation
from gengap.evaluation.checks.score_notes import FITTED
from gengap.tasks import Task, Visits
from gengap.training.agents.base import Agent
from gengap.training.agents.losses import Batch, Loss
from gengap.training.agents.q_learning import QLearning, q_learning
from gengap.training.settings import TrainSettings


@dataclass(frozen=True)
class Cloning(Loss):
    """The negative log probability of the logged action under a softmax over all actions, averaged over the batch."""

    has_values: ClassVar[bool] = False

    def __call__(self, outputs: Array, batch: Batch) -> Array:
        return jnp.mean(optax.softmax_cross_entropy_with_integer_labels(outputs[..., 0], batch.actions))


class Clone(QLearning):
    """Adds a note to its grades when its log is too far from an expert's to be worth cloning."""

    def grade(self, task: Task, q: Any, visits: Visits, **options: Any) -> Evaluation:
        visited = visits.counts.any(axis=1)
        commonest = (visits.counts == visits.counts.max(axis=1, keepdims=True))[visited]
        best = float(np.mean((commonest & task.truth.optimal[visited]).sum(axis=1) / commonest.sum(axis=1)))
        note = (
            f"The log's commonest action is optimal in {best:.0%} of its states, so a clone scores about that. "
            'To clone an expert, give experience=task.collect(policy="optimal").'
        )
        q.notes = (note,) if best < FITTED else ()
        return super().grade(task, q, visits, **options)


def bc(settings: TrainSettings, task: Task) -> Agent:
    return Clone(**vars(q_learning(settings, task, Cloning())))
