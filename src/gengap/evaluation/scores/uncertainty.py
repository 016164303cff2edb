"""An agent's measures, with the standard error of each."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.scores.measure_names import describe_measure
from gengap.evaluation.scores.measure_values import measures_of, value_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.streams import stream

_RESAMPLES = 100  # A standard error is then known to about 7% of itself.


class Measurements(Mapping[str, float]):
    """The value of each measure of a score table, by name.

    A standard error is the spread of a measure over resamples of the episodes. So a new measure needs no formula.
    """

    def __init__(self, table: ScoreTable, others: Mapping[str, float]) -> None:
        self._table = table
        self._values = measures_of(table) | dict(others)
        self._errors: dict[str, float] = {}

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def standard_error(self, name: str) -> float:
        """0 if nothing was sampled, and NaN if there were too few episodes to tell."""
        measure = describe_measure(name)
        if name not in self._values:
            raise NotMeasuredError(f"Not measured: this agent on this task has no {name}. See result.measures().")
        if self._table.performance.exact:
            return 0.0
        if name not in self._errors:  # Measures of episodes are far quicker to resample than those of states.
            alike = [each for each in self if describe_measure(each).is_of_episodes == measure.is_of_episodes]
            self._errors |= self._resample(alike)
        return self._errors[name]

    def margin(self, name: str) -> str:
        """What follows a printed measure: " ± 0.012" if it was sampled, and otherwise nothing."""
        performance = self._table.performance
        return (
            ""
            if performance.exact or describe_measure(name).kind == "optimal_return"
            else margin(self.standard_error(name))
        )

    def _resample(self, names: list[str]) -> dict[str, float]:
        measures, rng = list(map(describe_measure, names)), stream(self._table.task.seed, "resampling")
        found: dict[str, list[float]] = {name: [] for name in names}
        for _ in range(_RESAMPLES):
            table = self._table.resampled(rng)
            for measure in measures:
                with suppress(NotMeasuredError):  # This resample has none of the episodes that the measure needs.
                    found[measure.name].append(value_of(table, measure))
        return {name: _spread(values) for name, values in found.items()}


def _spread(values: list[float]) -> float:
    if len(values) < 2:
        return math.nan
    spread = float(np.std(values, ddof=1))
    return spread if spread > 1e-12 * np.abs(values).max() else 0.0  # Less than that is rounding.


def margin(standard_error: float) -> str:
    """A standard error as it is printed after a number."""
    if math.isnan(standard_error):
        return " ± ?"
    return f" ± {standard_error:.3f}" if 0.001 <= standard_error < 1 else f" ± {float(f'{standard_error:.2g}'):g}"
