"""Representation or head? What a linear classifier can read from an agent's features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengap.errors import InputError
from gengap.evaluation.agents.function import AgentFunction
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.scores.axes import GROUPS
from gengap.evaluation.scores.plan import GradedObservations, observations_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.mdps.arrays import Floats, Mask
from gengap.observations import SPLITS
from gengap.streams import permutation, stream

_MOST_OBSERVATIONS = 10_000
_MOST_VALUES = 20_000_000  # Of features in one sample.
_MOST_STATES = 256  # Beyond this, a sample has too few observations of each.
_PENALTIES = np.logspace(-3, 3, 7)  # In units of the features' total variance.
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
            verdict = "so most of its mistakes seem to lie in the features: this new head does not mend them"
        return (
            f"A linear probe on the features reads an optimal action in {self.action_accuracy:.1%} of test "
            f"observations{states}. The agent itself scores {self.agent_accuracy:.1%}, {verdict}."
        )


class _Sample(NamedTuple):
    """Some of the graded observations of a cell."""

    features: Floats
    states: NDArray[np.intp]
    places: NDArray[np.intp]  # Among the graded observations of the split.


def fit_probe(table: ScoreTable, features: AgentFunction, batch_size: int | None) -> Probe:
    """Fitted on the training split, tuned on validation and scored on test, each with its own images and levels."""
    table.check_was_asked("a probe")
    task, plan, optimal = table.task, table.plan, table.task.truth.optimal

    @cache
    def sample(group: str, split: str) -> _Sample:
        graded = observations_of(task, split)
        places = np.flatnonzero((plan.group_states[group] & task.truth.decisive)[graded.states])
        if not len(places):
            raise NotMeasuredError("Not measured: a probe needs states in which some action is worse than another.")
        width = ask(graded[places[:2]], split).shape[1]
        count = min(_MOST_OBSERVATIONS, max(1, _MOST_VALUES // width))
        places = np.sort(places[permutation(stream(task.seed, f"probe/{split}"), len(places))[:count]])
        return _Sample(ask(graded[places], split), graded.states[places], places)

    def ask(graded: GradedObservations, split: str) -> Floats:
        return features.ask(task, split, graded.rows, _check_features, batch_size)

    groups = {split: f"{split}_levels" if f"{split}_levels" in plan.groups else "seen" for split in SPLITS}
    known, tuning, new = (sample(groups[split], split) for split in SPLITS)
    if len(known.states) < 2:
        raise NotMeasuredError("Not measured: a probe needs two training observations or more, and this task has one.")
    allowed = plan.choices[new.states] | (not (GROUPS[groups["test"]].restricted and table.ranks_actions))
    read = np.where(allowed, _ratings(optimal.__getitem__, known, tuning, new), -np.inf).argmax(axis=1)
    own = table.behaviours["test"].observation_actions
    assert own is not None
    accuracies = [_mean(optimal[new.states, chosen], new.states) for chosen in (read, own[new.places])]

    seen = np.flatnonzero(plan.group_states["seen"])
    if task.has_observation_gap and len(seen) <= _MOST_STATES:
        known, tuning, new = (sample("seen", split) for split in SPLITS)
        read = _ratings(lambda states: states[:, None] == seen, known, tuning, new).argmax(axis=1)
        accuracies.append(_mean(seen[read] == new.states, new.states))
    return Probe(*accuracies)


def _ratings(right: Callable[[NDArray[np.intp]], Mask], known: _Sample, tuning: _Sample, new: _Sample) -> Floats:
    """[n, C]: how a ridge regression from `known` features to their states' `right` answers rates those of `new` ones.

    Logistic regression reads less from a few images: on the corridor, less than DQN's own linear head does. Leaving one
    out would pick too small a penalty wherever observations share images.
    """
    from sklearn.linear_model import Ridge

    def rate(model: Ridge, sample: _Sample) -> Floats:
        return np.asarray(model.predict(sample.features).reshape(len(sample.states), -1))

    def accuracy(model: Ridge) -> float:
        read = rate(model, tuning).argmax(axis=1)
        return _mean(right(tuning.states)[np.arange(len(read)), read], tuning.states)

    answers, weights = right(known.states).astype(np.float64), _each_state_alike(known.states)
    penalties = _PENALTIES * (known.features.var(axis=0).sum() or 1.0)
    return rate(max((Ridge(each).fit(known.features, answers, weights) for each in penalties), key=accuracy), new)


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
