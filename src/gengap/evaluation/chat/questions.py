"""Putting questions to a model: each only once, and never more than the budget allows."""

import math
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from gengap.evaluation.chat.agent import ChatAgent, ModelError
from gengap.evaluation.chat.store import ReplyStore, digest

_SECONDS_BETWEEN_REPORTS = 30


class Question(NamedTuple):
    turns: tuple[str, ...]  # Prompts and replies in turn, ending with a prompt.
    draw: str  # For a model that samples, it names the episode and step, so that each gets a sample of its own.


class BudgetSpentError(Exception):
    """The next step needs more replies than are left."""


class Questioner:
    """Gets an agent's replies during one call of `evaluate`.

    A reply from disk counts against the limit as a new one does. So a run that is repeated plays the same episodes,
    and all its attempts together stay within the budget.
    """

    def __init__(self, agent: ChatAgent, batch_size: int | None) -> None:
        self.agent, self._batch_size = agent, batch_size
        self.store = ReplyStore(agent.identity, agent.cache)
        self.limit: float = math.inf  # Of `len(replies)`.
        self.replies: list[str] = []  # One for each distinct question.
        self.reused = 0  # How many of them came from disk.
        self._places: dict[Question, int] = {}
        self._reported = time.monotonic()

    def answer(self, questions: Sequence[Question]) -> list[int]:
        """The place in `replies` of each question's reply."""
        if new := [question for question in dict.fromkeys(questions) if question not in self._places]:
            if len(self.replies) + len(new) > self.limit:
                raise BudgetSpentError
            found = self._replies_to(new)
            self._places.update(zip(new, range(len(self.replies), len(self.replies) + len(new)), strict=True))
            self.replies += [reply.encode(errors="replace").decode() for reply in found]  # A cut may halve a character.
        return [self._places[question] for question in questions]

    def _replies_to(self, questions: list[Question]) -> list[str]:
        conversations = [self.agent.conversation(question.turns) for question in questions]
        keys = [digest([messages, each.draw]) for messages, each in zip(conversations, questions, strict=True)]
        found = {key: self.store.earlier[key] for key in keys if key in self.store.earlier}
        self.reused += len(found)
        lacking = [place for place, key in enumerate(keys) if key not in found]
        try:
            for place, reply in self.agent.model.arriving([conversations[each] for each in lacking], self._batch_size):
                found[keys[lacking[place]]] = reply
                self.store.add(keys[lacking[place]], reply)
                self._report_progress(len(self.replies) + len(found))
        except ModelError as error:
            if self.store.path is None or not (count := len(self.replies) + len(found)):
                raise
            raise ModelError(f"{error} The replies so far ({count:,}) are kept, so run this again to go on.") from None
        return [found[key] for key in keys]

    def _report_progress(self, count: int) -> None:
        if time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            print(f"Replies so far: {count:,}", file=sys.stderr)
            self._reported = time.monotonic()
