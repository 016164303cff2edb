"""Representation or head? What a linear classifier can read from an agent's features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation import agents
from gengap.evaluation.axes import ROWS
from gengap.evaluation.plan import GradedObservations, observations_of
from gengap.evaluation.table import NotMeasuredError, ScoreTable
from gengap.mdps.arrays import Floats, Mask
from gengap.streams import permutation, stream

_MOST_OBSERVATIONS = 10_000
_MOST_VALUES = 20_000_000  # Of features in one sample.
_MOST_STATES = 256  # Beyond this, a sample has too few observations of each.
_PENALTIES = np.logspace(-3, 3, 13)
_CLEAR_LEAD = 0.5  # The share of the agent's mistakes that a new head must put right, to blame the old one.
_FEW_MISTAKES = 0.02


@dataclass(frozen=True, repr=False)
class Probe:
    """Accuracies on the test split, of classifiers fitted to the features of the seen states' training observations."""

    action_accuracy: float  # How often the probe names an optimal action,
    agent_accuracy: float  # and how often the agent's own head does, on the same observations.
    state_accuracy: float | None = None  # Of seen states on test images. None if there are no such, or too many.

    def measures(self) -> dict[str, float]:
        found = {"probe_state_accuracy": self.state_accuracy, "probe_action_accuracy": self.action_accuracy}
        return {name: value for name, value in found.items() if value is not None}

    def __repr__(self) -> str:
        states = "" if self.state_accuracy is None else f", and the state in {self.state_accuracy:.1%}"
        if (mistakes := 1 - self.agent_accuracy) < _FEW_MISTAKES:
            verdict = "so there is little to explain"
        elif self.action_accuracy - self.agent_accuracy >= _CLEAR_LEAD * mistakes:
            verdict = "so the features hold more than its head uses"
        else:
            verdict = "so most of its mistakes lie in the features, and a new linear head would not mend them"
        return (
            f"A linear probe on the features reads an optimal action in {self.action_accuracy:.1%} of test "
            f"observations{states}. The agent itself scores {self.agent_accuracy:.1%}, {verdict}."
        )


def fit_probe(table: ScoreTable, features: Any, batch_size: int | None) -> Probe:
    """Fits on the training split, and scores on the test split: test images, in test levels if there are any."""
    task, plan, optimal = table.task, table.plan, table.task.truth.optimal

    def sample(row: str, split: str) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp]]:
        """The features of some of a cell's observations, their states, and their places among the graded ones."""
        graded = observations_of(task, split)
        places = np.flatnonzero(plan.row_states[row][graded.states])
        width = ask(graded[places[:2]], split).shape[1]
        count = min(_MOST_OBSERVATIONS, max(1, _MOST_VALUES // width))
        places = np.sort(places[permutation(stream(task.seed, f"probe/{split}"), len(places))[:count]])
        return ask(graded[places], split), graded.states[places], places

    def ask(graded: GradedObservations, split: str) -> Floats:
        return agents.outputs(features, _check_features, task, split, graded, batch_size)

    row = "test_levels" if "test_levels" in plan.rows else "seen"
    (known, known_states, _), (new, states, places) = sample("seen", "train"), sample(row, "test")
    if len(known) < 2:
        raise NotMeasuredError("Not measured: a probe needs two training observations or more, and this task has one.")
    ratings = _fitted(known, known_states, optimal[known_states], new)
    allowed = plan.choices[states] | (not (ROWS[row].restricted and table.ranks_actions))
    read = np.where(allowed, ratings, -np.inf).argmax(axis=1)
    own = table.behaviours["test"].observation_actions
    assert own is not None
    accuracies = [_mean(optimal[states, chosen], states) for chosen in (read, own[places])]

    seen = np.flatnonzero(plan.row_states["seen"])
    if task.has_observation_gap and len(seen) <= _MOST_STATES:
        if row != "seen":
            new, states, _ = sample("seen", "test")
        ratings = _fitted(known, known_states, known_states[:, None] == seen, new)
        accuracies.append(_mean(seen[ratings.argmax(axis=1)] == states, states))
    return Probe(*accuracies)


def _fitted(known: Floats, states: NDArray[np.intp], right: Mask, new: Floats) -> Floats:
    """How a ridge regression from `known` features to their `right` answers, [n, C], rates each answer for `new` ones.

    Logistic regression reads less from a few images: on the corridor, less than DQN's own linear head does.
    """
    from sklearn.linear_model import RidgeCV

    # Leaving one out picks the penalty, from a range that follows the scale of the features.
    model = RidgeCV(_PENALTIES * (known.var(axis=0).sum() or 1.0))
    model.fit(known, right.astype(np.float64), sample_weight=_each_state_alike(states))
    return np.asarray(model.predict(new).reshape(len(new), -1))


def _each_state_alike(states: NDArray[np.intp]) -> Floats:
    """[n]: weights with a mean of 1, under which all states count equally."""
    weights = 1 / np.bincount(states)[states]
    return np.asarray(weights / weights.mean())


def _mean(right: NDArray[np.bool_], states: NDArray[np.intp]) -> float:
    return float(np.average(right, weights=_each_state_alike(states)))


def _check_features(output: NDArray[Any], n: int, n_actions: int) -> Floats:
    if output.shape[:1] != (n,) or not output.size or not np.isfinite(output).all():
        raise InputError(
            f"features returned shape {output.shape} for {n} observations, but it must give a row of finite numbers "
            "for each, such as the last hidden layer."
        )
    return output.reshape(n, -1).astype(np.float64)
