"""The final scores of some runs: a study's line, a baseline, a yardstick or one agent. Tables and figures take any."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gengap.evaluation import MAIN_AXES, has_fitted
from gengap.evaluation.scores.axes import telling_first
from gengap.evaluation.scores.measure_names import all_measures
from gengap.evaluation.scores.uncertainty import ERROR_PREFIX, margin
from gengap.plot.measures import GAPS, TRAINING_ACCURACY, meaning_of
from gengap.plot.style import INK, Style
from gengap.statistics import Estimate, interquartile_mean, mean_interval, measure_bounds

Summarize = Callable[[Any], Estimate]

_ALONE = Style(INK, (), "D")
_YARDSTICKS = {"random": "random policy", "constant": "best constant"}
REACH = 1.96  # Of a 95% interval, in standard errors.


@dataclass(frozen=True, eq=False)
class Scores:
    """Runs under one name, one for each seed. `frame` has a row for each run and checkpoint, as `load_results` has."""

    name: str
    frame: pd.DataFrame
    detail: str = ""  # A few words to go below the name.
    style: Style = _ALONE
    weights: str = "uniform"  # Or "experience".
    summarize_errors: Summarize = mean_interval  # All other measures are means.
    is_yardstick: bool = False
    regraded: bool = False  # Scored on all actions, so that it can be compared with an agent that gives only a policy.
    _estimates: dict[tuple[str, Summarize], Estimate | None] = field(default_factory=dict, init=False)

    @cached_property
    def _final(self) -> NDArray[np.intp]:
        rows = np.flatnonzero(self.frame["final"].to_numpy(bool))
        return rows[np.argsort(self.frame["seed"].to_numpy()[rows])]

    @cached_property
    def seeds(self) -> NDArray[np.int64]:
        return self.frame["seed"].to_numpy()[self._final]

    @property
    def runs(self) -> int:
        return len(self._final)

    @cached_property
    def diverged(self) -> NDArray[np.bool_]:
        return self.frame["diverged"].to_numpy(bool)[self._final]

    @property
    def n_diverged(self) -> int:
        return int(self.diverged.sum())

    @cached_property
    def unfitted(self) -> bool:
        """Whether its training accuracy is so low that a small gap may only mean that it learned little."""
        accuracy, success = self.estimate(TRAINING_ACCURACY), self.estimate("success_train")
        # A run that played has no ceiling. It may leave the best path to look around, so its success counts too.
        if success and has_fitted(success.value) and self.values(f"ceiling_{TRAINING_ACCURACY}") is None:
            return False
        if self.estimate("return_test") and not (accuracy or self.estimate("return_train")):
            return False  # Only the test was played.
        return bool(
            self.runs
            and not self.is_yardstick
            and not (accuracy and has_fitted(accuracy.value, self.ceiling(TRAINING_ACCURACY)))
        )

    @property
    def marked_name(self) -> str:
        return self.name + " †" * self.unfitted

    def column(self, measure: str) -> str:
        """The column that holds `measure` under these weights. Only scores and gaps of seen levels have weights."""
        is_weighted = self.weights != "uniform" and f"{measure}_{self.weights}" in all_measures()
        return f"{measure}_{self.weights}" if is_weighted else measure

    def values(self, measure: str) -> NDArray[np.float64] | None:
        """Each run's final value. None if any run lacks it, since a mean over the rest would be misleading."""
        if not self.runs or self.column(measure) not in self.frame:
            return None
        values = self.frame[self.column(measure)].to_numpy(np.float64)[self._final]
        if measure == "lost_to_information" and not np.isnan(values).all():
            return np.nan_to_num(values)  # The other parts of a run that lacks this one add up without it.
        return None if np.isnan(values).any() else values

    def estimate(self, measure: str, summarize: Summarize | None = None) -> Estimate | None:
        """The measure over the runs, with its 95% interval. That of a lone run is over its episodes, if they vary."""
        if self.column(measure) not in self.frame:
            return None
        summarize = summarize or (self.summarize_errors if meaning_of(measure).is_error else mean_interval)
        if (measure, summarize) not in self._estimates:
            values = self.values(measure)
            found = None if values is None else summarize(values)
            if found and (reach := REACH * self.standard_error(measure)):
                found = found._replace(low=found.value - reach, high=found.value + reach)
            self._estimates[measure, summarize] = found and found.within(measure_bounds(measure))
        return self._estimates[measure, summarize]

    def standard_error(self, measure: str) -> float:
        """That of a lone run whose episodes were sampled. Otherwise 0, since an interval over seeds includes it."""
        if self.runs != 1 or (column := ERROR_PREFIX + self.column(measure)) not in self.frame:
            return 0.0
        error = float(self.frame[column].iloc[self._final[0]])
        # In a study's frame, the column may be there for another line's sake. Alone, NaN means too few episodes.
        return 0.0 if np.isnan(error) and "step" in self.frame else error

    def margin(self, measure: str) -> str:
        """What follows the printed measure: " ± 0.012" for a lone run that was sampled, and otherwise nothing."""
        return margin(self.standard_error(measure))

    def typical(self, measure: str) -> Estimate | None:
        """The mean, or for an error the interquartile mean, which one run that blows up cannot dominate."""
        return self.estimate(measure, interquartile_mean if meaning_of(measure).is_error else None)

    def ceiling(self, measure: str) -> float:
        """The highest accuracy that any agent can have there, as a mean over the runs; 1 where none is stored."""
        values = self.values(f"ceiling_{measure}")
        return 1.0 if values is None else float(values.mean())

    @property
    def steps(self) -> str:
        """What the column `step` counts."""
        first = self.frame.iloc[0]
        if pd.notna(first.get("env_steps")):
            return "environment steps"
        return {"offline": "gradient steps", "online": "episodes"}.get(first.get("regime", ""), "step")

    def earns(self, measure: str) -> bool:
        """Whether a good `measure` is to the runs' credit. An agent that has not fitted has small gaps for no merit."""
        return not (meaning_of(measure).is_gap and self.unfitted)

    def on_seeds(self, seeds: NDArray[np.int64]) -> Self:
        """The same, with only the runs of `seeds`."""
        if np.array_equal(seeds, self.seeds):
            return self
        return replace(self, frame=self.frame[self.frame["seed"].isin(seeds)])


