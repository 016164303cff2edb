"""Grading any agent, by letting it play the episodes that the scores and the diagnosis need."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.function import default_batch_size
from gengap.evaluation.agents.player import Act, Player
from gengap.evaluation.returns.causes import Trial, trials_by_cause
from gengap.evaluation.returns.episodes import Actor, PlayedEpisodes, joined, play_batch, play_enough
from gengap.evaluation.returns.performance import overrule
from gengap.evaluation.returns.sampled import Sample, SampledPerformance, as_played
from gengap.evaluation.scores.axes import GROUPS, shifted
from gengap.evaluation.scores.plan import plan_of
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.observations import Shift
from gengap.streams import stream
from gengap.tasks import Task


def play(
    task: Task, player: Player, shifts: Mapping[str, Shift], episodes: int, batch_size: int | None, seed: int
) -> SampledPerformance:
    """Plays each trial once. `episodes` is the size of a trial's sample, where it needs one."""
    shift_of = {shifted(name): shift for name, shift in shifts.items()}
    samples = {}
    with player.opened(task.mdp.n_actions) as act:
        for trial in trials_of(task, list(shift_of)):
            arena = _Arena(task, trial, shift_of.get(trial.column), act, batch_size, _stream_of(trial, seed))
            samples[trial] = arena.sample(episodes, player.repeats)
    return SampledPerformance(task, samples)


def play_test_set(
    task: Task, player: Player, episodes: int, batch_size: int | None, seed: int, other: Task
) -> SampledPerformance:
    """Plays `other`, a test set of `task`, with the random draws of the task's own test. Luck then largely cancels."""
    own_test = as_played(task, Trial("test", plan_of(task).levels_of["test"]))
    trial = own_test._replace(levels="train")
    with player.opened(task.mdp.n_actions) as act:
        arena = _Arena(other, trial, None, act, batch_size, _stream_of(own_test, seed))
        return SampledPerformance(other, {trial: arena.sample(episodes, player.repeats)})


def _stream_of(trial: Trial, seed: int) -> np.random.Generator:
    return stream(seed, f"play/{trial.column}/{trial.levels}/{trial.overruled}")


def trials_of(task: Task, shift_columns: list[str], replies: bool = False) -> list[Trial]:
    """A trial for each stored cell of the score table, and for each cause. `replies` is true of a language model."""
    cells = [
        Trial(column, group.levels)
        for group in map(GROUPS.__getitem__, plan_of(task).groups)
        for column in (*group.splits, *(shift_columns if "test" in group.splits else ()))
    ]
    return list(
        dict.fromkeys(as_played(task, trial) for trial in (*cells, *trials_by_cause(task, replies=replies).values()))
    )


class _Arena:
    """Where one trial is played: it shows the agent the trial's images, and overrules the picks of the trial."""

    def __init__(
        self, task: Task, trial: Trial, shift: Shift | None, act: Act, batch_size: int | None, rng: np.random.Generator
    ) -> None:
        self._task, self._act, self._rng, self._levels = task, act, rng, trial.levels
        self._batch_size = batch_size or default_batch_size(task)
        self._shown_by, self._split = (task, trial.column) if shift is None else (task.shifted(shift), "test")
        self._overruled = trial.overruled_picks(task) if trial.overruled else None

    def sample(self, episodes: int, repeats: bool) -> Sample:
        """The trial's episodes. The arguments are those of `play_enough`."""
        found, exact = play_enough(self._task.start(self._levels), self.play, episodes, self._rng, repeats)
        return Sample.of(self._task, self._levels, found, exact)

    def play(self, starts: Ints) -> PlayedEpisodes:
        """An episode from each of `starts`."""
        batches = np.array_split(starts, -(-len(starts) // self._batch_size))
        episodes = joined([play_batch(self._task, batch, self._new_actor(), self._rng) for batch in batches])
        return replace(episodes, by_chance=episodes.by_chance or looks_vary(self._shown_by, self._split, episodes))

    def _new_actor(self) -> Actor:
        """The agent with an empty memory."""
        task, split = self._shown_by, self._split
        optimal_policy = plan_of(self._task).returns.optimal_policy
        memory: Any = None

        def actor(states: Ints, live: Mask, actions: Ints, rewards: Floats) -> tuple[Floats, NDArray[np.int32]]:
            nonlocal memory
            rows = task.draw_rows(states, split, self._rng.random((len(states), task.observation_model.row_size)))
            chances, memory = self._act(
                task.observe(rows, split), memory, last_actions=actions, last_rewards=rewards, live=live
            )
            if self._overruled is not None:
                chances = overrule(chances, self._overruled[states], optimal_policy[states])
            return chances, rows

        return actor


def looks_vary(task: Task, split: str, episodes: PlayedEpisodes) -> bool:
    """Whether some state that the episodes visit has more than one observation in `split`."""
    return bool(task.graded_rows(np.flatnonzero(np.bincount(episodes.states)), split)[1].max() > 1)
