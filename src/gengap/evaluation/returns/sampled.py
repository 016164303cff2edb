"""The performance of an agent that played: read from its episodes, and resampled to find standard errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import WASTED, PlayedEpisodes
from gengap.evaluation.returns.performance import Outcomes, Performance
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.observations import SPLITS
from gengap.tasks import Task


@dataclass(frozen=True, eq=False)
class Sample:
    """The episodes of one trial, weighted so that each level and start counts as it does in the task."""

    episodes: PlayedEpisodes
    exact: bool
    weights: Floats  # [E]
    # A *unit* was drawn at random from its *stratum*. Usually the units are episodes, and a stratum is one start.
    unit_of: Ints  # [E]
    stratum_of: Ints  # [units]

    @classmethod
    def of(cls, task: Task, levels: str, episodes: PlayedEpisodes, exact: bool) -> Self:
        """For `episodes` in the levels of a split."""
        originals, level_of = original_states(task), task.levels.level_of
        chances, cells = np.bincount(originals, task.start(levels)), originals[episodes.starts]
        if len(np.unique(cells)) < np.count_nonzero(chances):  # Some start was not played, so weigh whole levels.
            chances, cells = np.bincount(level_of[: len(chances)], chances), level_of[cells]
        played, cell_of, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(played) < np.count_nonzero(chances):  # Some level was not played, so the levels are a sample too.
            # A seed that is listed n times was n times as likely to be drawn. It counts once for each listing played.
            listed = np.count_nonzero(task.levels.played_in(levels))
            listings = np.rint(chances[played] * listed).astype(np.int64)
            turns = np.argsort(np.argsort(cell_of, kind="stable")) % listings[cell_of]
            unit_of = np.unique(cell_of * len(episodes) + turns, return_inverse=True)[1]
            sizes = np.bincount(unit_of)
            return cls(episodes, exact, 1 / (listed * sizes[unit_of]), unit_of, np.zeros(len(sizes), dtype=np.int64))
        weights = (chances[played] / counts)[cell_of]
        # A lone episode shows no spread. All such share one stratum, which can only overstate the error.
        return cls(episodes, exact, weights, np.arange(len(episodes)), np.where(counts[cell_of] > 1, cell_of + 1, 0))

    def resampled(self, rng: np.random.Generator) -> Self:
        """A bootstrap sample. It draws n - 1 of a stratum's n units, which gives a mean the right variance."""
        if self.exact:
            return self
        order, sizes = np.argsort(self.stratum_of, kind="stable"), np.bincount(self.stratum_of)
        strata = np.repeat(np.arange(len(sizes)), np.maximum(sizes - 1, 0))
        drawn = order[(np.cumsum(sizes) - sizes)[strata] + rng.integers(sizes[strata])]
        size = sizes[self.stratum_of]
        factors = np.where(size > 1, np.bincount(drawn, minlength=len(order)) * size / np.maximum(size - 1, 1), 1.0)
        return replace(self, weights=self.weights * factors[self.unit_of])

    @property
    def shows_spread(self) -> bool:
        return self.exact or len(self.stratum_of) > 1


def original_states(task: Task) -> Ints:
    """[S]: each state's counterpart in the first copy of its level. A split may list one seed several times."""
    levels = task.levels
    firsts: dict[tuple[str, int], int] = {}
    keys = zip(levels.splits.tolist(), levels.seeds.tolist(), strict=True)
    first_of = [firsts.setdefault(key, level) for level, key in enumerate(keys)]
    return np.asarray(np.arange(task.mdp.n_states) + (levels.offsets[first_of] - levels.offsets[:-1])[levels.level_of])


def as_played(task: Task, trial: Trial) -> Trial:
    """The trial that stands for `trial`. Where all splits look alike, they are played with the training images."""
    return trial._replace(column="train") if trial.column in SPLITS and not task.has_observation_gap else trial


