"""An agent's measures, with the standard error of each."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial

import numpy as np

from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.sampled import SampledPerformance
from gengap.evaluation.scores.axes import Axis
from gengap.evaluation.scores.measure_names import describe_measure
from gengap.evaluation.scores.measure_values import measures_of, value_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.streams import stream
from gengap.text import number

RESAMPLES = 100  # A standard error is then known to about 7% of itself.
# If n episodes all end alike, another ending has a chance under 3 / n, at 95%. Two standard errors must reach that far.
UNSEEN_EPISODES = 1.5
ERROR_PREFIX = "standard_error_"  # In a row of results, it turns a measure's name into that of its standard error.

Reader = Callable[[ScoreTable], float]


class Measurements(Mapping[str, float]):
    """The value of each measure of a score table, by name.

    A standard error is the spread of a measure over resamples of the episodes. So a new measure needs no formula.
    The `others` were measured elsewhere, and `errors` has the standard errors of those that were sampled.
    """

    def __init__(self, table: ScoreTable, others: Mapping[str, float], errors: Mapping[str, float]) -> None:
        self._table = table
        self._values = measures_of(table) | dict(others)
        self._others = set(others)
        self._errors = dict(errors)

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def standard_error(self, name: str) -> float:
        """0 only if the measure is exact, and NaN if there were too few episodes to tell."""
        measure = describe_measure(name)
        if name not in self._values:
            raise NotMeasuredError(f"Not measured: this agent on this task has no {name}. See result.measures().")
        if measure.is_of_task:
            return 0.0
        if name in self._others or self._table.performance.exact:
            return self._errors.get(name, 0.0)
        if name not in self._errors:  # Measures of episodes are far quicker to resample than those of states.
            own = (each for each in self if each not in self._others)
            alike = [each for each in own if describe_measure(each).is_of_episodes == measure.is_of_episodes]
            readers = [(partial(value_of, measure=each), each.criterion) for each in map(describe_measure, alike)]
            self._errors |= dict(zip(alike, self._errors_of(readers), strict=True))
        return self._errors[name]

    def side_errors(self, criterion: str, axis: Axis) -> list[float]:
        """The standard errors of the held-out and the familiar side of a gap."""
        if self._table.performance.exact:
            return [0.0, 0.0]

        def side(place: int, table: ScoreTable) -> float:
            return table.sides(criterion, axis, "uniform")[place]

        return self._errors_of([(partial(side, place), criterion) for place in (0, 1)])

    def with_errors(self) -> dict[str, float]:
        """The measures, and the standard error of each one that is not exact."""
        errors = {ERROR_PREFIX + name: error for name in self if (error := self.standard_error(name))}
        return dict(self) | errors

    def margin(self, name: str) -> str:
        """What follows a printed measure: " ± 0.012" if it was sampled, and otherwise nothing."""
        return margin(self.standard_error(name)) if self._errors or not self._table.performance.exact else ""

    def _errors_of(self, readers: Sequence[tuple[Reader, str]]) -> list[float]:
        """The standard error of what each reader gives. It comes with its criterion."""
        rng = stream(self._table.task.seed, "resampling")
        found: list[list[float]] = [[] for _ in readers]
        for _ in range(RESAMPLES):
            table = self._table.resampled(rng)
            for (read, _), values in zip(readers, found, strict=True):
                with suppress(NotMeasuredError):  # This resample has none of the episodes that the measure needs.
                    values.append(read(table))
        return [spread(values) or self._least_error(*each) for values, each in zip(found, readers, strict=True)]

    def _least_error(self, read: Reader, criterion: str) -> float:
        """For a number that no resample moves: 0 if it needs no sample, and else what unseen episodes could do."""
        table, performance = self._table, self._table.performance
        assert isinstance(performance, SampledPerformance)
        with suppress(NotMeasuredError, KeyError):  # The exact trials may lack a whole column.
            if read(self._exact_part) == read(table):
                return 0.0
        fewest = min(len(sample.episodes) for sample in performance.samples.values() if not sample.exact)
        return unseen_error(table, criterion) / fewest

    @cached_property
    def _exact_part(self) -> ScoreTable:
        table, performance = self._table, self._table.performance
        assert isinstance(performance, SampledPerformance)
        samples = {trial: sample for trial, sample in performance.samples.items() if sample.exact}
        exact = SampledPerformance(table.task, samples, performance.replies)
        return ScoreTable(table.task, exact, table.ranks_actions, table.experience, table.shifts)


def unseen_error(table: ScoreTable, criterion: str) -> float:
    """Divided by their number, it is the standard error of episodes that all had the same outcome."""
    span = 1.0  # How far one episode's outcome can be from another's.
    if criterion == "return":
        returns, starts = table.plan.returns, table.task.levels.level_start > 0
        span = float((returns.optimal_values - returns.worst_values)[starts].max())
    elif criterion == "regret":
        span = float(table.plan.regrets.max())
    return UNSEEN_EPISODES * span


def spread(values: list[float]) -> float:
    """The standard error that a measure's resampled `values` give."""
    if len(values) < 2:
        return math.nan
    error = float(np.std(values, ddof=1))
    return error if error > 1e-12 * np.abs(values).max() else 0.0  # Less than that is rounding.


def margin(standard_error: float) -> str:
    """A standard error as it is printed after a number. An exact number has none."""
    if standard_error == 0:
        return ""
    if math.isnan(standard_error):
        return " ± ?"
    return f" ± {number(standard_error)}"
