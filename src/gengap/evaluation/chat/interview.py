"""Letting a language model play all the trials of a grading, within a budget of replies.

The episodes are put in a random order beforehand. *Round* i is the i-th episode of every trial. Rounds are played in
order, and those that the budget cuts short are dropped whole. Keeping just the episodes that had ended by then would
favour the short ones. The mean of the rounds that fit a budget, taken one at a time, is unbiased if the first one fits.
So rounds are played together only while the budget is very likely to last for all of them.
"""

import math
import sys
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from gengap.errors import InputError
from gengap.evaluation.chat.agent import ChatAgent
from gengap.evaluation.chat.questions import BudgetSpentError, Questioner
from gengap.evaluation.chat.stage import Stage, luck_of
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import PlayedEpisodes, joined, spread_evenly
from gengap.evaluation.returns.sampled import Sample, SampledPerformance
from gengap.evaluation.scores.axes import shifted
from gengap.mdps.arrays import Ints
from gengap.observations import Shift
from gengap.streams import stream
from gengap.tasks import Task
from gengap.tasks.prompts import check_is_text
from gengap.text import percent

_MOST_ROUNDS_AT_ONCE = 1024
_MARGIN = 4  # Rounds are played together only if the budget would last though they cost this many times the mean.
_TAKEN_AS_GREEDY = (
    "The model was taken to be greedy, so each question was put once. If it samples, give chat_agent greedy=False."
)


class Interview:
    """The play of one chat agent in one call of `evaluate`."""

    def __init__(self, agent: ChatAgent, episodes: int, batch_size: int | None, seed: int, budget: int | None) -> None:
        self._agent, self._episodes, self._seed, self._budget = agent, episodes, seed, budget
        self._questioner = Questioner(agent, batch_size)
        self._played = self._planned = 0  # Episodes.

    def most_replies(self, task: Task, shifts: Mapping[str, Shift], trials: list[Trial]) -> int:
        """How many replies `play` can need for these arguments, whatever the model says."""
        stages = self._stages(task, shifts, trials)
        starts = [self._starts(task, trial.levels) for trial in stages]
        distinct = starts if self._by_chance(task) else map(np.unique, starts)
        steps = sum(int(task.levels.state_horizons[each].sum()) for each in distinct)
        if self._agent.samples or self._agent.history:
            return steps
        return min(steps, len(set().union(*(stage.distinct_rows() for stage in stages.values()))))

    def announce(self, most: int) -> None:
        """Say what the grading may cost."""
        store = self._questioner.store
        limit = "Set a budget to limit that." if self._budget is None else f"The budget is {self._budget:,}."
        kept = f" {len(store.earlier):,} from earlier runs are in {store.path}." * bool(store.earlier)
        print(
            f"This may take up to {most if self._budget is None else min(most, self._budget):,} replies. {limit}{kept}",
            file=sys.stderr,
        )

    def play(self, task: Task, shifts: Mapping[str, Shift], trials: list[Trial], share: float) -> SampledPerformance:
        """Plays `trials` with a `share` of what is left of the budget."""
        questioner, stages = self._questioner, self._stages(task, shifts, trials)
        used = len(questioner.replies)
        questioner.limit = math.inf if self._budget is None else used + int(share * (self._budget - used))
        starts = {trial: self._starts(task, trial.levels) for trial in stages}
        parts = self._play_rounds(stages, starts, len(stages) * task.horizon)
        if not all(parts.values()):
            raise InputError(
                f"The budget of {self._budget:,} replies ran out before one episode was played in each of the "
                f"{len(stages)} trials on {task.name}, where an episode has up to {task.horizon:,} steps. Raise it, or "
                "give make_task a shorter horizon."
            )
        samples = {}
        for trial, episodes in zip(parts, map(joined, parts.values()), strict=True):
            is_exact = not self._by_chance(task) and bool(np.isin(starts[trial], episodes.starts).all())
            kept = episodes.one_from_each_start() if is_exact else episodes
            samples[trial] = Sample.of(task, trial.levels, kept, is_exact)
            self._played += len(starts[trial] if is_exact else episodes)
            self._planned += len(starts[trial])
        return SampledPerformance(task, samples, questioner.replies)

    def finish(self) -> list[str]:
        """The notes on the whole grading."""
        questioner = self._questioner
        questioner.store.finish()
        reused = f", of which {questioner.reused:,} were kept from earlier runs" * bool(questioner.reused)
        notes = [f"The grading used {len(questioner.replies):,} replies{reused}."]
        if self._played < self._planned:
            notes.append(
                f"The budget lasted for {percent(self._played / self._planned)} of the episodes. They are a random "
                "sample, so the standard errors include the choice of levels."
            )
        return notes + [_TAKEN_AS_GREEDY] * (self._agent.greedy is None)

    def _play_rounds(
        self, stages: dict[Trial, Stage], starts: dict[Trial, Ints], most_per_round: int
    ) -> dict[Trial, list[PlayedEpisodes]]:
        questioner, parts = self._questioner, {trial: list[PlayedEpisodes]() for trial in stages}
        done, before = 0, len(questioner.replies)
        with suppress(BudgetSpentError):
            while done < max(map(len, starts.values())):
                # The mean includes one round at its worst, so that a few cheap ones at the start do not mislead.
                mean = (len(questioner.replies) - before + most_per_round) / (done + 1)
                affordable = (questioner.limit - len(questioner.replies)) / min(most_per_round, _MARGIN * mean)
                count = int(min(max(1, affordable), _MOST_ROUNDS_AT_ONCE))
                due = {trial: each[done : done + count] for trial, each in starts.items() if done < len(each)}
                for trial, episodes in [(trial, stages[trial].play(each, done)) for trial, each in due.items()]:
                    parts[trial].append(episodes)
                done += count
        return parts

    def _stages(self, task: Task, shifts: Mapping[str, Shift], trials: list[Trial]) -> dict[Trial, Stage]:
        check_is_text(task)
        shift_of = {shifted(name): shift for name, shift in shifts.items()}
        return {trial: Stage(task, trial, shift_of.get(trial.column), self._questioner, self._seed) for trial in trials}

    def _by_chance(self, task: Task) -> bool:
        return self._agent.samples or task.sampler.successors.most_outcomes > 1

    def _starts(self, task: Task, levels: str) -> Ints:
        """Starts in a random order, such that the first few are a fair sample of any size.

        Without chance, every start is among them, and one is repeated only if it is likelier than others. The model
        is not asked again for that.
        """
        start, rng = task.start(levels), stream(self._seed, f"chat/{luck_of(task, levels)}")
        states = np.flatnonzero(start)
        if not self._by_chance(task) and np.allclose(start[states] * len(states), 1):
            return rng.permutation(states)
        count = self._episodes if self._by_chance(task) else max(self._episodes, len(states))
        dealt = rng.permutation(spread_evenly(start, count, rng))
        return dealt if self._by_chance(task) else np.append(dealt, rng.permutation(np.setdiff1d(states, dealt)))
