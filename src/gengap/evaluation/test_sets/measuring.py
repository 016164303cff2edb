"""Grading test sets one after another, each beside the task's own test levels."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.by_level import level_columns
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.diagnosis import beyond_rounding
from gengap.evaluation.returns.performance import Outcomes, Performance, SolvedPerformance
from gengap.evaluation.scores.axes import EPISODE_CRITERIA, ScoreCell
from gengap.evaluation.scores.ceiling import ceiling
from gengap.evaluation.scores.measure_names import TEST_SET_CRITERIA, describe_measure
from gengap.evaluation.scores.table import ScoreTable
from gengap.evaluation.scores.uncertainty import RESAMPLES, spread, unseen_error
from gengap.evaluation.test_sets.grades import DISTRIBUTION, Pursuit, TestSetGrades
from gengap.evaluation.test_sets.proxies import Parting
from gengap.observations import SPLITS
from gengap.streams import stream
from gengap.tasks import Task, make_task
from gengap.tasks.test_sets import TestSet

# In a test set's task, all levels are "train" levels. They are shown with test images.
ON_TEST_SET = Trial("test", "train")
_ALL_STATES = ScoreCell("seen", "test")
_LOW_CEILING = 0.98

Perform = Callable[[Task], Performance]  # What the agent does in `ON_TEST_SET`, given a test set's task.


def grade_test_sets(own: ScoreTable, test_sets: Mapping[str, TestSet], perform: Perform) -> dict[str, TestSetGrades]:
    """The grades on each set. `own` has those on the task itself."""
    familiar = _familiar(own)
    return {name: _grade(familiar, each, perform) for name, each in test_sets.items()}


def diverged_on_test_sets(
    own: ScoreTable, test_sets: Mapping[str, TestSet], stand_in: Callable[[Task], Behaviour]
) -> dict[str, float]:
    """The measures that a `stand_in` agent has on the sets, but each at its worst, as in `diverged_measures`."""
    familiar, worst = _familiar(own), {}
    for name, each in test_sets.items():
        new = _side_of(own.task, each, lambda other: SolvedPerformance(other, dict.fromkeys(SPLITS, stand_in(other))))
        lowest = Outcomes.from_states(new.table.task, new.trial, new.table.plan.returns.worst_values).mean
        of_returns = {
            "optimal_return": new.scores["optimal_return"],
            "return": lowest,
            "gap": familiar.scores["optimal_return"] - lowest,
            "loss": 0.0,
        }
        for measure in (describe_measure(f"{stem}@{name}") for stem in _compare(new.scores, familiar.scores)):
            if measure.criterion == "return":
                worst[measure.name] = of_returns[measure.kind]
            else:
                worst[measure.name] = math.inf if measure.is_error else float(not measure.higher_is_better)
    return worst


class _Side:
    """One side of the distribution gap: the agent's scores in one trial, free to choose any action."""

    def __init__(self, table: ScoreTable, trial: Trial, partings: dict[str, Parting], stream_name: str) -> None:
        self.table, self.trial, self.partings, self._stream_name = table, trial, partings, stream_name

    @property
    def is_exact(self) -> bool:
        return self.table.performance.is_exact(self.trial)

    @cached_property
    def scores(self) -> dict[str, float]:
        return self._scores_of(self.table)

    @cached_property
    def resampled_scores(self) -> list[dict[str, float]]:
        """The scores that other samples of episodes might have given."""
        if self.is_exact:
            return [self.scores] * RESAMPLES
        rng = stream(self.table.task.seed, f"resampling/{self._stream_name}")
        return [self._scores_of(self.table.resampled(rng)) for _ in range(RESAMPLES)]

    def least_error(self, criterion: str) -> float:
        """The standard error of a score that no resample moves: what episodes that were not played could do to it."""
        return unseen_error(self.table, criterion) / len(self.table.performance.episodes(self.trial, None, 0))

    def _scores_of(self, table: ScoreTable) -> dict[str, float]:
        """By criterion, with "optimal_return" and a "follows_PROXY" for each proxy. Some may not be measured."""
        scores = {}
        for criterion in TEST_SET_CRITERIA:
            score = table.episode_score if criterion in EPISODE_CRITERIA else table.free_score
            with suppress(NotMeasuredError):
                scores[criterion] = score(criterion, self.trial)
        with suppress(NotMeasuredError):
            # From the starts that were played, so that a sample of easy ones does not pass for a gain.
            played = table.performance.outcomes(self.trial)
            scores["optimal_return"] = played._replace(values=table.plan.returns.optimal_values[played.starts]).mean
        for proxy, parting in self.partings.items():
            with suppress(NotMeasuredError):
                scores[f"follows_{proxy}"] = parting.following(table, self.trial).proxy
        return scores