def common_gaps(lines: Sequence[Scores]) -> list[str]:
    """One gap for each axis that some line has. Of an axis's criteria, it takes the one that the most lines have."""
    counts = {gap: sum(line.values(gap) is not None for line in lines) for gap in GAPS}
    best = (max(map(axis.measure, axis.headlines), key=counts.__getitem__) for axis in MAIN_AXES)
    return [gap for gap in best if counts[gap]]


def episode_gaps(line: Scores) -> list[str]:
    """For each axis that has them, its gap in success; or in return, where success is unknown or shows no gap."""
    names = (axis.measure(each) for axis in MAIN_AXES for each in axis.episode_criteria)
    gaps = {name: found.value for name in names if (found := line.estimate(name))}
    return [axis.measure(each) for axis in MAIN_AXES for each in telling_first(axis, gaps)[:1]]


def paired(*sides: Scores) -> list[Scores]:
    """Each side on the seeds that all of them have."""
    common = np.array(sorted(set.intersection(*(set(side.seeds) for side in sides))))
    return [side.on_seeds(common) for side in sides]


def single_run(name: str, measures: Mapping[str, float], **fields: Any) -> Scores:
    """The scores of one graded agent."""
    return Scores(name, pd.DataFrame([{"seed": 0, "final": True, "diverged": False, **measures}]), **fields)


def yardstick_scores(yardsticks: Mapping[str, Mapping[str, float]], detail: str = "") -> list[Scores]:
    """The random policy and the best constant, from the measures of each."""
    return [single_run(_YARDSTICKS[key], each, detail=detail, is_yardstick=True) for key, each in yardsticks.items()]
