"""`Performance`: what an agent does on a task. All scores and returns are read from it, whatever the kind of agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import DEFAULT_EPISODES, PlayedEpisodes, play_batch, play_enough
from gengap.evaluation.scores.plan import plan_of
from gengap.mdps.arrays import Floats, Mask
from gengap.streams import stream
from gengap.tasks import Task


class Outcomes(NamedTuple):
    """The returns, or the chances of success, of episodes."""

    starts: NDArray[np.integer]  # The state in which each begins.
    weights: Floats
    values: Floats

    @classmethod
    def from_states(cls, task: Task, trial: Trial, values: Floats) -> "Outcomes":
        """Those of `trial`, given what an episode from each state yields, [S]."""
        plan = plan_of(task)
        weights = plan.starts[trial.levels] if trial.start == "task" else plan.states_of(trial.levels).astype(float)
        starts = np.flatnonzero(weights)
        return cls(starts, weights[starts], values[starts])

    @property
    def mean(self) -> float:
        return float((self.weights * self.values).sum() / self.weights.sum())


def optimal_outcomes(task: Task, trial: Trial) -> Outcomes:
    """The returns of the optimal policy."""
    return Outcomes.from_states(task, trial, plan_of(task).returns.optimal_values)


class Performance(ABC):
    """An agent's choices in each state, and the outcomes of its episodes."""

    was_asked: bool  # Whether its choice is known for every graded observation, and not only where it played.
    has_values: bool = False
    exact: bool = True  # False if any number comes from a sample.
    replies: Sequence[str] | None = None  # What a language model said. Only such an agent can waste a step.

    @property
    @abstractmethod
    def behaviours(self) -> Mapping[str, Behaviour]:
        """By column of the score table."""

    @abstractmethod
    def outcomes(self, trial: Trial, goal: Mask | None = None) -> Outcomes:
        """The returns in `trial` or, given a `goal` [S], the chances of reaching it."""

    @abstractmethod
    def episodes(self, trial: Trial, count: int | None, seed: int, level: int | None = None) -> PlayedEpisodes:
        """Episodes of `trial`, in one `level` or in all. `count` and `seed` apply if they have yet to be sampled."""

    def is_exact(self, trial: Trial) -> bool:
        """Whether the outcomes of `trial` are the whole truth."""
        return True

    def resampled(self, rng: np.random.Generator) -> "Performance":
        """What another sample of episodes might have shown."""
        return self


class SolvedPerformance(Performance):
    """That of an agent that was asked. Its choices depend on the state alone, so its returns are solved for."""

    was_asked = True

    def __init__(self, task: Task, behaviours: Mapping[str, Behaviour]) -> None:
        self._task, self._returns = task, plan_of(task).returns
        self._behaviours = behaviours
        self.has_values = behaviours["train"].q_errors is not None
        # The key holds the behaviour and not the column, so columns that look alike are solved once.
        self._solved: dict[tuple[Behaviour, tuple[str, ...], bytes | None], Floats] = {}

    @property
    def behaviours(self) -> Mapping[str, Behaviour]:
        return self._behaviours

    def outcomes(self, trial: Trial, goal: Mask | None = None) -> Outcomes:
        key = (self._behaviours[trial.column], trial.overruled, None if goal is None else goal.tobytes())
        if key not in self._solved:
            self._solved[key] = self._returns.values(self._policy(trial), goal)
        return Outcomes.from_states(self._task, trial, self._solved[key])

    def episodes(self, trial: Trial, count: int | None, seed: int, level: int | None = None) -> PlayedEpisodes:
        task, policy, rng = self._task, self._policy(trial), stream(seed, f"steps/{trial.column}/{trial.levels}")
        policy = np.where(policy.any(axis=1, keepdims=True), policy, self._returns.optimal_policy)

        def play(starts: NDArray[np.int64]) -> PlayedEpisodes:
            return play_batch(task, starts, lambda states, *_: (policy[states], None), rng)

        start = task.start(trial.levels) * (level is None or task.levels.level_of == level)
        return play_enough(start, play, count or DEFAULT_EPISODES, rng, repeats=True)[0]

    def _policy(self, trial: Trial) -> Floats:
        policy = self._behaviours[trial.column].policy
        if not trial.overruled:
            return policy
        return overrule(policy, trial.overruled_picks(self._task), self._returns.optimal_policy)


def overrule(chances: Floats, overruled: Mask, optimal: Floats) -> Floats:
    """[n, A] probabilities, in which those of the `overruled` picks have gone to the `optimal` policy."""
    return np.asarray(chances * ~overruled + (chances * overruled).sum(axis=1, keepdims=True) * optimal)