def _familiar(own: ScoreTable) -> _Side:
    return _Side(own, Trial("test", own.plan.levels_of["test"]), {}, "familiar")


def _side_of(task: Task, test_set: TestSet, perform: Perform) -> _Side:
    other = test_set.as_task(task)
    partings = {proxy: Parting.of(other, proxy, ON_TEST_SET.levels) for proxy in other.levels.proxies}
    return _Side(ScoreTable(other, perform(other), ranks_actions=False), ON_TEST_SET, partings, "test set")


def _grade(familiar: _Side, test_set: TestSet, perform: Perform) -> TestSetGrades:
    task = familiar.table.task
    new = _side_of(task, test_set, perform)
    accuracies = new.table.state_scores("accuracy", _ALL_STATES)
    return TestSetGrades(
        test_set.name,
        test_set.text,
        _compare(new.scores, familiar.scores),
        _standard_errors(new, familiar),
        familiar.scores,
        level_columns(new.table, accuracies, new.trial),
        {proxy: _pursuit(task, test_set, new, proxy) for proxy in new.partings},
        tuple(f"In the test set {test_set.name!r}: {note}" for note in _notes(task, test_set, new)),
    )


def _compare(new: dict[str, float], known: dict[str, float]) -> dict[str, float]:
    """The measures of a test set, from the scores on both sides."""
    values = {name if name.startswith("follows_") else f"{name}_test_set": value for name, value in new.items()}
    for criterion in (each for each in TEST_SET_CRITERIA if each in new and each in known):
        sign = -1 if criterion in ("accuracy", *EPISODE_CRITERIA) else 1
        values[f"distribution_gap_{criterion}"] = sign * (new[criterion] - known[criterion]) + 0.0
    if "return" in new and "return" in known:
        further = (new["optimal_return"] - new["return"]) - (known["optimal_return"] - known["return"])
        values[DISTRIBUTION.measure()] = beyond_rounding(further, new["optimal_return"], new["return"])
    return values


def _standard_errors(new: _Side, known: _Side) -> dict[str, float]:
    """Those of the measures that come from a sample. The sides are resampled apart, as if they shared no luck."""
    if new.is_exact and known.is_exact:
        return {}
    resamples, errors = list(map(_compare, new.resampled_scores, known.resampled_scores)), {}
    for name in _compare(new.scores, known.scores):
        measure = describe_measure(f"{name}@any")
        sides = (new, known) if measure.kind in ("gap", "loss") else (new,)
        if measure.kind != "optimal_return" and (sampled := [side for side in sides if not side.is_exact]):
            error = spread([each[name] for each in resamples if name in each])
            errors[name] = error or max(side.least_error(measure.criterion) for side in sampled)
    return errors


def _pursuit(task: Task, test_set: TestSet, side: _Side, proxy: str) -> Pursuit | None:
    if f"follows_{proxy}" not in side.scores:
        return None
    table, parting, levels = side.table, side.partings[proxy], side.table.task.levels
    level = parting.clearest_level(table, side.trial)
    policy = table.behaviours[side.trial.column].policy[levels.offsets[level] : levels.offsets[level + 1]]
    example = make_task(test_set.levels(task, [int(levels.seeds[level])]))
    known = np.where(policy.any(axis=1, keepdims=True), policy, np.nan)
    return Pursuit(parting.following(table, side.trial), example, known)


def _notes(task: Task, test_set: TestSet, side: _Side) -> list[str]:
    other = side.table.task
    notes = [note for note in (*other.mdp.notes, *other.levels.notes) if note not in task.notes]
    if shared := len({*(test_set.seeds or ())} & {*task.levels.level_seeds("train")}):
        notes.append(f"{shared:,} of its seeds are also those of training levels, so it may be partly familiar.")
    with suppress(NotMeasuredError):
        if (best := ceiling(side.table, "accuracy", _ALL_STATES, "uniform")) < _LOW_CEILING:
            notes.append(f"Some states look alike, so no agent without memory can pass an accuracy of {best:.3f}.")
    return notes
