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


def luck_of(task: Task, levels: str) -> str:
    """The name of the random draws in a split's levels. A test set has those of its task's own test levels."""
    return "test" if levels == plan_of(task).levels_of["test"] else levels


class Stage:
    """Prompts the model as a trial says, reads its replies, and overrules the trial's picks."""

    def __init__(self, task: Task, trial: Trial, shift: Shift | None, questioner: Questioner, seed: int) -> None:
        self._task, self._trial, self._questioner, self._seed = task, trial, questioner, seed
        self._shown_by, self._split = (task, trial.column) if shift is None else (task.shifted(shift), "test")
        self._reader = ReplyReader(self._shown_by.observation_model.action_words)
        self._overruled = trial.overruled_picks(task)
        states = np.arange(task.mdp.n_states)  # In text, each has one row in a split.
        self._rows = self._shown_by.draw_rows(states, self._split, np.zeros((len(states), 1)))
        self._prompts: dict[int, str] = {}  # By row.
        # [S, 2]: the place of the reply and its action, in states where the model is known to repeat them. Else -1.
        self._known = np.full((task.mdp.n_states, 2), -1, np.int32)

    def play(self, starts: Ints, first: int) -> PlayedEpisodes:
        """An episode from each of `starts`, which are numbered from `first`.

        All trials in the same levels have the same luck, in the environment and in a model's samples. So they differ
        only by what the diagnosis changes, and they share their replies for as long as they go alike.
        """
        optimal, luck = plan_of(self._task).returns.optimal_policy, luck_of(self._task, self._trial.levels)
        agent, name = self._questioner.agent, f"{self._seed}/{luck}"
        turns: list[tuple[str, ...]] = [()] * len(starts)  # What each episode's model remembers.
        said: list[NDArray[np.int32]] = []  # For each time, the place of each episode's reply.

        def actor(states: Ints, live: Mask, *_: object) -> tuple[Floats, NDArray[np.int32]]:
            rows, (places, actions) = self._rows[states], self._known[states].T
            if asking := np.flatnonzero(live & (places < 0)).tolist():
                questions = [
                    Question((*turns[each], prompt), f"{name}/{first + each}/{len(said)}" * agent.samples)
                    for each, prompt in zip(asking, self._prompts_of(rows[asking]), strict=True)
                ]
                for each, question, place in zip(asking, questions, self._questioner.answer(questions), strict=True):
                    reply = self._questioner.replies[place]
                    places[each], actions[each] = place, self._action(reply)
                    turns[each] = (*question.turns, reply)[-2 * agent.history :] if agent.history else ()
                if not (agent.history or agent.samples):
                    self._known[states[asking]] = np.column_stack([places, actions])[asking]
            said.append(places)
            chances = (actions[:, None] == np.arange(optimal.shape[1])).astype(np.float64)
            if "format" in self._trial.overruled:
                chances = np.where(actions[:, None] == WASTED, optimal[states], chances)
            if self._trial.overruled:
                chances = overrule(chances, self._overruled[states], optimal[states])
            return chances, rows

        episodes = play_batch(self._task, starts, actor, stream(self._seed, f"chat/{luck}/{first}"))
        return replace(episodes, replies=np.array(said)[episodes.times, episodes.episode_of])

    def distinct_rows(self) -> set[tuple[str, int]]:
        """A mark for each prompt that the trial can show."""
        rows = self._rows[self._task.levels.states(self._trial.levels)]
        return {(self._trial.column, row) for row in rows[:, 0].tolist()}

    def _prompts_of(self, rows: NDArray[np.int32]) -> list[str]:
        wanted = rows[:, 0].tolist()
        if new := list(set(wanted).difference(self._prompts)):
            self._prompts.update(zip(new, prompts_of(self._shown_by, np.array(new)[:, None], self._split), strict=True))
        return [self._prompts[row] for row in wanted]

    def _action(self, reply: str) -> int:
        action = self._reader.action(reply)
        return WASTED if action is None else action