class SampledPerformance(Performance):
    """`samples` holds the episodes by trial. Each key is `as_played`."""

    was_asked = False

    def __init__(self, task: Task, samples: Mapping[Trial, Sample], replies: Sequence[str] | None = None) -> None:
        self._task = task
        self.samples, self.replies = samples, replies
        self.exact = all(sample.exact for sample in samples.values())

    @cached_property
    def behaviours(self) -> Mapping[str, Behaviour]:  # type: ignore[override]
        found = {column: self._behaviour(column) for column in {"train", *(trial.column for trial in self.samples)}}
        for split in SPLITS:
            column = as_played(self._task, Trial(split)).column
            found[split] = found[column] if column in found else self._behaviour(column)
        return found

    def outcomes(self, trial: Trial, goal: Mask | None = None) -> Outcomes:
        sample = self._sample(trial)
        episodes = sample.episodes
        return Outcomes(
            episodes.starts, sample.weights, episodes.returns if goal is None else goal[episodes.ends].astype(float)
        )

    def episodes(self, trial: Trial, count: int | None, seed: int, level: int | None = None) -> PlayedEpisodes:
        if count is not None:
            raise NotMeasuredError("Not measured: this agent has played already. Set episodes= in evaluate instead.")
        episodes, levels = self._sample(trial).episodes, self._task.levels
        if level is None:
            return episodes
        if not len(kept := np.flatnonzero(levels.seeds[levels.level_of[episodes.starts]] == levels.seeds[level])):
            raise NotMeasuredError(
                f"Not measured: no whole episode was played in the level of seed {levels.seeds[level]}."
            )
        return episodes.taken(kept)

    def is_exact(self, trial: Trial) -> bool:
        return self._sample(trial).exact

    def resampled(self, rng: np.random.Generator) -> "SampledPerformance":
        """Trials in the same levels share their luck, so they are resampled alike, episode beside episode."""
        seeds: dict[tuple[str, bytes], int] = {}
        kept = {}
        for trial, sample in self.samples.items():
            if sample.shows_spread:
                seed = seeds.setdefault((trial.levels, sample.stratum_of.tobytes()), int(rng.integers(2**63)))
                kept[trial] = sample.resampled(np.random.default_rng(seed))
        return SampledPerformance(self._task, kept, self.replies)

    def _sample(self, trial: Trial) -> Sample:
        if trial.start != "task":
            raise NotMeasuredError(
                "Not measured: an agent that plays begins at the task's own starts. Leave out start=."
            )
        if (trial := as_played(self._task, trial)) in self.samples:
            return self.samples[trial]
        if (free := self.samples.get(trial._replace(overruled=()))) is None:
            raise NotMeasuredError(
                f"Not measured: no whole episode was played in {trial.levels} levels with {trial.column} images."
            )
        # Recorded episodes cannot be overruled. They serve as they are if nothing in them would have been.
        if trial.overruled_picks(self._task)[free.episodes.states, free.episodes.actions].any():
            raise NotMeasuredError(
                "Not measured: the recorded episodes meet what the task holds out, and telling those causes apart "
                "needs the agent itself. Pass it as agent=."
            )
        return free

    def _behaviour(self, column: str) -> Behaviour:
        """The agent's picks in each state that it visited.

        Only an episode's first pick in a state counts. Otherwise a mistake that leads back there would count again.
        """
        totals = np.zeros((self._task.mdp.n_states, self._task.mdp.n_actions + 1))  # The last column is `WASTED`.
        for trial, sample in self.samples.items():
            if trial.column == column and not trial.overruled:
                episodes = sample.episodes
                steps, episode_of = episodes.first_visits
                np.add.at(totals, (episodes.states[steps], episodes.actions[steps]), sample.weights[episode_of])
        visits = np.einsum("sa->s", totals)
        shares = totals / np.where(visits > 0, visits, 1)[:, None]
        policy, wasted = shares[:, :WASTED], None if self.replies is None else shares[:, WASTED]
        return Behaviour(policy, policy, visited=visits > 0, wasted=wasted)
