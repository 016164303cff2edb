"""The single observations that an agent gets most wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.behaviour import Behaviour
from gengap.evaluation.errors import NotMeasuredError
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import WASTED, PlayedEpisodes
from gengap.evaluation.scores.plan import observations_of, plan_of
from gengap.evaluation.scores.table import ScoreTable
from gengap.tasks import Task


@dataclass(frozen=True, eq=False)
class Mistakes:
    """One entry for each misjudged observation, the agent's surest mistake first."""

    states: NDArray[np.intp]
    rows: NDArray[np.integer]  # [n, K]: `task.observe(rows, split)` gives the observations.
    actions: NDArray[np.int32]  # What the agent chose.
    regrets: NDArray[np.float32]
    margins: NDArray[np.float32]  # How far it rates that choice above the optimal action, in value or probability.

    def __len__(self) -> int:
        return len(self.states)


def find_mistakes(table: ScoreTable, trial: Trial) -> Mistakes:
    """The mistakes in the scored states of the trial's levels, by falling margin and then by falling regret."""
    if table.performance.was_asked:
        return _when_asked(table.task, table.behaviours[trial.column], trial.column, trial.levels)
    return _in_episodes(table.task, table.performance.episodes(trial, None, 0))


def _in_episodes(task: Task, episodes: PlayedEpisodes) -> Mistakes:
    """Each wrong action once for each observation on which it was played. Play shows no margins, so they are 0."""
    if episodes.rows is None:
        raise NotMeasuredError("Not measured: recorded episodes do not say which images they showed. Use steps().")
    wrong = ~task.truth.optimal[episodes.states, episodes.actions] & (episodes.actions != WASTED)
    found = np.unique(np.column_stack([episodes.states, episodes.actions, episodes.rows])[wrong], axis=0)
    regrets = plan_of(task).regrets[found[:, 0], found[:, 1]].astype(np.float32)
    order = _falling(regrets)
    states, actions, rows = found[order, 0].astype(np.intp), found[order, 1], found[order, 2:]
    return Mistakes(states, rows, actions, regrets[order], np.zeros_like(regrets))


def _when_asked(task: Task, behaviour: Behaviour, split: str, levels: str) -> Mistakes:
    actions, regrets, margins = (
        getattr(behaviour, f"observation_{name}") for name in ("actions", "regrets", "margins")
    )
    graded = observations_of(task, split)
    wrong = np.flatnonzero(plan_of(task).states_of(levels)[graded.states] & ~task.truth.optimal[graded.states, actions])
    for key in (regrets, margins):
        wrong = wrong[_falling(key[wrong])]
    return Mistakes(graded.states[wrong], graded.rows[wrong], actions[wrong], regrets[wrong], margins[wrong])


def _falling(numbers: NDArray[np.float32]) -> NDArray[np.int64]:
    """A stable `argsort(-numbers)`. Sorting each number's bits, joined to its place, is several times as fast."""
    bits = (np.float32(0) - numbers).view(np.int32).astype(np.int64)
    ranks = np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)  # As integers, negative floats run backwards.
    return np.sort(ranks << 32 | np.arange(len(ranks))) & 0xFFFFFFFF
