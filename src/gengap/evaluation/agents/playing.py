"""Grading any agent, by letting it play the episodes that the scores and the diagnosis need."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.agents.draws import draws_of, one_by_one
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
    samples: dict[Trial, Sample] = {}
    player.check_rewards(task.levels)
    with player.opened(task.mdp.n_actions) as act:
        if player.draws is None:
            player.draws = draws_of(task, act, batch_size or default_batch_size(task), stream(seed, "play/draws"))
        for trial in sorted(trials_of(task, list(shift_of)), key=lambda trial: len(trial.overruled)):
            freer = samples.get(trial._replace(overruled=trial.overruled[1:]))
            if freer is not None and not _meets_overruled_picks(task, trial, freer.episodes):
                samples[trial] = freer  # The cause had no part in them. Another sample would show luck as its loss.
            else:
                arena = _Arena(task, trial, shift_of.get(trial.column), act, player, batch_size)
                samples[trial] = arena.sample(episodes, _luck_of(trial, seed))
    return SampledPerformance(task, samples)


def play_test_set(
    task: Task, player: Player, episodes: int, batch_size: int | None, seed: int, other: Task
) -> SampledPerformance:
    """Plays `other`, a test set of `task`, with the random draws of the task's own test. Luck then largely cancels."""
    own_test = as_played(task, Trial("test", plan_of(task).levels_of["test"]))
    trial = own_test._replace(levels="train")
    player.check_rewards(other.levels)
    with player.opened(task.mdp.n_actions) as act:
        arena = _Arena(other, trial, None, act, player, batch_size)
        return SampledPerformance(other, {trial: arena.sample(episodes, _luck_of(own_test, seed))})


def _luck_of(trial: Trial, seed: int) -> Iterator[np.random.Generator]:
    """A stream to deal the starts, and one for each batch. Trials in the same levels share them, so luck cancels."""
    return (stream(seed, f"play/{trial.levels}/{number}") for number in count())


def _meets_overruled_picks(task: Task, trial: Trial, episodes: PlayedEpisodes) -> bool:
    """Whether the `episodes` have a pick of the cause that comes on next after `trial`."""
    picks = trial._replace(overruled=trial.overruled[:1]).overruled_picks(task)
    return bool(picks[episodes.states, episodes.actions].any())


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
        self, task: Task, trial: Trial, shift: Shift | None, act: Act, player: Player, batch_size: int | None
    ) -> None:
        self._task, self._player, self._levels = task, player, trial.levels
        self._act = one_by_one(act) if player.draws == "shared" else act
        self._batch_size = batch_size or default_batch_size(task)
        self._shown_by, self._split = (task, trial.column) if shift is None else (task.shifted(shift), "test")
        self._overruled = trial.overruled_picks(task) if trial.overruled else None

    def sample(self, episodes: int, luck: Iterator[np.random.Generator]) -> Sample:
        """The trial's episodes. If they are a sample, there are `episodes` of them."""
        start, play = self._task.start(self._levels), partial(self._play, luck)
        found, exact = play_enough(start, play, episodes, next(luck), self._player.repeats)
        return Sample.of(self._task, self._levels, found, exact)

    def _play(self, luck: Iterator[np.random.Generator], starts: Ints) -> PlayedEpisodes:
        """An episode from each of `starts`."""
        batches = zip(np.array_split(starts, -(-len(starts) // self._batch_size)), luck, strict=False)
        episodes = joined([play_batch(self._task, batch, self._new_actor(rng), rng) for batch, rng in batches])
        varies = self._player.draws != "none" or looks_vary(self._shown_by, self._split, episodes)
        return replace(episodes, by_chance=episodes.by_chance or varies)

    def _new_actor(self, rng: np.random.Generator) -> Actor:
        """The agent with an empty memory."""
        task, split = self._shown_by, self._split
        optimal_policy = plan_of(self._task).returns.optimal_policy
        memory: Any = None

        def actor(states: Ints, live: Mask, actions: Ints, rewards: Floats) -> tuple[Floats, NDArray[np.int32]]:
            nonlocal memory
            rows = task.draw_rows(states, split, rng.random((len(states), task.observation_model.row_size)))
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
