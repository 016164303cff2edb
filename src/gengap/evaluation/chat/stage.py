"""One trial, as a language model plays it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gengap.evaluation.chat.questions import Question, Questioner
from gengap.evaluation.chat.reading import ReplyReader
from gengap.evaluation.returns.causes import Trial
from gengap.evaluation.returns.episodes import WASTED, PlayedEpisodes, play_batch
from gengap.evaluation.returns.performance import overrule
from gengap.evaluation.scores.plan import plan_of
from gengap.mdps.arrays import Floats, Ints, Mask
from gengap.observations import Shift
from gengap.streams import stream
from gengap.tasks import Task
from gengap.tasks.prompts import prompts_of


class Stage:
    """Prompts the model as a trial says, reads its replies, and overrules the trial's picks."""

    def __init__(self, task: Task, trial: Trial, shift: Shift | None, questioner: Questioner, seed: int) -> None:
        self._task, self._trial, self._questioner, self._seed = task, trial, questioner, seed
        self._shown_by, self._split = (task, trial.column) if shift is None else (task.shifted(shift), "test")
        self._reader = ReplyReader(self._shown_by.observation_model.action_words)
        self._overruled = trial.overruled_picks(task)
        self._prompts: dict[int, str] = {}  # By row.
        self._actions: dict[int, int] = {}  # By the place of a reply.

    def play(self, starts: Ints, first: int) -> PlayedEpisodes:
        """An episode from each of `starts`, which are numbered from `first`.

        All trials in the same levels have the same luck, in the environment and in a model's samples. So they differ
        only by what the diagnosis changes, and they share their replies for as long as they go alike.
        """
        questioner, history = self._questioner, self._questioner.agent.history
        optimal = plan_of(self._task).returns.optimal_policy
        name = f"{self._seed}/{self._trial.levels}"
        turns: list[tuple[str, ...]] = [()] * len(starts)
        said: list[NDArray[np.int32]] = []  # For each time, the place of each episode's reply.

        def actor(states: Ints, live: Mask, *_: object) -> tuple[Floats, NDArray[np.int32]]:
            rows, running = self._rows(states), np.flatnonzero(live).tolist()
            questions = [
                Question((*turns[each], prompt), f"{name}/{first + each}/{len(said)}" * questioner.agent.samples)
                for each, prompt in zip(running, self._prompts_of(rows[running]), strict=True)
            ]
            places = questioner.answer(questions)
            if history:
                for each, question, place in zip(running, questions, places, strict=True):
                    turns[each] = (*question.turns, questioner.replies[place])[-2 * history :]
            actions = np.full(len(states), WASTED)
            said.append(np.zeros(len(states), np.int32))
            said[-1][running], actions[running] = places, list(map(self._action, places))
            chances = (actions[:, None] == np.arange(optimal.shape[1])).astype(np.float64)
            if "format" in self._trial.overruled:
                chances = np.where(actions[:, None] == WASTED, optimal[states], chances)
            return overrule(chances, self._overruled[states], optimal[states]), rows

        episodes = play_batch(self._task, starts, actor, stream(self._seed, f"chat/{self._trial.levels}/{first}"))
        return replace(episodes, replies=np.array(said)[episodes.times, episodes.episode_of])

    def distinct_rows(self) -> set[tuple[str, int]]:
        """A mark for each prompt that the trial can show."""
        rows = self._rows(np.flatnonzero(self._task.levels.states(self._trial.levels)))
        return {(self._trial.column, row) for row in rows[:, 0].tolist()}

    def _rows(self, states: Ints) -> NDArray[np.int32]:
        """[n, 1]. In text, a state has one row in each split."""
        return self._shown_by.draw_rows(states, self._split, np.zeros((len(states), 1)))

    def _prompts_of(self, rows: NDArray[np.int32]) -> list[str]:
        wanted = rows[:, 0].tolist()
        if new := list(set(wanted).difference(self._prompts)):
            self._prompts.update(zip(new, prompts_of(self._shown_by, np.array(new)[:, None], self._split), strict=True))
        return [self._prompts[row] for row in wanted]

    def _action(self, place: int) -> int:
        if place not in self._actions:
            action = self._reader.action(self._questioner.replies[place])
            self._actions[place] = WASTED if action is None else action
        return self._actions[place]
